// The arguments of the convolution kernels.
#pragma once

#include "cuda/kernels/walk.h"
#include "iter/window.h"

namespace wick::cuda {

// A block computes a square of output channels by pixels, so many terms at a time.
constexpr int kTileSide = 64, kTileDepth = 16, kTileThreads = 256;

struct ConvolutionArguments {
  Window window;
  void* output;
  const void *input, *weight, *bias;
  // Input and output are this op's own, which for a transposed one are the window's output and input.
  Divisor output_sizes[kAxes], kernel_sizes[kAxes];
  Divisor output_pixels, output_channels, group_inputs, group_outputs, taps;
  int64_t input_pixels, batch, groups;
  int64_t count;  // Of output elements.
  bool channels_last;

  // If there are several slices of the depth, each writes an array like the output to `sums`.
  int64_t slices, slice_depth;
  void* sums;
};

}  // namespace wick::cuda
