# Finds the libraries that wick stands on, and fetches those that the machine lacks.

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

# Sets `prefix` to a folder in the build tree with the release of a library that tools/dev/pins.py names.
function(wick_fetch_library name prefix)
  if(NOT WICK_FETCH_LIBRARIES OR CMAKE_CROSSCOMPILING)
    message(FATAL_ERROR "wick needs ${name}, which was not found or is too old. Add its prefix to CMAKE_PREFIX_PATH.")
  endif()
  message(STATUS "wick: fetching ${name} from conda-forge")
  execute_process(
    COMMAND "${CMAKE_COMMAND}" -E env "WICK_DEPS=${PROJECT_BINARY_DIR}/deps" "${Python3_EXECUTABLE}" -B -m dev.provide_library ${name}
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}/tools"
    OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE status)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "wick needs ${name}, which could not be fetched. Install it, and add its prefix to CMAKE_PREFIX_PATH.")
  endif()
  set(${prefix} "${folder}" PARENT_SCOPE)
endfunction()

# find_package(NAME VERSION), unless an enclosing project already has the package's `target`.
macro(wick_find_package name version target)
  if(NOT TARGET ${target})
    find_package(${name} ${version} CONFIG QUIET)
    if(NOT ${name}_FOUND)
      wick_fetch_library(${name} fetched_prefix)
      find_package(${name} ${version} CONFIG REQUIRED PATHS "${fetched_prefix}" NO_DEFAULT_PATH)
    endif()
  endif()
endmacro()

find_package(Threads REQUIRED)
wick_find_package(hwy 1.3 hwy::hwy)
wick_find_package(nlohmann_json 3.11 nlohmann_json::nlohmann_json)
wick_find_package(libdeflate 1.15 libdeflate::libdeflate_static)
if(TARGET libdeflate::libdeflate_static AND NOT (BUILD_SHARED_LIBS AND TARGET libdeflate::libdeflate_shared))
  set(WICK_ZIP_LIBRARIES libdeflate::libdeflate_static)
else()
  set(WICK_ZIP_LIBRARIES libdeflate::libdeflate_shared)
endif()
if(WICK_ZIP)
  wick_find_package(miniz 3 miniz::miniz)
  list(PREPEND WICK_ZIP_LIBRARIES miniz::miniz)
endif()
set(WICK_LINKED_LIBRARIES hwy::hwy_contrib hwy::hwy ${WICK_ZIP_LIBRARIES})

# The next two are opened at run time, from these folders until wick is installed.
set(WICK_OPENED_FOLDERS "")

if(WICK_ONEDNN)
  wick_find_package(dnnl 3 DNNL::dnnl)
  if(NOT DNNL_CPU_THREADING_RUNTIME STREQUAL "THREADPOOL")
    message(FATAL_ERROR "oneDNN must run on wick's threads, but the one in ${dnnl_DIR} was built for "
                        "${DNNL_CPU_THREADING_RUNTIME}. Use a build with ONEDNN_CPU_RUNTIME=THREADPOOL, or configure "
                        "with -DWICK_ONEDNN=OFF.")
  endif()
  get_target_property(library DNNL::dnnl LOCATION)
  cmake_path(GET library PARENT_PATH onednn_folder)
  list(APPEND WICK_OPENED_FOLDERS "${onednn_folder}")
endif()

if(WICK_LAPACK)
  # The first is the renamed copy that tools/dev makes, which no other library in a process can share.
  set(names libopenblas-wick.so.0 libopenblas.so.0)
  if(NOT WICK_FETCH_LIBRARIES OR CMAKE_CROSSCOMPILING)
    list(APPEND names liblapack.so.3) # A last resort: it is often the slow reference code.
  endif()
  find_library(WICK_LAPACK_LIBRARY NAMES ${names})
  if(NOT WICK_LAPACK_LIBRARY)
    wick_fetch_library(OpenBLAS fetched_prefix)
    find_library(WICK_LAPACK_LIBRARY libopenblas-wick.so.0 PATHS "${fetched_prefix}/lib" NO_DEFAULT_PATH REQUIRED)
  endif()
  cmake_path(GET WICK_LAPACK_LIBRARY PARENT_PATH lapack_folder)
  list(APPEND WICK_OPENED_FOLDERS "${lapack_folder}")
endif()

list(REMOVE_DUPLICATES WICK_OPENED_FOLDERS)
list(REMOVE_ITEM WICK_OPENED_FOLDERS ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES} "")
list(APPEND CMAKE_BUILD_RPATH ${WICK_OPENED_FOLDERS})
