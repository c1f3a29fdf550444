// Convolution and its transpose, for the floating dtypes.
#pragma once

#include "iter/images.h"

namespace wick::cpu {

void convolve(const Convolution& convolution);

}  // namespace wick::cpu
