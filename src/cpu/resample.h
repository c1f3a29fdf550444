// Changing the size of images one axis at a time. For the floating dtypes.
#pragma once

#include "iter/images.h"

namespace wick::cpu {

// Sums in double, so a box may be of any size.
void average_boxes(const Images& images, const Averaging& averaging);

// For images of depth 1. An input that has no weight in an output does not reach it, even if it is NaN or infinite.
void resize(const Images& images, const Resizing& resizing);

}  // namespace wick::cpu
