// The contiguous loops that the formulas are compiled into.
#pragma once

#include "pointwise/catalog.h"

namespace wick::cpu {

// Consecutive elements, or one element that stands for all.
struct Source {
  const void* data;
  bool repeated;
};

// Conditions are read as bool, and all else in the dtype that the loop computes in.
using PointwiseLoop = void (*)(void* out, const Source* in, int64_t count);

// Plain arithmetic costs less than passing 16-bit floats through buffers would, so it has loops that widen as they
// load.
constexpr bool has_16_bit_loops(const FormulaInfo& formula) {
  return formula.has(kOnFloat) && formula.has(kOnInteger) && formula.parameters == 0 &&
         (formula.traits & (kDivides | kGivesBool | kHasCondition)) == 0;
}

// Each takes a formula's position in its file.
#define WICK_DECLARE_FINDER(group) PointwiseLoop find_##group##_loop(int position, ScalarType compute);
WICK_FOR_EACH_FORMULA_GROUP(WICK_DECLARE_FINDER)
#undef WICK_DECLARE_FINDER

}  // namespace wick::cpu
