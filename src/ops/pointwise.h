// From a formula and its operands to a result: promotion, broadcasting, layout and aliasing, for every pointwise op.
#pragma once

#include <cfloat>
#include <cmath>

#include "ops/operand.h"
#include "pointwise/catalog.h"

namespace wick::ops {

// The operands are the formula's inputs, then its parameters. A write acts as if all inputs had been read first.
Tensor pointwise(FormulaId formula, ArrayRef<Operand> operands, Into into = {});
// The same for an op whose gradient is not the formula's own, and stands in a struct with the trait kGradientOnly.
Tensor pointwise(FormulaId formula, FormulaId gradient, ArrayRef<Operand> operands, Into into);

// Any other scalar makes a formula on floats compute in double.
inline bool is_normal_in_float(double value) {
  return value == 0 || !(std::abs(value) < FLT_MIN || (std::abs(value) > FLT_MAX && std::isfinite(value)));
}

// PyTorch's promotion: tensors with dimensions decide, then those without, then scalars, unless a later group is of a
// higher kind.
ScalarType promoted_dtype(ArrayRef<Operand> operands);

}  // namespace wick::ops
