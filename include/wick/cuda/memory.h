// The pool from which CUDA tensors and pinned tensors take their memory.
#pragma once

#include <wick/core/device.h>

namespace wick::cuda {

// The bytes that tensors hold on a device, and the bytes that wick has taken from the driver for them and for reuse.
WICK_API size_t memory_allocated(DeviceIndex index = -1);
WICK_API size_t memory_reserved(DeviceIndex index = -1);

// Waits for all devices in use, then returns to the driver the device and pinned memory that no tensor holds.
WICK_API void empty_cache();

namespace CUDACachingAllocator {
inline void emptyCache() { empty_cache(); }
}  // namespace CUDACachingAllocator

}  // namespace wick::cuda
