// Changing the size of images.
#pragma once

#include <wick/base/array_ref.h>

#include "iter/images.h"

namespace wick::cpu {

// Fills a dense array of four dimensions with runs of bytes. Each comes from the sum of its offsets along all four.
void pick_runs(std::byte* to, const std::byte* from, const std::array<IntArrayRef, 4>& offsets_bytes,
               int64_t run_bytes);

// The rest are for the floating dtypes.

// Sums in double, so a box may be of any size.
void average_boxes(const Images& images, const Averaging& averaging);

// For images of depth 1. An input that has no weight in an output does not reach it, even if it is NaN or infinite.
void resize(const Images& images, const Resizing& resizing);

}  // namespace wick::cpu
