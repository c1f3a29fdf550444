// Moving bytes between the host and a device, or between two devices.
#pragma once

#include <wick/core/device.h>

namespace wick::cuda {

// Queues the copy on the current stream of the device involved; between two devices, in order with both.
// Host memory that is not pinned is free to use on return. Pinned memory is not, until the stream has caught up.
void transfer(void* to, Device to_device, const void* from, Device from_device, size_t nbytes);

// Copies to the host and waits, then throws any error that the device's kernels have reported.
void download(Device device, void* to, const void* from, size_t nbytes);

}  // namespace wick::cuda
