// Errors that only a kernel can find. They are thrown by the next call that waits for the device, which stays usable.
#pragma once

#include <wick/core/device.h>

#include "cuda/kernels/fault.h"

namespace wick::cuda {

// For a kernel's arguments. `op` is a string literal.
FaultReporter fault_reporter(Device device, const char* op);

// Throws the first fault reported since the last call, if there is one.
void throw_reported_fault(Device device);

}  // namespace wick::cuda
