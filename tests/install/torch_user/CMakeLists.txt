# A C++17 project written for LibTorch.
cmake_minimum_required(VERSION 3.18)
project(torch_user CXX)

find_package(Torch 2.0 REQUIRED)
find_package(Torch REQUIRED) # Large projects ask more than once.
string(APPEND CMAKE_CXX_FLAGS " ${TORCH_CXX_FLAGS}")

find_file(torch_header torch/torch.h PATHS ${TORCH_INCLUDE_DIRS} NO_DEFAULT_PATH REQUIRED)
if(NOT TORCH_FOUND OR NOT EXISTS "${TORCH_LIBRARY}" OR NOT EXISTS "${TORCH_INSTALL_PREFIX}/share/cmake/Torch")
  message(FATAL_ERROR "find_package(Torch) did not set LibTorch's variables")
endif()

add_executable(program main.cpp)
target_link_libraries(program "${TORCH_LIBRARIES}" torch_cpu c10)
target_compile_options(program PRIVATE -Wall -Wextra -Wpedantic -Werror)
set_property(TARGET program PROPERTY CXX_STANDARD 17)
