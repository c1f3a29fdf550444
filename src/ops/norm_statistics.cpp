// The normalization layers in the forms that also return their statistics, and instance_norm.
#include <wick/core/grad_mode.h>

#include "ops/backward.h"
#include "ops/widening.h"

namespace wick::ops {
namespace {

using WithStatistics = std::tuple<Tensor, Tensor, Tensor>;

// The mean and the reciprocal of the standard deviation, in the parameters' dtype if that is wider. As in PyTorch,
// only those of group_norm have a gradient.
WithStatistics with_statistics(const Normalized& measured, OptionalTensor weight, double eps) {
  const ScalarType dtype = weight ? weight->scalar_type() : measured.result.scalar_type();
  return {measured.result, measured.mean.to(dtype), (measured.variance + eps).rsqrt_().to(dtype)};
}

// The same where the input has to be measured again.
WithStatistics with_statistics(const Tensor& result, const Tensor& input, OptionalTensor weight, IntArrayRef dims,
                               bool keepdim, double eps) {
  const auto [variance, mean] = wick::var_mean(widened(input), dims, false, keepdim);
  return with_statistics({result, input.numel() == 0 ? wick::zeros_like(mean) : mean, variance}, weight, eps);
}

}  // namespace

WithStatistics native_layer_norm(const Tensor& input, IntArrayRef normalized_shape, OptionalTensor weight,
                                 OptionalTensor bias, double eps) {
  if (suit_kernel({input, weight, bias}))
    return with_statistics(normalize_layer(input, normalized_shape, weight, bias, eps), weight, eps);
  DimVector dims;
  for (int64_t d = -std::ssize(normalized_shape); d < 0; ++d) dims.push_back(d);
  return with_statistics(wick::layer_norm(input, normalized_shape, weight, bias, eps), input.detach(), weight, dims,
                         true, eps);
}

WithStatistics native_group_norm(const Tensor& input, OptionalTensor weight, OptionalTensor bias, int64_t N, int64_t C,
                                 int64_t HxW, int64_t group, double eps) {
  const Tensor channels = input.reshape({N, C, HxW});
  if (suit_kernel({input, weight, bias})) {
    const auto [result, mean, variance] = normalize_groups(channels, group, weight, bias, eps);
    return with_statistics({result.view(input.sizes()), mean.view({N, group}), variance.view({N, group})}, weight, eps);
  }
  const Tensor result = wick::group_norm(channels, group, weight, bias, eps);
  return with_statistics(result.view(input.sizes()), channels.reshape({N, group, C / group * HxW}), weight, 2, false,
                         eps);
}

WithStatistics native_batch_norm(const Tensor& input, OptionalTensor weight, OptionalTensor bias,
                                 OptionalTensor running_mean, OptionalTensor running_var, bool training,
                                 double momentum, double eps) {
  if (training && suit_kernel({input, weight, bias, running_mean, running_var}))
    return with_statistics(normalize_batch(input, weight, bias, running_mean, running_var, true, momentum, eps), weight,
                           eps);
  const Tensor result =
      wick::batch_norm(input, weight, bias, running_mean, running_var, training, momentum, eps, false);
  if (!training) return {result, input.new_empty({0}), input.new_empty({0})};
  DimVector dims{0};
  for (int64_t d = 2; d < input.dim(); ++d) dims.push_back(d);
  return with_statistics(result, input.detach(), weight, dims, false, eps);
}

WithStatistics _native_batch_norm_legit(const Tensor& input, OptionalTensor weight, OptionalTensor bias, bool training,
                                        double momentum, double eps) {
  return ops::native_batch_norm(input, weight, bias, {}, {}, training, momentum, eps);
}

WithStatistics _native_batch_norm_legit(const Tensor& input, OptionalTensor weight, OptionalTensor bias,
                                        Tensor& running_mean, Tensor& running_var, bool training, double momentum,
                                        double eps) {
  return wick::native_batch_norm(input, weight, bias, running_mean, running_var, training, momentum, eps);
}

std::tuple<Tensor, Tensor, Tensor, Tensor, Tensor> _native_batch_norm_legit_functional(
    const Tensor& input, OptionalTensor weight, OptionalTensor bias, const Tensor& running_mean,
    const Tensor& running_var, bool training, double momentum, double eps) {
  const Tensor mean = running_mean.detach().clone(), variance = running_var.detach().clone();
  return std::tuple_cat(ops::native_batch_norm(input, weight, bias, mean, variance, training, momentum, eps),
                        std::tuple(mean, variance));
}

WithStatistics _native_batch_norm_legit_no_training(const Tensor& input, OptionalTensor weight, OptionalTensor bias,
                                                    const Tensor& running_mean, const Tensor& running_var,
                                                    double momentum, double eps) {
  return ops::native_batch_norm(input, weight, bias, running_mean, running_var, false, momentum, eps);
}

// Each channel of each sample is a channel of one batch of one.
Tensor instance_norm(const Tensor& input, OptionalTensor weight, OptionalTensor bias, OptionalTensor running_mean,
                     OptionalTensor running_var, bool use_input_stats, double momentum, double eps, bool) {
  if (!use_input_stats)
    return wick::batch_norm(input, weight, bias, running_mean, running_var, false, momentum, eps, false);
  WICK_CHECK(input.dim() >= 2, "needs sizes [batch, channels, ...], got ", input.sizes());
  if (input.numel() == 0) return input.clone();
  const auto repeated = [&](OptionalTensor each) { return each ? each->repeat({input.size(0)}) : Tensor(); };
  const Tensor means = repeated(running_mean ? running_mean->detach() : Tensor()),
               variances = repeated(running_var ? running_var->detach() : Tensor());
  const Tensor result = wick::batch_norm(input.flatten(0, 1).unsqueeze(0), repeated(weight), repeated(bias), means,
                                         variances, true, momentum, eps, false)
                            .reshape(input.sizes());
  const NoGradGuard no_grad;
  if (running_mean) running_mean->copy_(means.view({input.size(0), -1}).mean(0));
  if (running_var) running_var->copy_(variances.view({input.size(0), -1}).mean(0));
  return result;
}

}  // namespace wick::ops
