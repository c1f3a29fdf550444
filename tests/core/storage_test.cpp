// Storage, ownership, versions and view bases.
#include <thread>

#include "support/testing.h"

namespace wick {
namespace {

template <class T>
concept HasPlainSize = requires(const T& value) {
  value.size();
};

static_assert(std::is_final_v<StorageImpl> && !std::is_polymorphic_v<StorageImpl>);
static_assert(!HasPlainSize<StorageImpl> && !HasPlainSize<Storage>);

TEST(Storage, CountsElementsAndBytesInTheDtypeItWasMadeWith) {
  const Storage storage = zeros({3, 5}, kDouble)[1].view(kInt).storage();
  EXPECT_EQ(storage.numel(), 15);
  EXPECT_EQ(storage.itemsize(), 8U);
  EXPECT_EQ(storage.nbytes(), 120U);
  EXPECT_EQ(empty({0, 3}).storage().nbytes(), 0U);
  EXPECT_REFUSED(Tensor().storage(), "storage", "undefined");
}

TEST(Storage, IsAlignedAtEverySize) {
  for (int64_t count = 1; count < (1 << 23); count = count * 3 + 1) {
    EXPECT_EQ(reinterpret_cast<uintptr_t>(empty(count, kByte).data_ptr()) % 64, 0U) << count;
  }
}

TEST(Storage, BorrowedMemoryIsReleasedOnceAfterTheLastView) {
  int values[6] = {0, 1, 2, 3, 4, 5}, releases = 0;
  Tensor column = from_blob(
                      values, {2, 3}, [&](void* data) { releases += data == values ? 1 : 100; }, kInt)
                      .select(1, 1);
  column.add_(10);
  EXPECT_EQ(values[4], 14);
  EXPECT_EQ(releases, 0);
  column.reset();
  EXPECT_EQ(releases, 1);
  EXPECT_REFUSED(from_blob(values, {-2}, [&](void*) { ++releases; }), "from_blob", "negative");
  EXPECT_EQ(releases, 1);
}

TEST(Storage, ConstMemoryIsNeverWritten) {
  static const float kValues[] = {1, 2, 3};
  Tensor x = from_blob(kValues, {3});
  EXPECT_TRUE(x.storage().is_read_only());
  EXPECT_SAME(x + 1, tensor({2.0, 3.0, 4.0}));
  EXPECT_REFUSED(x.add_(1), "add_", "read-only");
  EXPECT_REFUSED(x[0].fill_(1), "fill_", "read-only");
  EXPECT_REFUSED(neg_out(x, ones(3)), "neg_out", "read-only");
  EXPECT_REFUSED(x.mutable_data_ptr(), "read-only");
  EXPECT_SAME(x.clone().zero_(), zeros(3));
}

TEST(Storage, ViewsFollowItWhenItGrows) {
  const Tensor base = arange(6), tail = base.slice(0, 4);
  base.resize_({100000});
  base[5] = -1;
  EXPECT_SAME(tail, tensor({4, -1}));
  base.resize_({0});
  EXPECT_SAME(tail, tensor({4, -1}));
}

TEST(Storage, AFailedResizeChangesNothing) {
  float values[3] = {1, 2, 3};
  const Tensor borrowed = from_blob(values, {3}), owned = ones(3);
  EXPECT_REFUSED(borrowed.resize_({40, 50}), "resize_", "borrowed");
  EXPECT_SAME(borrowed, tensor({1.0, 2.0, 3.0}));
  EXPECT_THROW(owned.resize_({int64_t{1} << 56}), OutOfMemoryError);
  EXPECT_SAME(owned, ones(3));
}

TEST(Storage, SizesThatOverflowAreRefused) {
  constexpr int64_t kOne = 1;
  EXPECT_REFUSED(empty({kOne << 32, kOne << 32}), "empty", "overflow");
  EXPECT_REFUSED(empty({(kOne << 61) + 1}, kDouble), "overflow");
  EXPECT_REFUSED(empty({0, kOne << 62, 4}), "overflow");
  EXPECT_REFUSED(empty({-2, -3}), "negative");
  EXPECT_REFUSED(wick::empty(std::vector<int64_t>(65, 1)), "at most 64");
  EXPECT_REFUSED(wick::empty(std::vector<int64_t>(64, 1)).unsqueeze(0), "at most 64");
  EXPECT_REFUSED(ones(1).expand({kOne << 40, kOne << 40}), "expand", "overflow");
  EXPECT_REFUSED(ones(4).as_strided({3}, {INT64_MAX}), "as_strided", "64 bits");
  EXPECT_REFUSED(ones(4).as_strided({2}, {2}, 2), "outside");
}

TEST(Tensor, WritesRaiseTheVersionThatViewsShare) {
  Tensor base = zeros({2, 3});
  const Tensor row = base[0], detached = base.detach();
  EXPECT_EQ(base._version(), 0);
  row.add_(1);
  detached.fill_(2);
  exp_out(base, ones({2, 3}));
  EXPECT_THROW(base.add_(ones(7)), Error);
  EXPECT_EQ(row._version(), 3);
  EXPECT_EQ(base.clone()._version(), 0);
}

TEST(Tensor, AViewKnowsItsBase) {
  const Tensor base = zeros({2, 3});
  EXPECT_TRUE(base.t()[1].unsqueeze(0)._base().is_same(base));
  EXPECT_FALSE(base.is_view() || base.detach().is_view() || base.t().reshape({6}).is_view());
}

TEST(Tensor, SurvivesAnyOrderOfRebindingAndRelease) {
  test::Dice dice(2);
  std::vector<Tensor> tensors(6);
  std::vector<double> firsts(tensors.size());
  for (int step = 0; step < 5000; ++step) {
    const size_t to = dice.bits() % tensors.size(), from = dice.bits() % tensors.size();
    const uint64_t action = dice.bits() % 4;
    if (action == 0 || !tensors[from].defined() || !tensors[to].defined()) {
      tensors[to] = full(dice.sizes(7, 600), firsts[to] = step);
      continue;
    }
    if (action == 1) tensors[to] = tensors[from].alias();
    if (action == 2) tensors[to].set_(tensors[from]);
    if (action == 3) tensors[to] = tensors[from].detach().unsqueeze_(0).squeeze_();
    firsts[to] = firsts[from];
    ASSERT_EQ(*tensors[to].data_ptr<float>(), firsts[to]) << step;
  }
}

TEST(Tensor, MayOutliveTheThreadThatMadeIt) {
  std::vector<Tensor> made;
  std::thread([&] {
    thread_local const Tensor kept_to_the_end = ones(2);
    for (int i = 0; i < 500; ++i) made.push_back((kept_to_the_end * i)[0]);
  }).join();
  EXPECT_EQ(made[499].item<int>(), 499);
  std::thread([&] { made.clear(); }).join();
}

TEST(Tensor, AccessorsFollowTheStrides) {
  const Tensor x = arange(6).view({2, 3}).t();
  const auto cells = x.accessor<int64_t, 2>();
  cells[2][0] += 10 * cells[1][1];
  EXPECT_EQ((x.packed_accessor32<int64_t, 2>()[2][0]), 42);
  EXPECT_REFUSED((x.accessor<int64_t, 3>()), "accessor", "[3, 2]");
  EXPECT_REFUSED((x.accessor<float, 2>()), "Float", "Long");
}

TEST(HostCache, StaysWithinItsLimit) {
  const size_t previous = host_cache::limit_bytes(), limit = 5 << 20;
  host_cache::set_limit_bytes(limit);
  for (int64_t count = 50000; count < 3000000; count += 170000) {
    EXPECT_EQ(ones(count)[-1].item<int>(), 1);
    EXPECT_LE(host_cache::cached_bytes(), limit);
  }
  host_cache::empty_cache();
  EXPECT_EQ(host_cache::cached_bytes(), 0U);
  host_cache::set_limit_bytes(previous);
}

}  // namespace
}  // namespace wick
