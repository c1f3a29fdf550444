// Devices, streams, events, transfers and the reuse of memory.
#include <c10/cuda/CUDAGuard.h>

#include <thread>

#include "cuda/support/cuda_testing.h"

namespace wick::test {
namespace {

using cuda::CUDAEvent;
using cuda::CUDAStream;
using cuda::CUDAStreamGuard;

// Gives the current stream work that outlasts the next few calls. On the emulator, all work does.
void keep_busy() {
  const Tensor x = ones({is_emulated() ? 1 : 1 << 28}, kCUDA);
  for (int i = 0; i < (is_emulated() ? 1 : 200); ++i) x.mul_(2);
}

// Loading a kernel may wait for the device, so each test starts with those it needs loaded.
class Runtime : public testing::Test {
  void SetUp() override {
    const Tensor x = ones({1}, kCUDA);
    x.mul_(2).clone().add_(x);
    cuda::synchronize();
    cuda::empty_cache();
  }
};

TEST_F(Runtime, NamesItsDevices) {
  EXPECT_EQ(ones({1}, kCUDA).device(), Device(kCUDA, 0));
  EXPECT_GT(cuda::device_properties().multiprocessors, 0);
  EXPECT_REFUSED(ones({1}, "cuda:63"), "ones: there is no device cuda:63");
  EXPECT_REFUSED(cuda::CUDAGuard(Device(kCPU)), "needs a CUDA device");
  EXPECT_REFUSED(ones({1}, kCUDA).pin_memory(), "only a tensor on the CPU");
  EXPECT_REFUSED(ones({1}).record_stream(cuda::getCurrentCUDAStream()), "needs a CUDA tensor");
}

TEST_F(Runtime, UsesASecondDevice) {
  if (cuda::device_count() < 2) GTEST_SKIP() << "needs two devices";
  const Tensor x = arange(12, kFloat).view({3, 4}), second = x.cuda().t().to("cuda:1");
  EXPECT_SAME(second * 2, x.t() * 2);
  EXPECT_SAME(empty({4, 3}, TensorOptions(kLong).device(kCUDA)).copy_(second), x.t().to(kLong));
  EXPECT_EQ(cuda::current_device(), 0);
  {
    const cuda::CUDAGuard guard(second.device());
    EXPECT_EQ(ones({1}, kCUDA).device(), second.device());
  }
  EXPECT_EQ(cuda::current_device(), 0);
  EXPECT_REFUSED(second + x.t().cuda(), "cuda:1", "cuda:0");
}

TEST_F(Runtime, TransfersAnyLayoutInBothDirections) {
  Dice dice(1);
  for (int round = 0; round < 60; ++round) {
    const std::vector<int64_t> sizes = dice.sizes(3, 300);
    const Tensor whole = dice.scramble(dice.tensor(sizes));
    const Tensor from = round % 5 == 0 && whole.dim() > 0 ? whole[0] : whole;
    const Tensor to = dice.scramble(dice.tensor(sizes, round % 3 == 0 ? kDouble : kFloat)),
                 want = to.clone().copy_(from);
    const bool non_blocking = round % 2 == 0;
    ASSERT_TRUE(same(mirror(to).copy_(from, non_blocking), want));
    to.copy_(mirror(from), non_blocking);
    cuda::synchronize();
    ASSERT_TRUE(same(to, want));
  }
}

TEST_F(Runtime, TransfersLargeTensorsInChunks) {
  for (const int64_t count : {1 << 21, 5'000'003}) {
    const Tensor x = arange(count, kInt), on_gpu = x.cuda();
    EXPECT_TRUE(on_gpu.cpu().equal(x));
    EXPECT_TRUE(x.neg().pin_memory().copy_(on_gpu).equal(x));
    EXPECT_SAME(on_gpu.slice(0, 0, count, 4099), x.slice(0, 0, count, 4099));
  }
}

TEST_F(Runtime, GuardsRestoreTheStreamOfTheirThread) {
  const CUDAStream side = cuda::getStreamFromPool(), usual = cuda::getDefaultCUDAStream();
  EXPECT_NE(side, cuda::getStreamFromPool());
  {
    const CUDAStreamGuard guard(side);
    EXPECT_EQ(cuda::getCurrentCUDAStream(), side);
    std::jthread([&] { EXPECT_EQ(cuda::getCurrentCUDAStream(), usual); }).join();
    keep_busy();
    EXPECT_FALSE(side.query());
    side.synchronize();
    EXPECT_TRUE(side.query());
  }
  EXPECT_EQ(cuda::getCurrentCUDAStream(), usual);
}

TEST_F(Runtime, EventsOrderAndTimeStreams) {
  CUDAEvent start(CUDAEvent::kTimed), end(CUDAEvent::kTimed);
  const Tensor x = ones({100}, kCUDA);
  start.record();
  keep_busy();
  x.mul_(5);
  end.record();
  EXPECT_FALSE(end.query());
  const CUDAStreamGuard guard(cuda::getStreamFromPool(true));
  end.block(guard.current_stream());
  EXPECT_SAME(x, full({100}, 5.0));
  EXPECT_TRUE(end.query());
  EXPECT_GT(start.elapsed_time(end), 0);
  EXPECT_REFUSED(CUDAEvent().elapsed_time(end), "timing");
}

TEST_F(Runtime, ReusesMemoryOnlyOnItsOwnStream) {
  const void* first = empty({1000}, kCUDA).data_ptr();
  EXPECT_EQ(empty({1001}, kCUDA).data_ptr(), first);
  const CUDAStreamGuard guard(cuda::getStreamFromPool());
  EXPECT_NE(empty({1000}, kCUDA).data_ptr(), first);
}

TEST_F(Runtime, KeepsMemoryThatAnotherStreamMayTouch) {
  for (const bool by_an_op : {false, true}) {
    const CUDAStream side = cuda::getStreamFromPool();
    Tensor x = ones({by_an_op ? 1000 : 3000}, kCUDA);
    const int64_t length = x.numel();
    const void* address = x.data_ptr();
    cuda::synchronize();
    {
      const CUDAStreamGuard guard(side);
      keep_busy();
      by_an_op ? static_cast<void>(x.mul_(2)) : x.record_stream(side);
    }
    x.reset();
    const Tensor meanwhile = empty({length}, kCUDA);
    EXPECT_NE(meanwhile.data_ptr(), address);
    side.synchronize();
    EXPECT_EQ(empty({length}, kCUDA).data_ptr(), address);
  }
}

TEST_F(Runtime, KeepsPinnedMemoryUntilItsCopyIsDone) {
  Tensor source = arange(1000, kFloat).pin_memory();
  EXPECT_TRUE(source.is_pinned());
  EXPECT_TRUE(source.pin_memory().is_same(source));
  const TensorOptions pinned = TensorOptions().pinned_memory(true);
  const void* address = source.data_ptr();
  empty({1000}, pinned);  // A spare block, since pinning more may wait for the device.
  keep_busy();
  const Tensor arrived = source.to(kCUDA, true);
  source.reset();
  const Tensor meanwhile = zeros({1000}, pinned);
  EXPECT_NE(meanwhile.data_ptr(), address);
  EXPECT_SAME(arrived, arange(1000, kFloat));
  EXPECT_EQ(empty({1000}, pinned).data_ptr(), address);

  const Tensor back = arrived.to(kCPU, true);
  EXPECT_TRUE(back.is_pinned());
  cuda::getCurrentCUDAStream().synchronize();
  EXPECT_SAME(back, arange(1000, kFloat));
}

TEST_F(Runtime, CountsAndReleasesMemory) {
  const size_t allocated = cuda::memory_allocated(), reserved = cuda::memory_reserved();
  Tensor x = empty({1 << 24}, kCUDA);
  EXPECT_EQ(cuda::memory_allocated(), allocated + x.nbytes());
  x.reset();
  EXPECT_EQ(cuda::memory_allocated(), allocated);
  EXPECT_GE(cuda::memory_reserved(), size_t{4} << 24);
  cuda::empty_cache();
  EXPECT_LE(cuda::memory_reserved(), reserved);
}

TEST_F(Runtime, RunsOutOfMemoryAndGoesOn) {
  const auto most = static_cast<int64_t>(cuda::device_properties().total_bytes / 5 * 3);
  const TensorOptions bytes = TensorOptions(kByte).device(kCUDA);
  EXPECT_THROW(empty({int64_t{1} << 50}, bytes), OutOfMemoryError);
  {
    const Tensor first = empty({most}, bytes);
    EXPECT_REFUSED(empty({most}, bytes), "empty: CUDA out of memory", "MiB free of", "cuda:0");
  }
  // What one stream has freed is there for another, when nothing else is.
  const CUDAStreamGuard guard(cuda::getStreamFromPool());
  EXPECT_EQ(empty({most}, bytes).numel(), most);
  EXPECT_SAME(ones({2}, kCUDA), ones({2}));
}

TEST_F(Runtime, GrowsAndBorrowsStorage) {
  const Tensor x = arange(6, TensorOptions(kFloat).device(kCUDA));
  EXPECT_SAME(from_blob(x.data_ptr(), {2, 3}, x.options()) * 2, arange(6, kFloat).view({2, 3}) * 2);
  EXPECT_SAME(x.resize_({5000}).narrow(0, 0, 6), arange(6, kFloat));
}

TEST_F(Runtime, ServesManyThreads) {
  std::jthread threads[6];
  for (int number = 0; number < 6; ++number) {
    threads[number] = std::jthread([number] {
      const CUDAStreamGuard guard(cuda::getStreamFromPool());
      Tensor x = zeros({300}, kCUDA);
      for (int i = 0; i < 100; ++i) x = x + number;
      EXPECT_SAME(x, full({300}, 100.0 * number));
    });
  }
}

}  // namespace
}  // namespace wick::test
