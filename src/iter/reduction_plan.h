// An array and the dimensions to reduce in, a loop nest out; and what else a back end needs to run a reducer.
#pragma once

#include "core/geometry.h"
#include "iter/array.h"

namespace wick {

// The structs of pointwise/reducers.inc.
#define WICK_FOR_EACH_REDUCER(X) \
  X(Sum)                         \
  X(NanSum)                      \
  X(AbsSum) X(Product) X(Max) X(Min) X(AbsMax) X(ArgMax) X(ArgMin) X(Moments) X(PlainNorm) X(ScaledNorm) X(LogSumExp)

enum class ReducerId : uint8_t {
#define WICK_ENUMERATOR(name) name,
  WICK_FOR_EACH_REDUCER(WICK_ENUMERATOR)
#undef WICK_ENUMERATOR
};

constexpr bool gives_position(ReducerId reducer) {
  return reducer == ReducerId::ArgMax || reducer == ReducerId::ArgMin;
}

// Contiguous, in any dtype. One with no data is not wanted.
struct ReductionResult {
  std::byte* data;
  ScalarType dtype;
};

struct ReductionCall {
  ReducerId reducer;
  // What the elements are converted to; never a 16-bit float or complex. The Sum of bools counts them.
  ScalarType compute;
  double parameter = 1;
  bool takes_root = false;
  ReductionResult results[2] = {};
};

struct ReductionPlan {
  // Strides count elements.
  struct Axis {
    int64_t size, stride, result_stride;

    // A repeated dimension lies outside all others.
    bool lies_inside(const Axis& other) const { return stride != 0 && (other.stride == 0 || stride < other.stride); }
  };
  using Axes = SmallVector<Axis, 4>;

  // With `in_index_order`, the reduced axes keep their order, so that counting along them gives positions.
  ReductionPlan(const Array& input, DimSet dims, bool in_index_order);

  const std::byte* data;
  ScalarType dtype;
  Axes kept, reduced;  // Innermost first, and merged where they can be. Each has at least one axis.
  int64_t outputs = 1;
  int64_t length = 1;  // Elements for each output.
};

}  // namespace wick
