# oneDNN is opened at run time, so the build takes only its headers and its name.

if(WICK_ONEDNN)
  find_package(dnnl 3 CONFIG)
  if(NOT dnnl_FOUND)
    message(FATAL_ERROR "oneDNN 3 was not found. Add it to CMAKE_PREFIX_PATH, or configure with -DWICK_ONEDNN=OFF.")
  elseif(NOT DNNL_CPU_THREADING_RUNTIME STREQUAL "THREADPOOL")
    message(FATAL_ERROR "oneDNN must run on wick's threads, but the one in ${dnnl_DIR} was built for "
                        "${DNNL_CPU_THREADING_RUNTIME}. Use a build with ONEDNN_CPU_RUNTIME=THREADPOOL, or configure "
                        "with -DWICK_ONEDNN=OFF.")
  endif()
  target_sources(wick_objects PRIVATE convolution.cpp library.cpp)
  get_target_property(headers DNNL::dnnl INTERFACE_INCLUDE_DIRECTORIES)
  target_include_directories(wick_objects SYSTEM PRIVATE ${headers})
  set_source_files_properties(library.cpp TARGET_DIRECTORY wick_objects PROPERTIES COMPILE_DEFINITIONS
                              "WICK_ONEDNN_SONAME=\"libdnnl.so.${dnnl_VERSION_MAJOR}\"")
  get_target_property(library DNNL::dnnl LOCATION)
  cmake_path(GET library PARENT_PATH folder)
  set(CMAKE_BUILD_RPATH ${CMAKE_BUILD_RPATH} "${folder}" PARENT_SCOPE)
else()
  target_sources(wick_objects PRIVATE absent.cpp)
endif()
