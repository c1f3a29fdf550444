// The gradients of ops that have a kernel on the CPU, and are composed of other ops elsewhere.
#include <wick/autograd/autograd.h>
#include <wick/ops/creation.h>

#include "autograd/rule.h"
#include "cpu/bags.h"
#include "ops/kernel_gradients.h"
#include "ops/losses.h"
#include "ops/sampling.h"

namespace wick::autodiff {
namespace {

// Where no kernel suits, as for a higher derivative: runs the op again with recording on, which composes it, and
// differentiates that. The inputs are the op's first ones.
template <class Op>
void through_composition(std::vector<Tensor> inputs, const Tensor& grad, Gradients& to, const Op& run) {
  const bool keeps_history = GradMode::is_enabled();
  const AutoGradMode records(true);
  std::vector<Tensor> wanted;
  for (size_t i = 0; i < inputs.size(); ++i) {
    // An alias, since one input may be the other, or be computed from it.
    inputs[i] = keeps_history ? inputs[i].alias() : inputs[i].detach().requires_grad_(to.needs(i));
    if (to.needs(i)) wanted.push_back(inputs[i]);
  }
  const Tensor result = run(inputs);
  const std::vector<Tensor> found = result.requires_grad() && !wanted.empty()
                                        ? autodiff::grad({result}, wanted, {grad}, keeps_history, keeps_history, true)
                                        : std::vector<Tensor>(wanted.size());
  for (size_t i = 0, next = 0; i < inputs.size(); ++i) {
    if (to.needs(i)) to[i] = found[next++];
  }
}

Backward alignment(Recorder& op, const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                   const Tensor& target_lengths, int64_t blank, int64_t reduction, bool zero_infinity) {
  return [x = op.save(log_probs), labels = op.save(targets), durations = op.save(input_lengths),
          lengths = op.save(target_lengths), blank, reduction, zero_infinity](const Tensor& grad, Gradients& to) {
    for (size_t i = 1; i < to.size(); ++i) to[i] = Tensor();
    const Tensor given[] = {*labels, *durations, *lengths};
    to[0] = ops::ctc_loss_gradient(grad, *x, given[0], given[1], given[2], blank, reduction);
    if (to[0].defined()) return;
    through_composition({*x}, grad, to, [&](TensorList inputs) {
      return ops::ctc_loss(inputs[0], given[0], given[1], given[2], blank, reduction, zero_infinity);
    });
  };
}

// The gradient is dense even where a sparse one was asked for.
Backward bags(Recorder& op, const Tensor& weight, const Tensor& indices, bool scale_grad_by_freq, int64_t mode,
              OptionalTensor per_sample_weights, std::optional<int64_t> padding_idx,
              const std::tuple<Tensor, Tensor, Tensor, Tensor>& result) {
  constexpr size_t kWeights = 3;
  const auto& [pooled, owners, sizes, sources] = result;
  const int64_t padding = !padding_idx ? -1 : *padding_idx + (*padding_idx < 0 ? weight.size(0) : 0);
  return [table = op.save(weight, op.needs(kWeights)), indices = op.save(indices),
          weights = op.save(per_sample_weights), owners = op.save(owners), sizes = op.save(sizes),
          sources = op.save(sources), scale_grad_by_freq, mode, padding](const Tensor& grad, Gradients& to) {
    const int64_t count = owners->numel();
    const Tensor rows = indices->flatten().narrow(0, 0, count).to(kLong);
    if (count == 0) {
      to[0] = Tensor();
    } else if (mode == cpu::Bags::kMax) {
      const Tensor wide = ops::widened(grad);
      to[0] = wide.new_zeros(to.sizes(0))
                  .scatter_add_(0, sources->to(kLong), wide.masked_fill(sizes->unsqueeze(1) == 0, 0));
      return;
    } else if (to.needs(0)) {
      // Each row of the table is a bag in its turn, of the gradients of the bags that it was in.
      const Tensor uses = rows.bincount({}, to.sizes(0)[0]), order = rows.argsort();
      Tensor shares = weights ? ops::widened(weights->flatten().narrow(0, 0, count)).conj() : Tensor();
      const auto divide_by = [&](const Tensor& counts) {
        shares = (shares.defined() ? shares : grad.new_ones({1}, toOpMathType(grad.scalar_type()))) / counts;
      };
      if (mode == cpu::Bags::kMean) divide_by(sizes->clamp_min(1).index_select(0, *owners));
      if (scale_grad_by_freq) divide_by(uses.index_select(0, rows));
      to[0] =
          std::get<0>(embedding_bag(grad, owners->index_select(0, order), uses.cumsum(0).sub_(uses), false,
                                    cpu::Bags::kSum, false, shares.defined() ? shares.index_select(0, order) : shares));
      if (padding >= 0) to[0][padding].zero_();
    }
    if (!to.needs(kWeights)) return;
    const Tensor each = ops::widened(grad).index_select(0, *owners);
    const Tensor dots = (each * table->index_select(0, rows).conj()).sum(1).masked_fill(rows == padding, 0);
    to[kWeights] = constant_pad_nd(dots, {0, weights->numel() - count}).view(to.sizes(kWeights));
  };
}

}  // namespace

WICK_RULE(grid_sampler) {
  return [input = op.save(input), grid = op.save(grid), interpolation_mode, padding_mode, align_corners](
             const Tensor& grad, Gradients& to) {
    if (const auto found = ops::grid_sampler_gradients(grad, *input, *grid, interpolation_mode, padding_mode,
                                                       align_corners, to.needs(0), to.needs(1))) {
      std::tie(to[0], to[1]) = *found;
      return;
    }
    through_composition({*input, *grid}, grad, to, [&](TensorList inputs) {
      return ops::grid_sampler(inputs[0], inputs[1], interpolation_mode, padding_mode, align_corners);
    });
  };
}

WICK_RULE(ctc_loss_Tensor) {
  return alignment(op, log_probs, targets, input_lengths, target_lengths, blank, reduction, zero_infinity);
}
WICK_RULE(ctc_loss_IntList) {
  return alignment(op, log_probs, targets, tensor(input_lengths), tensor(target_lengths), blank, reduction,
                   zero_infinity);
}

WICK_RULE(embedding_bag) { return bags(op, weight, indices, scale_grad_by_freq, mode, per_sample_weights, {}, result); }
WICK_RULE(embedding_bag_padding_idx) {
  return bags(op, weight, indices, scale_grad_by_freq, mode, per_sample_weights, padding_idx, result);
}
WICK_RULE(_embedding_bag) {
  return bags(op, weight, indices, scale_grad_by_freq, mode, per_sample_weights,
              padding_idx < 0 ? std::nullopt : std::optional(padding_idx), result);
}

WICK_WHEN_RECORDED(_weight_norm) {
  if (dim != 0 || !v.is_cpu() || v.is_mkldnn() || !v.is_floating_point()) return ops::_weight_norm(v, g, dim);
  const Tensor rows = v.contiguous();
  Recorder op("WeightNormBackward0", {rows, g});
  Tensor result = wick::_weight_norm(rows, g, 0);
  if (!op.set_results(result)) return result;
  op.record([v = op.save(rows), g = op.save(g)](const Tensor& grad, Gradients& to) {
    std::tie(to[0], to[1]) = ops::weight_norm_gradients(grad, *v, *g);
    if (to[0].defined()) return;
    through_composition({*v, *g}, grad, to,
                        [](TensorList inputs) { return ops::_weight_norm(inputs[0], inputs[1], 0); });
  });
  return result;
}

WICK_RULE(linalg_cross) {
  return [a = op.save(self, op.needs(1)), b = op.save(other, op.needs(0)), dim](const Tensor& grad, Gradients& to) {
    if (to.needs(0)) to[0] = linalg_cross(b->conj(), grad, dim);
    if (to.needs(1)) to[1] = linalg_cross(grad, a->conj(), dim);
  };
}

WICK_RULE(im2col) {
  return [kernel = DimVector(kernel_size), dilation = DimVector(dilation), padding = DimVector(padding),
          stride = DimVector(stride)](const Tensor& grad, Gradients& to) {
    return col2im(grad, to.sizes(0).slice(to.sizes(0).size() - 2), kernel, dilation, padding, stride);
  };
}

}  // namespace wick::autodiff
