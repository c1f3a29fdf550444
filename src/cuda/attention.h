// Attention, in memory that does not grow with the square of the length.
#pragma once

#include <wick/core/device.h>

#include "iter/attention.h"

namespace wick::cuda {

void attention(Device device, const Attention& attention);

// Whether each row is contiguous, and starts and ends on a multiple of so many elements.
inline bool has_aligned_rows(const Matrices& of, int64_t columns, int64_t elements) {
  const int64_t start = reinterpret_cast<int64_t>(of.data) / of.itemsize();
  return of.column_stride == 1 && (start | columns | of.row_stride | of.batch_stride | of.group_stride) % elements == 0;
}

}  // namespace wick::cuda
