# Benchmarks.
find_package(benchmark REQUIRED)
add_executable(wick_bench ops.cpp)
target_link_libraries(wick_bench PRIVATE wick benchmark::benchmark)

add_subdirectory(cuda)
