// What other ops need of the mkldnn layout.
#pragma once

#include <wick/core/tensor.h>

namespace wick::ops {

Tensor empty_mkldnn(IntArrayRef sizes, const TensorOptions& options);

}  // namespace wick::ops
