// What a back end needs, beside a loop plan, to run a formula.
#pragma once

#include "pointwise/catalog.h"

namespace wick {

// Operand 0 of the plan is the result, and the formula's arguments follow. Each may have any dtype.
struct PointwiseCall {
  FormulaId formula;
  ScalarType compute;
  // Bit k is set if operand k is a single value in host memory, already in the dtype in which it is read.
  unsigned immediates = 0;

  // The dtype in which the formula reads or gives an operand.
  ScalarType dtype_of_operand(int operand) const {
    if (operand == 0) return info(formula).gives(compute);
    return operand == 1 && info(formula).has(kHasCondition) ? kBool : compute;
  }
};

}  // namespace wick
