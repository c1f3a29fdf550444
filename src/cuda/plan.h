// From a loop plan to the form in which a kernel walks it.
#pragma once

#include <wick/base/error.h>

#include <algorithm>
#include <cstdlib>

#include "cuda/kernels/walk.h"
#include "iter/loop_plan.h"

namespace wick::cuda {

// Sets a walk to the plan's dimensions from `first` up to `last`, for as many operands as both have.
template <int kOperands, int kCapacity>
void set_walk(Walk<kOperands, kCapacity>& walk, const LoopPlan& plan, int first = 0, int last = kMaxDim) {
  walk.rank = std::max(std::min(last, plan.dim) - first, 0);
  WICK_CHECK(walk.rank <= kCapacity, "on CUDA it takes at most ", kCapacity, " dimensions that cannot be merged, got ",
             walk.rank);
  for (int d = 0; d < walk.rank; ++d) {
    walk.dims[d].size = Divisor(plan.sizes[first + d]);
    for (int k = 0; k < kOperands; ++k)
      walk.dims[d].stride_bytes[k] = k < plan.operands ? plan.stride_bytes[first + d][k] : 0;
  }
}

// Below this, a position or an offset fits in 32 bits, with room for a block to overshoot.
inline constexpr int64_t kMaxNarrowIndex = INT32_MAX - (1 << 24);

// The dtype to use as a kernel's Index: Int if every position and byte offset of the plan fits, else Long.
inline ScalarType index_dtype(const LoopPlan& plan) {
  int64_t largest = plan.numel;
  for (int k = 0; k < plan.operands; ++k) {
    int64_t reach = 0;
    for (int d = 0; d < plan.dim; ++d) reach += (plan.sizes[d] - 1) * std::abs(plan.stride_bytes[d][k]);
    largest = std::max(largest, reach);
  }
  return largest <= kMaxNarrowIndex ? kInt : kLong;
}

// A kernel that only moves elements needs one instance for each size.
constexpr ScalarType dtype_of_size(int64_t bytes) {
  return bytes == 1 ? kByte : bytes == 2 ? kShort : bytes == 4 ? kInt : bytes == 8 ? kLong : kComplexDouble;
}

}  // namespace wick::cuda
