# The tests that run under sanitizers in a build whose vector kernels are not instrumented. See docs/safety.md.

# Quick: the layers that handle memory and untrusted input are compiled again, and linked with the objects of all the
# others and of the tests. Every allocation is the sanitizer's, so leaks and bad copies show anywhere.
if(WICK_QUICK_SANITIZERS AND NOT CMAKE_CROSSCOMPILING)
  set(checked "src/(base/|core/|iter/|io/|graph/pt2/|graph/executable|autograd/engine|autograd/history)")
  set(flags -fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all)
  file(GLOB_RECURSE sources RELATIVE "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/src/*.cpp")
  list(FILTER sources INCLUDE REGEX "^${checked}")
  list(TRANSFORM sources PREPEND "${PROJECT_SOURCE_DIR}/")
  add_library(checked_objects OBJECT ${sources})
  add_dependencies(checked_objects wick_generate)
  set_target_properties(checked_objects PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_compile_options(checked_objects PRIVATE ${flags} -O0 -g1)
  target_link_libraries(checked_objects PUBLIC wick_objects ${WICK_ZIP_LIBRARIES})
  target_include_directories(checked_objects SYSTEM PRIVATE "$<TARGET_PROPERTY:wick_objects,INCLUDE_DIRECTORIES>")

  add_custom_target(checked_tests)
  foreach(program IN ITEMS storage_test parallel_test layout_test indexing_test engine_test files_test safetensors_test
                           graph_test safety_test)
    add_executable(checked_${program} $<TARGET_OBJECTS:checked_objects> $<TARGET_OBJECTS:${program}>
                   "$<FILTER:$<TARGET_OBJECTS:wick_objects>,EXCLUDE,wick_objects.dir/(./)?${checked}>")
    add_dependencies(checked_${program} ${program})
    add_dependencies(checked_tests checked_${program})
    target_link_libraries(checked_${program} PRIVATE checked_objects wick_test_support)
    # At a fixed address, since newer kernels may put a program where GCC 12's sanitizer wants its heap.
    target_link_options(checked_${program} PRIVATE ${flags} -no-pie)
    # That sanitizer's own allocator does not survive a fork while other threads use it.
    add_test(NAME sanitized/${program} COMMAND checked_${program} --gtest_filter=-*Fork*)
  endforeach()
endif()

# ThreadSanitizer allows no new thread in the child of a fork, and no limit on the address space.
if(WICK_THREAD_SANITIZER)
  set(programs storage_test parallel_test engine_test data_test safety_test)
  add_custom_target(threaded_tests DEPENDS ${programs})
  foreach(program IN LISTS programs)
    add_test(NAME threads/${program} COMMAND ${program} --gtest_filter=-*Fork*:*Child*:*FailedAllocation*)
  endforeach()
endif()
