// Giving each row of a matrix a chosen norm, and the gradient of that.
#pragma once

#include "iter/slices.h"

namespace wick::cpu {

// The vectors have an element for each row, in the dtype of the arithmetic.
struct WeightNorm {
  const void* magnitudes;
  // With the gradient of the scaled rows, the slices' result is that of their input.
  const void* grad = nullptr;
  void* grad_magnitudes = nullptr;
};

// For slices whose `inner` is 1. Returns false, with results to be dropped, if a row's squares left the dtype's range.
bool weight_norm(const Slices& rows, const WeightNorm& given);

}  // namespace wick::cpu
