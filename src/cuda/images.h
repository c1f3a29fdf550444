// Pooling and resizing, with the contracts of cpu/sliding.h and cpu/resample.h. cuDNN's pooling gives no indices, has
// no dilation or ceil_mode, and costs more to call.
#pragma once

#include <wick/core/device.h>

#include "iter/images.h"

namespace wick::cuda {

void max_pool(Device device, const Images& images, int64_t* indices);
void average_pool(Device device, const Images& images, const Averaging& averaging);
void resize(Device device, const Images& images, const Resizing& resizing);

}  // namespace wick::cuda
