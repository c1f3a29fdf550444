// The gradients of Fourier transforms and of resizing. Each is linear, so its gradient is its adjoint.
#include "autograd/rule.h"
#include "ops/boundary.h"
#include "ops/sampling.h"

namespace wick::autodiff {
namespace {

// Scales the frequencies of half a spectrum that also stand for their mirror images.
Tensor with_mirrored_scaled(const Tensor& half, int64_t dim, int64_t length, double factor) {
  Tensor result = half.clone();
  result.slice(dim, 1, (length + 1) / 2).mul_(factor);
  return result;
}

enum class Resizing : uint8_t { nearest, linear, linear_aligned };
using Factor = std::optional<double>;

Tensor carried_back(const Tensor& grad, ArrayRef<Taps> axes) {
  std::vector<Taps> transposed;
  transposed.reserve(axes.size());
  for (const Taps& taps : axes) transposed.push_back(taps.transposed());
  return ops::resample(ops::strided(grad), std::move(transposed));
}

Backward resized(Resizing mode, Factor height, Factor width) {
  return [=](const Tensor& grad, Gradients& to) {
    if (mode != Resizing::nearest) {
      Tensor lines = ops::linear_lines_backward(grad, to.sizes(0), mode == Resizing::linear_aligned, width);
      if (lines.defined()) return lines;
    }
    const auto along = [&](int64_t dim, Factor factor) {
      return ops::plain_taps(to.sizes(0)[dim], grad.size(dim), mode != Resizing::nearest,
                             mode == Resizing::linear_aligned, factor, grad.scalar_type());
    };
    return carried_back(grad, {along(2, height), along(3, width)});
  };
}

Backward resized(Resizing mode, std::optional<ArrayRef<double>> factors) {
  return factors ? resized(mode, (*factors)[0], (*factors)[1]) : resized(mode, std::nullopt, std::nullopt);
}

Resizing linear_mode(bool align_corners) { return align_corners ? Resizing::linear_aligned : Resizing::linear; }

}  // namespace

// The other transforms are recorded as one of these three.

WICK_RULE(_fft_c2c) {
  return [dims = DimVector(dim), normalization, forward](const Tensor& grad) {
    return _fft_c2c(grad, dims, normalization, !forward);
  };
}

WICK_RULE(_fft_r2c) {
  return [dims = DimVector(dim), normalization, onesided](const Tensor& grad, Gradients& to) {
    if (!onesided) return _fft_c2c(grad, dims, normalization, false);
    const int64_t last = dims.back(), length = to.sizes(0)[last < 0 ? last + grad.dim() : last];
    return _fft_c2r(with_mirrored_scaled(grad, last, length, 0.5), dims, normalization, length);
  };
}

WICK_RULE(_fft_c2r) {
  return [dims = DimVector(dim), normalization, given = self.size(dim.back())](const Tensor& grad) {
    const int64_t last = dims.back();
    Tensor half = with_mirrored_scaled(_fft_r2c(grad, dims, normalization, true), last, grad.size(last), 2);
    if (half.size(last) == given) return half;
    return constant_pad_nd(half.transpose(last, -1), {0, given - half.size(last)}).transpose(last, -1);
  };
}

WICK_RULE(upsample_nearest2d) { return resized(Resizing::nearest, scales_h, scales_w); }
WICK_RULE(upsample_nearest2d_vec) { return resized(Resizing::nearest, scale_factors); }
WICK_RULE(upsample_bilinear2d) { return resized(linear_mode(align_corners), scales_h, scales_w); }
WICK_RULE(upsample_bilinear2d_vec) { return resized(linear_mode(align_corners), scale_factors); }

}  // namespace wick::autodiff

wick::Tensor wick::ops::record_resampling(const Tensor& images, std::vector<Taps> axes) {
  autodiff::Recorder op("UpsampleBackward0", {images});
  Tensor result = resample(images, axes);
  if (op.set_results(result))
    op.record([axes = std::move(axes)](const Tensor& grad) { return autodiff::carried_back(grad, axes); });
  return result;
}
