// The rarer ops over windows of an image: uneven pooling, unpooling, and patches as columns.
#include <wick/ops/creation.h>

#include <cmath>

#include "base/arithmetic.h"
#include "cpu/bags.h"
#include "cpu/patches.h"
#include "ops/backward.h"
#include "ops/images.h"
#include "ops/widening.h"

namespace wick::ops {
namespace {

using ValuesAndIndices = std::tuple<Tensor, Tensor>;

// The inputs of each output along the depth, then the height, then the width: once, or for each plane in turn.
struct Boxes {
  Boxes(const Tensor& input, int dims, const PerAxis& outputs) : rank(dims), window(window_over(input, dims)) {
    for (int d = 0; d < rank; ++d) spatial_axis(window, rank, d).output = outputs[d];
  }
  int64_t per_plane() const { return window.depth().output + window.height().output + window.width().output; }

  // The positions in each box along a spatial axis, as [..., outputs, taps], for the input with that axis moved last.
  Tensor positions(const Tensor& input, int d) const {
    const int axis = kAxes - rank + d;
    int64_t first = 0, widest = 1;
    for (int a = 0; a < axis; ++a) first += window.axes[a].output;
    std::vector<int64_t> ends;
    for (int64_t plane = first; plane < std::ssize(spans); plane += per_plane()) {
      for (const Span& span : ArrayRef<Span>(spans).slice(plane, window.axes[axis].output)) {
        ends.insert(ends.end(), {span.begin, span.end - 1});
        widest = std::max(widest, span.size());
      }
    }
    DimVector sizes(input.sizes().size() - 1, 1);
    if (varies) std::copy_n(input.sizes().begin(), input.dim() - rank, sizes.begin());
    sizes.push_back(window.axes[axis].output);
    sizes.push_back(2);
    const Tensor bounds = wick::tensor(ends, kLong).view(sizes).to(input.device());
    return (bounds.narrow(-1, 0, 1) + wick::arange(widest, input.device())).minimum(bounds.narrow(-1, 1, 1));
  }

  int rank;
  Window window;
  std::vector<Span> spans;
  bool varies = false;
};

// Takes maxima one axis at a time, from the last.
ValuesAndIndices maxima_by_gathering(const Tensor& self, const Boxes& boxes) {
  const int rank = boxes.rank;
  const IntArrayRef image = self.sizes().slice(self.dim() - rank);
  Tensor values = self, indices = wick::arange(multiply_integers(image), self.device()).view(image).expand_as(self);
  for (int d = rank; d-- > 0;) {
    const Tensor rows = values.movedim(d - rank, -1), positions = boxes.positions(self, d);
    DimVector sizes(rows.sizes());
    sizes.back() = positions.size(-2);
    sizes.push_back(positions.size(-1));
    const Tensor candidates = positions.expand(sizes);
    sizes[sizes.size() - 2] = rows.size(-1);
    const auto [best, tap] = rows.unsqueeze(-1).expand(sizes).gather(-2, candidates).max(-1);
    indices = indices.movedim(d - rank, -1)
                  .gather(-1, candidates.gather(-1, tap.unsqueeze(-1)).squeeze(-1))
                  .movedim(-1, d - rank);
    values = best.movedim(-1, d - rank);
  }
  const MemoryFormat format = self.dim() == rank + 2 ? self.suggest_memory_format() : MemoryFormat::Contiguous;
  return {values.contiguous(format), indices.contiguous(format)};
}

ValuesAndIndices box_maxima(const Tensor& self, const Boxes& boxes) {
  if (!suit_kernel({self}) || !self.is_floating_point() || boxes.window.input_pixels() > INT32_MAX)
    return maxima_by_gathering(self, boxes);
  const DenseImages images(widened(self), boxes.window, boxes.rank);
  const Tensor indices = images.new_output(kLong), values = images.map([&](const Images&dense) {
    cpu::box_maxima(dense, boxes.spans.data(), boxes.varies ? boxes.per_plane() : 0, indices.data_ptr<int64_t>());
  });
  return {values.to(self.scalar_type()), indices};
}

ValuesAndIndices adaptive_max_pool(const Tensor& self, int rank, IntArrayRef output_size) {
  const PerAxis outputs("output_size", output_size, rank, 0);
  // Only images of two or three dimensions can be channels-last.
  if (rank == 1 && self.dim() == 3 && self.stride(1) == 1 && !self.is_contiguous()) {
    const auto [values, indices] = adaptive_max_pool(self.unsqueeze(2), 2, {1, outputs[0]});
    return {values.squeeze(2), indices.squeeze(2)};
  }
  Boxes boxes(self, rank, outputs);
  boxes.spans.reserve(static_cast<size_t>(boxes.per_plane()));
  for (const Axis& axis : boxes.window.axes) {
    if (axis.output == 0) continue;
    // Averaging's adaptive boxes, by steps, since its divisions would cost more than pooling a line.
    const int64_t step = axis.input / axis.output, extra = axis.input % axis.output;
    for (int64_t begin = 0, rest = 0; begin < axis.input;) {
      const int64_t carry = rest + extra >= axis.output ? 1 : 0, next = begin + step + carry;
      rest += extra - carry * axis.output;
      boxes.spans.push_back({std::exchange(begin, next), next + (rest > 0 ? 1 : 0)});
    }
  }
  return box_maxima(self, boxes);
}

// Each step is rounded to the samples' dtype, as in PyTorch, since that decides where the boxes start.
template <class T>
void place_fractional_boxes(Boxes& boxes, const T* samples, int64_t planes) {
  using Wide = opmath_type<T>;
  const auto rounded = [](auto x) { return static_cast<Wide>(static_cast<T>(static_cast<Wide>(x))); };
  boxes.varies = true;
  boxes.spans.resize(static_cast<size_t>(planes * boxes.per_plane()), {0, 1});
  for (int64_t a = kAxes - boxes.rank, first = a; a < kAxes; first += boxes.window.axes[a++].output) {
    const Axis axis = boxes.window.axes[a];
    const int64_t last = axis.input - axis.kernel;
    const Wide step = rounded(rounded(last) / static_cast<Wide>(std::max<int64_t>(axis.output - 1, 1)));
    for (int64_t plane = 0; plane < planes; ++plane) {
      // The samples are for width and height in two dimensions, but for depth, height and width in three.
      const auto shift = static_cast<Wide>(samples[plane * boxes.rank + (boxes.rank == 2 ? 2 - a : a)]);
      WICK_CHECK(std::abs(rounded(shift * step)) < 0x1p31, "the random sample ", shift, " is not between 0 and 1");
      const auto origin = static_cast<int64_t>(rounded(shift * step));
      Span* spans = &boxes.spans[plane * boxes.per_plane() + first];
      for (int64_t out = 0; out < axis.output; ++out) {
        const Wide place = std::min<Wide>(rounded(rounded(rounded(out) + shift) * step), 0x1p40F);
        const int64_t start =
            out + 1 == axis.output ? last : std::clamp<int64_t>(static_cast<int64_t>(place) - origin, 0, last);
        spans[out] = {start, start + axis.kernel};
      }
    }
  }
}

ValuesAndIndices fractional_max_pool(const Tensor& self, int rank, IntArrayRef kernel_size, IntArrayRef output_size,
                                     const Tensor& random_samples) {
  const PerAxis kernels("kernel_size", kernel_size, rank, 1), outputs("output_size", output_size, rank, 1);
  const bool batched = check_image_dims(self, rank);
  const int64_t batch = batched ? self.size(0) : 1;
  WICK_CHECK(random_samples.dim() == 3 && random_samples.size(0) >= batch &&
                 random_samples.size(1) == self.size(-rank - 1) && random_samples.size(2) == rank,
             "random samples of sizes ", random_samples.sizes(), " do not suit an input of sizes ", self.sizes());
  check_floating(random_samples);
  Boxes boxes(self, rank, outputs);
  for (int d = 0; d < rank; ++d) {
    WICK_CHECK(outputs[d] - 1 <= self.size(d - rank) - kernels[d], output_size, " windows of ", kernel_size,
               " do not fit in sizes ", self.sizes());
    spatial_axis(boxes.window, rank, d).kernel = kernels[d];
  }
  const Tensor samples = random_samples.cpu().contiguous();
  visit_dtype(samples.scalar_type(), [&]<class T>() {
    if constexpr (isFloatingType(dtype_of<T>))
      place_fractional_boxes(boxes, samples.const_data_ptr<T>(), batch * samples.size(1));
  });
  // A new tensor, since one with a single channel or pixel may be contiguous and yet look channels-last.
  return box_maxima(self.is_contiguous() && self.suggest_memory_format() == MemoryFormat::Contiguous
                        ? self
                        : self.clone(MemoryFormat::Contiguous),
                    boxes);
}

// Zeros, with the last `rank` dimensions replaced by one that holds an image.
Tensor blank_images(const Tensor& like, int rank, IntArrayRef image) {
  DimVector sizes(like.sizes().slice(0, like.dim() - rank));
  sizes.push_back(checked_numel(image));
  return like.new_zeros(sizes);
}

Tensor max_unpool(const Tensor& self, int rank, const Tensor& indices, IntArrayRef output_size) {
  check_image_dims(self, rank);
  WICK_CHECK(self.sizes() == indices.sizes() && std::ssize(output_size) == rank, "needs indices of sizes ",
             self.sizes(), " and ", rank, " output sizes, got ", indices.sizes(), " and ", output_size);
  const bool channels_last = self.dim() == 4 && rank == 2 && self.suggest_memory_format() == MemoryFormat::ChannelsLast;
  const int64_t pixels = checked_numel(output_size), channels = self.size(-rank - 1);
  const Tensor blank = channels_last ? self.new_zeros({self.size(0), pixels, channels}).mT().detach()
                                     : blank_images(self, rank, output_size);
  return blank.scatter_(-1, indices.flatten(-rank), self.flatten(-rank)).unflatten(-1, output_size);
}

}  // namespace

ValuesAndIndices adaptive_max_pool1d(const Tensor& self, IntArrayRef output_size) {
  return adaptive_max_pool(self, 1, output_size);
}
ValuesAndIndices adaptive_max_pool2d(const Tensor& self, IntArrayRef output_size) {
  return adaptive_max_pool(self, 2, output_size);
}
ValuesAndIndices adaptive_max_pool3d(const Tensor& self, IntArrayRef output_size) {
  return adaptive_max_pool(self, 3, output_size);
}

ValuesAndIndices fractional_max_pool2d(const Tensor& self, IntArrayRef kernel_size, IntArrayRef output_size,
                                       const Tensor& random_samples) {
  return fractional_max_pool(self, 2, kernel_size, output_size, random_samples);
}
ValuesAndIndices fractional_max_pool3d(const Tensor& self, IntArrayRef kernel_size, IntArrayRef output_size,
                                       const Tensor& random_samples) {
  return fractional_max_pool(self, 3, kernel_size, output_size, random_samples);
}

Tensor max_unpool2d(const Tensor& self, const Tensor& indices, IntArrayRef output_size) {
  return max_unpool(self, 2, indices, output_size);
}
Tensor max_unpool3d(const Tensor& self, const Tensor& indices, IntArrayRef output_size, IntArrayRef, IntArrayRef) {
  return max_unpool(self, 3, indices, output_size);
}

Tensor im2col(const Tensor& self, IntArrayRef kernel_size, IntArrayRef dilation, IntArrayRef padding,
              IntArrayRef stride) {
  check_image_dims(self, 2);
  const PerAxis kernels("kernel_size", kernel_size, 2, 1), dilations("dilation", dilation, 2, 1),
      pads("padding", padding, 2, 0), strides("stride", stride, 2, 1);
  Tensor windows = wick::constant_pad_nd(self, {pads[1], pads[1], pads[0], pads[0]});
  for (int d = 0; d < 2; ++d)
    windows =
        windows.unfold(-2, checked_mul(kernels[d] - 1, dilations[d]) + 1, strides[d]).slice(-1, 0, {}, dilations[d]);
  return windows.movedim({-2, -1}, {-4, -3}).flatten(-2).flatten(-4, -2).contiguous();
}

Tensor col2im(const Tensor& self, IntArrayRef output_size, IntArrayRef kernel_size, IntArrayRef dilation,
              IntArrayRef padding, IntArrayRef stride) {
  const PerAxis outputs("output_size", output_size, 2, 0), kernels("kernel_size", kernel_size, 2, 1),
      dilations("dilation", dilation, 2, 1), pads("padding", padding, 2, 0), strides("stride", stride, 2, 1);
  Window window;
  for (int d = 0; d < 2; ++d) {
    Axis& axis = spatial_axis(window, 2, d) = {outputs[d], 1, kernels[d], strides[d], dilations[d], pads[d]};
    const int64_t room = axis.input + 2 * axis.padding - axis.extent();
    WICK_CHECK(room >= 0, "the kernel ", kernel_size, " with dilation ", dilation, " is larger than the output_size ",
               output_size, " with padding ", padding);
    axis.output = room / axis.stride + 1;
  }
  const int64_t pixels = window.input_pixels(), taps = window.taps(),
                columns = checked_mul(window.height().output, window.width().output);
  WICK_CHECK((self.dim() == 2 || self.dim() == 3) && self.size(-2) % taps == 0 && self.size(-1) == columns, "needs ",
             columns, " columns of a multiple of ", taps, " values, got sizes ", self.sizes());
  if (suit_kernel({self}) && self.is_floating_point() && pixels > 0) {
    const Tensor patches = dense_as(self, toOpMathType(self.scalar_type()));
    DimVector sizes(self.sizes().slice(0, self.dim() - 2));
    for (const int64_t size : {self.size(-2) / taps, outputs[0], outputs[1]}) sizes.push_back(size);
    const Tensor sums = new_tensor(sizes, patches.scalar_type(), kCPU);
    cpu::add_up_patches({window, sums.scalar_type(), sums.numel() / pixels, 1, bytes_of(patches), bytes_of(sums)});
    return sums.to(self.scalar_type());
  }
  // Pixels are numbered from 1, so that the padding goes to place 0.
  const Tensor places = wick::im2col(wick::arange(1, pixels + 1, self.device()).view({1, outputs[0], outputs[1]}),
                                     kernel_size, dilation, padding, stride);
  const Tensor values = self.unflatten(-2, {self.size(-2) / taps, taps}).flatten(-2);
  return blank_images(values, 1, pixels + 1)
      .index_add_(-1, places.flatten(), values)
      .slice(-1, 1)
      .unflatten(-1, {outputs[0], outputs[1]})
      .contiguous();
}

}  // namespace wick::ops
