// What the gradient rules of the network layers call, beside the public ops. Unlike ATen's ops for gradients, these
// need no tensor that only stands for its sizes, so a rule can let such a tensor go.
//
// Each runs a kernel on the CPU. On CUDA, and when a gradient of the gradient is wanted, it is composed of other ops.
#pragma once

#include <wick/core/tensor.h>

#include "iter/window.h"
#include "ops/recorded.h"

namespace wick::ops {

// Of an input, a weight and a bias, or of a query, a key and a value. Those that the mask leaves out are undefined.
using ThreeGradients = std::tuple<Tensor, Tensor, Tensor>;
using GradientMask = std::array<bool, 3>;

bool any_recorded(std::initializer_list<OptionalTensor> tensors);
// Whether all are on the CPU and have elements, and no op on them would be recorded.
bool suit_kernel(std::initializer_list<OptionalTensor> tensors);
// The tensor as a kernel takes it, copied only if need be. An absent one gives an undefined one.
Tensor dense_as(OptionalTensor tensor, ScalarType dtype, MemoryFormat format = MemoryFormat::Contiguous);

// The result has the first dimensions of `grad`, and then those of `image`.
Tensor max_pool_backward(const Tensor& grad, const Tensor& indices, IntArrayRef image, MemoryFormat format);

struct AveragePool {
  int rank;
  Window window;
  Averaging averaging;
};
AveragePool plan_avg_pool(const Tensor& input, int rank, IntArrayRef kernel_size, IntArrayRef stride,
                          IntArrayRef padding, bool ceil_mode, bool count_include_pad, std::optional<int64_t> divisor);
AveragePool plan_adaptive_avg_pool(const Tensor& input, int rank, IntArrayRef output_size);
Tensor average_pool_backward(const Tensor& grad, const AveragePool& pool, MemoryFormat format);

// Every norm sees its input as [samples, groups, group_size, pixels], with a weight and a bias for each of the
// groups * group_size channels. A row of layer_norm is a sample of one group and one pixel.
struct Norm {
  enum Moments : uint8_t { kOfSample, kOfBatch, kGiven };

  int64_t samples, groups, group_size, pixels;
  Moments moments;
  double eps = 0;
  bool centers = true;

  static Norm of_rows(const Tensor& input, IntArrayRef normalized_shape, double eps, bool centers);
  static Norm of_channels(const Tensor& input, int64_t groups, Moments moments, double eps);
};
// Without `rstd`, the moments are measured afresh. The gradients of the parameters are vectors, in the computing dtype.
ThreeGradients norm_backward(const Tensor& grad, const Tensor& input, OptionalTensor weight, OptionalTensor mean,
                             OptionalTensor rstd, const Norm& norm, GradientMask mask);

// The mean and the biased variance are those that were measured, if any were.
struct Normalized {
  Tensor result, mean, variance;
};
// For a CPU input that has elements.
Normalized normalize_layer(const Tensor& input, IntArrayRef shape, OptionalTensor weight, OptionalTensor bias,
                           double eps);
Normalized normalize_groups(const Tensor& input, int64_t groups, OptionalTensor weight, OptionalTensor bias,
                            double eps);
Normalized normalize_batch(const Tensor& input, OptionalTensor weight, OptionalTensor bias, OptionalTensor running_mean,
                           OptionalTensor running_var, bool training, double momentum, double eps);
double rms_norm_eps(const Tensor& input, std::optional<double> given);

// The arguments of nll_loss, and the total weight that it found.
struct ClassLoss {
  const Tensor& target;
  OptionalTensor weight;
  int64_t reduction, ignore_index;
  const Tensor& total_weight;
};
// The gradient of log-probabilities of these sizes. If they are given, it is that of the scores that they came from.
Tensor class_loss_backward(const Tensor& grad, IntArrayRef sizes, OptionalTensor log_probs, const ClassLoss& loss);
// The dimension that counts the classes.
inline int64_t class_dim(IntArrayRef sizes) { return sizes.size() > 1 ? 1 : 0; }

// For attention without dropout. A gradient may have sizes that its tensor broadcasts to.
ThreeGradients attention_backward(const Tensor& grad, const Tensor& query, const Tensor& key, const Tensor& value,
                                  OptionalTensor mask, bool is_causal, std::optional<double> scale);

}  // namespace wick::ops
