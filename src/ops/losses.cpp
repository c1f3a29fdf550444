// Losses and distances.
#include <wick/ops/creation.h>

#include <cfloat>
#include <cmath>
#include <numbers>

#include "base/arithmetic.h"
#include "ops/backward.h"
#include "ops/losses.h"
#include "ops/pointwise.h"

namespace wick::ops {
namespace {

using ops::reduced;

// In the dtype that these inputs promote to.
Tensor reduced(const Term& losses, int64_t reduction, ArrayRef<Operand> inputs) {
  const ScalarType dtype = inexact(promoted_dtype(inputs));
  return reduced(reduction == kNone && losses.is_pending() ? losses.to(dtype) : losses.tensor(), reduction, dtype);
}

Term weighted(const Term& losses, OptionalTensor weight) { return weight ? losses * *weight : losses; }

using cpu::PairLoss;

bool suit_pair_kernel(const Tensor& self, const Tensor& target) {
  return self.is_floating_point() && self.dtype() == target.dtype() && self.sizes() == target.sizes() &&
         suit_kernel({self, target});
}

// An input and a target that lie alike in memory, with no gaps.
struct DensePair {
  DensePair(const Tensor& self, const Tensor& target)
      : inputs(self.is_non_overlapping_and_dense() ? self : self.contiguous()),
        targets(target.strides() == inputs.strides() ? target : wick::empty_like(inputs).copy_(target)) {}

  cpu::Pairs into(OptionalTensor results) const {
    return {inputs.scalar_type(), inputs.numel(), array_of(inputs).data, array_of(targets).data,
            results ? array_of(*results).data : nullptr};
  }

  Tensor inputs, targets;
};

Tensor pair_loss(const Tensor& self, const Tensor& target, int64_t reduction, const PairLoss& loss,
                 OptionalTensor weight = {}) {
  if (weight)
    return reduced(pair_loss(widened(self), widened(target), kNone, loss) * *weight, reduction, self.scalar_type());
  check_reduction(reduction);
  const DensePair pair(self, target);
  if (reduction == kNone) {
    Tensor losses = wick::empty_like(pair.inputs);
    cpu::pair_losses(loss, pair.into(losses));
    return losses;
  }
  Tensor total = new_tensor({}, self.scalar_type(), kCPU);
  Scalar(cpu::pair_losses(loss, pair.into({})) / static_cast<double>(reduction == kMean ? self.numel() : 1))
      .store(array_of(total).data, total.scalar_type());
  return total;
}

// The checked arguments of ctc_loss. All but the frames are on the CPU.
struct Alignments {
  Alignments(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths, const Tensor& target_lengths,
             int64_t blank)
      : frames(widened(log_probs.dim() == 2 ? log_probs.unsqueeze(1) : log_probs).contiguous()),
        durations(on_host(input_lengths).flatten()),
        lengths(on_host(target_lengths).flatten()) {
    const int64_t batch = lengths.numel();
    WICK_CHECK(frames.dim() == 3 && batch > 0 && durations.numel() == batch && frames.size(1) == batch,
               "needs [time, batch, classes] and two lengths for each sample, got sizes ", log_probs.sizes());
    const int64_t *duration = durations.const_data_ptr<int64_t>(), *length = lengths.const_data_ptr<int64_t>();
    int64_t longest = 0, total = 0;
    for (int64_t i = 0; i < batch; ++i) {
      WICK_CHECK(duration[i] >= 0 && duration[i] <= frames.size(0) && length[i] >= 0,
                 "a length is negative, or longer than the ", frames.size(0), " frames");
      longest = std::max(longest, length[i]);
      total = checked_add(total, length[i]);
    }
    WICK_CHECK(targets.dim() == 1 ? targets.numel() == total
                                  : targets.dim() == 2 && targets.size(0) == batch && targets.size(1) >= longest,
               "targets of sizes ", targets.sizes(), " do not match the target lengths");
    const Tensor given = on_host(targets);
    states = wick::full({batch, 2 * longest + 1}, checked_class(blank), kLong);
    const int64_t* labels = given.const_data_ptr<int64_t>();
    for (int64_t i = 0; i < batch; labels += given.dim() == 1 ? length[i] : given.size(1), ++i) {
      int64_t* row = states.data_ptr<int64_t>() + i * states.size(1);
      for (int64_t k = 0; k < length[i]; ++k) row[2 * k + 1] = checked_class(labels[k]);
    }
  }

  static Tensor on_host(const Tensor& numbers) { return numbers.to(kCPU, kLong).contiguous(); }
  int64_t checked_class(int64_t label) const {
    WICK_CHECK_INDEX(label >= 0 && label < frames.size(2), "there is no class ", label, " among ", frames.size(2));
    return label;
  }

  cpu::Alignments plan() const {
    return {frames.scalar_type(),
            frames.size(1),
            frames.size(2),
            states.size(1),
            frames.const_data_ptr(),
            states.const_data_ptr<int64_t>(),
            durations.const_data_ptr<int64_t>(),
            lengths.const_data_ptr<int64_t>()};
  }

  Tensor frames, durations, lengths, states;
};

constexpr double kImpossible = cpu::Alignments::kImpossible;

Tensor composed_alignment_losses(const Alignments& given, int64_t blank) {
  const Tensor &frames = given.frames, states = given.states.to(frames.device()),
               lengths = given.lengths.to(frames.device());
  const auto shifted = [&](const Tensor& row, int64_t steps, const Scalar& filler) {
    return wick::constant_pad_nd(row, {steps, 0}, filler).slice(1, 0, -steps);
  };
  const Tensor cannot_skip = states == shifted(states, 2, blank);
  const Tensor is_over =
      (wick::arange(frames.size(0)).view({-1, 1, 1}) >= given.durations.unsqueeze(1)).to(frames.device());
  const Tensor emissions = frames.gather(2, states.expand({frames.size(0), -1, -1})).clamp_min(kImpossible);
  // The log probability of being in each state.
  Tensor alpha = frames.new_full(states.sizes(), kImpossible);
  alpha.select(1, 0).zero_();
  int64_t t = 0;
  for (const Tensor& emitted : emissions.unbind(0)) {
    const Tensor arriving = alpha.logaddexp(shifted(alpha, 1, kImpossible))
                                .logaddexp(shifted(alpha, 2, kImpossible).masked_fill(cannot_skip, kImpossible));
    alpha = wick::where(is_over[t++], alpha, arriving + emitted);
  }
  const Tensor ends =
      wick::constant_pad_nd(alpha, {1, 0}, kImpossible).gather(1, wick::stack({2 * lengths, 2 * lengths + 1}, 1));
  return -ends.logsumexp(1);
}

}  // namespace

Tensor pair_loss_gradient(const Tensor& grad, const Tensor& self, const Tensor& target, PairLoss loss) {
  if (!suit_pair_kernel(self, target) || !suit_kernel({grad})) return {};
  const bool is_uniform = grad.dim() == 0;
  if (is_uniform) loss.scale *= grad.item<double>();
  const DensePair pair(is_uniform ? self : widened(self), is_uniform ? target : widened(target));
  Tensor slopes = wick::empty_like(pair.inputs);
  cpu::pair_loss_slopes(loss, pair.into(slopes));
  return is_uniform ? slopes : grad.sizes() == slopes.sizes() ? slopes.mul_(grad) : slopes * grad;
}

Tensor l1_loss(const Tensor& self, const Tensor& target, int64_t reduction) {
  if (suit_pair_kernel(self, target)) return pair_loss(self, target, reduction, {PairLoss::kAbsolute});
  return reduced(abs(wide_term(self) - target), reduction, {self, target});
}
Tensor mse_loss(const Tensor& self, const Tensor& target, int64_t reduction) {
  if (suit_pair_kernel(self, target)) return pair_loss(self, target, reduction, {PairLoss::kSquared});
  return reduced((widened(self) - target).square_(), reduction, {self, target});
}

Tensor smooth_l1_loss(const Tensor& self, const Tensor& target, int64_t reduction, double beta) {
  constexpr double kLeastBeta = 1e-15;  // The square of a smaller one could underflow in float.
  WICK_CHECK(beta >= 0, "beta cannot be negative, got ", beta);
  if (beta == 0) return ops::l1_loss(self, target, reduction);
  if (suit_pair_kernel(self, target) && beta > kLeastBeta)
    return pair_loss(self, target, reduction, {PairLoss::kHuber, 1 / beta, beta});
  return reduced(pointwise(FormulaId::Huber, {widened(self), target, Scalar(beta), Scalar(1 / beta)}), reduction,
                 {self, target});
}

Tensor huber_loss(const Tensor& self, const Tensor& target, int64_t reduction, double delta) {
  WICK_CHECK(delta > 0, "delta must be positive, got ", delta);
  if (suit_pair_kernel(self, target)) return pair_loss(self, target, reduction, {PairLoss::kHuber, 1, delta});
  return reduced(pointwise(FormulaId::Huber, {widened(self), target, Scalar(delta), Scalar(1)}), reduction,
                 {self, target});
}

Tensor binary_cross_entropy(const Tensor& self, const Tensor& target, OptionalTensor weight, int64_t reduction) {
  constexpr double kLowestLog = PairLoss::kLowestLog;
  check_same_sizes(self, target);
  if (self.numel() > 0) {
    const auto [least, most] = self.aminmax();
    WICK_CHECK(least.item<double>() >= 0 && most.item<double>() <= 1,
               "the inputs must be probabilities, between 0 and 1");
  }
  if (suit_pair_kernel(self, target)) return pair_loss(self, target, reduction, {PairLoss::kCrossEntropy}, weight);
  const Tensor p = widened(self), t = widened(target);
  return reduced(weighted((t - 1) * (-p).log1p_().clamp_min_(kLowestLog) - t * p.log().clamp_min_(kLowestLog), weight),
                 reduction, {self});
}

Tensor binary_cross_entropy_with_logits(const Tensor& self, const Tensor& target, OptionalTensor weight,
                                        OptionalTensor pos_weight, int64_t reduction) {
  if (!pos_weight && suit_pair_kernel(self, target))
    return pair_loss(self, target, reduction, {PairLoss::kLogistic}, weight);
  const Term x = wide_term(self), t = wide_term(target);
  return reduced(weighted((t - 1) * log_sigmoid(-x) - weighted(t, pos_weight) * log_sigmoid(x), weight), reduction,
                 {self, target});
}

Tensor soft_margin_loss(const Tensor& self, const Tensor& target, int64_t reduction) {
  return reduced(-log_sigmoid(wide_term(self) * target), reduction, {self});
}

Tensor kl_div(const Tensor& self, const Tensor& target, int64_t reduction, bool log_target) {
  const Term t = wide_term(target);
  return reduced(log_target ? exp(t) * (t - self) : xlogy(t, t) - t * self, reduction, {self, target});
}

Tensor poisson_nll_loss(const Tensor& input, const Tensor& target, bool log_input, bool full, double eps,
                        int64_t reduction) {
  const Term x = wide_term(input), t = wide_term(target);
  Term losses = log_input ? exp(x) - t * x : x - t * log(x + eps);
  if (full) {
    const Term n = at_least(t, 1);  // The logarithm of a smaller count would spoil the gradient, though masked.
    losses = losses + where(t <= 1, 0, n * log(n) - n + 0.5 * log(2 * std::numbers::pi * n));
  }
  return reduced(losses, reduction, {input, target});
}

Tensor hinge_embedding_loss(const Tensor& self, const Tensor& target, double margin, int64_t reduction) {
  const Term x = wide_term(self), t = wide_term(target);
  return reduced(where(t != 1, at_least(margin - x, 0), 0) + where(t != -1, x, 0), reduction, {self});
}

Tensor margin_ranking_loss(const Tensor& input1, const Tensor& input2, const Tensor& target, double margin,
                           int64_t reduction) {
  return reduced(at_least((wide_term(input2) - input1) * target + margin, 0), reduction, {input1, input2, target});
}

Tensor cosine_similarity(const Tensor& x1, const Tensor& x2, int64_t dim, double eps) {
  WICK_CHECK(eps >= 0, "eps cannot be negative, got ", eps);
  const std::vector<Tensor> pair = wick::broadcast_tensors({widened(x1), widened(x2)});
  const auto norm = [&](const Tensor& x) { return wick::linalg_vector_norm(x, 2, dim, true).clamp_min(eps); };
  // With one unit vector, the sum is within the other's norm and cannot overflow.
  const Tensor along = (pair[0] * (pair[1] / norm(pair[1]))).sum(dim, true);
  return (along / norm(pair[0])).squeeze(dim).to(inexact(promoted_dtype({x1, x2})));
}

Tensor cosine_embedding_loss(const Tensor& input1, const Tensor& input2, const Tensor& target, double margin,
                             int64_t reduction) {
  WICK_CHECK(target.dim() <= 1 && input1.dim() == target.dim() + 1 && input2.dim() == input1.dim(),
             "needs two vectors and a target, or a batch of each, got sizes ", input1.sizes(), ", ", input2.sizes(),
             " and ", target.sizes());
  const Tensor cosine = wick::cosine_similarity(widened(input1), widened(input2), -1, 1e-6);
  return reduced(wick::where(target == 1, 1 - cosine, wick::where(target == -1, (cosine - margin).clamp_min_(0), 0)),
                 reduction, {input1, input2});
}

Tensor pairwise_distance(const Tensor& x1, const Tensor& x2, double p, double eps, bool keepdim) {
  const Term gaps = x1.is_floating_point() ? wide_term(x1) - x2 : wide_term(x1 - x2);
  return reduced(wick::linalg_vector_norm((gaps + eps).tensor(), p, -1, keepdim), kNone, {x1, x2});
}

Tensor triplet_margin_loss(const Tensor& anchor, const Tensor& positive, const Tensor& negative, double margin,
                           double p, double eps, bool swap, int64_t reduction) {
  WICK_CHECK(anchor.dim() == positive.dim() && anchor.dim() == negative.dim(),
             "the three inputs differ in rank: ", anchor.sizes(), ", ", positive.sizes(), " and ", negative.sizes());
  const auto distance = [&](const Tensor& a, const Tensor& b) {
    return wick::pairwise_distance(a.to(toOpMathType(a.scalar_type())), b, p, eps);
  };
  const Tensor far =
      swap ? distance(anchor, negative).minimum(distance(positive, negative)) : distance(anchor, negative);
  return reduced((distance(anchor, positive) - far + margin).clamp_min_(0), reduction, {anchor, positive, negative});
}

Tensor multi_margin_loss(const Tensor& self, const Tensor& target, const Scalar& p, const Scalar& margin,
                         OptionalTensor weight, int64_t reduction) {
  WICK_CHECK(p.equal(1) || p.equal(2), "p must be 1 or 2, got ", p);
  const Tensor x = wick::atleast_2d(widened(self)), picks = target.reshape({target.numel(), 1});
  WICK_CHECK(x.dim() == 2 && target.dim() <= 1 && picks.size(0) == x.size(0), "needs one target for each row of sizes ",
             self.sizes(), ", got ", target.sizes());
  check_classes(x.sizes(), weight);
  const Tensor gaps = (x - (x.gather(1, picks) - margin)).scatter_(1, picks, 0).relu_();
  const Tensor terms = p.equal(1) ? gaps : gaps.square();
  if (reduction == kMean && !weight) return reduced(terms, kMean, {self});
  Tensor losses = terms.mean(1);
  if (weight) losses *= widened(*weight).take(picks.squeeze(1));
  return reduced(losses.view(target.sizes()), reduction, {self});
}

Tensor multilabel_margin_loss(const Tensor& self, const Tensor& target, int64_t reduction) {
  const Tensor x = wick::atleast_2d(widened(self)), labels = wick::atleast_2d(target);
  WICK_CHECK(x.dim() == 2 && x.sizes() == labels.sizes(), "needs a target of the input's sizes ", self.sizes(),
             ", got ", target.sizes());
  // The labels of a row end at its first negative one. Shorter rows repeat their first.
  const Tensor given = labels.to(kCPU, kLong);
  const int64_t *first = given.const_data_ptr<int64_t>(), row_step = given.stride(0), step = given.stride(1);
  const Tensor counts = wick::zeros({x.size(0), 1}, kLong);
  int64_t longest = 0;
  for (int64_t row = 0, *count = counts.data_ptr<int64_t>(); row < x.size(0); ++row, ++count) {
    while (*count < x.size(1) && first[row * row_step + *count * step] >= 0) ++*count;
    longest = std::max(longest, *count);
  }
  // At least one column, so that the result always has a gradient.
  longest = std::min(std::max<int64_t>(longest, 1), x.size(1));
  const Tensor unlisted = (counts <= wick::arange(longest)).to(x.device()), listed = labels.narrow(1, 0, longest);
  const Tensor picks = wick::where(unlisted, listed.slice(1, 0, 1).clamp_min(0), listed);
  // No label competes with another.
  const double lowest = x.dtype() == kDouble ? -DBL_MAX : -FLT_MAX;
  const Tensor rivals = x.scatter(1, picks, lowest), bars = x.gather(1, picks) - 1;
  std::vector<Tensor> sums;
  for (const Tensor& bar : bars.split(1, 1)) sums.push_back((rivals - bar).relu_().sum(1));
  const Tensor losses = wick::stack(sums, 1).masked_fill_(unlisted, 0).sum(1) / x.size(1);
  return reduced(self.dim() == 2 ? losses : losses.squeeze(0), reduction, {self});
}

Tensor ctc_loss(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                const Tensor& target_lengths, int64_t blank, int64_t reduction, bool zero_infinity) {
  check_floating(log_probs);
  const Alignments given(log_probs, targets, input_lengths, target_lengths, blank);
  Tensor losses;
  if (suit_kernel({given.frames})) {
    losses = new_tensor(given.lengths.sizes(), given.frames.scalar_type(), kCPU);
    cpu::alignment_losses(given.plan(), losses.data_ptr());
  } else {
    losses = composed_alignment_losses(given, blank);
  }
  losses.masked_fill_(losses > -kImpossible / 2, zero_infinity ? 0 : INFINITY);
  if (reduction == kMean) losses /= given.lengths.clamp_min(1).to(losses.device());
  return reduced(log_probs.dim() == 2 ? losses.squeeze(0) : losses, reduction, {log_probs});
}

Tensor ctc_loss_gradient(const Tensor& grad, const Tensor& log_probs, const Tensor& targets,
                         const Tensor& input_lengths, const Tensor& target_lengths, int64_t blank, int64_t reduction) {
  if (!suit_kernel({grad, log_probs})) return {};
  const Alignments given(log_probs, targets, input_lengths, target_lengths, blank);
  const Tensor each = widened(grad).expand_as(given.lengths), sums = wick::zeros_like(given.frames);
  const Tensor shares =
      dense_as(reduction == kMean ? each / (given.lengths.clamp_min(1) * each.numel()) : each, sums.scalar_type());
  cpu::alignment_gradient(given.plan(), shares.const_data_ptr(), sums.data_ptr());
  return sums.view(log_probs.sizes());
}

Tensor ctc_loss(const Tensor& log_probs, const Tensor& targets, IntArrayRef input_lengths, IntArrayRef target_lengths,
                int64_t blank, int64_t reduction, bool zero_infinity) {
  return ops::ctc_loss(log_probs, targets, wick::tensor(input_lengths), wick::tensor(target_lengths), blank, reduction,
                       zero_infinity);
}

}  // namespace wick::ops
