# One program, which replaces operator new. The library does not export graphs, so it holds the objects.
file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(safety_test ${sources})
target_link_libraries(safety_test PRIVATE wick_objects wick_test_support ${WICK_ZIP_LIBRARIES})
add_test(NAME safety/safety_test COMMAND safety_test)
