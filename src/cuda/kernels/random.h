// The arguments of the kernel that draws random numbers.
#pragma once

#include "cuda/kernels/integers.h"

namespace wick::cuda {

struct DrawArguments {
  void* to;
  int64_t numel;
  uint64_t seed, offset;
  double a, b;  // These four are a Distribution's.
  int64_t low;
  uint64_t range;
};

// A thread makes this many elements from its 128 random bits.
constexpr int draws_per_thread(bool wide) { return wide ? 2 : 4; }

}  // namespace wick::cuda
