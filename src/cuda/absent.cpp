// Stands in for the whole back end in a build without CUDA.
#include <wick/cuda.h>

#include "cuda/memory.h"
#include "cuda/transfer.h"

namespace wick {
namespace {

[[noreturn]] void refuse() {
  WICK_THROW(Error, "CUDA is not available: wick was built without it (with WICK_CUDA off, or no CUDA toolkit)");
}

}  // namespace

bool Stream::query() const { refuse(); }
void Stream::synchronize() const { refuse(); }

namespace cuda {

int device_count() noexcept { return 0; }
bool cudnn_is_available() noexcept { return false; }
DeviceIndex current_device() { refuse(); }
void set_device(DeviceIndex) { refuse(); }
void synchronize(int64_t) { refuse(); }
const DeviceProperties& device_properties(DeviceIndex) { refuse(); }

CUDAStream getCurrentCUDAStream(DeviceIndex) { refuse(); }
void setCurrentCUDAStream(CUDAStream) { refuse(); }
CUDAStream getStreamFromPool(bool, DeviceIndex) { refuse(); }

CUDAEvent::~CUDAEvent() = default;
void CUDAEvent::record(const CUDAStream&) { refuse(); }
void CUDAEvent::block(const CUDAStream&) const {}
bool CUDAEvent::query() const { return true; }
void CUDAEvent::synchronize() const {}
float CUDAEvent::elapsed_time(const CUDAEvent&) const { refuse(); }

size_t memory_allocated(DeviceIndex) { refuse(); }
size_t memory_reserved(DeviceIndex) { refuse(); }
void empty_cache() {}

Device resolve(Device device) {
  WICK_CHECK(device.is_cuda(), "wick has no back end for the device ", device);
  refuse();
}
Memory allocate(Device, size_t) { refuse(); }
Memory allocate_pinned(size_t) { refuse(); }
void record_use(const Memory&, Stream) {}
void record_use(const Memory&) {}
void transfer(void*, Device, const void*, Device, size_t) { refuse(); }

}  // namespace cuda
}  // namespace wick
