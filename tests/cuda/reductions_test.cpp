// How many launches the reductions and the norms take, and that the grids for huge tensors are legal.
#include "cuda/support/cuda_testing.h"

namespace wick::test {
namespace {

class Launches : public testing::Test {
  void SetUp() override {
    if (!is_emulated()) GTEST_SKIP() << "only the emulator records launches";
  }
};

#define LAUNCHES(...) launches_of([&] { static_cast<void>(__VA_ARGS__); }).size()

TEST_F(Launches, NoneForNoElements) {
  const Tensor x = empty({0, 4}, kCUDA);
  EXPECT_EQ(LAUNCHES(x.sum(1), x.argmax(1), x.var(1), x.cumsum(0), x.softmax(1), layer_norm(x, {4}), group_norm(x, 2)),
            0);
}

TEST_F(Launches, OneForASmallOp) {
  const Tensor x = empty({2, 8, 4, 6}, kCUDA), p = empty({8}, kCUDA);
  EXPECT_EQ(LAUNCHES(x.sum()), 1);
  EXPECT_EQ(LAUNCHES(x.cumsum(1)), 1);
  EXPECT_EQ(LAUNCHES(x.softmax(1)), 1);
  EXPECT_EQ(LAUNCHES(layer_norm(x, {4, 6})), 1);
  EXPECT_EQ(LAUNCHES(batch_norm(x, p, p, p, p, false, 0.1, 1e-5, false)), 1);
}

// The emulator refuses a grid that a GPU would.
TEST_F(Launches, TwoForAHugeSum) {
  const Tensor x = empty({3, 1}, kCUDA).expand({3, int64_t{1} << 40});
  EXPECT_EQ(LAUNCHES(x.sum()), 2);
  EXPECT_EQ(LAUNCHES(x.sum(1)), 2);
}

}  // namespace
}  // namespace wick::test
