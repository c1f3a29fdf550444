# Calls of ops with wild arguments: seeded as a test in every build, and guided by libFuzzer where there is one.
add_library(wild_calls OBJECT outcome.cpp valid.cpp wild.cpp)
target_link_libraries(wild_calls PUBLIC wick_test_support)
target_include_directories(wild_calls PRIVATE "${PROJECT_SOURCE_DIR}/src")

add_executable(op_arguments_sweep sweep.cpp)
target_link_libraries(op_arguments_sweep PRIVATE wild_calls op_samples)
add_test(NAME fuzz/op_arguments COMMAND op_arguments_sweep)
set_tests_properties(fuzz/op_arguments PROPERTIES SKIP_RETURN_CODE 77)

if(TARGET wick_fuzz)
  target_sources(wick_fuzz PRIVATE fuzzer.cpp)
  target_link_libraries(wick_fuzz PRIVATE wild_calls op_samples)
endif()
