// Keeping what a mask picks: count each block's flags, accumulate the counts, then write each block's part.
#pragma once

#include "cuda/kernels/compact.h"
#include "cuda/kernels/prefix.cuh"

namespace wick::cuda {

// A warp takes consecutive flags, 32 at a step.
inline int64_t flag_position(int step) {
  const int64_t warp = (int64_t{blockIdx.x} * kMaskThreads + threadIdx.x) / kWarpSize;
  return (warp * kFlagsPerThread + step) * kWarpSize + lane_in_warp();
}

// Bit `step` is set if this thread's flag of that step is.
inline uint32_t own_flags(const MaskArguments& mask) {
  uint32_t bits = 0;
#pragma unroll
  for (int step = 0; step < kFlagsPerThread; ++step) {
    const int64_t position = flag_position(step);
    bits |= (position < mask.numel && mask.flags[position] != 0 ? 1U : 0U) << step;
  }
  return bits;
}

inline void count_flags(const MaskArguments& mask) {
  const int count = block_prefix(__popc(own_flags(mask))).total;
  if (threadIdx.x == 0) mask.starts[blockIdx.x] = count;
}

inline void accumulate_flags(const MaskArguments& mask) {
  const int64_t total = accumulate_counts(mask.starts, mask.blocks);
  if (threadIdx.x == 0) mask.starts[mask.blocks] = total;
}

// Calls write(place in the result, position in the mask) for each set flag.
template <class Write>
void for_each_flag(const MaskArguments& mask, Write write) {
  const uint32_t bits = own_flags(mask);
  int64_t place = mask.starts[blockIdx.x] + shuffle(block_prefix(__popc(bits)).before, 0);
#pragma unroll 4
  for (int step = 0; step < kFlagsPerThread; ++step) {
    const bool set = ((bits >> step) & 1) != 0;
    const uint32_t lanes = __ballot_sync(kWholeWarp, set);
    if (set) write(place + __popc(lanes & lanes_before()), flag_position(step));
    place += __popc(lanes);
  }
}

template <class T>
void compact(const CompactArguments& arguments) {
  T* __restrict__ to = static_cast<T*>(arguments.to);
  const T* __restrict__ source = static_cast<const T*>(arguments.source);
  for_each_flag(arguments.mask, [=](int64_t place, int64_t position) { to[place] = source[position]; });
}

template <class Index>
void list_flags(const ListArguments& arguments) {
  for_each_flag(arguments.mask, [&](int64_t place, int64_t position) {
    int64_t* coordinates = arguments.to + place * arguments.rank;
    auto rest = static_cast<Index>(position);
    for (int d = arguments.rank - 1; d > 0; --d) coordinates[d] = arguments.sizes[d].peel(rest);
    coordinates[0] = rest;
  });
}

}  // namespace wick::cuda
