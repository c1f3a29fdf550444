# LibTorch has many small headers. Those that add nothing to <ATen/ATen.h> or <torch/torch.h> are written here.

function(wick_forward_headers target)
  foreach(name IN LISTS ARGN)
    file(CONFIGURE OUTPUT "${WICK_GENERATED}/include/wick/compat/${name}.h" CONTENT "#pragma once\n#include <${target}>\n")
  endforeach()
endfunction()

wick_forward_headers(torch/torch.h torch/all torch/cuda torch/types torch/utils)
wick_forward_headers(
  ATen/ATen.h
  ATen/Context ATen/CPUGeneratorImpl ATen/Functions ATen/OpMathType ATen/Parallel ATen/Tensor ATen/TensorIndexing
  ATen/TensorOperators ATen/core/Tensor ATen/core/TensorAccessor ATen/core/Generator ATen/core/grad_mode
  c10/core/Device c10/core/DeviceType c10/core/GradMode c10/core/InferenceMode c10/core/Layout c10/core/MemoryFormat
  c10/core/Scalar c10/core/ScalarType c10/core/Storage c10/core/StorageImpl c10/core/TensorImpl c10/core/TensorOptions
  c10/util/ArrayRef c10/util/BFloat16 c10/util/Half c10/util/accumulate c10/util/complex)
wick_forward_headers(ATen/ATen.h ATen/DeviceGuard c10/core/DeviceGuard c10/core/Stream)
wick_forward_headers(
  c10/cuda/CUDAException.h
  ATen/cuda/CUDAContext ATen/cuda/CUDAEvent ATen/cuda/Exceptions c10/cuda/CUDACachingAllocator c10/cuda/CUDAFunctions
  c10/cuda/CUDAGuard c10/cuda/CUDAStream)
