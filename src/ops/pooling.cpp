// Maximum, average and adaptive pooling, over any number of spatial dimensions.
#include "cpu/sliding.h"
#include "cuda/images.h"
#include "ops/backward.h"
#include "ops/images.h"
#include "ops/support.h"

namespace wick::ops {
namespace {

using ValuesAndIndices = std::tuple<Tensor, Tensor>;

Window pooling_window(const Tensor& input, int rank, IntArrayRef kernel_size, IntArrayRef stride, IntArrayRef padding,
                      IntArrayRef dilation, bool ceil_mode) {
  const PerAxis kernels("kernel_size", kernel_size, rank, 1),
      strides("stride", stride.empty() ? kernel_size : stride, rank, 1);
  const PerAxis paddings("padding", padding, rank, 0), dilations("dilation", dilation, rank, 1);
  Window window = window_over(input, rank);
  int64_t taps = 1;
  for (int d = 0; d < rank; ++d) {
    Axis& axis = spatial_axis(window, rank, d);
    axis = {.input = axis.input,
            .kernel = kernels[d],
            .stride = strides[d],
            .dilation = dilations[d],
            .padding = paddings[d]};
    taps = checked_mul(taps, axis.kernel);
    WICK_CHECK(axis.padding <= axis.extent() / 2, "the padding ", padding, " is more than half of the kernel ",
               kernel_size);
    const int64_t room = axis.input + 2 * axis.padding - axis.extent() + (ceil_mode ? axis.stride - 1 : 0);
    WICK_CHECK(room >= 0, "the kernel ", kernel_size, " with dilation ", dilation,
               " is larger than the input of sizes ", input.sizes(), " with padding ", padding);
    // A window may hang over the end, but must start before it.
    axis.output = room / axis.stride + 1;
    if (ceil_mode && axis.source(axis.output - 1) >= axis.input) --axis.output;
  }
  return window;
}

// The kernels take one integer dtype, which holds the others.
bool is_narrow_integer(const Tensor& input) {
  return isIntegralType(input.scalar_type(), false) && input.scalar_type() != kLong;
}

void check_real(const Tensor& input) {
  WICK_CHECK_WITH(TypeError, input.is_floating_point() || input.scalar_type() == kLong, "is not defined for the dtype ",
                  input.scalar_type());
}

IntArrayRef spatial_dims(int rank) {
  static constexpr int64_t kDims[] = {-1, -2, -3};
  return {kDims, static_cast<size_t>(rank)};
}

// Then pooling is a reduction, which shares out even one large plane.
bool takes_whole_planes(const Tensor& input, const Window& window) {
  const auto is_whole = [](const Axis& axis) {
    return axis.kernel == axis.input && axis.padding == 0 && axis.dilation == 1 && axis.output == 1;
  };
  return !input.is_mkldnn() && std::all_of(std::begin(window.axes), std::end(window.axes), is_whole);
}

// Vectors along rows so short would be half empty, and each plane has a cost of its own.
bool is_quicker_channels_last(const Tensor& input, int rank, const Window& window) {
  return rank > 1 && input.dim() == rank + 2 && input.size(1) >= 16 && window.width().output <= 6 && input.is_cpu() &&
         !input.is_mkldnn() && input.is_floating_point() && window.input_pixels() > 1 &&
         input.suggest_memory_format() == MemoryFormat::Contiguous;
}

Tensor as_channels_last(const Tensor& input) {
  return input.clone(input.dim() == 4 ? MemoryFormat::ChannelsLast : MemoryFormat::ChannelsLast3d);
}

Tensor max_pool(const Tensor& input, int rank, const Window& window, Tensor* indices = nullptr) {
  if (is_narrow_integer(input)) return max_pool(input.to(kLong), rank, window, indices).to(input.scalar_type());
  check_real(input);
  if (indices == nullptr && takes_whole_planes(input, window)) return input.amax(spatial_dims(rank), true);
  const bool turns = is_quicker_channels_last(input, rank, window);
  const DenseImages dense(turns ? as_channels_last(input) : input, window, rank);
  if (indices != nullptr) *indices = dense.new_output(kLong);
  Tensor values = dense.map([&](const Images& images) {
    WICK_RUN(input.device(), max_pool, images, indices != nullptr ? indices->data_ptr<int64_t>() : nullptr);
  });
  if (turns && indices != nullptr) *indices = indices->clone(MemoryFormat::Contiguous);
  return turns ? values.clone(MemoryFormat::Contiguous) : values;
}

ValuesAndIndices max_pool_with_indices(const Tensor& input, int rank, const Window& window) {
  Tensor indices;
  Tensor values = max_pool(input, rank, window, &indices);
  return {std::move(values), std::move(indices)};
}

Tensor average(const Tensor& input, const AveragePool& pool) {
  const int rank = pool.rank;
  const Window& window = pool.window;
  const Averaging& averaging = pool.averaging;
  if (is_narrow_integer(input)) return average(input.to(kLong), pool).to(input.scalar_type());
  check_real(input);
  if (input.is_floating_point() && averaging.divisor == 0 && takes_whole_planes(input, window))
    return input.mean(spatial_dims(rank), true);
  // Only images of two or three dimensions can be channels-last.
  if (rank == 1 && input.dim() == 3 && !input.is_mkldnn() && input.size(1) >= 8 && input.stride(1) == 1 &&
      !input.is_contiguous())
    return average(input.unsqueeze(2), {2, window, averaging}).squeeze(2);
  const bool turns = is_quicker_channels_last(input, rank, window) && !averaging.has_large_boxes(window);
  Tensor means = DenseImages(turns ? as_channels_last(input) : input, window, rank).map([&](const Images& images) {
    WICK_RUN(input.device(), average_pool, images, averaging);
  });
  return turns ? means.clone(MemoryFormat::Contiguous) : means;
}

}  // namespace

AveragePool plan_avg_pool(const Tensor& input, int rank, IntArrayRef kernel_size, IntArrayRef stride,
                          IntArrayRef padding, bool ceil_mode, bool count_include_pad, std::optional<int64_t> divisor) {
  WICK_CHECK(divisor != 0, "the divisor cannot be zero");
  return {rank,
          pooling_window(input, rank, kernel_size, stride, padding, 1, ceil_mode),
          {.counts_padding = count_include_pad, .divisor = divisor.value_or(0)}};
}

AveragePool plan_adaptive_avg_pool(const Tensor& input, int rank, IntArrayRef output_size) {
  const PerAxis outputs("output_size", output_size, rank, 0);
  Window window = window_over(input, rank);
  WICK_CHECK_WITH(TypeError, input.is_floating_point(), "is not defined for the dtype ", input.scalar_type());
  bool divides = true;
  for (int d = 0; d < rank; ++d) {
    Axis& axis = spatial_axis(window, rank, d);
    axis.output = outputs[d];
    divides = divides && axis.output > 0 && axis.input % axis.output == 0;
    if (divides) axis.kernel = axis.stride = axis.input / axis.output;
  }
  return {rank, window, {.adaptive = !divides}};
}

#define WICK_DEFINE_MAX_POOL(rank)                                                                                 \
  Tensor max_pool##rank##d(const Tensor& self, IntArrayRef kernel_size, IntArrayRef stride, IntArrayRef padding,   \
                           IntArrayRef dilation, bool ceil_mode) {                                                 \
    return max_pool(self, rank, pooling_window(self, rank, kernel_size, stride, padding, dilation, ceil_mode));    \
  }                                                                                                                \
  ValuesAndIndices max_pool##rank##d_with_indices(const Tensor& self, IntArrayRef kernel_size, IntArrayRef stride, \
                                                  IntArrayRef padding, IntArrayRef dilation, bool ceil_mode) {     \
    return max_pool_with_indices(self, rank,                                                                       \
                                 pooling_window(self, rank, kernel_size, stride, padding, dilation, ceil_mode));   \
  }
WICK_DEFINE_MAX_POOL(1)
WICK_DEFINE_MAX_POOL(2)
WICK_DEFINE_MAX_POOL(3)
#undef WICK_DEFINE_MAX_POOL

Tensor avg_pool1d(const Tensor& self, IntArrayRef kernel_size, IntArrayRef stride, IntArrayRef padding, bool ceil_mode,
                  bool count_include_pad) {
  return average(self, plan_avg_pool(self, 1, kernel_size, stride, padding, ceil_mode, count_include_pad, {}));
}

Tensor avg_pool2d(const Tensor& self, IntArrayRef kernel_size, IntArrayRef stride, IntArrayRef padding, bool ceil_mode,
                  bool count_include_pad, std::optional<int64_t> divisor_override) {
  return average(self,
                 plan_avg_pool(self, 2, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override));
}

Tensor avg_pool3d(const Tensor& self, IntArrayRef kernel_size, IntArrayRef stride, IntArrayRef padding, bool ceil_mode,
                  bool count_include_pad, std::optional<int64_t> divisor_override) {
  return average(self,
                 plan_avg_pool(self, 3, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override));
}

Tensor adaptive_avg_pool1d(const Tensor& self, IntArrayRef output_size) {
  return average(self, plan_adaptive_avg_pool(self, 1, output_size));
}
Tensor adaptive_avg_pool2d(const Tensor& self, IntArrayRef output_size) {
  return average(self, plan_adaptive_avg_pool(self, 2, output_size));
}
Tensor adaptive_avg_pool3d(const Tensor& self, IntArrayRef output_size) {
  return average(self, plan_adaptive_avg_pool(self, 3, output_size));
}

}  // namespace wick::ops
