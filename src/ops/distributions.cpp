// Distributions that are a function of uniform or normal draws.
#include <cmath>
#include <numbers>

#include "ops/widening.h"

namespace wick::ops {
namespace {

// One double for each element, drawn in the order of its memory.
Tensor uniform_draws(const Tensor& self, const std::optional<Generator>& generator) {
  return wick::empty_like(self, kDouble).uniform_(0, 1, generator);
}

}  // namespace

void cauchy_(Tensor& self, double median, double sigma, const std::optional<Generator>& generator) {
  check_floating(self);
  WICK_CHECK(sigma > 0, "sigma must be positive, got ", sigma);
  self.copy_(uniform_draws(self, generator).sub_(0.5).mul_(std::numbers::pi).tan_().mul_(sigma).add_(median));
}

void geometric_(Tensor& self, double p, const std::optional<Generator>& generator) {
  WICK_CHECK(p > 0 && p < 1, "p must be between 0 and 1, got ", p);
  self.copy_(uniform_draws(self, generator).clamp_min_(0x1p-54).log_().div_(std::log1p(-p)).ceil_());
}

void log_normal_(Tensor& self, double mean, double std, const std::optional<Generator>& generator) {
  check_floating(self);
  WICK_CHECK(std > 0, "std must be positive, got ", std);
  // Normal draws into a tensor with gaps come one at a time, which is how PyTorch makes these.
  self.copy_(
      self.new_empty({self.numel(), 2}, kDouble).select(1, 0).normal_(mean, std, generator).exp().view(self.sizes()));
}

}  // namespace wick::ops
