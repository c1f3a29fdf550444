// Convolution, pooling and resizing of images that have no elements, or more than an int counts.
#include "cuda/support/cuda_testing.h"

namespace wick::test {
namespace {

constexpr int64_t kImages = 4200, kChannels = 8, kSide = 256;
static_assert(kImages * kChannels * kSide * kSide > INT32_MAX);

// One op for each kernel.
std::vector<std::function<Tensor(const Tensor&)>> ops_with(const Tensor& weight) {
  const Tensor narrow = weight.narrow(1, 0, 1).contiguous();
  return {[=](const Tensor& x) { return conv2d(x, weight, {}, 2, 1); },
          [=](const Tensor& x) { return conv2d(x, narrow, {}, 2, 1, 1, kChannels); },
          [=](const Tensor& x) { return conv_transpose2d(x, narrow); },
          [](const Tensor& x) { return max_pool2d(x, 3, 2); },
          [](const Tensor& x) { return avg_pool2d(x, 2); },
          [](const Tensor& x) {
            return upsample_bilinear2d(x, {64, 32}, false);
          }};
}

TEST(Images, NoLaunchWhenEmptyAndWideIndicesWhenHuge) {
  if (!is_emulated()) return;
  const TensorOptions options = TensorOptions(kBFloat16).device(kCUDA);
  for (const auto& op : ops_with(ones({kChannels, kChannels, 3, 3}, options))) {
    EXPECT_EQ(launches_of([&] { op(empty({0, kChannels, kSide, kSide}, options)); }).size(), 0);
    const auto launches = launches_of([&] { op(empty({kImages, kChannels, kSide, kSide}, options)); });
    ASSERT_EQ(launches.size(), 1);
    EXPECT_NE(launches[0].program.find("dtypes::Long"), std::string::npos) << launches[0].program;
  }
}

TEST(Images, TheLastOfAHugeBatchIsRight) {
  if (is_emulated()) GTEST_SKIP() << "needs a GPU";
  Dice dice(1);
  const Tensor last = dice.tensor({1, kChannels, kSide, kSide}, kLong).to(kCUDA, kHalf);
  const Tensor x = zeros({kImages, kChannels, kSide, kSide}, last.options());
  x[-1] = last[0];
  for (const auto& op : ops_with(dice.tensor({kChannels, kChannels, 3, 3}, kLong).to(kCUDA, kHalf))) {
    EXPECT_TRUE(equal(op(x)[-1].cpu(), op(last)[0].cpu()));
  }
}

}  // namespace
}  // namespace wick::test
