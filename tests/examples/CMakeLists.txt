# Tests of the examples' parts.
add_executable(resnet_test resnet_test.cpp)
target_link_libraries(resnet_test PRIVATE resnet_parts wick_test_support GTest::gmock)
add_test(NAME examples/resnet_test COMMAND resnet_test)
