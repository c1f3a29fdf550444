// Calls that once crashed, hung, overflowed or wrote before they failed. tests/fuzz/calls found them.
#include <cmath>

#include "support/testing.h"

namespace wick::test {
namespace {

constexpr int64_t power(int exponent) { return int64_t{1} << exponent; }

Tensor tracked(IntArrayRef sizes) { return zeros(sizes).requires_grad_(); }

TEST(WildArguments, AreRefused) {
  const Tensor x = ones({4, 6}), first = zeros({1}, kLong);
  EXPECT_REFUSED(x.index_select(0, tracked({0})), "index_select", "must be Long or Int");
  EXPECT_REFUSED(x.gather(0, tracked({0, 0})), "gather", "must be Long or Int");
  EXPECT_REFUSED(embedding_bag(x, tracked({4}), first), "embedding_bag", "indices must be integers");
  EXPECT_REFUSED(embedding_bag(x, first, tracked({1})), "embedding_bag", "offsets must be integers");
  EXPECT_REFUSED(embedding_dense_backward(x, ones({4}), 2, -1, false), "indices must be integers");
  EXPECT_REFUSED(x.mvlgamma(power(32)), "mvlgamma", "at most");
  EXPECT_REFUSED(triu_indices(4, INT64_MAX, -65), "triu_indices", "overflow");
  EXPECT_REFUSED(ones(std::vector<int64_t>(64, 1)).diag_embed(), "diag_embed", "at most 64 dimensions");
  EXPECT_REFUSED(x.as_strided({power(32), 0}, {power(55), 1}), "as_strided", "does not fit in 64 bits");
  EXPECT_REFUSED(gru(x.unsqueeze(0), x.unsqueeze(0), {x, x}, false, INT64_MIN, 0, false, true, false), "gru",
                 "does not fit");
}

TEST(WildArguments, TakeNoTime) {
  EXPECT_SAME(igamma(full({1}, -2.5), zeros({1})), full({1}, NAN));
  EXPECT_EQ(empty({0, power(40)}).diff(power(39)).sizes(), IntArrayRef({0, power(39)}));
  EXPECT_EQ(empty({0, power(40)}).diff(INT64_MAX).sizes(), IntArrayRef({0, 0}));
  EXPECT_REFUSED(histogramdd(empty({0, power(40)}), 2), "histogramdd", "at most 64 coordinates");
}

TEST(WildArguments, AnEmptyIndexOfFloatsHasNoGradient) {
  if (!hasMKLDNN()) GTEST_SKIP();
  const Tensor x = ones({4, 6}), places = zeros({0}).to_mkldnn().requires_grad_();
  EXPECT_THROW(index(x, {places}).sum().backward(), Error);
  EXPECT_THROW(x.index_select(0, places).sum().backward(), Error);
  EXPECT_THROW(x.take(places).sum().backward(), Error);
}

TEST(WildArguments, RollByTheLeastIntegerHasItsGradient) {
  const Tensor x = tracked({3}), weights = arange(3.0);
  x.roll(INT64_MIN).backward(weights);
  EXPECT_SAME(x.grad(), weights.roll(2));
}

TEST(WildArguments, NoOutputIsWrittenUnlessAllCanBe) {
  Tensor sorted = ones({3}), far_out = empty({0}, kLong).as_strided({0}, {1}, power(55));
  EXPECT_THROW(sort_out(sorted, far_out, zeros({3})), OutOfMemoryError);
  EXPECT_SAME(sorted, ones({3}));
}

TEST(WildArguments, ARefusedOutputLeavesTheRunningStatistics) {
  const Tensor mean = zeros({2}), variance = ones({2});
  Tensor out = empty({0}, kLong), saved_mean = empty({0}), saved_scale = empty({0});
  EXPECT_REFUSED(native_batch_norm_out(out, saved_mean, saved_scale, arange(6.0).view({3, 2}), {}, {}, mean, variance,
                                       true, 0.5, 1e-5),
                 "native_batch_norm_out", "Long");
  EXPECT_SAME(mean, zeros({2}));
  EXPECT_SAME(variance, ones({2}));
}

}  // namespace
}  // namespace wick::test
