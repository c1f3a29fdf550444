// The contiguous loops that the formulas are compiled into.
#pragma once

#include <wick/base/array_ref.h>

#include "pointwise/catalog.h"

namespace wick::cpu {

// Consecutive elements, or one element that stands for all.
struct Source {
  const void* data;
  bool repeated;
  bool is_float =
      false;  // In a loop over 16-bit floats, a repeated element may be a float, so a scalar keeps its value.
};

// Conditions are read as bool, and all else in the dtype that the loop computes in.
using PointwiseLoop = void (*)(void* out, const Source* in, int64_t count);

// From this count on, a loop expects its result to lie beyond the first-level cache.
inline constexpr int64_t kLongRun = 1024;

// Sums, products, extremes and their like, which take less time than their elements take to load.
constexpr bool is_plain_arithmetic(const FormulaInfo& formula) {
  return formula.has(kOnFloat) && formula.has(kOnInteger) && (formula.traits & (kDivides | kCostly)) == 0;
}

// These have loops that widen 16-bit floats as they load them, on every instruction set but SSE2.
constexpr bool has_16_bit_loops(const FormulaInfo& formula) {
  return (is_plain_arithmetic(formula) || formula.has(kCheap)) && !formula.has(kGivesBool);
}

// Runs a loop on less than a vector, by way of whole ones. `itemsizes` has the result's, then each source's.
void run_padded(PointwiseLoop loop, void* out, const Source* in, int64_t count, int64_t lanes,
                ArrayRef<uint8_t> itemsizes);

// Each takes a formula's position in its file.
#define WICK_DECLARE_FINDER(group) PointwiseLoop find_##group##_loop(int position, ScalarType compute);
WICK_FOR_EACH_FORMULA_GROUP(WICK_DECLARE_FINDER)
#undef WICK_DECLARE_FINDER

}  // namespace wick::cpu
