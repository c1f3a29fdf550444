// A tensor in the mkldnn layout takes the same operands, and gives the same values, as a strided one.
#include <cmath>
#include <cstdlib>
#include <thread>

#include "support/testing.h"

namespace wick::test {
namespace {

// On AVX2 and later oneDNN chooses channels-last. Held below that, as wick is, it chooses blocks of 8 channels.
[[maybe_unused]] const bool kIsBaseline =
    get_cpu_capability() == "DEFAULT" && setenv("ONEDNN_MAX_CPU_ISA", "AVX", 0) == 0;

TEST(MkldnnLayout, WorksOrSaysWhyNot) {
  if (hasMKLDNN()) {
    EXPECT_EQ(empty({1}, kMkldnn).layout(), kMkldnn);
  } else {
    EXPECT_REFUSED(empty({1}, kMkldnn), "oneDNN");
    EXPECT_REFUSED(ones({1}).to_mkldnn(), "oneDNN");
  }
}

class Mkldnn : public testing::Test {
 protected:
  void SetUp() override {
    if (refuses([] { empty({1}, kMkldnn); }, {"oneDNN", "this build of wick lacks"}))
      GTEST_SKIP() << "built without oneDNN";
  }

  // The same values in each format that oneDNN chooses here: plain, after a depthwise convolution, and after a full
  // one.
  static std::vector<Tensor> in_each_format(const Tensor& images) {
    const int64_t channels = images.size(1);
    const Tensor plain = images.to_mkldnn(), filter = ones({channels, 1, 1, 1}, images.options());
    std::vector<Tensor> formats{plain, conv2d(plain, filter, {}, 1, IntArrayRef({0, 0}), 1, channels),
                                conv2d(plain, filter.expand({channels, channels, 1, 1}))};
    for (Tensor& tensor : formats) tensor.copy_(images);
    return formats;
  }

  static testing::AssertionResult holds(const Tensor& got, const Tensor& want, double tolerance = 0) {
    if (!got.is_mkldnn()) return testing::AssertionFailure() << "the result left the layout";
    return close(got.to_dense(), want, tolerance, tolerance);
  }

  Dice dice{1};
};

TEST_F(Mkldnn, HoldsAnyRankAndNoElements) {
  std::vector<int64_t> many(64, 1);
  many[3] = many[60] = 3;
  for (const std::vector<int64_t>& sizes : {{}, {5}, {2, 0, 3}, {2, 1, 3, 1, 2, 2}, many}) {
    for (const ScalarType dtype : {kFloat, kHalf, kBFloat16}) {
      const Tensor x = dice.tensor(sizes, dtype);
      EXPECT_TRUE(holds(x.to_mkldnn(), x));
      EXPECT_TRUE(holds(relu(x.to_mkldnn()), relu(x)));
      EXPECT_TRUE(holds(x.to_mkldnn(kFloat), x.to(kFloat)));
      EXPECT_EQ(empty(sizes, TensorOptions(dtype).layout(kMkldnn)).sizes(), IntArrayRef(sizes));
    }
  }
  const Tensor x = dice.tensor({3, 4, 5});
  EXPECT_TRUE(holds(dice.scramble(x).to_mkldnn(), x));
  EXPECT_TRUE(holds(zeros({2, 3}, kMkldnn), zeros({2, 3})));
  EXPECT_REFUSED(x.to(kLong).to_mkldnn(), "Float", "Long");
  EXPECT_REFUSED(x.to_mkldnn().data_ptr(), "to_dense");
  EXPECT_REFUSED(x.to_mkldnn().strides(), "to_dense");
}

TEST_F(Mkldnn, ConvolvesFromEveryFormat) {
  for (const ScalarType dtype : {kFloat, kBFloat16, kHalf}) {
    const double tolerance = dtype == kFloat ? 1e-4 : 3e-2;
    const Tensor x = dice.tensor({2, 12, 9, 11}, dtype, -1, 1), bias = dice.tensor({12}, dtype);
    for (const Tensor& input : in_each_format(x)) {
      for (const int64_t groups : {1, 2, 12}) {
        const Tensor w = dice.tensor({12, 12 / groups, 3, 2}, dtype, -1, 1);
        EXPECT_TRUE(holds(conv2d(input, w, bias, 2, 1, 1, groups), conv2d(x, w, bias, 2, 1, 1, groups), tolerance));
        EXPECT_TRUE(holds(conv2d(input, w.to_mkldnn(), {}, 1, "same", 1, groups),
                          conv2d(x, w, {}, 1, "same", 1, groups), tolerance));
        EXPECT_TRUE(holds(conv_transpose2d(input, w, bias, 2, 1, 0, groups),
                          conv_transpose2d(x, w, bias, 2, 1, 0, groups), tolerance));
      }
    }
  }
  const Tensor x = dice.tensor({1, 4, 5, 6, 7}), w = dice.tensor({3, 4, 2, 2, 2}), line = w.flatten(2).slice(2, 0, 3);
  EXPECT_TRUE(holds(conv3d(x.to_mkldnn(), w, {}, 1, 1, 2), conv3d(x, w, {}, 1, 1, 2), 1e-4));
  EXPECT_TRUE(holds(conv3d(x[0].to_mkldnn(), w), conv3d(x[0], w), 1e-4));
  EXPECT_TRUE(holds(relu(conv1d(x.flatten(2).to_mkldnn(), line)), relu(conv1d(x.flatten(2), line)), 1e-4));
}

TEST_F(Mkldnn, ChainsWideConvolutions) {
  const Tensor x = dice.tensor({1, 40, 16, 16}), wide = dice.tensor({48, 40, 3, 3}, kFloat, -0.1, 0.1),
               narrow = dice.tensor({9, 48, 1, 1});
  const auto block = [&](const Tensor& t) { return max_pool2d(conv2d(relu(conv2d(t, wide, {}, 1, 1)), narrow), 2); };
  for (const Tensor& input : in_each_format(x)) EXPECT_TRUE(holds(block(input), block(x), 1e-3));
}

TEST_F(Mkldnn, SeesEachChangeToAWeight) {
  const Tensor x = dice.tensor({1, 8, 6, 6}), w = dice.tensor({8, 8, 3, 3});
  const Tensor before = conv2d(x.to_mkldnn(), w).to_dense();
  EXPECT_TRUE(holds(conv2d(x.to_mkldnn(), w.mul_(2)), before * 2));
}

TEST_F(Mkldnn, LayersStayInTheLayoutAndKeepNan) {
  const Tensor x = dice.tensor({2, 12, 6, 7}), scale = dice.tensor({12}, kFloat, 1, 2), w = dice.tensor({5, 7});
  x[1][11][2][3] = NAN;
  const std::function<Tensor(const Tensor&)> layers[] = {
      [](const Tensor& t) { return relu(t); },
      [](const Tensor& t) { return t.clone().relu_(); },
      [](const Tensor& t) { return t * 3 + 0.5; },
      [&](const Tensor& t) {
        return t.clone().mul_(scale.view({12, 1, 1})).add_(t, 2);
      },
      [&](const Tensor& t) {
        return t + ones({3, 1, 1, 1, 1});
      },
      [](const Tensor& t) { return max_pool2d(t, 3, 2, 1); },
      [](const Tensor& t) { return avg_pool2d(t, 2); },
      [](const Tensor& t) {
        return adaptive_avg_pool2d(t, {1, 1}).flatten(1);
      },
      [](const Tensor& t) { return max_pool3d(t, 2); },
      [](const Tensor& t) {
        return upsample_bilinear2d(t, {9, 8}, false);
      },
      [&](const Tensor& t) { return batch_norm(t, scale, scale, scale, scale, false, 0.1, 1e-5, false); },
      [&](const Tensor& t) { return batch_norm(t, {}, {}, {}, {}, true, 0.1, 1e-5, false); },
      [&](const Tensor& t) { return linear(t, w); },
      [](const Tensor& t) {
        return t.transpose(1, 3).reshape({-1, 12}).add_(1);
      },
  };
  for (const Tensor& input : in_each_format(x)) {
    for (const auto& layer : layers) EXPECT_TRUE(holds(layer(input), layer(x), 1e-5)) << &layer - layers;
    for (const Tensor& other : in_each_format(x)) EXPECT_TRUE(holds(input * other, x * x));
    EXPECT_SAME(input.exp(), x.exp());
    EXPECT_SAME(input + x.to(kDouble), x + x.to(kDouble));
  }
}

TEST_F(Mkldnn, PaddingStaysZero) {
  const Tensor x = dice.tensor({1, 5, 4, 4}), w = dice.tensor({3, 5, 1, 1});
  for (const Tensor& input : in_each_format(x)) {
    // The product is NaN in the padding, and a convolution reads the padding.
    const Tensor limited = (input * INFINITY).copy_(x);
    EXPECT_TRUE(holds(conv2d(limited, w), conv2d(x, w), 1e-5));
  }
}

TEST_F(Mkldnn, WritesReachAliasesButReshapingDoesNot) {
  const Tensor x = dice.tensor({1, 6, 6, 2});
  for (Tensor& tensor : in_each_format(x)) {
    const Tensor alias = tensor.detach(), copy = tensor.clone();
    const int64_t version = tensor._version();
    tensor.add_(1).neg_();
    EXPECT_GT(tensor._version(), version);
    EXPECT_TRUE(holds(alias, -(x + 1)));
    EXPECT_TRUE(holds(copy, x));
    tensor.transpose_(1, 2);
    EXPECT_TRUE(holds(tensor, -(x + 1).transpose(1, 2)));
    EXPECT_TRUE(holds(alias, -(x + 1)));
    EXPECT_REFUSED(copy.add_(ones({7})), "add_");
    EXPECT_TRUE(holds(copy, x));
  }
}

TEST_F(Mkldnn, ThreadsShareAPrimitive) {
  const Tensor x = dice.tensor({1, 12, 12, 12}), w = dice.tensor({16, 12, 3, 3}), want = conv2d(x, w, {}, 1, 1);
  std::vector<std::jthread> threads;
  for (int i = 1; i <= 4; ++i) {
    threads.emplace_back([&, i] {
      for (int round = 0; round < 5; ++round)
        EXPECT_TRUE(holds(conv2d((x * i).to_mkldnn(), w, {}, 1, 1), want * i, 2e-3));
    });
  }
}

}  // namespace
}  // namespace wick::test
