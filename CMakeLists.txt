cmake_minimum_required(VERSION 3.22)
project(wick VERSION 0.1.0 DESCRIPTION "LibTorch's tensors, small and fast" LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  option(BUILD_SHARED_LIBS "Build wick as a shared library" ON)
elseif(NOT DEFINED BUILD_SHARED_LIBS)
  set(BUILD_SHARED_LIBS ON) # Not in the cache, where it would change the enclosing project's libraries too.
endif()
option(WICK_ONEDNN "Use oneDNN, for the mkldnn layout and convolution" ON)
option(WICK_LAPACK "Use LAPACK, for factorisations and linear systems" ON)
option(WICK_CUDA "Build the CUDA back end if the toolkit is found" ON)
option(WICK_ZIP "Use miniz, to read .pt, .pt2 and .npz files" ON)
option(WICK_CLI "Build the wick command" ${PROJECT_IS_TOP_LEVEL})
option(WICK_PYTHON "Build the Python module" OFF)
option(WICK_INSTALL "Install wick with the project" ${PROJECT_IS_TOP_LEVEL})
option(WICK_FETCH_LIBRARIES "Download the libraries that are not found, into the build folder" ON)
option(WICK_DEVELOPER "Build the tests, benchmarks and examples, and make warnings errors" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  if(PROJECT_IS_TOP_LEVEL)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  else() # The build type is the enclosing project's to choose, but nobody wants the kernels unoptimized by default.
    string(PREPEND CMAKE_CXX_FLAGS "${CMAKE_CXX_FLAGS_RELEASE} ")
  endif()
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
if(WICK_DEVELOPER)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers;-Werror>")
endif()

set(WICK_GENERATED "${PROJECT_BINARY_DIR}/generated")
include(cmake/Libraries.cmake)
include(cmake/Generate.cmake)
include(cmake/CompatHeaders.cmake)

# The library's objects, with the settings that are private to them.
add_library(wick_objects OBJECT)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/base/*.cpp src/pointwise/*.cpp src/core/*.cpp src/iter/*.cpp src/cpu/*.cpp
     src/ops/*.cpp src/autograd/*.cpp src/io/*.cpp src/graph/*.cpp src/nn/*.cpp)
target_sources(wick_objects PRIVATE ${sources} ${WICK_GENERATED_SOURCES})
add_dependencies(wick_objects wick_generate)
set_target_properties(wick_objects PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON POSITION_INDEPENDENT_CODE ON)
target_compile_features(wick_objects PUBLIC cxx_std_20)
target_include_directories(wick_objects PUBLIC include src "${WICK_GENERATED}/include" "${WICK_GENERATED}/src")
target_link_libraries(wick_objects PUBLIC hwy::hwy hwy::hwy_contrib Threads::Threads ${CMAKE_DL_LIBS})
# No contraction: a product is fused only where the code says fma, so that every copy of a formula rounds alike.
target_compile_options(wick_objects PRIVATE -ffp-contract=off -fno-math-errno -fno-semantic-interposition -fno-plt
                                            -fno-strict-aliasing -Wno-psabi)
target_compile_definitions(wick_objects PUBLIC "HWY_DISABLED_TARGETS=(~(HWY_AVX3|HWY_AVX2|HWY_SSE2|HWY_NEON_WITHOUT_AES|HWY_EMU128|HWY_SCALAR))")
if(hwy_VERSION VERSION_LESS 1.4)
  target_compile_definitions(wick_objects PUBLIC "HWY_REGISTERS=(HWY_TARGET==HWY_AVX3||HWY_ARCH_ARM_A64?32:16)")
endif()
# These loop over a handful of dimensions, where vectorising and calls to memcpy only add to the cost.
file(GLOB bookkeeping CONFIGURE_DEPENDS src/core/*.cpp src/iter/*.cpp src/ops/*.cpp src/autograd/*.cpp)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set_source_files_properties(${bookkeeping} PROPERTIES COMPILE_OPTIONS "-fno-tree-vectorize;-fno-tree-loop-distribute-patterns")
endif()
# Their loops already work on whole vectors, and are too short to repay peeling.
set_source_files_properties(src/cpu/small_matrices.cpp src/cpu/condensed.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fno-tree-vectorize")
# These only arrange calls to ops, so they gain nothing from more, and build in half the time.
file(GLOB_RECURSE arranging CONFIGURE_DEPENDS src/autograd/rules/*.cpp src/graph/passes/*.cpp src/graph/pt2/*.cpp src/io/*.cpp
     src/nn/*.cpp)
set_source_files_properties(${arranging} "${WICK_GENERATED}/src/ops/all_ops.cpp" "${WICK_GENERATED}/src/autograd/hooks.cpp"
                            PROPERTIES COMPILE_OPTIONS -O1)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # GCC would fill and copy a product's description or a recorded step with "rep" instructions, which outlast a tiny op.
  set_property(SOURCE src/ops/products.cpp src/cpu/gemm.cpp src/autograd/rules/pointwise.cpp APPEND
               PROPERTY COMPILE_OPTIONS -mstringop-strategy=vector_loop)
endif()

# Each optional part adds its own sources and dependencies to wick_objects.
foreach(part IN ITEMS io onednn lapack cuda)
  add_subdirectory(src/${part})
endforeach()
include(cmake/Checks.cmake)

add_library(wick $<TARGET_OBJECTS:wick_objects>)
add_library(wick::wick ALIAS wick)
set_target_properties(wick PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_compile_features(wick PUBLIC cxx_std_20)
target_include_directories(wick PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include;${WICK_GENERATED}/include>")
target_link_libraries(wick PRIVATE "$<BUILD_INTERFACE:${WICK_LINKED_LIBRARIES}>" Threads::Threads ${CMAKE_DL_LIBS})
if(BUILD_SHARED_LIBS)
  set(exports "${PROJECT_SOURCE_DIR}/cmake/exports.map")
  set_property(TARGET wick PROPERTY LINK_DEPENDS "${exports}")
  # nodelete: worker threads and thread-local destructors may outlive a dlclose.
  target_link_options(wick PRIVATE LINKER:-Bsymbolic-functions,--as-needed,-z,nodelete "LINKER:--version-script=${exports}")
  if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize") # Clang links a sanitizer's runtime into the program alone.
    target_link_options(wick PRIVATE LINKER:--no-undefined)
  endif()
else()
  # A program then holds only the ops that it calls.
  target_compile_options(wick_objects PRIVATE -ffunction-sections -fdata-sections)
  target_link_options(wick INTERFACE LINKER:--gc-sections)
  foreach(folder IN LISTS WICK_OPENED_FOLDERS)
    target_link_options(wick INTERFACE "$<BUILD_INTERFACE:LINKER:-rpath=${folder}>")
  endforeach()
endif()

# The same library under LibTorch's header names.
add_library(wick_torch INTERFACE)
add_library(wick::torch ALIAS wick_torch)
target_link_libraries(wick_torch INTERFACE wick)
target_include_directories(wick_torch INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include/wick/compat;${WICK_GENERATED}/include/wick/compat>")

if(WICK_INSTALL)
  include(cmake/Install.cmake)
endif()

if(WICK_PYTHON)
  add_subdirectory(src/python)
endif()

if(WICK_CLI)
  add_subdirectory(src/cli)
endif()

if(WICK_DEVELOPER)
  enable_testing()
  add_subdirectory(tests)
  if(NOT CMAKE_CROSSCOMPILING)
    add_subdirectory(bench)
    add_subdirectory(examples)
  endif()
endif()
