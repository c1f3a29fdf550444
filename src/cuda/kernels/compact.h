// The arguments of the kernels that keep what a mask picks.
#pragma once

#include "cuda/kernels/walk.h"

namespace wick::cuda {

// A block of threads takes one block of a CountedMask.
constexpr int kMaskThreads = 256, kFlagsPerThread = 16, kMaxMaskRank = 64;

struct MaskArguments {
  const uint8_t* flags;
  int64_t numel, blocks;
  int64_t* starts;
};

struct CompactArguments {
  MaskArguments mask;
  void* to;
  const void* source;
};

struct ListArguments {
  MaskArguments mask;
  int64_t* to;
  int rank;
  Divisor sizes[kMaxMaskRank];
};

}  // namespace wick::cuda
