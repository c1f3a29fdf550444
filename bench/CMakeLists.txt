# Benchmarks.
if(EXISTS "${PROJECT_SOURCE_DIR}/examples/resnet/resnet.h")
  add_subdirectory(cuda)
endif()
