// Gathering and scattering.
#pragma once

#include "iter/index_plan.h"

namespace wick::cpu {

// Writes to one element happen in the order of the loop, whatever the number of threads. Throws at a bad index.
void run_indexed(IndexPlan& plan);

// Combines row order[i] of `values` into row rows[i] of `target`, in float, and rounds each row once. Both are
// contiguous 16-bit floats, and `rows` is sorted and in range.
void combine_rows(IndexAction action, const Array& target, const Array& values, IntArrayRef rows, const int64_t* order);

}  // namespace wick::cpu
