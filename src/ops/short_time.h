// Adding up frames that overlap, which is the adjoint of unfold.
#pragma once

#include <wick/core/tensor.h>

namespace wick::ops {

// The sum of frames [..., count, length], each placed one hop after the last.
Tensor overlap_add(const Tensor& frames, int64_t hop);
// The same as one step of a graph. src/autograd defines it.
Tensor record_overlap_add(const Tensor& frames, int64_t hop);

}  // namespace wick::ops
