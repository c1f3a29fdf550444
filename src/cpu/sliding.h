// Windows that slide over each channel by itself: pooling and depthwise convolution.
#pragma once

#include "iter/images.h"

namespace wick::cpu {

// Pooling takes the floating dtypes and Long. NaN wins a maximum. `indices` may be null; it has the output's layout,
// and gets the pixel of each window's first maximum, or of its last NaN.
void max_pool(const Images& images, int64_t* indices);
void average_pool(const Images& images, const Averaging& averaging);

// For one input channel in each group, and either several groups or one output channel.
void convolve_depthwise(const Convolution& convolution);

}  // namespace wick::cpu
