// Streams and events. They convert to cudaStream_t and cudaEvent_t.
#pragma once

#include <wick/cuda/device.h>

#include <utility>

struct CUstream_st;
struct CUevent_st;

namespace wick {

// A queue of work on a GPU. It owns nothing: wick's streams last as long as the process.
class WICK_API Stream {
 public:
  Stream(Device device, CUstream_st* handle) : device_(device), handle_(handle) {}

  Device device() const { return device_; }
  DeviceType device_type() const { return device_.type(); }
  DeviceIndex device_index() const { return device_.index(); }
  int64_t id() const { return reinterpret_cast<int64_t>(handle_); }
  CUstream_st* stream() const { return handle_; }
  operator CUstream_st*() const { return handle_; }
  Stream unwrap() const { return *this; }

  // Whether all its work is done.
  bool query() const;
  // Waits for that, then throws any error that the device's kernels have reported.
  void synchronize() const;

  bool operator==(const Stream&) const = default;
  friend std::ostream& operator<<(std::ostream& out, Stream stream) {
    return out << "stream " << stream.id() << " on device " << stream.device();
  }

 private:
  Device device_;
  CUstream_st* handle_;
};

namespace cuda {

using CUDAStream = Stream;

// Ops run on the calling thread's current stream for their device, which starts as CUDA's default stream.
WICK_API CUDAStream getCurrentCUDAStream(DeviceIndex index = -1);
WICK_API void setCurrentCUDAStream(CUDAStream stream);
inline CUDAStream getStreamFromExternal(CUstream_st* handle, DeviceIndex index) {
  return {getCurrentCUDAStream(index).device(), handle};
}
inline CUDAStream getDefaultCUDAStream(DeviceIndex index = -1) { return getStreamFromExternal(nullptr, index); }
// One of 32 for each priority, in turn. They do not wait for the default stream.
WICK_API CUDAStream getStreamFromPool(bool isHighPriority = false, DeviceIndex index = -1);

// Makes a stream and its device the current ones for a scope.
class CUDAStreamGuard {
 public:
  explicit CUDAStreamGuard(CUDAStream stream)
      : original_(getCurrentCUDAStream()),
        device_(stream.device()),
        replaced_(getCurrentCUDAStream(stream.device_index())) {
    setCurrentCUDAStream(stream);
  }
  ~CUDAStreamGuard() { setCurrentCUDAStream(replaced_); }

  void reset_stream(CUDAStream stream) {
    setCurrentCUDAStream(replaced_);
    device_.set_device(stream.device());
    replaced_ = getCurrentCUDAStream();
    setCurrentCUDAStream(stream);
  }
  CUDAStream original_stream() const { return original_; }
  CUDAStream current_stream() const { return getCurrentCUDAStream(); }
  Device original_device() const { return device_.original_device(); }
  Device current_device() const { return device_.current_device(); }

 private:
  CUDAStream original_;
  CUDAGuard device_;
  CUDAStream replaced_;
};

// A point in a stream. It belongs to the device on which it is first recorded, and until then counts as reached.
class WICK_API CUDAEvent {
 public:
  // The flags of cudaEventCreateWithFlags.
  static constexpr unsigned kTimed = 0, kUntimed = 2;

  CUDAEvent() = default;
  CUDAEvent(unsigned flags) : flags_(flags) {}
  CUDAEvent(CUDAEvent&& other) noexcept { *this = std::move(other); }
  CUDAEvent& operator=(CUDAEvent&& other) noexcept {
    std::swap(flags_, other.flags_);
    std::swap(index_, other.index_);
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~CUDAEvent();

  bool isCreated() const { return handle_ != nullptr; }
  DeviceIndex device_index() const { return index_; }
  CUevent_st* event() const { return handle_; }
  operator CUevent_st*() const { return handle_; }

  void record(const CUDAStream& stream = getCurrentCUDAStream());
  // Makes the stream's later work wait for the event.
  void block(const CUDAStream& stream) const;
  bool query() const;
  void synchronize() const;
  // In milliseconds. Both must be timed, and reached.
  float elapsed_time(const CUDAEvent& end) const;

 private:
  unsigned flags_ = kUntimed;
  DeviceIndex index_ = -1;
  CUevent_st* handle_ = nullptr;
};

}  // namespace cuda
}  // namespace wick
