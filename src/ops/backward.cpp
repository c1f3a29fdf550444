// The gradients of convolution and of the normalization layers, which Core ATen has as ops.
#include "ops/images.h"
#include "ops/widening.h"

namespace wick::ops {
namespace {

using Gradients = std::tuple<Tensor, Tensor, Tensor>;

// Of the input, given that of the standardized values times their weight. The last dimension was normalized.
Tensor through_standardizing(const Tensor& grad, const Tensor& standardized, const Tensor& rstd) {
  return (grad - grad.mean(-1, true) - standardized * (grad * standardized).mean(-1, true)) * rstd;
}

}  // namespace

Gradients convolution_backward(const Tensor& grad_output, const Tensor& input, const Tensor& weight,
                               OptionalIntArrayRef, IntArrayRef stride, IntArrayRef padding, IntArrayRef dilation,
                               bool transposed, IntArrayRef, int64_t groups, std::array<bool, 3> output_mask) {
  const auto rank = static_cast<int>(weight.dim() - 2);
  WICK_CHECK(rank >= 1 && input.dim() == weight.dim() && grad_output.dim() == weight.dim() && groups > 0, "sizes ",
             grad_output.sizes(), ", ", input.sizes(), " and ", weight.sizes(), " in ", groups,
             " groups are not those of a convolution");
  const PerAxis strides("stride", stride, rank, 1), pads("padding", padding, rank, 0),
      dilations("dilation", dilation, rank, 1);
  // A transposed convolution is the gradient of a plain one, so its two sides trade places.
  const Tensor &large = transposed ? grad_output : input, &small = transposed ? input : grad_output;
  const auto cropped_to = [&](Tensor tensor, const Tensor& model) {
    for (int d = 2; d < rank + 2; ++d) tensor = tensor.narrow(d, 0, model.size(d));
    return tensor.contiguous();
  };
  DimVector unreached(static_cast<size_t>(rank)), summed{0};
  for (int d = 0; d < rank; ++d) {
    if (!transposed)
      unreached[d] = (input.size(d + 2) + 2 * pads[d] - dilations[d] * (weight.size(d + 2) - 1) - 1) % strides[d];
    summed.push_back(d + 2);
  }
  Gradients result;
  if (output_mask[0])
    std::get<0>(result) = cropped_to(
        wick::convolution(grad_output, weight, {}, stride, padding, dilation, !transposed, unreached, groups), input);
  if (output_mask[1]) {
    // The samples become the channels that are summed over, and stride and dilation trade places.
    const Tensor images = large.unflatten(1, {groups, large.size(1) / groups}).transpose(0, 2).flatten(1, 2);
    const Tensor sums =
        wick::convolution(images, small.transpose(0, 1), {}, dilation, padding, stride, false, 0, groups);
    std::get<1>(result) = cropped_to(sums.transpose(0, 1), weight);
  }
  if (output_mask[2]) std::get<2>(result) = grad_output.sum(summed);
  return result;
}

Gradients native_layer_norm_backward(const Tensor& grad_out, const Tensor& input, IntArrayRef normalized_shape,
                                     const Tensor& mean, const Tensor& rstd, OptionalTensor weight, OptionalTensor bias,
                                     std::array<bool, 3> output_mask) {
  const DimVector sizes{mean.numel(), checked_numel(normalized_shape)};
  const Tensor grad = widened(grad_out).reshape(sizes), scale = rstd.reshape({sizes[0], 1});
  const Tensor standardized = (widened(input).reshape(sizes) - mean.reshape({sizes[0], 1})) * scale;
  Gradients result;
  if (output_mask[0])
    std::get<0>(result) = through_standardizing(weight ? grad * weight->flatten() : grad, standardized, scale)
                              .reshape(input.sizes())
                              .type_as(input);
  if (output_mask[1] && weight)
    std::get<1>(result) = (grad * standardized).sum(0).view(normalized_shape).type_as(*weight);
  if (output_mask[2] && bias) std::get<2>(result) = grad.sum(0).view(normalized_shape).type_as(*bias);
  return result;
}

Gradients native_group_norm_backward(const Tensor& grad_out, const Tensor& input, const Tensor& mean,
                                     const Tensor& rstd, OptionalTensor weight, int64_t N, int64_t C, int64_t HxW,
                                     int64_t group, std::array<bool, 3> output_mask) {
  const Tensor grad = widened(grad_out).reshape({N, C, HxW}), scale = rstd.reshape({N, group, 1});
  const auto grouped = [&](const Tensor& tensor) { return tensor.reshape({N, group, N == 0 ? 0 : -1}); };
  const Tensor standardized = (grouped(widened(input)) - mean.reshape({N, group, 1})) * scale;
  const Tensor& parameter = weight ? *weight : input;
  Gradients result;
  if (output_mask[0])
    std::get<0>(result) =
        through_standardizing(grouped(weight ? grad * weight->unsqueeze(1) : grad), standardized, scale)
            .reshape(input.sizes())
            .type_as(input);
  if (output_mask[1]) std::get<1>(result) = (grad * standardized.reshape(grad.sizes())).sum({0, 2}).type_as(parameter);
  if (output_mask[2]) std::get<2>(result) = grad.sum({0, 2}).type_as(parameter);
  return result;
}

}  // namespace wick::ops
