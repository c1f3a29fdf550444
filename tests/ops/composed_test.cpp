// Ops composed of others: scans, order statistics, histograms, padding and reshaping.
#include <cmath>

#include "support/testing.h"

namespace wick {
namespace {

TEST(ComposedScans, MatchALoopAtEveryLength) {
  test::Dice dice(1);
  for (int64_t length = 1; length < 40; ++length) {
    const Tensor x = dice.tensor({length}, kDouble, -5, 5).round();
    std::vector<double> best = test::values(x);
    std::vector<int64_t> places(best.size());
    for (int64_t i = 1; i < length; ++i) {
      places[i] = best[i] >= best[i - 1] ? i : places[i - 1];
      best[i] = std::max(best[i], best[i - 1]);
    }
    EXPECT_SAME(std::get<0>(x.cummax(0)), tensor(best, kDouble));
    EXPECT_SAME(std::get<1>((-x).cummin(0)), tensor(places));
    EXPECT_CLOSE((x + 900).logcumsumexp(0), x.exp().cumsum(0).log() + 900, 1e-14, 0);
  }
}

TEST(ComposedScans, ScatteredReductions) {
  const Tensor self = tensor({2, 3, 5}), index = tensor({2, 0, 2, 2}), source = tensor({4, 1, -2, 3});
  EXPECT_SAME(self.scatter_reduce(0, index, source, "prod"), tensor({2, 3, -120}));
  EXPECT_SAME(self.scatter_reduce(0, index, source, "amax", false), tensor({1, 3, 4}));
  EXPECT_SAME(self.index_reduce(0, index, source, "mean"), tensor({1, 3, 2}));
  EXPECT_REFUSED(self.scatter_reduce_(0, index + 1, source, "amin"), "scatter_reduce_", "out of range");
  EXPECT_SAME(self, tensor({2, 3, 5}));
}

TEST(OrderStatistics, PickTheRightElements) {
  const Tensor x = tensor({{4.0, NAN, 1.0, 2.0}, {3.0, 7.0, 7.0, 3.0}});
  EXPECT_SAME(x.quantile(0.5, 1), tensor({NAN, 5.0}));
  EXPECT_SAME(x.nanquantile(tensor({0.25, 1.0}), 1), tensor({{1.5, 3.0}, {4.0, 7.0}}));
  EXPECT_SAME(std::get<0>(x.nanmedian(1)), tensor({2.0, 3.0}));
  EXPECT_SAME(std::get<1>(x[1].mode()), tensor(3));
  EXPECT_SAME(isin(x[0], tensor({NAN, 2.0})), tensor({false, false, false, true}));
  const auto [rows, inverse, counts] = unique_dim(tensor({{2, 1}, {1, 9}, {2, 0}, {2, 1}}), 0);
  EXPECT_SAME(rows, tensor({{1, 9}, {2, 0}, {2, 1}}));
  EXPECT_SAME(inverse, tensor({2, 0, 1, 2}));
  EXPECT_SAME(counts, tensor({1, 1, 2}));
}

TEST(Histograms, CloseTheLastBinAndDropWhatIsOutside) {
  const Tensor x = tensor({0.0, 1.0, 2.5, 3.0, 3.5, -1.0, NAN});
  EXPECT_SAME(x.histc(3, 0, 3), tensor({1.0, 1.0, 2.0}));
  EXPECT_SAME(std::get<0>(x.histogram(tensor({0.0, 2.0, 3.0}), {}, true)), tensor({0.25, 0.5}));
  EXPECT_SAME(tensor({3, 0, 3}).bincount(), tensor({1, 0, 0, 2}));
  EXPECT_REFUSED(x.histc(), "histc", "nan");
}

TEST(Calculus, IsExactForPolynomialsOfItsOrder) {
  const Tensor x = tensor({0.0, 1.0, 3.0, 3.5, 7.0}, kDouble);
  EXPECT_CLOSE(gradient(x * x, TensorList(x), std::nullopt, 2)[0], 2 * x, 1e-14, 1e-14);
  EXPECT_SAME(cumulative_trapezoid(2 * x, x), (x * x).slice(0, 1));
  EXPECT_SAME(arange(5).square().diff(2), tensor({2, 2, 2}));
}

TEST(Shapes, PadRepeatAndRegroup) {
  const Tensor x = arange(4).view({1, 4});
  EXPECT_SAME(pad(x, {2, 1}, "reflect"), tensor({{2, 1, 0, 1, 2, 3, 2}}));
  EXPECT_SAME(pad(x, {-1, 2}, "replicate"), tensor({{1, 2, 3, 3, 3}}));
  EXPECT_SAME(pad(x, {1, 1}, "circular"), tensor({{3, 0, 1, 2, 3, 0}}));
  EXPECT_REFUSED(pad(x, {4, 0}, "reflect"), "pad", "at most 3");
  EXPECT_SAME(x.repeat_interleave(tensor({0, 2, 0, 1})), tensor({1, 1, 3}));
  EXPECT_SAME(triu_indices(3, 4, 1).t(), ones({3, 4}).triu(1).nonzero());
  EXPECT_SAME(combinations(arange(3)), tensor({{0, 1}, {0, 2}, {1, 2}}));
  const Tensor image = arange(48).view({8, 2, 3});
  EXPECT_SAME(pixel_unshuffle(pixel_shuffle(image, 2), 2), image);
  EXPECT_FALSE(t_copy(x).is_alias_of(x));
}

TEST(Distributions, HaveTheRightMedians) {
  manual_seed(1);
  EXPECT_NEAR(empty(20000).cauchy_(3, 2).median().item<double>(), 3, 0.1);
  EXPECT_NEAR(empty(20000).log_normal_(1, 0.5).median().item<double>(), std::exp(1), 0.1);
  EXPECT_EQ(empty(20000, kLong).geometric_(0.1).median().item<int>(), 7);
}

}  // namespace
}  // namespace wick
