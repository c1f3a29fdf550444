// Loading cuDNN, and the pool of its handles. A handle serves one thread at a time, and is slow to make.
#include "cuda/cudnn.h"

#if WICK_WITH_CUDNN

#include <memory>
#include <mutex>

namespace wick::cuda {
namespace {

class HandlePool {
 public:
  using Entry = CudnnHandle::Entry;

  // Null if all are in use.
  Entry* take() {
    const std::lock_guard lock(mutex_);
    return idle_ != nullptr ? std::exchange(idle_, idle_->next) : nullptr;
  }
  void give(Entry* entry) {
    const std::lock_guard lock(mutex_);
    entry->next = std::exchange(idle_, entry);
  }

 private:
  std::mutex mutex_;
  Entry* idle_ = nullptr;
};

// Handles are never destroyed, since the driver may shut down before static objects do.
constinit HandlePool pools[kMaxDevices];

}  // namespace

const Library& cudnn() {
  static const Library& library = *new Library("cuDNN", str("libcudnn.so.", CUDNN_MAJOR));
  return library;
}

void check(cudnnStatus_t status, const char* function) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  char detail[256] = {};
  WICK_TRY_CUDNN(cudnnGetLastErrorString, detail, sizeof detail - 1);
  WICK_THROW(Error, function, " failed with ", WICK_TRY_CUDNN(cudnnGetErrorString, status), ": ",
             std::string_view(detail));
}

cudnnDataType_t cudnn_dtype(ScalarType dtype) {
  switch (dtype) {
    case kHalf: return CUDNN_DATA_HALF;
    case kBFloat16: return CUDNN_DATA_BFLOAT16;
    case kDouble: return CUDNN_DATA_DOUBLE;
    default: return CUDNN_DATA_FLOAT;
  }
}

CudnnHandle::CudnnHandle(Device device)
    : scope_(device), index_(checked_index(device.index())), entry_(pools[index_].take()) {
  if (entry_ == nullptr) {
    auto fresh = std::make_unique<Entry>();
    WICK_CUDNN(cudnnCreate, &fresh->handle);
    entry_ = fresh.release();
  }
  CUstream stream = current_stream(device);
  if (stream == entry_->stream) return;
  const cudnnStatus_t status = WICK_TRY_CUDNN(cudnnSetStream, entry_->handle, stream);
  if (status != CUDNN_STATUS_SUCCESS) pools[index_].give(entry_);
  check(status, "cudnnSetStream");
  entry_->stream = stream;
}

CudnnHandle::~CudnnHandle() { pools[index_].give(entry_); }

}  // namespace wick::cuda

#endif
