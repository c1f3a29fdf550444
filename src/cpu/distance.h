// The distances between the points of two sets.
#pragma once

#include <wick/base/scalar_type.h>

namespace wick::cpu {

// Contiguous Float or Double arrays: x is [batches, rows, depth], y is [batches, columns, depth], and the result is
// [batches, rows, columns].
struct Distances {
  void* result;
  const void* x;
  const void* y;
  ScalarType dtype;
  int64_t batches, rows, columns, depth;
  double order;         // From 0 to infinity.
  bool above_diagonal;  // Whether the result holds only those, row after row. There is then one batch.
};

void distances(const Distances& job);

}  // namespace wick::cpu
