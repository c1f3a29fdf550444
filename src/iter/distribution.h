// What a back end is asked to draw.
#pragma once

#include <cstdint>

namespace wick {

struct Distribution {
  enum class Kind : uint8_t {
    uniform,       // From a up to b. A value that would round to b becomes a.
    normal,        // Mean a, standard deviation b.
    exponential,   // Rate a.
    bernoulli,     // b with probability a, and else 0.
    integers,      // low + (32 random bits) % range
    wide_integers  // low + (64 random bits) % range, where a range of 0 stands for 2^64.
  };

  Kind kind;
  double a = 0, b = 1;
  int64_t low = 0;
  uint64_t range = 0;
  // On the CPU, PyTorch draws normal numbers one by one, in another order, for few elements or a strided tensor.
  bool one_by_one = false;
};

}  // namespace wick
