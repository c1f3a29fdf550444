// Discrete Fourier transforms that are short enough to be done in the cache.
#pragma once

#include "iter/array.h"

namespace wick::cpu {

inline constexpr int64_t kLongestFourier = 2048;  // In complex numbers; real lines may be twice as long if even.
inline constexpr int64_t kLargestRadix = 61;      // No prime factor of the length may be larger.

// Transforms each line along the last dimension. If the input or the result is real, the other holds the first
// length / 2 + 1 numbers of a Hermitian line. The two may be the same elements, but may not overlap otherwise.
struct FourierLines {
  Array result, input;
  int64_t length;
  bool forward;
  double scale;
  const void* roots;  // exp(-2 pi i k / length) for each k below the length, in the precision of the data.
};

void fourier(const FourierLines& lines);

}  // namespace wick::cpu
