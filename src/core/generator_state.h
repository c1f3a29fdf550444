// What a Generator points to.
#pragma once

#include <wick/core/generator.h>

#include <optional>

#include "base/fork.h"

namespace wick {

// The state of the standard mt19937, and the spare of a pair of normal numbers.
struct Twister {
  static constexpr int64_t kWords = 624;
  static constexpr int64_t kWidestVector = 16;

  explicit Twister(uint64_t seed);

  // The first words are repeated at the end while twisting, so that a vector can be read across the seam.
  alignas(64) uint32_t words[kWords + kWidestVector] = {};
  int64_t used = kWords;
  std::optional<double> spare_normal;
};

// A place in the numbers of Philox, which makes each of them from a key and a counter.
struct PhiloxPosition {
  uint64_t seed;
  uint64_t offset;
};

struct GeneratorState {
  GeneratorState(Device where, uint64_t first_seed) : device(where), seed(first_seed), twister(first_seed) {}

  const Device device;
  std::mutex users_mutex;

  Mutex mutex;  // Guards the rest.
  uint64_t seed;
  Twister twister;
  uint64_t philox_offset = 0;
};

}  // namespace wick
