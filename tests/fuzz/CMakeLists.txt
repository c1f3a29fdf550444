# Each NAME_fuzzer.cpp defines fuzzers, as fuzzer.h describes. Every build runs them on their seeds, as a test.
file(GLOB sources CONFIGURE_DEPENDS *_fuzzer.cpp)
add_library(fuzzers OBJECT ${sources})
target_include_directories(fuzzers PUBLIC ..)
target_link_libraries(fuzzers PUBLIC wick)

add_executable(fuzz_seeds driver.cpp)
target_link_libraries(fuzz_seeds PRIVATE fuzzers)
add_test(NAME fuzz/seeds COMMAND fuzz_seeds)

if(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND CMAKE_CXX_FLAGS MATCHES "-fsanitize=address")
  add_executable(wick_fuzz EXCLUDE_FROM_ALL driver.cpp)
  target_compile_definitions(wick_fuzz PRIVATE WICK_LIBFUZZER)
  target_link_libraries(wick_fuzz PRIVATE fuzzers -fsanitize=fuzzer)
else()
  target_compile_options(fuzzers PUBLIC -O0) # They spend far longer compiling than running.
endif()

if(WICK_FUZZING_COVERAGE) # Not in the kernels, whose loops it would only slow.
  foreach(folder IN ITEMS core iter ops io graph)
    file(GLOB_RECURSE guided "${PROJECT_SOURCE_DIR}/src/${folder}/*.cpp")
    set_property(SOURCE ${guided} TARGET_DIRECTORY wick_objects APPEND PROPERTY COMPILE_OPTIONS -fsanitize=fuzzer-no-link)
  endforeach()
  target_compile_options(fuzzers PRIVATE -fsanitize=fuzzer-no-link)
endif()

add_test(NAME fuzz/schema_seeds COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/schema_fuzzer.py")
set_tests_properties(fuzz/schema_seeds PROPERTIES ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/tools")

add_executable(bad_files_test bad_files_test.cpp)
target_link_libraries(bad_files_test PRIVATE wick_test_support)
add_test(NAME fuzz/bad_files_test COMMAND bad_files_test)

add_subdirectory(calls)
