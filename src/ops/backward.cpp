// The gradients of convolution, pooling, softmax, running products and the normalization layers.
#include "ops/backward.h"

#include <wick/ops/creation.h>

#include "cpu/backward.h"
#include "ops/images.h"
#include "ops/kernel_gradients.h"
#include "ops/reduction.h"
#include "ops/widening.h"

namespace wick::ops {
namespace {

void* data_of(const Tensor& tensor) { return tensor.defined() ? bytes_of(tensor) : nullptr; }

void check_sizes(const char* name, const Tensor& tensor, IntArrayRef sizes) {
  WICK_CHECK(tensor.sizes() == sizes, "'", name, "' must have sizes ", sizes, ", got ", tensor.sizes());
}

void check_count(const char* name, OptionalTensor tensor, int64_t count) {
  WICK_CHECK(!tensor || tensor->numel() == count, "'", name, "' must have ", count, " elements, got sizes ",
             tensor->sizes());
}

Tensor cropped_to(Tensor tensor, const Tensor& model) {
  if (tensor.sizes() == model.sizes()) return tensor;
  for (int64_t d = 2; d < model.dim(); ++d) tensor = tensor.narrow(d, 0, model.size(d));
  return tensor.contiguous(tensor.suggest_memory_format());
}

// For the plain convolution that takes `large` to `small`.
Tensor weight_gradient(const Tensor& large, const Tensor& small, const Tensor& weight, const Window& window,
                       int64_t groups) {
  // A few channels of each pixel are too little of a cache line, unless a kernel takes all the groups at once.
  const bool is_depthwise = weight.size(1) == 1 && weight.size(0) == groups && weight.element_size() > 2;
  const MemoryFormat format = groups > 1 && weight.size(1) < 16 && !(is_depthwise && groups >= 8)
                                  ? MemoryFormat::Contiguous
                                  : large.suggest_memory_format();
  const Tensor input = large.contiguous(format), output = small.contiguous(format);
  Tensor result = new_tensor(weight.sizes(), weight.scalar_type(), kCPU, format);
  cpu::convolve_weight_backward({.window = window,
                                 .channels_last = format != MemoryFormat::Contiguous,
                                 .dtype = weight.scalar_type(),
                                 .batch = large.size(0),
                                 .groups = groups,
                                 .group_inputs = weight.size(1),
                                 .group_outputs = weight.size(0) / groups,
                                 .output = bytes_of(output),
                                 .input = bytes_of(input),
                                 .weight = bytes_of(result)});
  return result;
}

DimVector with_image(const Tensor& like, IntArrayRef image) {
  DimVector sizes(like.sizes().slice(0, like.sizes().size() - image.size()));
  sizes.append(image.begin(), image.end());
  return sizes;
}

// Calls kernel(images) to fill a new gradient of the window's input.
template <class Kernel>
Tensor unpool(const Tensor& grad, IntArrayRef image, const Window& window, MemoryFormat format, const Kernel& kernel) {
  const ScalarType dtype = grad.scalar_type();
  const Tensor dense = grad.contiguous(format);
  Tensor result = new_tensor(with_image(grad, image), dtype, kCPU, format);
  const int64_t inner = format == MemoryFormat::Contiguous ? 1 : grad.size(1);
  kernel(
      Images{window, dtype, grad.numel() / window.output_pixels() / inner, inner, bytes_of(dense), bytes_of(result)});
  return result;
}

MemoryFormat pooling_format(const Tensor& input, int rank) {
  return check_image_dims(input, rank) ? input.suggest_memory_format() : MemoryFormat::Contiguous;
}

Tensor checked_max_pool_backward(const Tensor& grad, const Tensor& input, const Tensor& indices, int rank) {
  const MemoryFormat format = pooling_format(input, rank);
  check_sizes("grad_output", grad, indices.sizes());
  WICK_CHECK(indices.scalar_type() == kLong && indices.dim() == input.dim() &&
                 input.sizes().slice(0, input.dim() - rank) == indices.sizes().slice(0, input.dim() - rank),
             "needs Long indices for an input of sizes ", input.sizes(), ", got ", indices.scalar_type(),
             indices.sizes());
  return max_pool_backward(grad, indices, input.sizes().slice(input.dim() - rank), format);
}

Tensor checked_average_pool_backward(const Tensor& grad, const Tensor& input, const AveragePool& pool) {
  DimVector pooled;
  for (int d = kAxes - pool.rank; d < kAxes; ++d) pooled.push_back(pool.window.axes[d].output);
  check_sizes("grad_output", grad, with_image(input, pooled));
  return average_pool_backward(grad, pool, pooling_format(input, pool.rank));
}

Tensor checked_adaptive_pool_backward(const Tensor& grad, const Tensor& input, int rank) {
  check_image_dims(grad, rank);
  return checked_average_pool_backward(grad, input,
                                       plan_adaptive_avg_pool(input, rank, grad.sizes().slice(grad.dim() - rank)));
}

Tensor softmax_gradient(const Tensor& grad, const Tensor& output, int64_t dim, ScalarType dtype, bool logarithmic) {
  check_floating(output);
  check_sizes("grad_output", grad, output.sizes());
  dim = wrap_dim(dim, output.dim());
  if (!suit_kernel({grad, output})) {
    const Tensor dy = widened(grad), y = widened(output);
    return (logarithmic ? dy - y.exp() * dy.sum(dim, true) : y * (dy - (dy * y).sum(dim, true))).to(dtype);
  }
  const ScalarType stored =
      grad.dtype() == dtype && output.dtype() == dtype ? dtype : toOpMathType(output.scalar_type());
  const Tensor dy = dense_as(grad, stored), y = dense_as(output, stored);
  const Tensor result = new_tensor(output.sizes(), stored, kCPU);
  cpu::softmax_backward(slices_along(result, y, dim), bytes_of(dy), logarithmic);
  return result.to(dtype);
}

ThreeGradients composed_norm_backward(const Tensor& grad, const Tensor& input, OptionalTensor weight,
                                      OptionalTensor mean, OptionalTensor rstd, const Norm& norm, GradientMask mask) {
  const DimVector sizes{norm.samples, norm.groups, norm.group_size, norm.pixels};
  const DimVector dims = norm.moments == Norm::kOfSample ? DimVector{2, 3} : DimVector{0, 2, 3};
  const auto by_group = [&](const Tensor& moment) {
    return widened(moment).reshape({norm.moments == Norm::kOfSample ? norm.samples : 1, norm.groups, 1, 1});
  };
  const Tensor dy = widened(grad).reshape(sizes), x = widened(input).reshape(sizes);
  const Tensor centered = !norm.centers ? x : x - (rstd ? by_group(*mean) : x.mean(dims, true));
  const Tensor scale = rstd ? by_group(*rstd) : (centered.square().mean(dims, true) + norm.eps).rsqrt();
  const Tensor standard = centered * scale;
  ThreeGradients result;
  if (mask[0]) {
    const Tensor weighted = weight ? dy * weight->reshape({norm.groups, norm.group_size, 1}) : dy;
    Tensor free = weighted;
    if (norm.moments != Norm::kGiven) {
      free = free - standard * (weighted * standard).mean(dims, true);
      if (norm.centers) free = free - weighted.mean(dims, true);
    }
    std::get<0>(result) = (free * scale).reshape(input.sizes()).to(input.scalar_type());
  }
  if (mask[1]) std::get<1>(result) = (dy * standard).sum({0, 3}).flatten();
  if (mask[2]) std::get<2>(result) = dy.sum({0, 3}).flatten();
  return result;
}

ThreeGradients row_norm_backward(const Tensor& grad, const Tensor& input, OptionalTensor weight, const Tensor& mean,
                                 const Tensor& rstd, const Norm& norm, GradientMask mask) {
  const ScalarType compute = toOpMathType(input.scalar_type());
  const int64_t length = norm.group_size;
  const int64_t blocks = std::min<int64_t>(ceil_div(norm.samples, std::max<int64_t>(4096 / length, 16)), 256);
  const Tensor dy = dense_as(grad, compute), x = dense_as(input, compute);
  const Tensor factors = weight ? dense_as(weight, compute) : wick::ones(length, compute);
  const Tensor dx = mask[0] ? new_tensor(input.sizes(), compute, kCPU) : Tensor();
  const Tensor shares = mask[1] || mask[2] ? new_tensor({blocks, 2, length}, compute, kCPU) : Tensor();
  cpu::normalize_rows_backward(
      {static_cast<std::byte*>(data_of(dx)), bytes_of(x), compute, norm.samples, length, 1},
      {bytes_of(dy), bytes_of(factors), data_of(mean), data_of(rstd), norm.eps, norm.centers, data_of(shares), blocks});
  const auto total = [&](int k) { return mask[k + 1] ? shares.select(1, k).sum(0) : Tensor(); };
  return {mask[0] ? dx.to(input.scalar_type()) : dx, total(0), total(1)};
}

ThreeGradients channel_norm_backward(const Tensor& grad, const Tensor& input, OptionalTensor weight, const Tensor& mean,
                                     const Tensor& rstd, const Norm& norm, GradientMask mask) {
  const ScalarType compute = toOpMathType(input.scalar_type());
  const int64_t channels = norm.groups * norm.group_size;
  const bool has_channels = input.dim() >= 2 && input.size(0) == norm.samples && input.size(1) == channels;
  const MemoryFormat given = has_channels ? input.suggest_memory_format() : MemoryFormat::Contiguous;
  // So few channels would leave most of each vector empty.
  const MemoryFormat format = channels < 8 ? MemoryFormat::Contiguous : given;
  const Tensor factors = dense_as(weight, compute);
  Tensor dx, dweight, dbias;
  if (mask[0] && norm.moments == Norm::kGiven) {
    DimVector sizes(input.sizes().size() - 1, 1);
    sizes[0] = channels;
    dx = wick::empty_like(grad, input.scalar_type());
    wick::mul_out(dx, grad, weight ? rstd.view(sizes) * factors.view(sizes) : rstd.view(sizes));
  }
  if (const bool writes = mask[0] && !dx.defined(); writes || mask[1] || mask[2]) {
    const ScalarType stored = grad.dtype() == input.dtype() ? input.scalar_type() : compute;
    const Tensor dy = dense_as(grad, stored, format), x = dense_as(input, stored, format);
    if (writes) dx = new_tensor(input.sizes(), stored, kCPU, format);
    dweight = new_tensor(channels, compute, kCPU), dbias = new_tensor(channels, compute, kCPU);
    const int64_t inner = format == MemoryFormat::Contiguous ? norm.pixels : 1, per_sample = norm.pixels / inner;
    const int64_t outer = norm.samples * per_sample;
    cpu::normalize_channels_backward(
        {writes ? bytes_of(dx) : nullptr, bytes_of(x), stored, outer, channels, inner},
        {bytes_of(dy), data_of(factors), bytes_of(mean), bytes_of(rstd), norm.group_size,
         norm.moments == Norm::kOfSample ? per_sample : outer, bytes_of(dweight), bytes_of(dbias)});
  }
  if (mask[0]) dx = format == given ? dx.to(input.scalar_type()) : dense_as(dx, input.scalar_type(), given);
  return {dx, mask[1] ? dweight : Tensor(), mask[2] ? dbias : Tensor()};
}

// With the gradients of the parameters in the form of `like`.
ThreeGradients as_parameters(const ThreeGradients& gradients, IntArrayRef sizes, const Tensor& like) {
  const auto formed = [&](const Tensor& flat) { return flat.defined() ? flat.view(sizes).type_as(like) : flat; };
  return {std::get<0>(gradients), formed(std::get<1>(gradients)), formed(std::get<2>(gradients))};
}

}  // namespace

bool any_recorded(std::initializer_list<OptionalTensor> tensors) {
  return recording.enabled &&
         std::any_of(tensors.begin(), tensors.end(), [](OptionalTensor each) { return each && each->requires_grad(); });
}

bool suit_kernel(std::initializer_list<OptionalTensor> tensors) {
  const auto suits = [](OptionalTensor each) {
    return !each || (each->is_cpu() && !each->is_mkldnn() && each->numel() > 0);
  };
  return std::all_of(tensors.begin(), tensors.end(), suits) && !any_recorded(tensors);
}

Tensor dense_as(OptionalTensor tensor, ScalarType dtype, MemoryFormat format) {
  if (!tensor) return {};
  if (tensor->scalar_type() == dtype && tensor->is_contiguous(format)) return *tensor;
  return new_tensor(tensor->sizes(), dtype, tensor->device(), format).copy_(*tensor);
}

ThreeGradients convolution_backward(const Tensor& grad_output, const Tensor& input, const Tensor& weight,
                                    OptionalIntArrayRef, IntArrayRef stride, IntArrayRef padding, IntArrayRef dilation,
                                    bool transposed, IntArrayRef, int64_t groups, GradientMask output_mask) {
  // A transposed convolution is the gradient of a plain one, so its two sides trade places.
  const Tensor &large = transposed ? grad_output : input, &small = transposed ? input : grad_output;
  const auto rank = static_cast<int>(weight.dim() - 2);
  const auto refuse_unless = [&](bool fits) {
    WICK_CHECK(fits, "sizes ", grad_output.sizes(), ", ", input.sizes(), " and ", weight.sizes(), " in ", groups,
               " groups are not those of such a convolution");
  };
  refuse_unless(rank >= 1 && rank <= kAxes && large.dim() == weight.dim() && small.dim() == weight.dim() &&
                groups > 0 && weight.size(0) % groups == 0 && large.size(0) == small.size(0) &&
                large.size(1) == checked_mul(weight.size(1), groups) && small.size(1) == weight.size(0));
  WICK_CHECK_WITH(TypeError, input.dtype() == grad_output.dtype() && weight.dtype() == grad_output.dtype(),
                  "needs tensors of one dtype, got ", grad_output.dtype(), ", ", input.dtype(), " and ",
                  weight.dtype());
  const PerAxis kernels("the kernel's sizes", weight.sizes().slice(2), rank, 1), strides("stride", stride, rank, 1),
      pads("padding", padding, rank, 0), dilations("dilation", dilation, rank, 1);
  Window window;
  DimVector unreached, summed{0};
  for (int d = 0; d < rank; ++d) {
    const Axis& axis = spatial_axis(window, rank, d) = {large.size(d + 2), small.size(d + 2), kernels[d],
                                                        strides[d],        dilations[d],      pads[d]};
    const int64_t rest = axis.input + 2 * axis.padding - axis.extent() - checked_mul(axis.output - 1, axis.stride);
    refuse_unless(rest >= 0 && rest < (transposed ? std::max(axis.stride, axis.dilation) : axis.stride));
    unreached.push_back(transposed ? 0 : rest);
    summed.push_back(d + 2);
  }
  if (large.numel() == 0 || small.numel() == 0) {
    return {output_mask[0] ? wick::zeros_like(input) : Tensor(), output_mask[1] ? wick::zeros_like(weight) : Tensor(),
            output_mask[2] ? grad_output.sum(summed) : Tensor()};
  }

  ThreeGradients result;
  if (output_mask[2]) std::get<2>(result) = grad_output.sum(summed);
  if (output_mask[1] && weight.is_floating_point() && suit_kernel({large, small})) {
    std::get<1>(result) = weight_gradient(large, small, weight, window, groups);
  } else if (output_mask[1]) {
    // The samples become the channels that are summed over, and stride and dilation trade places.
    const Tensor images = (transposed ? large : large.conj()).unflatten(1, {groups, weight.size(1)});
    const Tensor sums =
        wick::convolution(images.transpose(0, 2).flatten(1, 2), (transposed ? small.conj() : small).transpose(0, 1), {},
                          dilation, padding, stride, false, 0, groups);
    std::get<1>(result) = cropped_to(sums.transpose(0, 1), weight).contiguous();
  }
  if (output_mask[0]) {
    std::get<0>(result) = cropped_to(
        wick::convolution(grad_output, weight.conj(), {}, stride, padding, dilation, !transposed, unreached, groups),
        input);
  }
  return result;
}

Tensor max_pool_backward(const Tensor& grad, const Tensor& indices, IntArrayRef image, MemoryFormat format) {
  const int64_t rank = std::ssize(image), pixels = multiply_integers(image);
  if (!suit_kernel({grad}) || !grad.is_floating_point() || pixels == 0) {
    return grad.new_zeros(with_image(grad, image))
        .flatten(-rank)
        .scatter_add(-1, indices.flatten(-rank), grad.flatten(-rank))
        .unflatten(-1, image)
        .contiguous(format);
  }
  Window window;
  window.axes[0].input = pixels;
  window.axes[0].output = multiply_integers(grad.sizes().slice(grad.dim() - rank));
  const Tensor places = indices.contiguous(format);
  return unpool(grad, image, window, format,
                [&](const Images& images) { cpu::max_pool_backward(images, places.const_data_ptr<int64_t>()); });
}

Tensor average_pool_backward(const Tensor& grad, const AveragePool& pool, MemoryFormat format) {
  const auto& [rank, window, averaging] = pool;
  DimVector image;
  for (int d = kAxes - rank; d < kAxes; ++d) image.push_back(window.axes[d].input);
  if (suit_kernel({grad}) && grad.is_floating_point()) {
    return unpool(grad, image, window, format,
                  [&](const Images& images) { cpu::average_pool_backward(images, pool.averaging); });
  }
  // One axis at a time, each output's share is added to each input of its box.
  Tensor result = averaging.divisor != 0 ? widened(grad) / averaging.divisor : widened(grad);
  for (int d = kAxes - rank; d < kAxes; ++d) {
    std::vector<int64_t> outputs, inputs, counts;
    for (int64_t out = 0; out < window.axes[d].output; ++out) {
      const Span box = averaging.box(window.axes[d], out);
      counts.push_back(averaging.divisor != 0 ? 1 : averaging.count(window, d, out));
      for (int64_t i = box.begin; i < box.end; ++i) outputs.push_back(out), inputs.push_back(i);
    }
    const auto listed = [&](const std::vector<int64_t>& list) {
      return wick::tensor(list, grad.options().dtype(kLong));
    };
    const Tensor shares = (result.movedim(d - kAxes, -1) / listed(counts)).index_select(-1, listed(outputs));
    result = shares.new_zeros(with_image(shares, window.axes[d].input))
                 .index_add_(-1, listed(inputs), shares)
                 .movedim(-1, d - kAxes);
  }
  return result.to(grad.scalar_type()).contiguous(format);
}

Tensor max_pool2d_with_indices_backward(const Tensor& grad_output, const Tensor& self, IntArrayRef, IntArrayRef,
                                        IntArrayRef, IntArrayRef, bool, const Tensor& indices) {
  return checked_max_pool_backward(grad_output, self, indices, 2);
}
Tensor max_pool3d_with_indices_backward(const Tensor& grad_output, const Tensor& self, IntArrayRef, IntArrayRef,
                                        IntArrayRef, IntArrayRef, bool, const Tensor& indices) {
  return checked_max_pool_backward(grad_output, self, indices, 3);
}

Tensor avg_pool2d_backward(const Tensor& grad_output, const Tensor& self, IntArrayRef kernel_size, IntArrayRef stride,
                           IntArrayRef padding, bool ceil_mode, bool count_include_pad,
                           std::optional<int64_t> divisor_override) {
  return checked_average_pool_backward(
      grad_output, self,
      plan_avg_pool(self, 2, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override));
}
Tensor avg_pool3d_backward(const Tensor& grad_output, const Tensor& self, IntArrayRef kernel_size, IntArrayRef stride,
                           IntArrayRef padding, bool ceil_mode, bool count_include_pad,
                           std::optional<int64_t> divisor_override) {
  return checked_average_pool_backward(
      grad_output, self,
      plan_avg_pool(self, 3, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override));
}

Tensor _adaptive_avg_pool2d_backward(const Tensor& grad_output, const Tensor& self) {
  return checked_adaptive_pool_backward(grad_output, self, 2);
}
Tensor _adaptive_avg_pool3d_backward(const Tensor& grad_output, const Tensor& self) {
  return checked_adaptive_pool_backward(grad_output, self, 3);
}

Tensor _softmax_backward_data(const Tensor& grad_output, const Tensor& output, int64_t dim, ScalarType input_dtype) {
  return softmax_gradient(grad_output, output, dim, input_dtype, false);
}
Tensor _log_softmax_backward_data(const Tensor& grad_output, const Tensor& output, int64_t dim,
                                  ScalarType input_dtype) {
  return softmax_gradient(grad_output, output, dim, input_dtype, true);
}

Tensor cumprod_gradient(const Tensor& grad, const Tensor& factors, const Tensor& products, int64_t dim) {
  if (!suit_kernel({grad, factors, products}) || grad.is_complex() || factors.is_complex()) return {};
  const ScalarType compute = toOpMathType(grad.scalar_type());
  const Tensor dy = dense_as(grad, compute), x = dense_as(factors, compute), y = dense_as(products, compute);
  const Tensor result = new_tensor(grad.sizes(), compute, kCPU);
  const Slices slices = slices_along(result, x, wrap_dim(dim, x.dim()));
  return cpu::running_product_backward(slices, bytes_of(y), bytes_of(dy)) ? result : Tensor();
}

Norm Norm::of_rows(const Tensor& input, IntArrayRef normalized_shape, double eps, bool centers) {
  const IntArrayRef sizes = input.sizes();
  const size_t leading = sizes.size() - std::min(sizes.size(), normalized_shape.size());
  WICK_CHECK(sizes.slice(leading) == normalized_shape, "the sizes ", sizes, " do not end in the normalized_shape ",
             normalized_shape);
  return {
      multiply_integers(sizes.slice(0, leading)), 1, multiply_integers(normalized_shape), 1, kOfSample, eps, centers};
}

Norm Norm::of_channels(const Tensor& input, int64_t groups, Moments moments, double eps) {
  WICK_CHECK(input.dim() >= 2, "needs sizes [batch, channels, ...], got ", input.sizes());
  return {input.size(0), groups, groups > 0 ? input.size(1) / groups : 1, multiply_integers(input.sizes().slice(2)),
          moments,       eps};
}

ThreeGradients norm_backward(const Tensor& grad, const Tensor& input, OptionalTensor weight, OptionalTensor mean,
                             OptionalTensor rstd, const Norm& norm, GradientMask mask) {
  check_floating(input);
  check_sizes("grad_out", grad, input.sizes());
  check_count("input", input, checked_numel({norm.samples, norm.groups, norm.group_size, norm.pixels}));
  check_count("weight", weight, norm.groups * norm.group_size);
  const int64_t moments = norm.moments == Norm::kOfSample ? norm.samples * norm.groups : norm.groups;
  check_count("mean", mean, moments);
  check_count("rstd", rstd, moments);
  const bool by_rows = norm.moments == Norm::kOfSample && norm.groups == 1 && norm.pixels == 1;
  if (!suit_kernel({grad, input, weight, mean, rstd}) || (!by_rows && !rstd))
    return composed_norm_backward(grad, input, weight, mean, rstd, norm, mask);
  const ScalarType compute = toOpMathType(input.scalar_type());
  return (by_rows ? row_norm_backward : channel_norm_backward)(grad, input, weight, dense_as(mean, compute),
                                                               dense_as(rstd, compute), norm, mask);
}

ThreeGradients native_layer_norm_backward(const Tensor& grad_out, const Tensor& input, IntArrayRef normalized_shape,
                                          const Tensor& mean, const Tensor& rstd, OptionalTensor weight,
                                          OptionalTensor bias, GradientMask output_mask) {
  return as_parameters(
      norm_backward(grad_out, input, weight, mean, rstd, Norm::of_rows(input, normalized_shape, 0, true),
                    {output_mask[0], output_mask[1] && weight, output_mask[2] && bias}),
      normalized_shape,
      weight ? *weight
      : bias ? *bias
             : input);
}

ThreeGradients native_group_norm_backward(const Tensor& grad_out, const Tensor& input, const Tensor& mean,
                                          const Tensor& rstd, OptionalTensor weight, int64_t N, int64_t C, int64_t HxW,
                                          int64_t group, GradientMask output_mask) {
  WICK_CHECK(group > 0 && C % group == 0, "cannot split ", C, " channels into ", group, " groups");
  return as_parameters(
      norm_backward(grad_out, input, weight, mean, rstd, {N, group, C / group, HxW, Norm::kOfSample}, output_mask), C,
      weight ? *weight : input);
}

ThreeGradients native_batch_norm_backward(const Tensor& grad_out, const Tensor& input, OptionalTensor weight,
                                          OptionalTensor running_mean, OptionalTensor running_var,
                                          OptionalTensor save_mean, OptionalTensor save_invstd, bool train, double eps,
                                          GradientMask output_mask) {
  WICK_CHECK(train ? save_mean && save_invstd : running_mean && running_var,
             train ? "needs save_mean and save_invstd" : "needs running_mean and running_var, unless training");
  const Norm norm =
      Norm::of_channels(input, input.dim() > 1 ? input.size(1) : 0, train ? Norm::kOfBatch : Norm::kGiven, eps);
  return as_parameters(norm_backward(grad_out, input, weight, train ? save_mean : running_mean,
                                     train ? *save_invstd : (widened(*running_var) + eps).rsqrt(), norm, output_mask),
                       norm.groups, weight ? *weight : input);
}

}  // namespace wick::ops
