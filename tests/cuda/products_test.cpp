// What comparing products and attention with the CPU's does not show.
#include "cuda/support/cuda_testing.h"

namespace wick::test {
namespace {

TEST(Products, RefuseIntegers) {
  const Tensor a = ones({2, 2}, kLong).to(kCUDA);
  EXPECT_REFUSED(mm(a, a), "mm", "Long", "cuda");
}

TEST(Products, UseTf32OnlyWhenAsked) {
  if (is_emulated() || cuda::device_properties().major < 8) GTEST_SKIP();
  // TF32 rounds this to 1.
  const Tensor a = full({512, 512}, 1 + 0x1p-15).to(kCUDA), identity = eye(512).to(kCUDA);
  EXPECT_SAME(mm(a, identity).cpu(), a.cpu());
  globalContext().setAllowTF32CuBLAS(true);
  EXPECT_SAME(mm(a, identity).cpu(), ones({512, 512}));
  globalContext().setAllowTF32CuBLAS(false);
}

// A graph that cuDNN turns down goes to our own kernel, which would pass every other test.
TEST(Attention, ReachesCudnn) {
  if (is_emulated() || !cuda::cudnn_is_available() || cuda::device_properties().major < 8) GTEST_SKIP();
  Dice dice(1);
  const Tensor x = dice.tensor({2, 8, 300, 64}, kHalf, -1, 1).to(kCUDA), shared = x.narrow(1, 0, 2);
  const Tensor mask = (dice.tensor({300, 300}) > -2).to(kCUDA);
  const auto is_fused = [&](const Tensor& keys, const Tensor& attn_mask, bool causal) {
    const auto attend = [&](bool use_cudnn) {
      globalContext().setSDPUseCuDNN(use_cudnn);
      return values(scaled_dot_product_attention(x, keys, keys, attn_mask, 0, causal, std::nullopt, true).cpu());
    };
    const std::vector<double> own = attend(false);
    return attend(true) != own;  // cuDNN rounds the weights to 16 bits.
  };
  EXPECT_TRUE(is_fused(x, {}, false));
  EXPECT_TRUE(is_fused(shared, {}, true));
  EXPECT_TRUE(is_fused(x, mask, false));
  EXPECT_TRUE(is_fused(x, mask[0], false));
}

TEST(Attention, SharesALongCacheAmongBlocks) {
  if (!is_emulated()) GTEST_SKIP();
  const Tensor query = empty({1, 4, 1, 16}, TensorOptions(kHalf).device(kCUDA)),
               cache = query.new_empty({1, 1, 8192, 16});
  const auto launches = launches_of([&] { scaled_dot_product_attention(query, cache, cache); });
  ASSERT_EQ(launches.size(), 2U);
  EXPECT_EQ(launches[0].blocks[0], 1);  // All four heads read the cache together.
  EXPECT_GT(launches[0].blocks[1], 8);
}

}  // namespace
}  // namespace wick::test
