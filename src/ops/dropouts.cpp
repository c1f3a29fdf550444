// The variants of dropout, and the other layer that draws while training.
#include <cmath>

#include "ops/pointwise_like.h"
#include "ops/widening.h"

namespace wick::ops {
namespace {

// Ones for what is kept: each element, or each whole channel.
Tensor kept(const Tensor& input, double p, bool by_channel) {
  WICK_CHECK(!by_channel || input.dim() >= 2, "needs sizes [batch, channels, ...], got ", input.sizes());
  DimVector sizes(input.sizes());
  if (by_channel) std::fill(sizes.begin() + 2, sizes.end(), 1);
  return input.new_empty(sizes).bernoulli_(1 - p);
}

bool drops(const Tensor& input, double p, bool train) {
  WICK_CHECK(p >= 0 && p <= 1, "the probability must be between 0 and 1, got ", p);
  return train && p > 0 && input.numel() > 0;
}

// Dropped elements take the limit of selu, then all are moved to keep a mean of 0 and a variance of 1.
Tensor alpha_drop(const Tensor& input, double p, bool train, bool by_channel) {
  constexpr double kLimit = -1.7580993408473766;
  if (!drops(input, p, train)) return input;
  if (p == 1) return input * 0;
  const double scale = 1 / std::sqrt((kLimit * kLimit * p + 1) * (1 - p));
  const Tensor gains = widened(kept(input, p, by_channel)).mul_(scale);
  const Tensor offsets = (gains * -kLimit).add_(kLimit * scale * (1 - p));
  return pointwise_like(input, FormulaId::AddProduct, {offsets, input, gains, Scalar(1)});
}

}  // namespace

Tensor alpha_dropout(const Tensor& input, double p, bool train) { return alpha_drop(input, p, train, false); }
Tensor feature_alpha_dropout(const Tensor& input, double p, bool train) { return alpha_drop(input, p, train, true); }

Tensor feature_dropout(const Tensor& input, double p, bool train) {
  if (!drops(input, p, train)) return input;
  return p == 1 ? input * 0 : input * kept(input, p, true).div_(1 - p);
}

std::tuple<Tensor, Tensor> native_dropout(const Tensor& input, double p, std::optional<bool> train) {
  if (!drops(input, p, train.value_or(true))) return {input.clone(), wick::ones_like(input, kBool)};
  const Tensor mask = kept(input, p, false).to(kBool);
  return {wick::native_dropout_backward(input, mask, p == 1 ? 0 : 1 / (1 - p)), mask};
}

Tensor native_dropout_backward(const Tensor& grad_output, const Tensor& mask, double scale) {
  return grad_output * mask * scale;
}

Tensor rrelu(const Tensor& self, const Scalar& lower, const Scalar& upper, bool training,
             const std::optional<Generator>& generator) {
  const double low = lower.toDouble(), high = upper.toDouble();
  WICK_CHECK(low <= high, "the lower bound ", lower, " is above the upper bound ", upper);
  if (!training) return wick::leaky_relu(self, (low + high) / 2);
  // Only the elements that need a slope draw one.
  const Tensor leaking = (self <= 0).flatten().nonzero().view(-1);
  const Tensor draws = wick::empty_like(leaking, kDouble).uniform_(low, high, generator).to(self.scalar_type());
  return self.new_ones({self.numel()}).index_copy_(0, leaking, draws).view(self.sizes()) * self;
}

}  // namespace wick::ops
