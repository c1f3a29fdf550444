// Nearest-neighbour and bilinear resizing.
#include <wick/base/parallel.h>

#include "cpu/resample.h"
#include "cuda/images.h"
#include "ops/backward.h"
#include "ops/images.h"
#include "ops/sampling.h"
#include "ops/support.h"

namespace wick::ops {
namespace {

constexpr int kRank = 2;

enum class Mode : uint8_t { nearest, linear, linear_aligned };

// How far apart neighbouring outputs are in the input. A factor that the user gave counts for more than the sizes,
// which were rounded, but not where PyTorch sees that the axis stays the same or doubles.
double scale_of(const Axis& axis, Mode mode, std::optional<double> factor) {
  const auto ratio = [](int64_t a, int64_t b) { return static_cast<double>(a) / static_cast<double>(b); };
  if (mode == Mode::linear_aligned) return axis.output > 1 ? ratio(axis.input - 1, axis.output - 1) : 0;
  const bool is_plain = axis.output == axis.input || (mode == Mode::nearest && axis.output == 2 * axis.input);
  return factor > 0 && !is_plain ? std::min(1 / *factor, static_cast<double>(2 * axis.input))
                                 : ratio(axis.input, axis.output);
}

Resizing resizing_for(Mode mode) { return {.linear = mode != Mode::nearest, .shift = mode == Mode::linear ? 0.5 : 0}; }

void check_batch_of_images(const Tensor& input) {
  WICK_CHECK(input.dim() == kRank + 2, "needs an input of ", kRank + 2, " dimensions, got sizes ", input.sizes());
}

// The back ends' kernels take no bytes, and place nearest neighbours as is right for Float. On the CPU, they would also
// widen 16-bit floats and copy images that are not dense.
bool is_better_picked(const Tensor& input) {
  if (input.dtype() == kByte || input.dtype() == kDouble) return true;
  return input.is_cpu() && !input.is_mkldnn() &&
         (input.dtype() != kFloat || !input.is_contiguous(input.suggest_memory_format()));
}

Tensor resize(const Tensor& input, IntArrayRef output_size, Mode mode,
              std::array<std::optional<double>, kRank> factors) {
  const ScalarType dtype = input.scalar_type();
  if (dtype == kByte && mode != Mode::nearest)
    return resize_bytes_linearly(input, output_size, mode == Mode::linear_aligned, factors[0], factors[1]);
  WICK_CHECK_WITH(TypeError, input.is_floating_point() || dtype == kByte, "is not defined for the dtype ", dtype);
  check_batch_of_images(input);
  const PerAxis outputs("output_size", output_size, kRank, 1);
  Window window = window_over(input, kRank);
  Resizing resizing = resizing_for(mode);
  for (int d = 0; d < kRank; ++d) {
    Axis& axis = spatial_axis(window, kRank, d);
    axis.output = outputs[d];
    resizing.scales[kAxes - kRank + d] = scale_of(axis, mode, factors[static_cast<size_t>(d)]);
  }
  if (mode == Mode::nearest && is_better_picked(input)) {
    std::vector<Taps> axes;
    axes.reserve(kRank);
    for (int d = 0; d < kRank; ++d)
      axes.push_back(plain_taps(input.size(2 + d), outputs[d], false, false, factors[static_cast<size_t>(d)], dtype));
    return input.is_mkldnn() ? resample(input.to_dense(), std::move(axes)).to_mkldnn()
                             : resample(input, std::move(axes));
  }
  return DenseImages(input, window, kRank).map([&](const Images& images) {
    WICK_RUN(input.device(), resize, images, resizing);
  });
}

Tensor resize_by_either(const Tensor& input, OptionalIntArrayRef output_size, Mode mode,
                        std::optional<ArrayRef<double>> factors) {
  WICK_CHECK(output_size.has_value() != factors.has_value(), "needs either output_size or scale_factors");
  if (output_size) return resize(input, *output_size, mode, {});
  check_batch_of_images(input);
  WICK_CHECK(factors->size() == kRank, "needs ", kRank, " scale factors, got ", *factors);
  int64_t sizes[kRank];
  for (size_t d = 0; d < kRank; ++d) {
    const double size = static_cast<double>(input.sizes()[2 + d]) * (*factors)[d];
    WICK_CHECK(size >= 1 && size <= INT32_MAX, "cannot scale an input of sizes ", input.sizes(), " by ", *factors);
    sizes[d] = static_cast<int64_t>(size);
  }
  return resize(input, sizes, mode, {(*factors)[0], (*factors)[1]});
}

template <class T>
void spread_lines(T* to, const T* from, int64_t lines, const Window& window, const Resizing& resizing) {
  const int64_t inputs = window.axes[0].input, outputs = window.axes[0].output;
  parallel_for(0, lines, ceil_div(4096, outputs), [=](int64_t first, int64_t last) {
    std::fill(to + first * inputs, to + last * inputs, T{0});
    for (int64_t out = 0; out < outputs; ++out) {
      const auto [low, weight] = resizing.locate<T>(window, 0, out);
      for (int64_t line = first; line < last; ++line) {
        const T grad = from[line * outputs + out];
        to[line * inputs + low] += grad * (1 - weight);
        if (weight != 0) to[line * inputs + low + 1] += grad * weight;
      }
    }
  });
}

Mode linear(bool align_corners) { return align_corners ? Mode::linear_aligned : Mode::linear; }

}  // namespace

Resizing plain_resizing(const Axis& axis, bool is_linear, bool align_corners, std::optional<double> factor) {
  const Mode mode = is_linear ? linear(align_corners) : Mode::nearest;
  Resizing resizing = resizing_for(mode);
  resizing.scales[0] = scale_of(axis, mode, factor);
  return resizing;
}

Taps plain_taps(int64_t inputs, int64_t outputs, bool is_linear, bool align_corners, std::optional<double> factor,
                ScalarType dtype) {
  const Window window{{{.input = inputs, .output = outputs}}};
  const Resizing resizing = plain_resizing(window.axes[0], is_linear, align_corners, factor);
  Taps taps(inputs, outputs);
  const auto add = [&](const auto& sample) { taps.add(sample.low, {1 - sample.weight, sample.weight}); };
  for (int64_t out = 0; out < outputs; ++out) {
    if (dtype != kDouble) {
      add(resizing.locate<float>(window, 0, out));
    } else if (is_linear) {
      add(resizing.locate<double>(window, 0, out));
    } else {
      taps.add(nearest_input(static_cast<double>(out), resizing.scales[0], inputs, dtype), {1.0});
    }
  }
  return taps;
}

Tensor linear_lines_backward(const Tensor& grad, IntArrayRef sizes, bool align_corners, std::optional<double> factor) {
  constexpr int64_t kMostLines = 8;
  const int64_t lines = sizes[0] * sizes[1];
  if (sizes[2] != 1 || grad.size(2) != 1 || lines > kMostLines || !suit_kernel({grad})) return {};
  const Window window{{{.input = sizes[3], .output = grad.size(3)}}};
  const Resizing resizing = plain_resizing(window.axes[0], true, align_corners, factor);
  const Tensor from = dense_as(grad, toOpMathType(grad.scalar_type()));
  Tensor to = new_tensor(sizes, from.scalar_type(), kCPU);
  to.dtype() == kDouble ? spread_lines(to.data_ptr<double>(), from.const_data_ptr<double>(), lines, window, resizing)
                        : spread_lines(to.data_ptr<float>(), from.const_data_ptr<float>(), lines, window, resizing);
  return to;
}

Tensor upsample_nearest2d(const Tensor& self, IntArrayRef output_size, std::optional<double> scales_h,
                          std::optional<double> scales_w) {
  return resize(self, output_size, Mode::nearest, {scales_h, scales_w});
}

Tensor upsample_nearest2d(const Tensor& input, OptionalIntArrayRef output_size,
                          std::optional<ArrayRef<double>> scale_factors) {
  return resize_by_either(input, output_size, Mode::nearest, scale_factors);
}

Tensor upsample_bilinear2d(const Tensor& self, IntArrayRef output_size, bool align_corners,
                           std::optional<double> scales_h, std::optional<double> scales_w) {
  return resize(self, output_size, linear(align_corners), {scales_h, scales_w});
}

Tensor upsample_bilinear2d(const Tensor& input, OptionalIntArrayRef output_size, bool align_corners,
                           std::optional<ArrayRef<double>> scale_factors) {
  return resize_by_either(input, output_size, linear(align_corners), scale_factors);
}

}  // namespace wick::ops
