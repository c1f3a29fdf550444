// Calling the CUDA driver, in the primary context of a device, which wick shares with the CUDA runtime.
#pragma once

#include <cuda.h>
#include <wick/cuda.h>

#include "cuda/library.h"

namespace wick::cuda {

inline constexpr int kMaxDevices = 64;

const Library& driver();

[[noreturn, gnu::cold]] void throw_driver_error(CUresult result, const char* function);
inline void check(CUresult result, const char* function) {
  if (result != CUDA_SUCCESS) [[unlikely]]
    throw_driver_error(result, function);
}

// The index, or the current one for -1. Throws if there is no such device.
DeviceIndex checked_index(int64_t index);

// Makes a device's context the current one for a scope. Calls into the driver, cuBLASLt or cuDNN need one.
class DeviceScope {
 public:
  explicit DeviceScope(Device device);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  CUcontext previous_ = nullptr;
  bool restores_ = false;
};

// The stream on which an op runs. It is also a cudaStream_t.
CUstream current_stream(Device device);

inline CUdeviceptr address_of(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

}  // namespace wick::cuda

// Each calls a function of the driver. The first returns its result, and the second throws unless that is success.
#define WICK_TRY_DRIVER(function, ...) WICK_IMPORTED(::wick::cuda::driver, function)(__VA_ARGS__)
#define WICK_DRIVER(function, ...) ::wick::cuda::check(WICK_TRY_DRIVER(function, __VA_ARGS__), #function)
