// 3x3 convolution by Winograd's F(4x4, 3x3), which takes a quarter of the multiplications. In float, its error is a few
// millionths of the largest outputs nearby.
#pragma once

#include "iter/images.h"

namespace wick::cpu {

// Whether it applies, and would be faster. It follows from the shapes and the dtype alone.
bool suits_winograd(const Convolution& convolution);

// Returns false if any output is NaN or infinite. Such a value spoils its whole tile, so another route must then
// compute the result afresh.
[[nodiscard]] bool convolve_winograd(const Convolution& convolution);

}  // namespace wick::cpu
