# A project with a kernel of its own, written for LibTorch.
cmake_minimum_required(VERSION 3.22)
set(CMAKE_CUDA_ARCHITECTURES 90)
project(user_kernel CXX CUDA)

find_package(Torch REQUIRED)
add_executable(program main.cu)
target_link_libraries(program "${TORCH_LIBRARIES}")
