// Sizing the teams of kernels/team.h.
#pragma once

#include <algorithm>
#include <bit>

#include "cuda/kernels/team.h"
#include "cuda/launch.h"

namespace wick::cuda {

inline int power_of_two_for(int64_t count, int most) {
  return static_cast<int>(std::bit_ceil(static_cast<uint64_t>(std::min<int64_t>(count, most))));
}

// So many threads keep the memory busy.
inline int64_t threads_to_fill(Device device) {
  return int64_t{device_properties(device.index()).multiprocessors} * 1024;
}

// Teams for slices of `steps` loads each. A member takes about 8, or fewer while that would leave the device idle.
inline Teams teams_for(Device device, int64_t slices, int64_t steps, bool interleaved,
                       int most_members = kTeamThreads) {
  // Interleaved teams must be enough to read whole cache lines.
  if (interleaved) most_members = std::max(most_members / power_of_two_for(slices, 32), 1);
  const int64_t wanted = std::max(ceil_div(steps, 8), std::min(steps, threads_to_fill(device) / slices));
  const int members = power_of_two_for(wanted, most_members);
  return {std::max(kTeamThreads / members, interleaved ? power_of_two_for(slices, 32) : 1), members, interleaved};
}

inline Grid grid_of(const Teams& teams, int64_t slices, int64_t blocks_y = 1) {
  return {{ceil_div(slices, teams.count), blocks_y}, teams.threads()};
}

// Elements to a load: 16 bytes, but no more than a thread has registers for.
constexpr int load_width(ScalarType dtype) { return std::min(16 / static_cast<int>(elementSize(dtype)), 8); }

inline bool is_aligned_for(const void* data, ScalarType dtype, int width) {
  return reinterpret_cast<uintptr_t>(data) % (elementSize(dtype) * width) == 0;
}

}  // namespace wick::cuda
