// How the threads of a block are split into teams, each of which works on one slice.
#pragma once

#include "cuda/kernels/integers.h"

namespace wick::cuda {

// Both counts are powers of 2, and their product is the size of the block.
struct Teams {
  int count, members;
  // Whether neighbouring threads are in different teams, as suits slices that lie side by side in memory.
  bool interleaved;

  constexpr int threads() const { return count * members; }
};

inline constexpr int kTeamThreads = 256, kMaxTeamThreads = 1024;

}  // namespace wick::cuda
