// The kernels that count and join.
#pragma once

#include "cuda/kernels/copy.h"
#include "cuda/kernels/kernel.cuh"

namespace wick::cuda {

template <class T>
void iota(const IotaArguments& arguments) {
  for_each_index(arguments.count, [&](int64_t i) {
    // Unsigned, since i * step may wrap on the way to a sum that fits.
    static_cast<T*>(arguments.to)[i] =
        static_cast<int64_t>(arguments.start + static_cast<uint64_t>(i) * arguments.step);
  });
}

// Each piece has blocks in proportion to its size.
template <class Unit, class Index, int kCapacity>
void join(const JoinArguments<kCapacity>& arguments) {
  int found = 0;
  for (int leap = kCapacity / 2; leap > 0; leap /= 2) {
    if (found + leap < arguments.count && arguments.pieces[found + leap].first_block <= blockIdx.x) found += leap;
  }
  const auto& piece = arguments.pieces[found];
  const auto count = static_cast<Index>(arguments.rows * piece.row_length.value);
  const auto first = static_cast<Index>((blockIdx.x - piece.first_block) * kJoinSteps * kJoinThreads + threadIdx.x);
  Unit units[kJoinSteps];
#pragma unroll
  for (int step = 0; step < kJoinSteps; ++step) {
    const Index position = first + step * kJoinThreads;
    if (position < count) units[step] = static_cast<const Unit*>(piece.from)[position];
  }
#pragma unroll
  for (int step = 0; step < kJoinSteps; ++step) {
    Index row = first + step * kJoinThreads;
    if (row >= count) break;
    const Index column = piece.row_length.peel(row);
    static_cast<Unit*>(piece.to)[row * static_cast<Index>(arguments.row_length) + column] = units[step];
  }
}

}  // namespace wick::cuda
