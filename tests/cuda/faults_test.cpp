// A kernel's report of bad input becomes an ordinary error, once, and the device stays usable.
#include "cuda/support/cuda_testing.h"

namespace wick::test {
namespace {

Tensor select_out_of_range() { return arange(5, kCUDA).index_select(0, tensor({1, 7, 2}).cuda()); }

TEST(Faults, AreThrownByEveryWayOfWaiting) {
  const std::function<void(const Tensor&)> waits[] = {
      [](const Tensor&) { cuda::synchronize(); }, [](const Tensor&) { cuda::getCurrentCUDAStream().synchronize(); },
      [](const Tensor& result) { result.cpu(); }, [](const Tensor& result) { result[0].item(); },
      [](const Tensor&) {
        cuda::CUDAEvent event;
        event.record();
        event.synchronize();
      }};
  for (const auto& wait : waits) {
    const Tensor result = select_out_of_range();
    EXPECT_REFUSED(wait(result), "an earlier call of ", "index 7 is out of range for size 5");
    EXPECT_NO_THROW(wait(result));
    EXPECT_EQ(result[2].item<int64_t>(), 2);
  }
}

TEST(Faults, ManyAtOnceGiveOneErrorAndWriteNothingOutside) {
  const Tensor whole = zeros({12}, kCUDA), indices = arange(4, 5000, kCUDA), values = ones({4996}, kCUDA);
  whole.narrow(0, 4, 4).scatter_(0, indices, values);
  EXPECT_THROW(cuda::synchronize(), IndexError);
  EXPECT_SAME(whole, zeros({12}));
}

}  // namespace
}  // namespace wick::test
