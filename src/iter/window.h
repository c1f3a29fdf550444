// The geometry of a window that slides over images. Every rank is treated as three dimensions, the leading ones
// trivial.
// NVRTC reads this header too, after the kernels' own integers.
#pragma once

#ifndef __CUDACC_RTC__
#include <cstdint>
#endif

namespace wick {

template <class T>
constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}
template <class T>
constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

struct Span {
  int64_t begin, end;
  int64_t size() const { return end - begin; }
  bool operator==(const Span&) const = default;
};

// The i below `count` for which first + i * step lies in [0, limit).
inline Span steps_within(int64_t first, int64_t step, int64_t count, int64_t limit) {
  const int64_t end = first >= limit ? 0 : lesser(count, (limit - first - 1) / step + 1);
  return {first >= 0 ? 0 : lesser(end, (-first - 1) / step + 1), end};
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

struct Averaging {
  bool adaptive = false;  // The boxes follow from the sizes alone, and cover the input evenly.
  bool counts_padding = true;
  int64_t divisor = 0;  // If not 0, it stands for the count.

  // The inputs that one output sums.
  Span box(const Axis& axis, int64_t out) const {
    if (adaptive) return {share(axis, out), axis.input - share(axis, axis.output - out - 1)};
    return {greater<int64_t>(axis.source(out), 0), lesser(axis.source(out, axis.kernel), axis.input)};
  }

  // Whether a running sum in float could lose accuracy.
  bool has_large_boxes(const Window& window) const { return adaptive || window.taps() > 36; }

  // The sum is divided by the product of these over the axes.
  int64_t count(const Window& window, int d, int64_t out) const {
    const Axis& axis = window.axes[d];
    if (divisor != 0) return d == 0 ? divisor : 1;
    if (adaptive || !counts_padding) return box(axis, out).size();
    return lesser(axis.kernel, axis.input + axis.padding - axis.source(out));
  }

 private:
  static int64_t share(const Axis& axis, int64_t outputs) {
    return axis.input / axis.output * outputs + axis.input % axis.output * outputs / axis.output;
  }
};

// An output of a resizing is input `low` and the next, mixed by `weight`. If that is 0, there may be no next input.
template <class T>
struct Interpolation {
  int64_t low;
  T weight;
};

struct Resizing {
  bool linear = false;
  double shift = 0;
  double scales[kAxes] = {1, 1, 1};

  // As in PyTorch, positions are computed in T when linear, and otherwise in float.
  template <class T>
  Interpolation<T> locate(const Window& window, int d, int64_t out) const {
    const int64_t last = window.axes[d].input - 1;
    if (!linear)
      return {lesser(static_cast<int64_t>(static_cast<float>(scales[d]) * static_cast<float>(out)), last), 0};
    const auto half = static_cast<T>(shift);
    const T position = greater<T>(static_cast<T>(scales[d]) * (static_cast<T>(out) + half) - half, 0);
    const int64_t low = lesser(static_cast<int64_t>(position), last);
    return {low, low == last ? 0 : position - static_cast<T>(low)};
  }
};

}  // namespace wick
