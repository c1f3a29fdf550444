// Calling cuDNN, which is opened on first use. It is not part of the toolkit, so a build may lack its headers.
#pragma once

#if __has_include(<cudnn.h>)
#define WICK_WITH_CUDNN 1

#include <cudnn.h>
#include <wick/base/scalar_type.h>

#include "cuda/driver.h"

namespace wick::cuda {

// See is_open() for whether it is installed.
const Library& cudnn();

void check(cudnnStatus_t status, const char* function);
// Whether cuDNN understood a request, but has no code for it.
inline bool is_unsupported(cudnnStatus_t status) { return CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED; }

// For the floating dtypes.
cudnnDataType_t cudnn_dtype(ScalarType dtype);

// Lends a handle for a scope, bound to the device's current stream, and makes the device's context the current one.
class CudnnHandle {
 public:
  explicit CudnnHandle(Device device);
  CudnnHandle(const CudnnHandle&) = delete;
  CudnnHandle& operator=(const CudnnHandle&) = delete;
  ~CudnnHandle();

  operator cudnnHandle_t() const { return entry_->handle; }

  struct Entry {
    cudnnHandle_t handle = nullptr;
    CUstream stream = nullptr;
    Entry* next = nullptr;
  };

 private:
  DeviceScope scope_;
  DeviceIndex index_;
  Entry* entry_;
};

}  // namespace wick::cuda

// Each calls a function of cuDNN. The first returns its status, and the second throws unless that is success.
#define WICK_TRY_CUDNN(function, ...) WICK_IMPORTED(::wick::cuda::cudnn, function)(__VA_ARGS__)
#define WICK_CUDNN(function, ...) ::wick::cuda::check(WICK_TRY_CUDNN(function, __VA_ARGS__), #function)

#endif
