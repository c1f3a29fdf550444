# A project that uses wick under its own name.
cmake_minimum_required(VERSION 3.18)
project(wick_user CXX)

find_package(wick REQUIRED)
add_executable(program main.cpp)
target_link_libraries(program PRIVATE wick::wick)

# LibTorch's header names must stay out of the way of a project that also uses the real LibTorch.
get_target_property(include_dirs wick::wick INTERFACE_INCLUDE_DIRECTORIES)
find_file(torch_header torch/torch.h PATHS ${include_dirs} NO_DEFAULT_PATH)
if(torch_header)
  message(FATAL_ERROR "wick::wick puts ${torch_header} on the include path")
endif()
