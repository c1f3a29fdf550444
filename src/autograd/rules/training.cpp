// The gradients of the losses for which composing would not do, and of what overwrites its input.
#include <cmath>

#include "autograd/rule.h"
#include "core/geometry.h"
#include "ops/losses.h"

namespace wick::autodiff {
namespace {

using cpu::PairLoss;
using ops::weighted;
using ops::widened;

// What the gradient of a reduced loss is multiplied by, to be that of each element's.
double share_of_each(int64_t reduction, std::initializer_list<OptionalTensor> inputs) {
  if (reduction != ops::kMean) return 1;
  DimVector sizes;
  for (const OptionalTensor input : inputs) {
    if (input) broadcast_into(sizes, input->sizes());
  }
  return 1 / static_cast<double>(multiply_integers(sizes));
}

Tensor weighted_pull(const Tensor& grad, const Tensor& self, const Tensor& target, OptionalTensor weight,
                     const PairLoss& loss) {
  return ops::pair_loss_gradient(weight ? widened(grad) * *weight : grad, self, target, loss);
}

bool is_answered(Gradients& to) {
  return to.needs(0) && to[0].defined() && !to.needs(1) && !to.needs(2) && !to.needs(3);
}

// For a loss whose slope is `scale` times the gap from the target, up to a gap of `limit`; or its sign, if that is 0.
Backward of_gaps(Recorder& op, const Tensor& self, const Tensor& target, int64_t reduction, double scale,
                 double limit) {
  scale *= share_of_each(reduction, {self, target});
  return [x = op.save(self), t = op.save(target), scale, limit](const Tensor& grad, Gradients& to) {
    const PairLoss loss = limit == 0 ? PairLoss{PairLoss::kAbsolute, scale} : PairLoss{PairLoss::kHuber, scale, limit};
    if (const Tensor pull = ops::pair_loss_gradient(grad, *x, *t, loss); pull.defined()) {
      if (to.needs(0)) to[0] = pull;
      if (to.needs(1)) to[1] = -pull;
      return;
    }
    const Tensor gap = widened(*x) - *t, g = widened(grad) * scale;
    if (limit > 0 && limit < INFINITY) gap.clamp_(-limit, limit);
    const Tensor pull = limit == 0 ? gap.sgn() * g : gap.is_complex() ? gap.conj() * g : gap.mul_(g);
    if (to.needs(0)) to[0] = pull;
    if (to.needs(1)) to[1] = -pull;
  };
}

// As in PyTorch, a draw counts as a constant, whatever it replaced or took its parameters from.
Backward constant() {
  return [](const Tensor&, Gradients& to) {
    for (size_t i = 0; i < to.size(); ++i) to[i] = Tensor();
  };
}

}  // namespace

WICK_RULE(l1_loss) { return of_gaps(op, self, target, reduction, 1, 0); }
WICK_RULE(mse_loss) { return of_gaps(op, self, target, reduction, 2, INFINITY); }
WICK_RULE(huber_loss) { return of_gaps(op, self, target, reduction, 1, delta); }
WICK_RULE(smooth_l1_loss) { return of_gaps(op, self, target, reduction, beta > 0 ? 1 / beta : 1, beta); }

WICK_RULE(binary_cross_entropy_with_logits) {
  return [logits = op.save(self), t = op.save(target), w = op.save(weight), positive = op.save(pos_weight),
          share = share_of_each(reduction, {self, target, weight, pos_weight})](const Tensor& grad, Gradients& to) {
    if (to.needs(0) && !positive) to[0] = weighted_pull(grad, *logits, *t, *w, {PairLoss::kLogistic, share});
    if (is_answered(to)) return;
    const Tensor x = widened(*logits), each = widened(grad) * share, g = weighted(each, *w);
    if (to.needs(0) && !to[0].defined()) {
      const Tensor ones = weighted(widened(*t), *positive), p = x.sigmoid();
      to[0] = ((positive ? p * (ones - *t + 1) : p) - ones).mul_(g);
    }
    if (to.needs(1)) to[1] = g * (positive ? log_sigmoid(-x) - log_sigmoid(x) * *positive : -x);
    if (to.needs(2)) to[2] = each * binary_cross_entropy_with_logits(x, *t, {}, *positive, ops::kNone);
    if (to.needs(3)) to[3] = -g * *t * log_sigmoid(x);
  };
}

// The loss is capped where a probability is 0 or 1, but its gradient must still lead away from there.
WICK_RULE(binary_cross_entropy) {
  return [x = op.save(self), t = op.save(target), w = op.save(weight),
          share = share_of_each(reduction, {self, weight})](const Tensor& grad, Gradients& to) {
    if (to.needs(0)) to[0] = weighted_pull(grad, *x, *t, *w, {PairLoss::kCrossEntropy, share});
    if (is_answered(to)) return;
    const Tensor p = widened(*x), each = widened(grad) * share, g = weighted(each, *w);
    if (to.needs(0) && !to[0].defined()) to[0] = g * (p - *t) / (p * (1 - p)).clamp_min(PairLoss::kLeastVariance);
    if (to.needs(1))
      to[1] = g * ((-p).log1p_().clamp_min_(PairLoss::kLowestLog) - p.log().clamp_min_(PairLoss::kLowestLog));
    if (to.needs(2)) to[2] = each * binary_cross_entropy(p, *t, {}, ops::kNone);
  };
}

WICK_RULE(uniform_) { return constant(); }
WICK_RULE(normal_) { return constant(); }
WICK_RULE(exponential_) { return constant(); }
WICK_RULE(random_) { return constant(); }
WICK_RULE(random__from) { return constant(); }
WICK_RULE(random__to) { return constant(); }
WICK_RULE(bernoulli__float) { return constant(); }
WICK_RULE(bernoulli__Tensor) { return constant(); }
WICK_RULE(bernoulli) { return constant(); }
WICK_RULE(normal_Tensor_float) { return constant(); }
WICK_RULE(normal_float_Tensor) { return constant(); }
WICK_RULE(normal_Tensor_Tensor) { return constant(); }

}  // namespace wick::autodiff
