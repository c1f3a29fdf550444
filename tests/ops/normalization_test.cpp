// Softmax and the normalization layers against their definitions, computed in double.
#include <cmath>

#include "support/testing.h"

namespace wick::test {
namespace {

using Sizes = std::vector<int64_t>;

testing::AssertionResult matches(const Tensor& got, const Tensor& exact, ScalarType dtype) {
  const double error = dtype == kDouble ? 1e-11 : dtype == kFloat ? 5e-6 : 8e-3;
  return close(got, exact.to(dtype), error, error);
}

Tensor standardized(const Tensor& input, IntArrayRef dims) {
  const Tensor x = input.to(kDouble), centred = x - x.mean(dims, true);
  return centred / (centred.square().mean(dims, true) + 1e-5).sqrt();
}

Tensor per_channel(const Tensor& values) { return values.to(kDouble).view({-1, 1, 1}); }

TEST(Softmax, MatchesItsDefinition) {
  Dice dice(1);
  for (int round = 0; round < 120; ++round) {
    const Sizes sizes = round < 4 ? Sizes{3, 4200} : round < 24 ? Sizes{70, dice.between(2, 33)} : dice.sizes(3, 900);
    const ScalarType dtype = kFloatingDtypes[round % 4];
    const Tensor x = dice.scramble(dice.tensor(sizes, dtype)), weights = x.to(kDouble).exp();
    for (int64_t dim = 0; dim < x.dim(); ++dim) {
      SCOPED_TRACE(str(dtype, x.sizes(), " along ", dim));
      const Tensor want = weights / weights.sum(dim, true);
      EXPECT_TRUE(matches(x.softmax(dim), want, dtype));
      EXPECT_TRUE(matches(x.log_softmax(dim), want.log(), dtype));
    }
  }
}

TEST(Softmax, MaskedAndSpoiledRowsHarmNoOthers) {
  for (const int64_t length : {3, 8, 67}) {
    const Tensor x = full({5, length}, -INFINITY), want = zeros({5, length});
    want[0] = NAN;
    x[1].slice(0, 1, 3) = 3e38, want[1].slice(0, 1, 3) = 0.5;
    x[2][0] = 1, x[2][-1] = NAN, want[2] = NAN;
    x[3][-1] = -3e38, want[3][-1] = 1;
    x[4][0] = 0, x[4][1] = -95, want[4][0] = 1, want[4][1] = std::exp(-95.0);
    EXPECT_CLOSE(x.softmax(1), want, 1e-3, 0);
    EXPECT_CLOSE(x.t().softmax(0), want.t(), 1e-3, 0);
  }
}

TEST(Softmax, LongSlicesStayAccurate) {
  const Tensor x = full({1 << 20}, -0.3);
  x.slice(0, 0, 2) = 0;
  EXPECT_NEAR(x.softmax(0).sum(kDouble).item<double>(), 1, 2e-6);
  EXPECT_NEAR(x.view({-1, 2}).softmax(0).sum(kDouble).item<double>(), 2, 2e-6);
}

TEST(Softmax, ShapesDtypesAndErrors) {
  EXPECT_SAME(empty({3, 0, 2}).softmax(1), empty({3, 0, 2}));
  EXPECT_SAME(scalar_tensor(7).softmax(0), ones({}));
  EXPECT_SAME(ones({4}, kInt).softmax(0, kDouble), full({4}, 0.25, kDouble));
  EXPECT_REFUSED(ones({4}, kInt).softmax(0), "softmax", "Int");
  EXPECT_REFUSED(ones({4}).log_softmax(1), "log_softmax", "out of range");
}

TEST(RowNorms, MatchTheirDefinitions) {
  Dice dice(2);
  for (const ScalarType dtype : kFloatingDtypes) {
    for (const int64_t length : {1, 3, 8, 67, 2100}) {
      SCOPED_TRACE(str(dtype, " of length ", length));
      const Tensor x = dice.scramble(dice.tensor({3, 2, length}, dtype)), wide = x.to(kDouble);
      const Tensor weight = dice.tensor({length}, dtype), bias = dice.tensor({length}, toOpMathType(dtype));
      EXPECT_TRUE(matches(layer_norm(x, {length}, weight, bias), standardized(x, 2) * weight + bias, dtype));
      EXPECT_TRUE(matches(layer_norm(x, {length}, {}, bias), standardized(x, 2) + bias, dtype));
      EXPECT_TRUE(matches(layer_norm(x, {2, length}), standardized(x, {1, 2}), dtype));
      EXPECT_TRUE(matches(rms_norm(x, {length}, weight, 0.01),
                          wide / (wide.square().mean(2, true) + 0.01).sqrt() * weight, dtype));
    }
  }
}

TEST(RowNorms, SurviveLargeMeansAndMagnitudes) {
  const Tensor noise = Dice(3).tensor({4, 259});
  for (const Tensor& x : {noise + 1e6, noise * 1e30, noise * 1e25 + 1e30, full_like(noise, 1e30)}) {
    EXPECT_TRUE(matches(layer_norm(x, {259}), standardized(x, 1), kFloat));
  }
  EXPECT_CLOSE(rms_norm(noise * 1e30, {259}), rms_norm(noise, {259}), 1e-5, 0);
}

TEST(ChannelNorms, MatchTheirDefinitionsInBothFormats) {
  Dice dice(4);
  for (const ScalarType dtype : kFloatingDtypes) {
    for (const Sizes& sizes : {Sizes{2, 6, 5, 7}, {5, 3, 1, 1}, {2, 150, 2, 1}, {2, 3, 60, 50}}) {
      for (const MemoryFormat format : {MemoryFormat::Contiguous, MemoryFormat::ChannelsLast}) {
        SCOPED_TRACE(str(dtype, IntArrayRef(sizes), format));
        const Tensor x = dice.tensor(sizes, dtype).contiguous(format);
        const Tensor weight = dice.tensor(sizes[1], dtype, -1, 1), bias = dice.scramble(dice.tensor(sizes[1], dtype));
        const Tensor mean = dice.tensor(sizes[1], dtype), variance = dice.tensor(sizes[1], dtype, 0.5, 2);
        const auto affine = [&](const Tensor& standard) { return standard * per_channel(weight) + per_channel(bias); };

        const Tensor inferred = batch_norm(x, weight, bias, mean, variance, false, 0.1, 1e-5, false);
        EXPECT_TRUE(matches(inferred, affine((x - per_channel(mean)) / (per_channel(variance) + 1e-5).sqrt()), dtype));
        EXPECT_TRUE(inferred.is_contiguous(format));
        EXPECT_TRUE(matches(batch_norm(x, {}, {}, {}, {}, true, 0.1, 1e-5, false), standardized(x, {0, 2, 3}), dtype));
        EXPECT_TRUE(matches(group_norm(x, 3, weight, bias),
                            affine(standardized(x.reshape({sizes[0], 3, -1}), 2).view(sizes)), dtype));
      }
    }
  }
}

TEST(ChannelNorms, GroupNormSurvivesALargeMean) {
  const Tensor x = Dice(5).tensor({2, 8, 12, 12}) + 1000,
               want = standardized(x.view({2, 2, -1}), 2).view_as(x).to(kFloat);
  EXPECT_CLOSE(group_norm(x, 2), want, 0, 1e-4);
  EXPECT_CLOSE(group_norm(x.contiguous(MemoryFormat::ChannelsLast), 2), want, 0, 1e-4);
}

TEST(ChannelNorms, TrainingMovesTheRunningMoments) {
  const Tensor x = tensor({1.0F, 10.0F, 3.0F, 30.0F}).view({2, 2}), mean = zeros({2}), variance = ones({2});
  batch_norm(x, {}, {}, mean, variance, true, 0.25, 1e-5, false);
  EXPECT_SAME(mean, tensor({0.5F, 5.0F}));
  EXPECT_SAME(variance, tensor({1.25F, 50.75F}));

  EXPECT_REFUSED(batch_norm(x, {}, {}, mean, ones({1}).expand({2}), true, 0.25, 1e-5, false), "share memory");
  EXPECT_REFUSED(batch_norm(x.slice(0, 1), {}, {}, mean, variance, true, 0.25, 1e-5, false), "one value");
  EXPECT_SAME(mean, tensor({0.5F, 5.0F}));
}

TEST(Norms, TakeEmptyInputsAndRefuseBadOnes) {
  const Tensor none = empty({0, 4, 2}), x = ones({2, 4, 3}), four = ones({4});
  EXPECT_SAME(layer_norm(none, {2}), none);
  EXPECT_SAME(group_norm(none, 2), none);
  EXPECT_SAME(batch_norm(none, four, four, four, four, true, 0.1, 1e-5, false), none);
  EXPECT_REFUSED(layer_norm(x, {4}), "layer_norm", "[2, 4, 3]", "[4]");
  EXPECT_REFUSED(layer_norm(x, {3}, four), "weight", "[3]", "[4]");
  EXPECT_REFUSED(rms_norm(x.to(kInt), {3}), "rms_norm", "Int");
  EXPECT_REFUSED(group_norm(x, 3), "group_norm", "4 channels", "3 groups");
  EXPECT_REFUSED(batch_norm(x, {}, {}, {}, {}, false, 0.1, 1e-5, false), "running_mean");
  EXPECT_REFUSED(batch_norm(x, ones({3}), {}, four, four, false, 0.1, 1e-5, false), "weight", "[4]");
}

}  // namespace
}  // namespace wick::test
