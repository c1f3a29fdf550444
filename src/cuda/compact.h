// Keeping what a mask picks. These do what their namesakes on the CPU do.
#pragma once

#include <wick/core/device.h>

#include "iter/index_plan.h"

namespace wick::cuda {

void count_flags(Device device, const CountedMask& mask);
void compact(Device device, std::byte* to, const Array& source, const CountedMask& mask);
void list_flags(Device device, int64_t* to, IntArrayRef sizes, const CountedMask& mask);

}  // namespace wick::cuda
