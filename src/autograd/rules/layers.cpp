// The gradients of the network layers: convolution, pooling, the norms, softmax and its loss, embedding and attention.
#include "autograd/rule.h"
#include "ops/backward.h"
#include "ops/boundary.h"
#include "ops/pointwise.h"
#include "ops/widening.h"

namespace wick::autodiff {
namespace {

using ops::Norm;

void deliver(const ops::ThreeGradients& gradients, Gradients& to) {
  if (to.needs(0)) to[0] = std::get<0>(gradients);
  if (to.needs(1)) to[1] = std::get<1>(gradients);
  if (to.needs(2)) to[2] = std::get<2>(gradients);
}

MemoryFormat format_of(const Tensor& images, int rank) {
  return images.dim() == rank + 2 && !images.is_mkldnn() ? images.suggest_memory_format() : MemoryFormat::Contiguous;
}

Backward max_pool(Recorder& op, const Tensor& self, const Tensor& indices, int rank) {
  return [indices = op.save(indices), format = format_of(self, rank), rank](const Tensor& grad, Gradients& to) {
    return ops::max_pool_backward(grad, *indices, to.sizes(0).slice(grad.dim() - rank), format);
  };
}

Backward average_pool(const Tensor& self, const ops::AveragePool& pool) {
  return [pool, format = format_of(self, pool.rank)](const Tensor& grad) {
    return ops::average_pool_backward(grad, pool, format);
  };
}

Backward adaptive_pool(const Tensor& self, int rank, IntArrayRef output_size) {
  const ops::AveragePool pool = ops::plan_adaptive_avg_pool(self, rank, output_size);
  if (pool.window.output_pixels() != 1) return average_pool(self, pool);
  return [pixels = pool.window.input_pixels()](const Tensor& grad, Gradients& to) {
    return (grad / pixels).expand(to.sizes(0));
  };
}

// For the gradient of an average pool, whose own gradient is that pool. It reads only the sizes of its second tensor.
template <class Pool>
Backward pooled_again(Pool pool) {
  return [pool = std::move(pool)](const Tensor& grad, Gradients& to) {
    if (to.needs(1)) to[1] = Tensor();
    if (!to.needs(0)) return;
    const IntArrayRef sizes = to.sizes(0);
    to[0] = grad.is_complex() ? complex(pool(real(grad), sizes), pool(imag(grad), sizes)) : pool(grad, sizes);
  };
}

template <class Pool>
Backward pooled_again(Pool pool, IntArrayRef kernel_size, IntArrayRef stride, IntArrayRef padding, bool ceil_mode,
                      bool count_include_pad, std::optional<int64_t> divisor) {
  return pooled_again([=, kernel = DimVector(kernel_size), steps = DimVector(stride), pads = DimVector(padding)](
                          const Tensor& images, IntArrayRef) {
    return pool(images, kernel, steps, pads, ceil_mode, count_include_pad, divisor);
  });
}

Backward softmax(Recorder& op, const Tensor& result, int64_t dim, bool logarithmic) {
  return [output = op.save(result), dim, logarithmic](const Tensor& grad, Gradients& to) {
    const ScalarType dtype = to.options(0).dtype().toScalarType();
    return logarithmic ? _log_softmax_backward_data(grad, *output, dim, dtype)
                       : _softmax_backward_data(grad, *output, dim, dtype);
  };
}

// The moments are tensors that nobody else sees. Without them, the input is measured again.
Backward normalization(Recorder& op, const Tensor& input, OptionalTensor weight, const Norm& norm,
                       const Tensor& mean = {}, const Tensor& variance = {}) {
  return [input = op.save(input), weight = op.save(weight), norm, mean, variance](const Tensor& grad, Gradients& to) {
    // A higher derivative must see how measured moments depend on the input.
    const bool keeps = mean.defined() && (norm.moments == Norm::kGiven || !GradMode::is_enabled());
    const auto [to_input, to_weight, to_bias] =
        ops::norm_backward(grad, *input, *weight, keeps ? mean : Tensor(),
                           keeps ? (variance + norm.eps).rsqrt() : Tensor(), norm, to.mask());
    const auto formed = [&](const Tensor& flat, size_t k) {
      return !to.needs(k) || flat.sizes() == to.sizes(k) ? flat : flat.view(to.sizes(k));
    };
    deliver({to_input, formed(to_weight, 1), formed(to_bias, 2)}, to);
  };
}

}  // namespace

WICK_RULE(convolution) {
  return [input = op.save(input, op.needs(1)), sizes = DimVector(input.sizes()), weight = op.save(weight),
          stride = DimVector(stride), padding = DimVector(padding), dilation = DimVector(dilation), transposed,
          groups](const Tensor& grad, Gradients& to) {
    // Only the weight's gradient reads the input.
    const Tensor images = to.needs(1) ? *input : grad.new_empty({}).expand(sizes);
    deliver(convolution_backward(grad, images, *weight, std::nullopt, stride, padding, dilation, transposed, 0, groups,
                                 to.mask()),
            to);
  };
}

WICK_WHEN_RECORDED(max_pool1d) {
  return std::get<0>(max_pool1d_with_indices(self, kernel_size, stride, padding, dilation, ceil_mode));
}
WICK_WHEN_RECORDED(max_pool2d) {
  return std::get<0>(max_pool2d_with_indices(self, kernel_size, stride, padding, dilation, ceil_mode));
}
WICK_WHEN_RECORDED(max_pool3d) {
  return std::get<0>(max_pool3d_with_indices(self, kernel_size, stride, padding, dilation, ceil_mode));
}
WICK_RULE(max_pool1d_with_indices) { return max_pool(op, self, std::get<1>(result), 1); }
WICK_RULE(max_pool2d_with_indices) { return max_pool(op, self, std::get<1>(result), 2); }
WICK_RULE(max_pool3d_with_indices) { return max_pool(op, self, std::get<1>(result), 3); }

WICK_RULE(avg_pool1d) {
  return average_pool(self,
                      ops::plan_avg_pool(self, 1, kernel_size, stride, padding, ceil_mode, count_include_pad, {}));
}
WICK_RULE(avg_pool2d) {
  return average_pool(
      self, ops::plan_avg_pool(self, 2, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override));
}
WICK_RULE(avg_pool3d) {
  return average_pool(
      self, ops::plan_avg_pool(self, 3, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override));
}
WICK_RULE(adaptive_avg_pool1d) { return adaptive_pool(self, 1, output_size); }
WICK_RULE(adaptive_avg_pool2d) { return adaptive_pool(self, 2, output_size); }
WICK_RULE(adaptive_avg_pool3d) { return adaptive_pool(self, 3, output_size); }

WICK_RULE(avg_pool2d_backward) {
  return pooled_again(avg_pool2d, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override);
}
WICK_RULE(avg_pool3d_backward) {
  return pooled_again(avg_pool3d, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override);
}
WICK_RULE(_adaptive_avg_pool2d_backward) {
  return pooled_again([](const Tensor& images, IntArrayRef sizes) {
    return adaptive_avg_pool2d(images, sizes.slice(sizes.size() - 2));
  });
}
WICK_RULE(_adaptive_avg_pool3d_backward) {
  return pooled_again([](const Tensor& images, IntArrayRef sizes) {
    return adaptive_avg_pool3d(images, sizes.slice(sizes.size() - 3));
  });
}

WICK_RULE(glu) {
  return [self = op.save(self), dim](const Tensor& grad) {
    const std::vector<Tensor> halves = self->chunk(2, dim);
    if (GradMode::is_enabled()) {
      const Tensor open = halves[1].sigmoid(), through = grad * open;
      return cat({through, through * halves[0] * (1 - open)}, dim);
    }
    const Tensor joined = empty_like(*self);
    const std::vector<Tensor> parts = joined.chunk(2, dim);
    ops::pointwise(FormulaId::GluGradX, {grad, halves[1]}, ops::Into::in_place(parts[0]));
    ops::pointwise(FormulaId::GluGradGate, {grad, halves[0], halves[1]}, ops::Into::in_place(parts[1]));
    return joined;
  };
}

WICK_RULE(softmax_int) { return softmax(op, result, dim, false); }
WICK_RULE(_softmax) { return softmax(op, result, dim, false); }
WICK_RULE(log_softmax_int) { return softmax(op, result, dim, true); }
WICK_RULE(_log_softmax) { return softmax(op, result, dim, true); }

WICK_RULE(layer_norm) { return normalization(op, input, weight, Norm::of_rows(input, normalized_shape, eps, true)); }

WICK_WHEN_RECORDED(rms_norm) {
  if (input.is_complex()) return ops::rms_norm(input, normalized_shape, weight, eps);
  Recorder op("RmsNormBackward0", {input, weight});
  Tensor result = wick::rms_norm(input, normalized_shape, weight, eps);
  if (op.set_results(result))
    op.record(
        normalization(op, input, weight, Norm::of_rows(input, normalized_shape, ops::rms_norm_eps(input, eps), false)));
  return result;
}

WICK_WHEN_RECORDED(group_norm) {
  Recorder op("NativeGroupNormBackward0", {input, weight, bias});
  const bool any_mkldnn = ops::screen({{"input", input}, {"weight", weight}, {"bias", bias}}, 0);
  const auto [result, mean, variance] = any_mkldnn
                                            ? ops::Normalized{wick::group_norm(input, num_groups, weight, bias, eps)}
                                            : ops::normalize_groups(input, num_groups, weight, bias, eps);
  if (op.set_results(result))
    op.record(
        normalization(op, input, weight, Norm::of_channels(input, num_groups, Norm::kOfSample, eps), mean, variance));
  return result;
}

WICK_WHEN_RECORDED(batch_norm) {
  if (input.dim() == 1 && input.numel() == 0) return input.clone();
  Recorder op("NativeBatchNormBackward0", {input, weight, bias});
  const bool any_mkldnn = ops::screen({{"input", input},
                                       {"weight", weight},
                                       {"bias", bias},
                                       {"running_mean", running_mean},
                                       {"running_var", running_var}},
                                      0);
  auto [result, mean, variance] =
      any_mkldnn ? ops::Normalized{wick::batch_norm(input, weight, bias, running_mean, running_var, training, momentum,
                                                    eps, false)}
                 : ops::normalize_batch(input, weight, bias, running_mean, running_var, training, momentum, eps);
  if (!training) {
    // Copies, since a training step may move the running moments before this one is differentiated.
    mean = ops::widened(*running_mean).clone();
    variance = ops::widened(*running_var).clone();
  }
  const Norm norm = Norm::of_channels(input, input.size(1), training ? Norm::kOfBatch : Norm::kGiven, eps);
  if (op.set_results(result)) op.record(normalization(op, input, weight, norm, mean, variance));
  return result;
}

WICK_RULE(nll_loss_forward) {
  return [target = op.save(target), weight = op.save(weight), total = std::get<1>(result).detach(), reduction,
          ignore_index](const Tensor& grad, Gradients& to) {
    return ops::class_loss_backward(grad, to.sizes(0), {}, {*target, *weight, reduction, ignore_index, total});
  };
}

// One step for the softmax and the loss, whose gradient then takes one pass. The log-probabilities are a second result
// of it, which only a higher derivative reaches.
WICK_WHEN_RECORDED(cross_entropy_loss) {
  if (target.is_floating_point() || label_smoothing != 0 || !self.is_floating_point() || self.dim() == 0 ||
      ops::any_recorded({weight}))
    return ops::cross_entropy_loss(self, target, weight, reduction, ignore_index, label_smoothing);
  Recorder op("CrossEntropyBackward0", {self});
  const int64_t dim = ops::class_dim(self.sizes());
  const Tensor log_probs = self.log_softmax(dim, toOpMathType(self.scalar_type()));
  auto [loss, total] = nll_loss_forward(log_probs, target, weight, reduction, ignore_index);
  if (loss.dtype() != self.dtype()) loss = loss.to(self.dtype());
  const auto results = std::tie(loss, log_probs);
  if (!op.set_results(results)) return loss;
  op.record([log_probs = op.save(log_probs), target = op.save(target), weight = op.save(weight), total = total, dim,
             reduction, ignore_index](TensorList grads, Gradients&) {
    const Tensor output = *log_probs;
    Tensor sum;
    if (grads[0].defined())
      sum = ops::class_loss_backward(grads[0], output.sizes(), output,
                                     {*target, *weight, reduction, ignore_index, total});
    if (!grads[1].defined()) return sum;
    const Tensor direct = _log_softmax_backward_data(grads[1], output, dim, output.scalar_type());
    return sum.defined() ? sum + direct : direct;
  });
  return loss;
}

// The gradient is dense even where a sparse one was asked for.
WICK_RULE(embedding) {
  return [indices = op.save(indices), padding_idx, scale_grad_by_freq](const Tensor& grad, Gradients& to) {
    return embedding_dense_backward(grad, indices->to(grad.device()), to.sizes(0)[0], padding_idx, scale_grad_by_freq);
  };
}

WICK_WHEN_RECORDED(scaled_dot_product_attention) {
  if (dropout_p > 0 || ops::any_recorded({attn_mask}))  // It is then composed.
    return ops::scaled_dot_product_attention(query, key, value, attn_mask, dropout_p, is_causal, scale, enable_gqa);
  Recorder op("ScaledDotProductAttentionBackward0", {query, key, value});
  Tensor result =
      wick::scaled_dot_product_attention(query, key, value, attn_mask, dropout_p, is_causal, scale, enable_gqa);
  if (!op.set_results(result)) return result;
  op.record([query = op.save(query), key = op.save(key), value = op.save(value), mask = op.save(attn_mask), is_causal,
             scale](const Tensor& grad, Gradients& to) {
    deliver(ops::attention_backward(grad, *query, *key, *value, *mask, is_causal, scale), to);
  });
  return result;
}

}  // namespace wick::autodiff
