// Numbers that stand in for tensors, as in `add.Tensor(x, 2)`.
#pragma once

#include <wick/core/tensor.h>

namespace wick::ops {

// Whether wrapped_scalar_tensor made it.
bool is_wrapped_number(const Tensor& tensor);

}  // namespace wick::ops
