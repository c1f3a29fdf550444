// Reading images between their pixels: the rarer ways of resizing, and sampling on a grid.
#include <algorithm>
#include <cmath>

#include "ops/images.h"
#include "ops/widening.h"

namespace wick::ops {
namespace {

using Factor = std::optional<double>;
using Factors = std::optional<ArrayRef<double>>;

// The sizes of a resized image, and the factors if they were given.
struct Target {
  Target(const Tensor& input, size_t rank, OptionalIntArrayRef output_size, Factors scale_factors) {
    WICK_CHECK(input.sizes().size() == rank + 2, "needs an input of ", rank + 2, " dimensions, got sizes ",
               input.sizes());
    WICK_CHECK(output_size.has_value() != scale_factors.has_value(), "needs either output_size or scale_factors");
    WICK_CHECK((output_size ? output_size->size() : scale_factors->size()) == rank, "needs ", rank,
               " sizes or factors");
    for (size_t d = 0; d < rank; ++d) {
      if (scale_factors) factors[d] = (*scale_factors)[d];
      sizes.push_back(output_size ? (*output_size)[d]
                                  : Scalar(static_cast<double>(input.sizes()[d + 2]) * *factors[d]).toLong());
      WICK_CHECK(sizes[d] > 0 && input.sizes()[d + 2] > 0, "cannot resize sizes ", input.sizes(), " to ", sizes);
    }
  }

  DimVector sizes;
  Factor factors[3];
};

// Keys' cubic, at distances from 0 up.
Tensor cubic(const Tensor& x, double a) {
  return wick::where(x < 1, ((a + 2) * x - (a + 3)) * x * x + 1,
                     wick::where(x < 2, (((x - 5) * x + 8) * x - 4) * a, 0));
}

// Pillow's arithmetic, which PyTorch follows for bytes: weights with as many fractional bits as fit in 16, and a
// result rounded to a byte after each axis.
Tensor weigh_bytes(const Tensor& input, int64_t dim, const Tensor& sources, const Tensor& weights, IntArrayRef along) {
  const Tensor first = sources.narrow(1, 0, 1),
               merged = wick::zeros_like(weights).scatter_add_(1, sources - first, weights);
  const auto largest = merged.max().item<double>();
  int bits = 1;
  while (bits < 22 && std::ldexp(largest, bits + 1) + 0.5 < 0x1p15) ++bits;
  const Tensor scaled = merged * (1 << bits), shares = (scaled + 0.5 * scaled.sign()).to(kInt);
  Tensor sum = shares.new_full({}, 1 << (bits - 1));
  for (int64_t k = 0; k < sources.size(1); ++k) {
    sum = sum.addcmul(input.index_select(dim, (first.squeeze(1) + k).clamp_max_(input.size(dim) - 1)),
                      shares.select(1, k).view(along));
  }
  return sum.bitwise_right_shift_(bits).clamp_(0, 255).to(kByte);
}

enum class Filter : uint8_t { nearest_exact, linear, cubic, smooth_linear, smooth_cubic };

Tensor resize_axis(const Tensor& input, int64_t dim, int64_t size, Factor factor, Filter filter, bool align_corners) {
  const int64_t old_size = input.size(dim);
  const auto from = static_cast<double>(old_size), to = static_cast<double>(size);
  const double scale = align_corners ? (size > 1 ? (from - 1) / (to - 1) : 0) : factor > 0 ? 1 / *factor : from / to;
  const Tensor outputs = wick::arange(size, input.options().dtype(kDouble));
  if (filter == Filter::nearest_exact) {
    // In float, as PyTorch does, since that decides the ties.
    return input.index_select(
        dim, ((outputs + 0.5) * static_cast<float>(scale)).to(kFloat).to(kLong).clamp_max_(old_size - 1));
  }
  // A smooth filter widens as the image shrinks, and leaves out what falls outside. The plain one repeats the edge.
  const bool smooth = filter >= Filter::smooth_linear,
             linear = filter == Filter::linear || filter == Filter::smooth_linear;
  const double width = !smooth ? 1 : std::clamp(scale, 1.0, 2 * from), reach = width * (linear ? 1 : 2);
  const Tensor centres = (align_corners && !smooth ? outputs * scale : (outputs + 0.5) * scale - 0.5).unsqueeze(1);
  const Tensor taps = (centres - reach).floor_() + wick::arange(1, std::ceil(2 * reach) + 1, outputs.options()),
               distances = (taps - centres).abs_() / width;
  Tensor weights = linear ? (1 - distances).clamp_min_(0) : cubic(distances, smooth ? -0.5 : -0.75);
  if (smooth) {
    weights.masked_fill_((taps < 0) | (taps >= old_size), 0);
    weights /= weights.sum(1, true);
  }
  const Tensor sources = taps.clamp(0, old_size - 1).to(kLong), shares = weights.to(input.scalar_type());
  DimVector along(input.sizes().size(), 1);
  along[dim] = size;
  if (input.dtype() == kByte)
    return size == old_size ? input.clone() : weigh_bytes(input, dim, sources, weights, along);
  Tensor result;
  for (int64_t k = 0; k < taps.size(1); ++k) {
    const Tensor share = shares.select(1, k).view(along),
                 term = input.index_select(dim, sources.select(1, k)).mul_(share).masked_fill_(share == 0, 0);
    result = k == 0 ? term : result.add_(term);
  }
  return result;
}

Tensor resize(const Tensor& input, const Target& target, Filter filter, bool align_corners = false) {
  if (input.dtype() != kByte) check_floating(input);
  Tensor result = filter == Filter::nearest_exact || input.dtype() == kByte ? input : widened(input);
  for (int64_t d = std::ssize(target.sizes); d-- > 0;)
    result = resize_axis(result, d + 2, target.sizes[d], target.factors[d], filter, align_corners);

  return result.to(input.scalar_type()).contiguous(input.suggest_memory_format());
}

// Resizes one or three axes by an op that does two.
template <class Resize2d>
Tensor resize_by_planes(const Tensor& input, const Target& target, const Resize2d& resize2d) {
  const DimVector& sizes = target.sizes;
  if (sizes.size() == 1)
    return resize2d(input.unsqueeze(2), {1, sizes[0]}, {}, target.factors[0]).squeeze(2).contiguous();
  const Tensor planes = resize2d(input.to(toOpMathType(input.scalar_type())).flatten(1, 2), {sizes[1], sizes[2]},
                                 target.factors[1], target.factors[2]);
  const Tensor stacked = planes.flatten(2).unflatten(1, {input.size(1), input.size(2)});
  const Tensor result =
      resize2d(stacked, {sizes[0], stacked.size(3)}, target.factors[0], {}).unflatten(3, {sizes[1], sizes[2]});
  return result.to(input.scalar_type()).contiguous(input.suggest_memory_format());
}

Tensor nearest(const Tensor& input, const Target& target) {
  return resize_by_planes(input, target, [](const Tensor& x, IntArrayRef sizes, Factor h, Factor w) {
    return wick::upsample_nearest2d(x, sizes, h, w);
  });
}

Tensor multilinear(const Tensor& input, const Target& target, bool align_corners) {
  return resize_by_planes(input, target, [&](const Tensor& x, IntArrayRef sizes, Factor h, Factor w) {
    return wick::upsample_bilinear2d(x, sizes, align_corners, h, w);
  });
}

Target with_factors(const Tensor& input, IntArrayRef sizes, std::initializer_list<Factor> factors) {
  Target target(input, factors.size(), sizes, {});
  std::copy(factors.begin(), factors.end(), target.factors);
  return target;
}

// grid_sampler's numbers for its modes.
constexpr int64_t kLinear = 0, kNearest = 1, kCubic = 2, kZeros = 0, kReflection = 2;

// The pixels along one axis that contribute to each point of a grid.
struct Tap {
  Tensor index, weight, outside;
};

std::vector<Tap> taps_along(const Tensor& coordinates, int64_t size, int64_t interpolation, int64_t padding,
                            bool align_corners) {
  const auto span = static_cast<double>(align_corners ? size - 1 : size), margin = align_corners ? 0 : 0.5;
  const auto folded = [&](const Tensor& place) {
    if (padding == kZeros) return place;
    const Tensor inside = padding == kReflection && span > 0
                              ? span - ((place + margin).remainder_(2 * span) - span).abs_() - margin
                              : place;
    return inside.clamp(0, size - 1);
  };
  const auto tap = [&](const Tensor& place, const Tensor& weight) {
    const Tensor outside = ~((place >= 0) & (place < size));
    return Tap{place.masked_fill(outside, 0).to(kLong), weight, outside};
  };
  const Tensor raw = (coordinates + 1) * (span / 2) - margin, place = interpolation == kCubic ? raw : folded(raw);
  if (interpolation == kNearest) return {tap(place.round(), place.new_ones({}))};
  const Tensor left = place.floor(), fraction = place - left;
  if (interpolation == kLinear) return {tap(left, 1 - fraction), tap(left + 1, fraction)};
  std::vector<Tap> taps;
  for (int k = -1; k <= 2; ++k) taps.push_back(tap(folded(left + k), cubic((fraction - k).abs_(), -0.75)));
  return taps;
}

// Adds every combination of the taps of the remaining axes.
void accumulate(const Tensor& sum, const Tensor& pixels, IntArrayRef sizes, const std::vector<Tap>* axes,
                const Tap& so_far) {
  if (sizes.empty()) {
    sum += pixels.gather(2, so_far.index.expand_as(sum)).mul_(so_far.weight).masked_fill_(so_far.outside, 0);
    return;
  }
  for (const Tap& tap : *axes) {
    accumulate(sum, pixels, sizes.slice(1), axes + 1,
               {so_far.index * sizes[0] + tap.index, so_far.weight * tap.weight, so_far.outside | tap.outside});
  }
}

}  // namespace

Tensor resize_bytes_linearly(const Tensor& input, IntArrayRef sizes, bool align_corners, Factor height, Factor width) {
  return resize(input, with_factors(input, sizes, {height, width}), Filter::linear, align_corners);
}

#define WICK_RESIZE_EXACT(rank)                                                                   \
  Tensor _upsample_nearest_exact##rank##d(const Tensor& input, OptionalIntArrayRef output_size,   \
                                          Factors scale_factors) {                                \
    return resize(input, Target(input, rank, output_size, scale_factors), Filter::nearest_exact); \
  }
WICK_RESIZE_EXACT(1)
WICK_RESIZE_EXACT(2)
WICK_RESIZE_EXACT(3)

Tensor upsample_bicubic2d(const Tensor& input, OptionalIntArrayRef output_size, bool align_corners,
                          Factors scale_factors) {
  return resize(input, Target(input, 2, output_size, scale_factors), Filter::cubic, align_corners);
}
Tensor upsample_bicubic2d(const Tensor& self, IntArrayRef output_size, bool align_corners, Factor scales_h,
                          Factor scales_w) {
  return resize(self, with_factors(self, output_size, {scales_h, scales_w}), Filter::cubic, align_corners);
}
Tensor _upsample_bilinear2d_aa(const Tensor& input, OptionalIntArrayRef output_size, bool align_corners,
                               Factors scale_factors) {
  return resize(input, Target(input, 2, output_size, scale_factors), Filter::smooth_linear, align_corners);
}
Tensor _upsample_bicubic2d_aa(const Tensor& input, OptionalIntArrayRef output_size, bool align_corners,
                              Factors scale_factors) {
  return resize(input, Target(input, 2, output_size, scale_factors), Filter::smooth_cubic, align_corners);
}

Tensor upsample_nearest1d(const Tensor& input, OptionalIntArrayRef output_size, Factors scale_factors) {
  return nearest(input, Target(input, 1, output_size, scale_factors));
}
Tensor upsample_nearest3d(const Tensor& input, OptionalIntArrayRef output_size, Factors scale_factors) {
  return nearest(input, Target(input, 3, output_size, scale_factors));
}
Tensor upsample_nearest1d(const Tensor& self, IntArrayRef output_size, Factor scales) {
  return nearest(self, with_factors(self, output_size, {scales}));
}
Tensor upsample_nearest3d(const Tensor& self, IntArrayRef output_size, Factor scales_d, Factor scales_h,
                          Factor scales_w) {
  return nearest(self, with_factors(self, output_size, {scales_d, scales_h, scales_w}));
}

Tensor upsample_linear1d(const Tensor& input, OptionalIntArrayRef output_size, bool align_corners,
                         Factors scale_factors) {
  return multilinear(input, Target(input, 1, output_size, scale_factors), align_corners);
}
Tensor upsample_trilinear3d(const Tensor& input, OptionalIntArrayRef output_size, bool align_corners,
                            Factors scale_factors) {
  return multilinear(input, Target(input, 3, output_size, scale_factors), align_corners);
}
Tensor upsample_linear1d(const Tensor& self, IntArrayRef output_size, bool align_corners, Factor scales) {
  return multilinear(self, with_factors(self, output_size, {scales}), align_corners);
}
Tensor upsample_trilinear3d(const Tensor& self, IntArrayRef output_size, bool align_corners, Factor scales_d,
                            Factor scales_h, Factor scales_w) {
  return multilinear(self, with_factors(self, output_size, {scales_d, scales_h, scales_w}), align_corners);
}

Tensor grid_sampler(const Tensor& input, const Tensor& grid, int64_t interpolation_mode, int64_t padding_mode,
                    bool align_corners) {
  check_floating(input);
  const int64_t rank = input.dim() - 2;
  WICK_CHECK(
      (rank == 2 || rank == 3) && grid.dim() == input.dim() && grid.size(0) == input.size(0) && grid.size(-1) == rank,
      "a grid of sizes ", grid.sizes(), " does not suit an input of sizes ", input.sizes());
  WICK_CHECK(interpolation_mode >= 0 && interpolation_mode <= (rank == 2 ? kCubic : kNearest) && padding_mode >= 0 &&
                 padding_mode <= kReflection,
             "there is no interpolation mode ", interpolation_mode, " with padding mode ", padding_mode, " in ", rank,
             " dimensions");
  const Tensor points = widened(grid).flatten(1, -2).unsqueeze(1), pixels = widened(input).flatten(2);
  std::vector<Tap> axes[3];
  for (int64_t d = 0; d < rank; ++d)
    axes[d] =
        taps_along(points.select(-1, rank - 1 - d), input.size(2 + d), interpolation_mode, padding_mode, align_corners);
  const Tensor sum = pixels.new_zeros({input.size(0), input.size(1), points.size(2)});
  accumulate(sum, pixels, input.sizes().slice(2), axes,
             {sum.new_zeros({}, kLong), sum.new_ones({}), sum.new_zeros({}, kBool)});
  return sum.unflatten(2, grid.sizes().slice(1, rank)).to(input.scalar_type());
}

Tensor affine_grid_generator(const Tensor& theta, IntArrayRef size, bool align_corners) {
  const int64_t rank = std::ssize(size) - 2;
  WICK_CHECK((rank == 2 || rank == 3) && theta.sizes() == IntArrayRef({size[0], rank, rank + 1}), "matrices of sizes ",
             theta.sizes(), " do not suit images of sizes ", size);
  const Tensor matrices = widened(theta);
  Tensor grid = matrices.select(2, rank);
  for (int64_t d = 0; d < rank; ++d) {
    const int64_t count = size[2 + d];
    const double edge = count <= 1 ? 0 : align_corners ? 1 : 1 - 1 / static_cast<double>(count);
    DimVector sizes(static_cast<size_t>(d + 3), 1);
    sizes.front() = size[0];
    sizes.back() = rank;
    grid = grid.unsqueeze(-2) + wick::linspace(-edge, edge, count, matrices.options()).unsqueeze(1) *
                                    matrices.select(2, rank - 1 - d).view(sizes);
  }
  return grid.to(theta.scalar_type());
}

}  // namespace wick::ops
