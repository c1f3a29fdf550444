// Running counts across the threads of a warp or a block, from which threads learn where to write.
#pragma once

#include "cuda/kernels/kernel.cuh"

namespace wick::cuda {

template <class T>
struct Prefix {
  T before, total;
};

inline uint32_t lanes_before() { return (1U << lane_in_warp()) - 1; }

// Every lane must make the call.
template <class T>
Prefix<T> warp_prefix(T count) {
  T through = count;
#pragma unroll
  for (int distance = 1; distance < kWarpSize; distance *= 2) {
    const T earlier = shuffle_up(through, distance);
    if (lane_in_warp() >= distance) through += earlier;
  }
  return {through - count, shuffle(through, kWarpSize - 1)};
}

// Every thread of a one-dimensional block of whole warps must make the call.
template <class T>
Prefix<T> block_prefix(T count) {
  __shared__ T totals[kWarpSize];
  const int warp = threadIdx.x / kWarpSize, warps = blockDim.x / kWarpSize;
  const Prefix<T> own = warp_prefix(count);
  __syncthreads();  // An earlier call may still be reading.
  if (lane_in_warp() == 0) totals[warp] = own.total;
  __syncthreads();
  const Prefix<T> of_warps = warp_prefix(lane_in_warp() < warps ? totals[lane_in_warp()] : T(0));
  return {own.before + shuffle(of_warps.before, warp), of_warps.total};
}

// One block replaces each count with the sum of those before it, and gets the sum of all.
template <class T>
T accumulate_counts(T* counts, int64_t length) {
  T carried = 0;
  for (int64_t first = 0; first < length; first += blockDim.x) {
    const int64_t i = first + threadIdx.x;
    const Prefix<T> prefix = block_prefix(i < length ? counts[i] : T(0));
    if (i < length) counts[i] = carried + prefix.before;
    carried += prefix.total;
  }
  return carried;
}

}  // namespace wick::cuda
