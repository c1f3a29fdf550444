// The last step of a composed op, which rounds as it writes and so makes no wide tensor.
#pragma once

#include "ops/pointwise.h"
#include "ops/support.h"

namespace wick::ops {

// The formula's result, with the sizes, the layout and the dtype of `like`.
inline Tensor pointwise_like(const Tensor& like, FormulaId formula, ArrayRef<Operand> operands) {
  Tensor result = wick::empty_like(like);
  pointwise(formula, operands, Into::in_place(result));
  return result;
}

}  // namespace wick::ops
