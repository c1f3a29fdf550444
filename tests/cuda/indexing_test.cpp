// What indexing on CUDA adds to the CPU's: indices from the host, and errors that arrive later.
#include "cuda/support/cuda_testing.h"

namespace wick::test {
namespace {

Tensor grid() { return tensor({{0.0, 1.0, 2.0}, {3.0, 4.0, 5.0}}).cuda(); }

TEST(Indexing, IndicesMayBeOnTheCpu) {
  const Tensor x = grid();
  EXPECT_SAME(x.index({tensor({1, -2}), tensor({0, 2})}), tensor({3.0, 2.0}));
  EXPECT_SAME(x.index_put_({tensor({0})}, 7).index({tensor({true, false})}), full({1, 3}, 7.0));
  EXPECT_REFUSED(ones(3).index_select(0, tensor({0}).cuda()), "cannot index a tensor on cpu");
}

TEST(Indexing, ABadIndexIsReportedAndNothingIsWritten) {
  const Tensor x = grid(), late = tensor({0, 2}).cuda();
  EXPECT_REFUSED(x.index_select(0, late).cpu(), "index 2", "size 2");
  EXPECT_REFUSED(x.index_fill_(0, late, 9).cpu(), "index 2", "size 2");
  EXPECT_REFUSED(x.index_put_({late, late}, 9).cpu(), "index 2", "size 2");
  EXPECT_SAME(x, grid().cpu());
}

TEST(Indexing, NoElementsLaunchNothing) {
  if (!is_emulated()) GTEST_SKIP() << "only the emulator records launches";
  const Tensor x = grid(), none = empty(0, TensorOptions(kLong).device(kCUDA));
  EXPECT_TRUE(
      launches_of([&] { return std::tuple(x.index({none}), none.nonzero(), none.sort(), none.random_()); }).empty());
}

}  // namespace
}  // namespace wick::test
