// A thread's place in its team, and combining values over the team.
#pragma once

#include "cuda/kernels/kernel.cuh"
#include "cuda/kernels/team.h"

namespace wick::cuda {

template <class Index>
struct Team {
  Index number;  // Within the grid's x.
  int member, members;
  int spacing;  // From the thread of one member to that of the next.

  explicit Team(const Teams& teams) : members(teams.members), spacing(teams.interleaved ? teams.count : 1) {
    const int inner = teams.interleaved ? teams.count : teams.members;
    const int low = threadIdx.x & (inner - 1), high = threadIdx.x >> __popc(inner - 1);
    number = static_cast<Index>(blockIdx.x) * teams.count + (teams.interleaved ? low : high);
    member = teams.interleaved ? high : low;
  }

  // Gives every member the combination of all. The whole block, of at most kThreads, must make the call.
  template <int kThreads, class T, class Combine>
  T combine(T value, Combine combine_two) const {
    const int span = spacing * members;
    for (int bit = spacing; bit < span && bit < kWarpSize; bit *= 2)
      value = combine_two(value, shuffle_xor(value, bit));
    if (span <= kWarpSize || members == 1) return value;

    __shared__ Vector<Vector<char, 16>, kThreads * sizeof(T) / 16> bytes;
    T* values = reinterpret_cast<T*>(&bytes);
    __syncthreads();  // An earlier call may still be reading.
    values[threadIdx.x] = value;
    __syncthreads();
    const int step = spacing > kWarpSize ? spacing : kWarpSize, first = threadIdx.x & ~(span - step);
    value = values[first];
    for (int offset = step; offset < span; offset += step) value = combine_two(value, values[first + offset]);
    return value;
  }
};

}  // namespace wick::cuda
