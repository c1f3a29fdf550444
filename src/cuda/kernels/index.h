// The arguments of the kernel that gathers and scatters.
#pragma once

#include "cuda/kernels/fault.h"
#include "cuda/kernels/walk.h"

namespace wick::cuda {

constexpr int kIndexThreads = 256, kIndexSteps = 4;
constexpr int kLowIndexRank = 4, kMaxIndexRank = 32;

// The walk comes last, so that a kernel may take one of a smaller capacity.
template <int kCapacity>
struct IndexArguments {
  char *plain, *indexed;
  const char* index;
  int* verdict;
  int64_t numel;
  int64_t size, stride;  // Of the indexed dimension.
  bool wraps;
  FaultReporter faults;
  Walk<3, kCapacity> walk;
};

}  // namespace wick::cuda
