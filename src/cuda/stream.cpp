// Streams and events.
#include <mutex>

#include "cuda/driver.h"
#include "cuda/faults.h"

namespace wick {
namespace cuda {
namespace {

constinit thread_local CUstream current_streams[kMaxDevices] = {};

bool is_done(CUresult result, const char* function) {
  if (result != CUDA_ERROR_NOT_READY) check(result, function);
  return result == CUDA_SUCCESS;
}

struct StreamPool {
  static constexpr unsigned kStreams = 32;
  CUstream streams[kStreams];
  unsigned next;
};

}  // namespace

CUstream current_stream(Device device) { return current_streams[device.index()]; }

CUDAStream getCurrentCUDAStream(DeviceIndex index) {
  const Device device(kCUDA, checked_index(index));
  return {device, current_stream(device)};
}

void setCurrentCUDAStream(CUDAStream stream) { current_streams[checked_index(stream.device_index())] = stream; }

CUDAStream getStreamFromPool(bool isHighPriority, DeviceIndex index) {
  static constinit std::mutex mutex;
  static constinit StreamPool pools[kMaxDevices][2] = {};
  const Device device(kCUDA, checked_index(index));
  const std::lock_guard lock(mutex);
  StreamPool& pool = pools[device.index()][isHighPriority ? 1 : 0];
  CUstream& stream = pool.streams[pool.next++ % StreamPool::kStreams];
  if (stream == nullptr) {
    const DeviceScope scope(device);
    WICK_DRIVER(cuStreamCreateWithPriority, &stream, CU_STREAM_NON_BLOCKING, isHighPriority ? -1 : 0);
  }
  return {device, stream};
}

CUDAEvent::~CUDAEvent() {
  if (isCreated()) WICK_TRY_DRIVER(cuEventDestroy, handle_);
}

void CUDAEvent::record(const CUDAStream& stream) {
  WICK_CHECK(!isCreated() || index_ == stream.device_index(), "record: the event is on ", Device(kCUDA, index_),
             " but the stream is on ", stream.device());
  const DeviceScope scope(stream.device());
  if (!isCreated()) WICK_DRIVER(cuEventCreate, &handle_, flags_);
  index_ = stream.device_index();
  WICK_DRIVER(cuEventRecord, handle_, stream);
}

void CUDAEvent::block(const CUDAStream& stream) const {
  if (!isCreated()) return;
  const DeviceScope scope(stream.device());
  WICK_DRIVER(cuStreamWaitEvent, stream, handle_, 0);
}

bool CUDAEvent::query() const {
  return !isCreated() || is_done(WICK_TRY_DRIVER(cuEventQuery, handle_), "cuEventQuery");
}

void CUDAEvent::synchronize() const {
  if (!isCreated()) return;
  WICK_DRIVER(cuEventSynchronize, handle_);
  throw_reported_fault({kCUDA, index_});
}

float CUDAEvent::elapsed_time(const CUDAEvent& end) const {
  WICK_CHECK(((flags_ | end.flags_) & kUntimed) == 0, "elapsed_time: both events must be made with timing enabled");
  WICK_CHECK(isCreated() && end.isCreated(), "elapsed_time: both events must be recorded first");
  const DeviceScope scope({kCUDA, index_});
  float milliseconds = 0;
  WICK_DRIVER(cuEventElapsedTime, &milliseconds, handle_, end.handle_);
  return milliseconds;
}

}  // namespace cuda

bool Stream::query() const {
  const cuda::DeviceScope scope(device_);
  return cuda::is_done(WICK_TRY_DRIVER(cuStreamQuery, handle_), "cuStreamQuery");
}

void Stream::synchronize() const {
  const cuda::DeviceScope scope(device_);
  WICK_DRIVER(cuStreamSynchronize, handle_);
  cuda::throw_reported_fault(device_);
}

}  // namespace wick
