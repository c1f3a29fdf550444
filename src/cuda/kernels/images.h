// The arguments of the kernels that pool and resize.
#pragma once

#include "cuda/kernels/walk.h"
#include "iter/window.h"

namespace wick::cuda {

// Both arrays are [planes, depth, height, width, inner].
struct ImageArguments {
  Window window;
  void* output;
  const void* input;
  Divisor inner, output_sizes[kAxes];
  int64_t count;  // Of output elements.

  int64_t* indices;
  Averaging averaging;
  Resizing resizing;
};

}  // namespace wick::cuda
