// The arguments of the element-wise kernels.
#pragma once

#include "cuda/kernels/walk.h"

namespace wick::cuda {

constexpr int kMapOperands = 6, kMaxMapRank = 32;
constexpr int kRowThreads = 128, kTileThreads = 256;

// Loads in flight for each thread and operand: enough to cover the latency of memory.
constexpr int steps_per_thread(int width) { return width > 1 ? 2 : 4; }

union alignas(16) MapOperand {
  char* data;
  char value[16];
};

// The walk comes last, so that a kernel may take one of a smaller capacity.
template <int kCapacity>
struct MapArguments {
  MapOperand operands[kMapOperands];
  union {
    int64_t numel;
    int64_t tiled_sizes[2];  // The walk's first two sizes then count tiles, though its strides are the elements'.
  };
  Walk<kMapOperands, kCapacity> walk;
};

}  // namespace wick::cuda
