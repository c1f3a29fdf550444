// The geometry of a window that slides over images. Every rank is treated as three dimensions, the leading ones
// trivial.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/arithmetic.h"

namespace wick {

struct Span {
  int64_t begin, end;
  int64_t size() const { return end - begin; }
};

// The i below `count` for which first + i * step lies in [0, limit).
inline Span steps_within(int64_t first, int64_t step, int64_t count, int64_t limit) {
  const int64_t end = first >= limit ? 0 : std::min(count, ceil_div(limit - first, step));
  return {first >= 0 ? 0 : std::min(end, ceil_div(-first, step)), end};
}

// One spatial dimension. A tap is one position of the kernel.
struct Axis {
  int64_t input = 1, output = 1;
  int64_t kernel = 1, stride = 1, dilation = 1;
  int64_t padding = 0;  // Before the input. What lies after it follows from `output`.

  int64_t extent() const { return (kernel - 1) * dilation + 1; }
  // Where a tap of an output falls in the input, or outside it.
  int64_t source(int64_t out, int64_t tap = 0) const { return out * stride - padding + tap * dilation; }
  Span taps_within_input(int64_t out) const { return steps_within(source(out), dilation, kernel, input); }
  bool is_identity() const { return kernel == 1 && padding == 0 && input == output && (stride == 1 || input == 1); }
};

inline constexpr int kAxes = 3;

struct Window {
  Axis axes[kAxes];

  const Axis& depth() const { return axes[0]; }
  const Axis& height() const { return axes[1]; }
  const Axis& width() const { return axes[2]; }
  int64_t input_pixels() const { return depth().input * height().input * width().input; }
  int64_t output_pixels() const { return depth().output * height().output * width().output; }
  int64_t taps() const { return depth().kernel * height().kernel * width().kernel; }
  int64_t input_pixel(int64_t z, int64_t y, int64_t x) const { return (z * height().input + y) * width().input + x; }
  int64_t output_pixel(int64_t z, int64_t y, int64_t x) const { return (z * height().output + y) * width().output + x; }
  bool is_identity() const { return depth().is_identity() && height().is_identity() && width().is_identity(); }
};

}  // namespace wick
