# The driver that compare.py runs.
add_executable(cuda_driver driver.cpp)
target_include_directories(cuda_driver PRIVATE "${PROJECT_SOURCE_DIR}/examples/resnet")
target_link_libraries(cuda_driver PRIVATE wick_torch)
target_compile_options(cuda_driver PRIVATE -O1)
