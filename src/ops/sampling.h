// What resizing and sampling share with their gradients.
#pragma once

#include <wick/core/tensor.h>

#include "iter/taps.h"

namespace wick::ops {

// How upsample_nearest2d and upsample_bilinear2d place the outputs of an axis, as the first of a window.
Resizing plain_resizing(const Axis& axis, bool is_linear, bool align_corners, std::optional<double> factor);
// The same as taps, with the positions rounded as they are for that dtype.
Taps plain_taps(int64_t inputs, int64_t outputs, bool is_linear, bool align_corners, std::optional<double> factor,
                ScalarType dtype);

// The gradient of upsample_bilinear2d's input, of these sizes, if that is so few single lines on the CPU that a table
// of taps would cost more than it saves. Otherwise it is undefined.
Tensor linear_lines_backward(const Tensor& grad, IntArrayRef sizes, bool align_corners, std::optional<double> factor);

// The input that nearest-neighbour resizing copies. As in PyTorch, the position is rounded to float, which settles
// ties; but the scale is rounded first only if the images are not Double.
inline int64_t nearest_input(double output, double scale, int64_t inputs, ScalarType dtype) {
  const auto position = static_cast<float>(output * (dtype == kDouble ? scale : static_cast<float>(scale)));
  return std::min(static_cast<int64_t>(position), inputs - 1);
}

// Maps each spatial dimension of a batch of images, and keeps their memory format.
Tensor resample(const Tensor& images, std::vector<Taps> axes);
// The same for images that require a gradient. src/autograd defines it.
Tensor record_resampling(const Tensor& images, std::vector<Taps> axes);

// The gradients of the input and the grid, each if it is wanted. Nothing, if the kernel does not suit the arguments.
std::optional<std::pair<Tensor, Tensor>> grid_sampler_gradients(const Tensor& grad, const Tensor& input,
                                                                const Tensor& grid, int64_t interpolation_mode,
                                                                int64_t padding_mode, bool align_corners, bool of_input,
                                                                bool of_grid);

}  // namespace wick::ops
