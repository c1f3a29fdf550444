// Reading images between their pixels: the rarer ways of resizing, and sampling on a grid.
#include "ops/sampling.h"

#include <wick/base/parallel.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "cpu/resample.h"
#include "cpu/sampling.h"
#include "ops/backward.h"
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
      WICK_CHECK(sizes[d] > 0 && sizes[d] <= INT32_MAX && input.sizes()[d + 2] > 0, "cannot resize sizes ",
                 input.sizes(), " to ", sizes);
    }
  }

  DimVector sizes;
  Factor factors[3];
};

// Keys' cubic at a distance of up to 1, or of 1 to 2, for a number or a tensor.
template <class T>
T cubic(const T& x, bool is_near, double a) {
  return is_near ? ((a + 2) * x - (a + 3)) * x * x + 1 : (((x - 5) * x + 8) * x - 4) * a;
}

// Pillow's arithmetic, which PyTorch follows for bytes: weights with as many fractional bits as fit in 16.
Taps in_fixed_point(Taps taps) {
  const double largest = std::accumulate(taps.weights.begin(), taps.weights.end(), 0.0, greater<double>);
  int& bits = taps.fraction_bits = 1;
  while (bits < 22 && std::ldexp(largest, bits + 1) + 0.5 < 0x1p15) ++bits;
  for (double& weight : taps.weights) weight = std::round(weight * (1 << bits));
  return taps;
}

enum class Filter : uint8_t { nearest, nearest_exact, linear, cubic, smooth_linear, smooth_cubic };

// How far apart neighbouring outputs are in the input.
double scale_of(int64_t inputs, int64_t outputs, bool align_corners, Factor factor) {
  const auto from = static_cast<double>(inputs), to = static_cast<double>(outputs);
  if (align_corners) return outputs > 1 ? (from - 1) / (to - 1) : 0;
  return factor > 0 ? std::min(1 / *factor, 0x1p30) : from / to;
}

// The input that each output copies.
Tensor nearest_sources(int64_t inputs, int64_t outputs, Filter filter, Factor factor, ScalarType dtype) {
  const bool is_exact = filter == Filter::nearest_exact;
  const double scale = is_exact ? scale_of(inputs, outputs, false, factor)
                                : plain_resizing({.input = inputs, .output = outputs}, false, false, factor).scales[0];
  Tensor sources = new_tensor(outputs, kLong, kCPU);
  int64_t* to = sources.data_ptr<int64_t>();
  parallel_for(0, outputs, 8192, [=](int64_t first, int64_t last) {
    for (int64_t out = first; out < last; ++out)
      to[out] = nearest_input(static_cast<double>(out) + (is_exact ? 0.5 : 0), scale, inputs, dtype);
  });
  return sources;
}

Taps nearest_taps(int64_t inputs, int64_t outputs, Filter filter, Factor factor, ScalarType dtype) {
  Taps taps(inputs, outputs);
  const Tensor sources = nearest_sources(inputs, outputs, filter, factor, dtype);
  for (const int64_t source : IntArrayRef(sources.const_data_ptr<int64_t>(), static_cast<size_t>(outputs)))
    taps.add(source, {1.0});
  return taps;
}

// A smooth filter widens as the image shrinks, and leaves out what falls outside. A plain one repeats the edge.
Taps filter_taps(int64_t inputs, int64_t outputs, Filter filter, bool align_corners, Factor factor) {
  Taps taps(inputs, outputs);
  const auto from = static_cast<double>(inputs);
  const double scale = scale_of(inputs, outputs, align_corners, factor);
  const bool smooth = filter >= Filter::smooth_linear,
             linear = filter == Filter::linear || filter == Filter::smooth_linear;
  const double width = !smooth ? 1 : std::clamp(scale, 1.0, 2 * from), reach = width * (linear ? 1 : 2);
  const double shift = align_corners && !smooth ? 0 : 0.5;
  std::vector<double> row;
  for (int64_t out = 0; out < outputs; ++out) {
    const double centre = std::min((static_cast<double>(out) + shift) * scale - shift, from + reach);
    const auto first = static_cast<int64_t>(std::floor(centre - reach)) + 1,
               last = static_cast<int64_t>(std::floor(centre + reach));
    const auto inside = [&](int64_t in) { return std::clamp<int64_t>(in, 0, inputs - 1); };
    row.assign(static_cast<size_t>(inside(last) - inside(first) + 1), 0);
    for (int64_t in = first; in <= last; ++in) {
      const double x = std::abs(static_cast<double>(in) - centre) / width;
      if ((smooth && in != inside(in)) || x >= (linear ? 1 : 2)) continue;
      row[inside(in) - inside(first)] += linear ? 1 - x : x == 1 ? 0 : cubic(x, x < 1, smooth ? -0.5 : -0.75);
    }
    if (const double total = std::accumulate(row.begin(), row.end(), 0.0); smooth && total != 0) {
      for (double& weight : row) weight /= total;
    }
    taps.add(inside(first), row);
  }
  return taps;
}

Tensor resize(const Tensor& input, const Target& target, Filter filter, bool align_corners = false) {
  const bool weighs_bytes = input.dtype() == kByte && filter > Filter::nearest_exact;
  if (input.dtype() != kByte) check_floating(input);
  if (target.sizes.size() == 1 && !weighs_bytes) {
    // With one axis, there is too little work to pay for a table of taps and for turning the lines twice.
    const int64_t size = target.sizes[0];
    if (filter != Filter::linear) {
      const Tensor sources = nearest_sources(input.size(2), size, filter, target.factors[0], input.scalar_type());
      return input.index_select(2, sources.to(input.device())).contiguous();
    }
    const Tensor lines = input.contiguous().unsqueeze(2);
    return wick::upsample_bilinear2d(lines, {1, size}, align_corners, {}, target.factors[0]).squeeze(2);
  }
  std::vector<Taps> axes;
  axes.reserve(target.sizes.size());
  for (size_t d = 0; d < target.sizes.size(); ++d) {
    const int64_t inputs = input.sizes()[d + 2], outputs = target.sizes[d];
    const Factor factor = target.factors[d];
    if (weighs_bytes) {
      axes.push_back(inputs == outputs ? plain_taps(inputs, outputs, true, false, {}, kDouble)
                                       : in_fixed_point(filter_taps(inputs, outputs, filter, align_corners, factor)));
    } else if (filter <= Filter::nearest_exact) {
      axes.push_back(nearest_taps(inputs, outputs, filter, factor, input.scalar_type()));
    } else if (filter == Filter::linear) {
      axes.push_back(plain_taps(inputs, outputs, true, align_corners, factor, input.scalar_type()));
    } else {
      axes.push_back(filter_taps(inputs, outputs, filter, align_corners, factor));
    }
  }
  return resample(input, std::move(axes));
}

// On any device: one selection for each tap.
Tensor filtered_by_selection(const Tensor& input, int64_t dim, const Taps& taps) {
  const int64_t outputs = std::ssize(taps.outputs);
  int64_t most = 1;
  for (const Taps::Output& each : taps.outputs) most = std::max(most, each.inputs.size());
  Tensor sources = wick::zeros({most, outputs}, kLong), shares = wick::zeros({most, outputs}, kDouble);
  taps.for_each(
      [&, to = sources.data_ptr<int64_t>(), share = shares.data_ptr<double>()](int64_t out, int64_t in, double weight) {
        const int64_t place = (in - taps.outputs[out].inputs.begin) * outputs + out;
        to[place] = in;
        share[place] = weight;
      });
  const Tensor values = taps.fraction_bits != 0 ? input.to(kInt) : widened(input);
  sources = sources.to(input.device());
  shares = shares.to(values);
  DimVector along(input.sizes().size(), 1);
  along[dim] = outputs;
  Tensor sum;
  for (int64_t k = 0; k < most; ++k) {
    const Tensor share = shares[k].view(along),
                 term = values.index_select(dim, sources[k]).mul_(share).masked_fill_(share == 0, 0);
    sum = k == 0 ? term : sum.add_(term);
  }
  if (taps.fraction_bits == 0) return sum;
  return sum.add_(1 << (taps.fraction_bits - 1)).bitwise_right_shift_(taps.fraction_bits).clamp_(0, 255);
}

Tensor filtered(const Tensor& input, int64_t dim, const Taps& taps, ScalarType dtype, MemoryFormat format) {
  if (!input.is_cpu()) return filtered_by_selection(input, dim, taps).to(dtype).contiguous(format);
  DimVector sizes(input.sizes());
  sizes[dim] = std::ssize(taps.outputs);
  Tensor result = new_tensor(sizes, dtype, kCPU, format);
  if (result.numel() == 0) return result;
  const int64_t inner =
      multiply_integers(input.sizes().slice(dim + 1)) * (format == MemoryFormat::Contiguous ? 1 : sizes[1]);
  cpu::filter_axis({taps, input.numel() / (taps.inputs * inner), inner, bytes_of(result), bytes_of(input), dtype,
                    input.scalar_type()});
  return result;
}

bool only_picks(const Taps& taps) {
  return std::ranges::all_of(taps.outputs, [](const Taps::Output& each) { return each.inputs.size() == 1; }) &&
         std::ranges::all_of(taps.weights, [](double weight) { return weight == 1; });
}

// Along all axes at once, on the CPU. The channels of a channels-last pixel are copied together.
Tensor picked(const Tensor& given, ArrayRef<Taps> axes, MemoryFormat format) {
  const bool by_pixel = format != MemoryFormat::Contiguous;
  const Tensor images = by_pixel && given.stride(1) != 1 ? given.contiguous(format) : given;
  DimVector sizes{images.size(0), images.size(1)};
  for (const Taps& taps : axes) sizes.push_back(std::ssize(taps.outputs));
  Tensor result = new_tensor(sizes, images.scalar_type(), kCPU, format);
  if (result.numel() == 0) return result;
  const auto itemsize = static_cast<int64_t>(images.element_size());
  SmallVector<int64_t, 64> offsets[1 + kAxes];
  for (int64_t image = 0; image < sizes[0]; ++image) {
    for (int64_t channel = 0; channel < (by_pixel ? 1 : sizes[1]); ++channel)
      offsets[0].push_back((image * images.stride(0) + channel * images.stride(1)) * itemsize);
  }
  const int64_t missing = kAxes - std::ssize(axes);
  for (int64_t d = 0; d < missing; ++d) offsets[1 + d].push_back(0);
  for (int64_t d = 0; d < std::ssize(axes); ++d) {
    const int64_t step = images.stride(2 + d) * itemsize;
    for (const Taps::Output& each : axes[d].outputs) offsets[1 + missing + d].push_back(each.inputs.begin * step);
  }
  cpu::pick_runs(bytes_of(result), bytes_of(images), {offsets[0], offsets[1], offsets[2], offsets[3]},
                 by_pixel ? sizes[1] * itemsize : itemsize);
  return result;
}

Target with_factors(const Tensor& input, IntArrayRef sizes, std::initializer_list<Factor> factors) {
  Target target(input, factors.size(), sizes, {});
  std::copy(factors.begin(), factors.end(), target.factors);
  return target;
}

using cpu::GridSampling;
constexpr int64_t kLinear = GridSampling::kLinear, kNearest = GridSampling::kNearest, kCubic = GridSampling::kCubic;
constexpr int64_t kZeros = GridSampling::kZeros, kReflection = GridSampling::kReflection;

// The arguments as the kernel takes them.
struct DenseGrid {
  static bool suits(const Tensor& input, const Tensor& grid) {
    return suit_kernel({input, grid}) &&
           multiply_integers(input.sizes().slice(2)) * std::max<int64_t>(input.size(1), 16) <
               GridSampling::kMostElements;
  }

  DenseGrid(const Tensor& input, const Tensor& grid)
      : image(input.sizes().slice(2)),
        pixels(widened(input).flatten(2)),
        points(dense_as(grid, pixels.scalar_type())) {}

  GridSampling plan(const Tensor& samples, int64_t interpolation, int64_t padding, bool align_corners) const {
    return {static_cast<GridSampling::Interpolation>(interpolation),
            static_cast<GridSampling::Padding>(padding),
            align_corners,
            image,
            array_of(pixels),
            multiply_integers(samples.sizes().slice(2)),
            bytes_of(points),
            bytes_of(samples)};
  }

  IntArrayRef image;
  Tensor pixels, points;
};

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
  for (int k = -1; k <= 2; ++k) {
    const Tensor distance = k > 0 ? k - fraction : fraction - k;
    taps.push_back(tap(folded(left + k), cubic(distance, k == 0 || k == 1, GridSampling::kCubicSharpness)));
  }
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

Tensor resample(const Tensor& images, std::vector<Taps> axes) {
  if (any_recorded({images})) return record_resampling(images, std::move(axes));
  // The last axis costs the most, so the others shrink before it and grow after it. Bytes are rounded after each
  // axis, which fixes their order.
  const ScalarType dtype = images.scalar_type();
  DimVector order;
  for (int64_t d = std::ssize(axes); d-- > 0;) {
    const bool goes_first = dtype != kByte && std::ssize(axes[d].outputs) < axes[d].inputs;
    if (!axes[d].is_identity()) order.insert(goes_first ? order.begin() : order.end(), d);
  }
  const MemoryFormat format = images.suggest_memory_format();
  if (order.empty()) return images.clone(format);
  if (images.is_cpu() && std::ranges::all_of(axes, only_picks)) return picked(images, axes, format);
  Tensor result = images.contiguous(format);
  for (const int64_t d : order)
    result = filtered(result, d + 2, axes[d], d == order.back() ? dtype : toOpMathType(dtype), format);
  return result;
}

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
  return resize(input, Target(input, 1, output_size, scale_factors), Filter::nearest);
}
Tensor upsample_nearest3d(const Tensor& input, OptionalIntArrayRef output_size, Factors scale_factors) {
  return resize(input, Target(input, 3, output_size, scale_factors), Filter::nearest);
}
Tensor upsample_nearest1d(const Tensor& self, IntArrayRef output_size, Factor scales) {
  return resize(self, with_factors(self, output_size, {scales}), Filter::nearest);
}
Tensor upsample_nearest3d(const Tensor& self, IntArrayRef output_size, Factor scales_d, Factor scales_h,
                          Factor scales_w) {
  return resize(self, with_factors(self, output_size, {scales_d, scales_h, scales_w}), Filter::nearest);
}

Tensor upsample_linear1d(const Tensor& input, OptionalIntArrayRef output_size, bool align_corners,
                         Factors scale_factors) {
  return resize(input, Target(input, 1, output_size, scale_factors), Filter::linear, align_corners);
}
Tensor upsample_trilinear3d(const Tensor& input, OptionalIntArrayRef output_size, bool align_corners,
                            Factors scale_factors) {
  return resize(input, Target(input, 3, output_size, scale_factors), Filter::linear, align_corners);
}
Tensor upsample_linear1d(const Tensor& self, IntArrayRef output_size, bool align_corners, Factor scales) {
  return resize(self, with_factors(self, output_size, {scales}), Filter::linear, align_corners);
}
Tensor upsample_trilinear3d(const Tensor& self, IntArrayRef output_size, bool align_corners, Factor scales_d,
                            Factor scales_h, Factor scales_w) {
  return resize(self, with_factors(self, output_size, {scales_d, scales_h, scales_w}), Filter::linear, align_corners);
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
  if (DenseGrid::suits(input, grid)) {
    const DenseGrid dense(input, grid);
    DimVector sizes{input.size(0), input.size(1)};
    sizes.append(grid.sizes().begin() + 1, grid.sizes().end() - 1);
    const Tensor samples = new_tensor(sizes, dense.pixels.scalar_type(), kCPU);
    cpu::sample_grid(dense.plan(samples, interpolation_mode, padding_mode, align_corners));
    return samples.to(input.scalar_type());
  }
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

std::optional<std::pair<Tensor, Tensor>> grid_sampler_gradients(const Tensor& grad, const Tensor& input,
                                                                const Tensor& grid, int64_t interpolation_mode,
                                                                int64_t padding_mode, bool align_corners, bool of_input,
                                                                bool of_grid) {
  if (!DenseGrid::suits(input, grid) || !suit_kernel({grad})) return std::nullopt;
  const DenseGrid dense(input, grid);
  const ScalarType dtype = dense.pixels.scalar_type();
  const Tensor samples = dense_as(grad, dtype), to_input = of_input ? new_tensor(input.sizes(), dtype, kCPU) : Tensor(),
               to_grid = of_grid ? new_tensor(grid.sizes(), dtype, kCPU) : Tensor();
  cpu::sample_grid_backward(dense.plan(samples, interpolation_mode, padding_mode, align_corners),
                            of_input ? bytes_of(to_input) : nullptr, of_grid ? bytes_of(to_grid) : nullptr);
  return std::pair(to_input, to_grid);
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
