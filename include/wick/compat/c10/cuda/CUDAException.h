// What LibTorch's CUDA headers add to <ATen/ATen.h>: the CUDA runtime's API, and checks of its results.
#pragma once

#include <ATen/ATen.h>

#if __has_include(<cuda_runtime_api.h>)
#include <cuda_runtime_api.h>

#include <mutex>

namespace wick::cuda {

inline void check_runtime_call(cudaError_t result) {
  WICK_CHECK(result == cudaSuccess, "CUDA error: ", cudaGetErrorString(result));
}

inline cudaDeviceProp* getDeviceProperties(DeviceIndex index) {
  static std::mutex mutex;
  static std::map<int, cudaDeviceProp> known;
  const int device = getCurrentCUDAStream(index).device_index();
  const std::lock_guard lock(mutex);
  const auto [entry, is_new] = known.try_emplace(device);
  if (is_new) check_runtime_call(cudaGetDeviceProperties(&entry->second, device));
  return &entry->second;
}
inline cudaDeviceProp* getCurrentDeviceProperties() { return getDeviceProperties(-1); }

}  // namespace wick::cuda

#define C10_CUDA_CHECK(call) ::wick::cuda::check_runtime_call(call)
#define AT_CUDA_CHECK(call) C10_CUDA_CHECK(call)
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_CUDA_CHECK(cudaGetLastError())
#endif
