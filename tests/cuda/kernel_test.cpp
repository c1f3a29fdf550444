// The element-wise kernels on every kind of layout, and the grids that they are launched on.
#include <cstring>

#include "cuda/support/cuda_testing.h"

namespace wick::test {
namespace {

// Each new mix of dtypes and layouts is a kernel to compile, which the emulator does slowly.
int rounds() { return is_emulated() ? 12 : 60; }

TEST(Map, AnyStridesAndBroadcasts) {
  Dice dice(1);
  for (int round = 0; round < 10 * rounds(); ++round) {
    const std::vector<int64_t> sizes = dice.sizes(6, 6000);
    std::vector<int64_t> fewer = sizes;
    for (int64_t& size : fewer) size = dice.between(0, 3) == 0 ? 1 : size;
    const Tensor a = dice.scramble(dice.tensor(sizes)), b = dice.scramble(dice.tensor(fewer));
    const Tensor out = dice.scramble(dice.tensor(sizes));
    Tensor on_gpu = mirror(out), on_cpu = mirror(out, kCPU);
    sub_out(on_gpu, mirror(a), mirror(b));
    sub_out(on_cpu, a, b);
    // The whole storage, so that a write to a gap shows.
    const int64_t extent = out.storage().numel();
    ASSERT_TRUE(same(on_gpu.as_strided({extent}, {1}, 0), on_cpu.as_strided({extent}, {1}, 0)))
        << a.sizes() << a.strides() << b.strides();
  }
}

TEST(Map, EveryTailAndOffset) {
  Dice dice(2);
  for (const ScalarType dtype : {kByte, kHalf, kDouble}) {
    const Tensor x = dice.tensor({4200}, dtype);
    for (const int64_t length : {1, 2, 7, 8, 9, 15, 16, 17, 511, 513, 2047, 2048, 4095, 4097}) {
      for (const int64_t offset : {0, 1, 16}) {
        const Tensor on_gpu = x.cuda(), on_cpu = x.clone();
        for (const Tensor& whole : {on_gpu, on_cpu}) whole.narrow(0, offset, length).mul_(3);
        ASSERT_TRUE(same(on_gpu, on_cpu)) << length << " at " << offset;
      }
    }
  }
}

TEST(Map, RowsColumnsAndTransposes) {
  Dice dice(3);
  const Tensor x = dice.tensor({3, 72, 40}), half = x.to(kHalf);
  for (const Tensor& other : {dice.tensor({40}), dice.tensor({72, 1}), dice.tensor({3, 1, 1}, kDouble),
                              dice.tensor({3, 40, 72}).mT(), dice.tensor({40, 72}, kShort).t()}) {
    EXPECT_SAME(x.cuda() * mirror(other), x * other);
    EXPECT_SAME(half.cuda() < mirror(other), half < other);
  }
  const Tensor turned = dice.tensor({3, 40, 72}).mT(), mask = dice.tensor({40, 72}, kBool).t();
  EXPECT_SAME(where(mirror(mask), x.cuda(), mirror(turned)), where(mask, x, turned));
  EXPECT_SAME(x.cuda().addcmul(mirror(turned), mirror(turned), 2), x.addcmul(turned, turned, 2));
  const Tensor large = arange(1501 * 1403, kInt).view({1501, 1403}).t(), got = large.cuda().contiguous().cpu();
  EXPECT_EQ(std::memcmp(got.data_ptr(), large.contiguous().data_ptr(), got.nbytes()), 0);
}

TEST(Map, HostScalarsGoByValue) {
  const Tensor x = arange(9, kFloat);
  EXPECT_SAME(x.cuda() + tensor(2.5), x + 2.5);
  EXPECT_SAME(tensor(2.5).cuda() + x.cuda(), x + 2.5);
  EXPECT_REFUSED(x.cuda() + x, "add: ", "cuda:0", "cpu");
}

TEST(Copy, Casts) {
  Dice dice(4);
  int pair = 0;
  for (const ScalarType from : kAllDtypes) {
    const Tensor x = dice.tensor({77}, from, -100, 100);
    for (const ScalarType to : kAllDtypes) {
      if (pair++ % 5 != 0 && is_emulated()) continue;
      EXPECT_SAME(x.cuda().to(to), x.to(to)) << from;
    }
  }
}

TEST(Copy, RoundsOnceToSixteenBits) {
  const Tensor x =
      tensor({1 + 0x1p-11 + 0x1p-40, 1 + 0x1p-8 + 0x1p-40, 65519.9999999, 0x1p-25 + 0x1p-70, 1e300, -0.0}, kDouble);
  for (const ScalarType dtype : {kHalf, kBFloat16})
    EXPECT_SAME(x.cuda().to(dtype).view(kShort), x.to(dtype).view(kShort));
  const Tensor all_bits = arange(-32768, 32768, kShort).view(kHalf);
  EXPECT_SAME(all_bits.cuda().to(kFloat), all_bits.to(kFloat));
}

TEST(Launches, NoneForEmptyTensors) {
  if (!is_emulated()) return;
  const auto launches = launches_of([] {
    const Tensor x = ones({3, 0, 2}, kCUDA);
    EXPECT_EQ(x.storage().data(), nullptr);
    cat({x + x, x.exp(), x.to(kHalf), x.flip(0), x.cpu().cuda(), x.fill_(2), x.mT().contiguous().mT()});
    arange(0, kCUDA).repeat({4});
  });
  EXPECT_EQ(launches.size(), 0);
}

TEST(Launches, OneForCat) {
  if (!is_emulated()) return;
  const std::vector<Tensor> pieces(40, ones({5, 3}, kCUDA));
  EXPECT_EQ(launches_of([&] { cat(pieces, 1); }).size(), 1);
}

// The emulator refuses an illegal grid, as the driver does.
TEST(Launches, HugeTensorsGetLegalGridsAndWideIndices) {
  if (!is_emulated()) return;
  constexpr int64_t kSide = 100'000;
  const auto launches = launches_of([] {
    const Tensor x = empty({kSide, kSide}, TensorOptions(kByte).device(kCUDA));
    x.mul_(2);
    x.t().contiguous();
    x.narrow(1, 1, kSide - 1).fill_(1);
    cat({x, empty({kSide, 1}, x.options())}, 1);
  });
  ASSERT_EQ(launches.size(), 4);
  for (const emulator::Launch& launch : launches) {
    EXPECT_NE(launch.program.find("dtypes::Long"), std::string::npos) << launch.program;
    EXPECT_GE(launch.blocks[0] * launch.threads[0] * 64, kSide * kSide) << launch.program;
  }
}

TEST(Map, MoreElementsThanAnIntCounts) {
  if (is_emulated()) GTEST_SKIP() << "needs a GPU";
  constexpr int64_t kRows = 70'001, kColumns = 65'536;
  const Tensor rows = arange(kRows, kCUDA).to(kByte).unsqueeze(1), columns = (arange(kColumns, kCUDA) * 3).to(kByte);
  const Tensor x = (rows + columns).add_(1), turned = x.t().contiguous();
  const Tensor joined = cat({x, x}, 1);
  for (const int64_t row : {int64_t{0}, int64_t{32'768}, int64_t{65'537}, kRows - 1}) {
    const Tensor want = columns.cpu() + rows[row].cpu() + 1;
    EXPECT_SAME(x[row], want);
    EXPECT_SAME(turned.select(1, row), want);
    EXPECT_SAME(joined[row].narrow(0, kColumns, kColumns), want);
  }
}

}  // namespace
}  // namespace wick::test
