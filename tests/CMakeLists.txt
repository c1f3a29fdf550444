# Each NAME_test.cpp is one program, built as the target NAME_test. A folder with its own CMakeLists.txt does otherwise.

find_package(GTest REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(wick_test_support STATIC ${support_sources})
target_include_directories(wick_test_support PUBLIC .)
target_link_libraries(wick_test_support PUBLIC wick_torch GTest::gtest)
# Tests spend far longer compiling than running.
target_compile_options(wick_test_support PUBLIC "$<$<COMPILE_LANGUAGE:CXX>:-O0>")

# localedef's status is 1 when it warns of the parts that this locale lacks. A test fails if it made nothing.
file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/locales")
execute_process(COMMAND localedef --force --quiet -f ./charmap -i ./commas "${CMAKE_CURRENT_BINARY_DIR}/locales/commas"
                WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/support/locale")
set_source_files_properties(support/process.cpp PROPERTIES COMPILE_DEFINITIONS LOCALE_FOLDER="${CMAKE_CURRENT_BINARY_DIR}/locales")

file(GLOB sample_sources CONFIGURE_DEPENDS cuda/samples/*.cpp)
add_library(op_samples OBJECT ${sample_sources})
target_link_libraries(op_samples PUBLIC wick_test_support)

set(capabilities default)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND capabilities avx2 avx512)
  if(WICK_AVX2_ONLY)
    set(capabilities avx2)
  endif()
endif()

file(GLOB folders RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS */)
if(CMAKE_CROSSCOMPILING)
  list(REMOVE_ITEM folders dev distributed examples fuzz install safety tools)
endif()
foreach(folder IN LISTS folders)
  if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt")
    add_subdirectory(${folder})
    continue()
  endif()
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*_test.cpp)
  foreach(source IN LISTS sources)
    cmake_path(GET source STEM program)
    add_executable(${program} "${source}")
    target_link_libraries(${program} PRIVATE wick_test_support)
    # A run for an instruction set that the machine lacks reports itself as skipped.
    foreach(capability IN LISTS capabilities)
      add_test(NAME ${folder}/${program}/${capability} COMMAND ${program})
      set_tests_properties(${folder}/${program}/${capability} PROPERTIES ENVIRONMENT WICK_CPU_CAPABILITY=${capability} SKIP_RETURN_CODE 77)
    endforeach()
  endforeach()
endforeach()

target_link_libraries(gradients_test PRIVATE op_samples)

include(sanitizers.cmake)
