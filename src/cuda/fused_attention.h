// cuDNN's attention kernels, which run 16-bit inputs on the tensor cores.
#pragma once

#include <wick/core/device.h>

#include "iter/attention.h"

namespace wick::cuda {

// Returns false, with the result untouched, where they do not apply or would not pay, or cuDNN is missing.
bool try_fused_attention(Device device, const Attention& attention);

}  // namespace wick::cuda
