# Benchmarks.
add_subdirectory(cuda)
