// Moving bytes between the host and a device, or between two devices.
#include "cuda/transfer.h"

#include "cuda/driver.h"

namespace wick::cuda {
namespace {

void wait_for(Stream waiter, Stream leader) {
  CUDAEvent event;
  event.record(leader);
  event.block(waiter);
}

CUcontext context_of(Device device) {
  const DeviceScope scope(device);
  CUcontext context = nullptr;
  WICK_DRIVER(cuCtxGetCurrent, &context);
  return context;
}

}  // namespace

void transfer(void* to, Device to_device, const void* from, Device from_device, size_t nbytes) {
  const Device device = from_device.is_cuda() ? from_device : to_device;
  const Stream stream(device, current_stream(device));
  const DeviceScope scope(device);
  if (from_device.is_cpu()) return WICK_DRIVER(cuMemcpyHtoDAsync, address_of(to), from, nbytes, stream);
  if (to_device.is_cpu()) return WICK_DRIVER(cuMemcpyDtoHAsync, to, address_of(from), nbytes, stream);
  const Stream other(to_device, current_stream(to_device));
  wait_for(stream, other);
  WICK_DRIVER(cuMemcpyPeerAsync, address_of(to), context_of(to_device), address_of(from), context_of(from_device),
              nbytes, stream);
  wait_for(other, stream);
}

void download(Device device, void* to, const void* from, size_t nbytes) {
  transfer(to, kCPU, from, device, nbytes);
  Stream(device, current_stream(device)).synchronize();
}

}  // namespace wick::cuda
