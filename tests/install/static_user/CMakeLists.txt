# The tests of the ops, linked with an installed wick as any program would be.
cmake_minimum_required(VERSION 3.22)
project(static_user CXX)

find_package(wick REQUIRED)
find_package(GTest REQUIRED)
enable_testing()

add_library(support STATIC ../../support/main.cpp ../../support/testing.cpp)
target_include_directories(support PUBLIC ../..)
target_link_libraries(support PUBLIC wick::torch GTest::gtest)

file(GLOB sources ../../ops/*_test.cpp ../../pointwise/*_test.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM program)
  add_executable(${program} "${source}")
  target_link_libraries(${program} PRIVATE support)
  add_test(NAME ${program} COMMAND ${program})
  add_test(NAME ${program}/default COMMAND ${program})
  set_tests_properties(${program}/default PROPERTIES ENVIRONMENT WICK_CPU_CAPABILITY=default)
endforeach()
