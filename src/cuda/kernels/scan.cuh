// Running sums and products. A team is one thread or lies within one warp.
#pragma once

#include "cuda/kernels/slices.h"
#include "cuda/kernels/team.cuh"

namespace wick::cuda {

// With kOnlyTotals, the result is the total of each chunk.
template <class T, bool kMultiplies, bool kOnlyTotals>
void scan_chunks(const ScanArguments& arguments) {
  using Total = Choose<is_integral<T>, uint64_t, double>;
  constexpr Total kIdentity = kMultiplies ? 1 : 0;
  constexpr int kInFlight = 8;
  const auto join = [](Total a, Total b) { return kMultiplies ? a * b : a + b; };

  const Team<int64_t> team(arguments.teams);
  const bool active = team.number < arguments.slices;
  int64_t outer = team.number;
  const int64_t inner = arguments.inner.value, column = arguments.inner.peel(outer),
                chunk = arguments.chunks.peel(outer);
  const int64_t first = chunk * arguments.chunk_length, start = (outer * arguments.length + first) * inner + column;
  const int64_t rest = arguments.length - first, length = !active                         ? 0
                                                          : rest < arguments.chunk_length ? rest
                                                                                          : arguments.chunk_length;

  Total carry = kIdentity;
  if (!kOnlyTotals && active && chunk > 0) carry = static_cast<const Total*>(arguments.totals)[team.number - inner];
  // All teams of a warp go round equally often, for the sake of the shuffles.
  for (int64_t done = 0; done < arguments.chunk_length; done += kInFlight * team.members) {
    Total loaded[kInFlight];
#pragma unroll
    for (int k = 0; k < kInFlight; ++k) {
      const int64_t i = done + k * team.members + team.member;
      loaded[k] =
          i < length ? static_cast<Total>(static_cast<const T*>(arguments.input)[start + i * inner]) : kIdentity;
    }
#pragma unroll
    for (int k = 0; k < kInFlight; ++k) {
      Total running = loaded[k];
      if constexpr (!kOnlyTotals) {
        if (done + k * team.members >= arguments.chunk_length) break;
        for (int distance = 1; distance < team.members; distance *= 2) {
          const Total before = shuffle_up(running, distance, team.members);
          if (team.member >= distance) running = join(before, running);
        }
      }
      carry = join(carry, running);
      if constexpr (!kOnlyTotals) {
        const int64_t i = done + k * team.members + team.member;
        if (i < length) static_cast<T*>(arguments.result)[start + i * inner] = static_cast<T>(carry);
        if (team.members > 1) carry = shuffle(carry, team.members - 1, team.members);
      }
    }
  }
  if constexpr (kOnlyTotals) {
    carry = warp_reduce(carry, join, team.members);
    if (active && team.member == 0) static_cast<Total*>(arguments.result)[team.number] = carry;
  }
}

}  // namespace wick::cuda
