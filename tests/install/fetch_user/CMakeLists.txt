# A project that takes wick from the git repository at URL, and checks that its own settings stay as they were.
cmake_minimum_required(VERSION 3.22)
project(fetch_user CXX)

function(describe_settings result)
  foreach(name IN ITEMS BUILD_SHARED_LIBS CMAKE_BUILD_RPATH CMAKE_BUILD_TYPE CMAKE_CXX_EXTENSIONS CMAKE_CXX_FLAGS
                        CMAKE_CXX_STANDARD CMAKE_EXPORT_COMPILE_COMMANDS CMAKE_PREFIX_PATH)
    list(APPEND settings "${name}=${${name}}")
  endforeach()
  set(${result} "${settings}" PARENT_SCOPE)
endfunction()
describe_settings(before)

include(FetchContent)
FetchContent_Declare(wick GIT_REPOSITORY ${URL} GIT_TAG ${TAG})
FetchContent_MakeAvailable(wick)

describe_settings(after)
if(NOT before STREQUAL after)
  message(FATAL_ERROR "wick changed ${before} to ${after}")
endif()

add_executable(program ../torch_user/main.cpp no_leaks.cpp)
target_link_libraries(program PRIVATE wick::torch)
