// Random numbers: against std::mt19937, and against what PyTorch 2.14 draws from the same seed.
#include <ATen/ATen.h>

#include <random>
#include <thread>

#include "support/testing.h"

namespace wick::test {
namespace {

Tensor seeded(const std::function<Tensor()>& draw, uint64_t seed = 3) {
  manual_seed(seed);
  return draw();
}

// The last three elements, which depend on all that was drawn before them.
Tensor ending(const std::function<Tensor()>& draw) { return seeded(draw).flatten().slice(0, -3).to(kDouble); }
#define EXPECT_ENDS(expression, tolerance, ...) \
  EXPECT_CLOSE(ending([&] { return expression; }), wick::tensor({__VA_ARGS__}, kDouble), 0, tolerance)

TEST(Random, TheStreamIsTheStandardMersenneTwister) {
  std::mt19937 reference(11);
  manual_seed(11);
  for (const int64_t count : {1, 7, 616, 1, 624, 3000}) {
    for (const int64_t range : {1, 2, 1000, (1 << 28) - 1}) {
      std::vector<int64_t> want(count);
      for (int64_t& number : want) number = static_cast<int64_t>(reference() % range);
      ASSERT_TRUE(equal(randint(range, count), tensor(want))) << count << " below " << range;
    }
  }
}

TEST(Random, RealNumbersAreThoseOfPyTorch) {
  EXPECT_ENDS(rand(3000), 1e-8, 0.44057572, 0.1085217, 0.36189663);
  EXPECT_ENDS(rand(3000, kDouble), 1e-8, 0.635762, 0.49953146, 0.93085113);
  EXPECT_ENDS(empty({5, 6}).t().slice(0, 0, 6, 2).uniform_(-2, 5), 1e-6, 2.1609485, 3.5964344, -1.6207615);
  EXPECT_ENDS(randn(5), 1e-7, 0.088978097, -0.61371803, 0.04618245);
  EXPECT_ENDS(randn(3003), 2e-6, -0.51445884, 1.8289683, 1.5701377);
  EXPECT_ENDS(randn(3003, kDouble), 1e-8, -0.57853703, -0.52823424, 0.43226964);
  EXPECT_ENDS(randn(50, kBFloat16), 1e-4, -0.5312, 1.3516, 1.375);
  EXPECT_ENDS(view_as_real(randn(2, kComplexFloat)), 1e-4, 0.1236, 0.0629, -0.434);
  EXPECT_ENDS(empty({5, 6}).t().normal_(1, 2), 1e-6, 2.631355, 1.4778348, -0.25874805);
  EXPECT_ENDS(normal(arange(40.0), arange(40.0)), 1e-4, 24.080439, 17.898457, 12.110497);
  EXPECT_ENDS(empty(3000).exponential_(2), 1e-7, 0.50497389, 0.34610528, 1.3357468);
}

TEST(Random, ChoicesAreThoseOfPyTorch) {
  EXPECT_ENDS(randint(-5, 1000, {3000}), 0, 572, 480, 11);
  EXPECT_ENDS(randint(1 << 28, {3000}), 0, 210546292, 113599016, 254501390);
  EXPECT_ENDS(randint(1000000000, {30}, kFloat), 0, 23487536, 660693632, 653026944);
  EXPECT_ENDS(empty(9, kInt).random_(), 0, 46504192, 297689877, 1687694333);
  EXPECT_ENDS(empty(9).random_(), 0, 12949630, 12477060, 9972505);
  EXPECT_ENDS(randperm(3000), 0, 324, 397, 2734);
  EXPECT_ENDS(dropout(ones({3, 1000}), 0.3, true).sum(1), 1e-2, 1025.7144, 970.00012, 1045.7144);
  EXPECT_ENDS(bernoulli(linspace(0, 1, 3000)).view({3, -1}).sum(1), 0, 171, 493, 819);
  EXPECT_ENDS(multinomial(arange(40.0).view({2, 20}), 5), 0, 2, 13, 5);
  EXPECT_ENDS(multinomial(arange(40.0).view({2, 20}), 50, true), 0, 10, 5, 5);
}

TEST(Random, ThreadsDoNotChangeTheNumbers) {
  const auto draw_with = [](int threads) {
    const ThreadCount count(threads);
    return seeded([] {
      return cat(
          {rand(50001), randn(50001), randn(30000, kDouble), randint(9, 40000), empty(40000).bernoulli_(0.2), rand(1)});
    });
  };
  EXPECT_TRUE(equal(draw_with(5), draw_with(1)));
}

TEST(Random, TheEndOfARangeIsNeverDrawn) {
  for (const ScalarType dtype : {kHalf, kBFloat16}) EXPECT_LT(rand(20000, dtype).max().item<double>(), 1);
  EXPECT_LT(empty(100).uniform_(1e7, 1e7 + 2).max().item<double>(), 1e7 + 2);
  EXPECT_LT(randint(1, 4096, {20000}, kHalf).max().item<double>(), 4096);
  EXPECT_GE(randint(2049, 2060, {200}, kHalf).min().item<double>(), 2049);
  EXPECT_SAME(empty(2000, kBool).bernoulli_(0), zeros(2000, kBool));
  EXPECT_SAME(empty(2000, kLong).bernoulli_(1), ones(2000, kLong));
}

TEST(Random, GeneratorsAreSavedClonedAndIndependent) {
  const Generator generator = at::detail::createCPUGenerator(3);
  const Tensor first = seeded([&] { return rand(700, generator); });
  EXPECT_SAME(rand(700), first);
  EXPECT_SAME(generator.get_state().view(kInt).narrow(0, 0, 5), tensor({3, 0, 549, 1, 76}, kInt));
  randn(1, generator);  // Leaves the second of a pair in the state.
  const Generator twin = generator.clone();
  const Tensor state = generator.get_state(), next = randn(3, generator);
  EXPECT_SAME(randn(3, twin), next);
  generator.set_state(state);
  EXPECT_SAME(randn(3, generator), next);
  const uint64_t fresh = generator.seed();
  EXPECT_EQ(generator.current_seed(), fresh);
  EXPECT_REFUSED(generator.set_state(zeros_like(state)), "not the state");
  EXPECT_REFUSED(generator.set_state(first), "5056 bytes");
}

TEST(Random, ThreadsThatShareAGeneratorSplitItsStream) {
  std::vector<Tensor> parts(4);
  manual_seed(3);
  {
    std::vector<std::jthread> threads;
    threads.reserve(parts.size());
    for (Tensor& part : parts) threads.emplace_back([&part] { part = rand(20000); });
  }
  EXPECT_TRUE(equal(std::get<0>(cat(parts).sort()), std::get<0>(seeded([] { return rand(80000); }).sort())));
}

TEST(Random, DropoutAtTheExtremes) {
  Tensor x = ones(5);
  EXPECT_TRUE(dropout(x, 0.5, false).is_same(x));
  EXPECT_SAME(dropout(x, 1, true), zeros(5));
  const Tensor want = seeded([&] { return dropout(x, 0.5, true); });
  EXPECT_SAME(seeded([&] { return dropout_(x, 0.5, true); }), want);
}

TEST(Random, BadInputDrawsNothing) {
  const Tensor want = seeded([] { return rand(3); });
  manual_seed(3);
  EXPECT_EQ(randn({2, 0}).numel() + randperm(0).numel(), 0);
  EXPECT_REFUSED(rand(3, kLong), "rand", "Long");
  EXPECT_REFUSED(empty(3).uniform_(2, 1), "uniform_", "from 2 to 1");
  EXPECT_REFUSED(empty(3).normal_(0, -1), "negative");
  EXPECT_REFUSED(randint(5, 5, {3}), "lower bound");
  EXPECT_REFUSED(randint(300, {3}, kByte), "Byte");
  EXPECT_REFUSED(randperm(3000, kHalf), "Half");
  EXPECT_REFUSED(bernoulli(full(2, 1.5)), "from 0 to 1");
  EXPECT_REFUSED(dropout(ones(2), -0.1, true), "dropout", "-0.1");
  EXPECT_REFUSED(multinomial(zeros(2), 1), "weights");
  EXPECT_REFUSED(multinomial(ones(2), 3), "without replacement");
  EXPECT_REFUSED(empty(1).expand(3).uniform_(), "share memory");
  EXPECT_SAME(rand(3), want);
}

}  // namespace
}  // namespace wick::test
