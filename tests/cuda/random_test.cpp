// Random numbers on CUDA: Philox's published answer, the distributions' moments, and seeding.
#include <cmath>

#include "cuda/support/cuda_testing.h"

namespace wick::test {
namespace {

constexpr int64_t kCount = 20001;

Tensor blank(ScalarType dtype = kFloat) { return empty(kCount, TensorOptions(dtype).device(kCUDA)); }

// To five standard errors, or a little more for a skewed variance.
void expect_moments(const Tensor& drawn, double mean, double deviation) {
  const Tensor x = drawn.cpu().to(kDouble);
  const double error = 5 * deviation / std::sqrt(kCount);
  EXPECT_NEAR(x.mean().item<double>(), mean, error);
  EXPECT_NEAR(x.std().item<double>(), deviation, 1.5 * error);
  const Tensor centred = x - mean;
  EXPECT_NEAR((centred.slice(0, 1) * centred.slice(0, 0, -1)).mean().item<double>(), 0, error * deviation);
}

TEST(Random, TheStreamIsPhilox) {
  manual_seed(0);
  const Tensor words = blank(kLong).random_(INT64_MIN, std::optional<int64_t>()).cpu().narrow(0, 0, 2) ^ INT64_MIN;
  EXPECT_EQ(words[0].item<int64_t>(), static_cast<int64_t>(0x6627E8D5E169C58D));
  EXPECT_EQ(words[1].item<int64_t>(), static_cast<int64_t>(0xBC57AC4C9B00DBD8));
}

TEST(Random, DistributionsHaveTheirMoments) {
  manual_seed(1);
  for (const ScalarType dtype : {kFloat, kDouble}) {
    expect_moments(blank(dtype).uniform_(1, 4), 2.5, 3 / std::sqrt(12));
    expect_moments(blank(dtype).normal_(-1, 2), -1, 2);
    expect_moments(blank(dtype).exponential_(4), 0.25, 0.25);
    expect_moments(blank(dtype).bernoulli_(0.2), 0.2, 0.4);
  }
  expect_moments(blank(kLong).random_(-3, 7), 1.5, std::sqrt(99.0 / 12));
  expect_moments(dropout(blank().fill_(1), 0.2, true), 1, 0.5);
  EXPECT_LT(blank(kBFloat16).uniform_().cpu().max().item<double>(), 1);
  EXPECT_SAME(std::get<0>(randperm(300, kCUDA).cpu().sort()), arange(300));
}

TEST(Random, ASeedRepeatsAndAlignmentDoesNotMatter) {
  manual_seed(2);
  const Tensor first = rand(99, kCUDA).cpu(), second = rand(99, kCUDA).cpu();
  EXPECT_FALSE(equal(first, second));
  cuda::manual_seed(2);
  EXPECT_SAME(blank().narrow(0, 1, 99).uniform_(), first);
  const Generator twin = default_generator(kCUDA).clone();
  EXPECT_SAME(rand(99, twin, kCUDA), second);
  EXPECT_REFUSED(rand(3, Generator(kCPU), kCUDA), "generator for cpu");
}

}  // namespace
}  // namespace wick::test
