// Keeping what a mask picks. Any byte but 0 is a set flag.
#pragma once

#include "iter/index_plan.h"

namespace wick::cpu {

// Fills in mask.starts.
void count_flags(const CountedMask& mask);

// Copies the elements of the contiguous `source` whose flags are set.
void compact(std::byte* to, const Array& source, const CountedMask& mask);

// Writes the coordinates of each set flag, for a mask of these sizes.
void list_flags(int64_t* to, IntArrayRef sizes, const CountedMask& mask);

}  // namespace wick::cpu
