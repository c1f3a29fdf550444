// The arguments of the kernels that count and join.
#pragma once

#include "cuda/kernels/walk.h"

namespace wick::cuda {

struct IotaArguments {
  void* to;
  int64_t count, start, step;
};

constexpr int kFewPieces = 4, kManyPieces = 64;
constexpr int kJoinThreads = 256, kJoinSteps = 4;

// Lengths count the units that the kernel moves. The pieces come last, so that a kernel may take fewer.
template <int kCapacity>
struct JoinArguments {
  struct Part {
    const void* from;
    void* to;
    Divisor row_length;
    int64_t first_block;
  };
  int64_t rows, row_length;
  int count;
  Part pieces[kCapacity];
};

}  // namespace wick::cuda
