# Benchmarks.
find_package(benchmark REQUIRED)
add_executable(wick_bench ops.cpp)
target_link_libraries(wick_bench PRIVATE wick benchmark::benchmark)

if(EXISTS "${PROJECT_SOURCE_DIR}/examples/resnet/resnet.h")
  add_subdirectory(cuda)
endif()
