// Finding and choosing a GPU. Here and in the other CUDA headers, an index of -1 means the current device.
#pragma once

#include <wick/core/device.h>

#include <optional>

namespace wick {
namespace cuda {

// Neither throws. The first call loads the driver.
WICK_API int device_count() noexcept;
inline bool is_available() noexcept { return device_count() > 0; }
WICK_API bool cudnn_is_available() noexcept;

// The calling thread's device. It is the one that cudaGetDevice and cudaSetDevice know.
WICK_API DeviceIndex current_device();
WICK_API void set_device(DeviceIndex index);

// Waits for all streams of a device, then throws any error that its kernels have reported.
WICK_API void synchronize(int64_t device_index = -1);
inline void device_synchronize() { synchronize(); }

struct DeviceProperties {
  std::string name;
  int major, minor;  // The compute capability.
  int multiprocessors;
  int max_shared_bytes;  // For one block.
  size_t total_bytes;
};
WICK_API const DeviceProperties& device_properties(DeviceIndex index = -1);

// Makes a device the current one for a scope.
class CUDAGuard {
 public:
  explicit CUDAGuard(DeviceIndex index) { set_index(index); }
  explicit CUDAGuard(Device device) { set_device(device); }
  CUDAGuard(const CUDAGuard&) = delete;
  CUDAGuard& operator=(const CUDAGuard&) = delete;
  ~CUDAGuard() { cuda::set_device(original_); }

  void set_index(DeviceIndex index) { cuda::set_device(index); }
  void set_device(Device device) {
    WICK_CHECK(device.is_cuda(), "CUDAGuard: needs a CUDA device, got ", device);
    set_index(device.index());
  }
  void reset_device(Device device) { set_device(device); }
  Device original_device() const { return {kCUDA, original_}; }
  Device current_device() const { return {kCUDA, cuda::current_device()}; }

 private:
  DeviceIndex original_ = cuda::current_device();
};

}  // namespace cuda

// The same for a device of any type, or none. Only a CUDA device has any effect.
class DeviceGuard {
 public:
  DeviceGuard() = default;
  explicit DeviceGuard(std::optional<Device> device) {
    if (device) reset_device(*device);
  }
  explicit DeviceGuard(DeviceIndex index) : DeviceGuard(Device(kCUDA, index)) {}
  explicit DeviceGuard(DeviceType type) : DeviceGuard(Device(type)) {}

  void reset_device(Device device) {
    if (!device.is_cuda()) return;
    guard_.reset();
    guard_.emplace(device);
  }
  void set_device(Device device) { reset_device(device); }
  void set_index(DeviceIndex index) { reset_device({kCUDA, index}); }
  void reset() { guard_.reset(); }

 private:
  std::optional<cuda::CUDAGuard> guard_;
};
using OptionalDeviceGuard = DeviceGuard;

namespace cuda {
using OptionalCUDAGuard = DeviceGuard;
}

inline bool hasCUDA() { return cuda::is_available(); }

}  // namespace wick
