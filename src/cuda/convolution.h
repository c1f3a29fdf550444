// Convolution and its transpose, for the floating dtypes.
#pragma once

#include <wick/core/device.h>

#include "iter/images.h"

namespace wick::cuda {

void convolve(Device device, const Convolution& convolution);

// Leaves out the bias, and needs arrays of fewer than 2^31 elements. Returns false, with nothing done, if cuDNN is
// missing or has no suitable code.
bool convolve_by_cudnn(Device device, const Convolution& convolution, bool allows_tf32);

}  // namespace wick::cuda
