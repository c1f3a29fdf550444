// Views, copies, factories and the ops that lay elements out anew.
#include <numeric>

#include "support/testing.h"

namespace wick {
namespace {

using Sizes = std::vector<int64_t>;

Tensor counting(IntArrayRef sizes) { return arange(multiply_integers(sizes)).view(sizes); }

TEST(Views, HaveTheStridesThatPyTorchGives) {
  const Tensor cube = counting({2, 3, 4});
  EXPECT_EQ(cube.permute({2, 0, 1}).strides(), Sizes({1, 12, 4}));
  EXPECT_EQ(cube.movedim(0, -1).strides(), Sizes({4, 1, 12}));
  EXPECT_EQ(cube.select(1, -1).unsqueeze(1).expand({-1, 5, -1}).strides(), Sizes({12, 0, 1}));
  EXPECT_EQ(cube.slice(2, 1, {}, 2).flatten(0, 1).strides(), Sizes({4, 2}));
  EXPECT_EQ(cube.unfold(2, 2, 1).strides(), Sizes({12, 4, 1, 1}));
  EXPECT_EQ(empty({2, 0, 3}).strides(), Sizes({3, 3, 1}));
  EXPECT_SAME(cube[1].diagonal(1), tensor({13, 18, 23}));
  EXPECT_SAME(cube.chunk(3, 2)[1][0], tensor({{2, 3}, {6, 7}, {10, 11}}));
  EXPECT_SAME(arange(10).slice(0, 3, {}, INT64_MAX), tensor({3}));
}

TEST(Views, ExistExactlyWhenSomeStridesGiveTheSameOrder) {
  test::Dice dice(1);
  for (int round = 0; round < 2000; ++round) {
    Sizes sizes(static_cast<size_t>(dice.between(1, 4))), other(static_cast<size_t>(dice.between(1, 4)), 1);
    for (int64_t& size : sizes) {
      size = 1;
      for (int64_t factors = dice.between(0, 2); factors > 0; --factors) {
        const int64_t factor = dice.between(1, 3);
        size *= factor;
        other[dice.bits() % other.size()] *= factor;
      }
    }
    // Each element holds its own offset, so the only strides that could work can be read off.
    const Tensor layout = dice.scramble(empty(sizes, kLong)), memory = arange(layout.storage().numel());
    const Tensor x = memory.as_strided(sizes, layout.strides()), want = x.contiguous().view(other);
    Sizes strides;
    for (int64_t d = 0; d < want.dim(); ++d)
      strides.push_back(want.size(d) == 1 ? 0 : want.data_ptr<int64_t>()[want.stride(d)]);
    const int64_t reach =
        std::inner_product(other.begin(), other.end(), strides.begin(), -std::reduce(strides.begin(), strides.end()));
    const bool possible = reach < memory.numel() && test::same(memory.as_strided(other, strides), want);
    ASSERT_EQ(x.reshape(other).is_alias_of(x), possible) << str(x.sizes(), x.strides(), want.sizes());
    ASSERT_TRUE(test::same(x.reshape(other), want));
  }
}

TEST(Views, ReachPastThirtyTwoBits) {
  const Tensor x = tensor({{1}, {3}}).expand({2, (int64_t{1} << 30) + 5});
  EXPECT_EQ(x.numel(), (int64_t{1} << 31) + 10);
  EXPECT_SAME(x.slice(1, -2), tensor({{1, 1}, {3, 3}}));
}

TEST(Views, RefuseWhatCannotBe) {
  const Tensor x = counting({2, 3});
  EXPECT_REFUSED(x.view({4, -1}), "view: ", "[4, -1]", "6");
  EXPECT_REFUSED(x.t().view({6}), "use reshape");
  EXPECT_REFUSED(x.permute({0, 0}), "permute", "more than once");
  EXPECT_REFUSED(x.narrow(1, 2, 2), "narrow", "[2, 3]");
  EXPECT_REFUSED(empty({0, 3}).view({0, -1}), "could be anything");
  EXPECT_THROW(x[2], IndexError);
  EXPECT_THROW(x.size(2), IndexError);
}

TEST(Copies, KeepEveryElementForAnyStridesAndDtypes) {
  test::Dice dice(2);
  for (int round = 0; round < 300; ++round) {
    const ScalarType from = dice.pick<ScalarType>(test::kAllDtypes),
                     to = round % 3 == 0 ? dice.pick<ScalarType>(test::kAllDtypes) : from;
    const Tensor source = dice.tensor(dice.sizes(4, round % 4 == 0 ? 20000 : 2000), from, 0, 100),
                 want = empty(source.sizes(), to);
    for (int64_t i = 0; const Scalar& element : test::elements(source))
      element.store(static_cast<char*>(want.data_ptr()) + want.itemsize() * i++, to);
    const Tensor target = round % 2 == 0 ? zeros_like(want) : dice.scramble(zeros_like(want));
    ASSERT_TRUE(test::same(target.copy_(dice.scramble(source)), want)) << round;
  }
}

TEST(Copies, TransposeThinAndWideMatricesOfEveryElementSize) {
  test::Dice dice(3);
  for (const ScalarType dtype : {kByte, kShort, kInt, kLong, kComplexDouble}) {
    for (const int64_t side : {2, 3, 4, 5, 37, 70}) {
      const Tensor wide = dice.tensor({side, 131}, dtype, 0, 100), tall = dice.tensor({131, side}, dtype, 0, 100);
      for (const Tensor& view : {wide.t(), tall.t(), wide.slice(1, 0, {}, 2)}) EXPECT_SAME(view.contiguous(), view);
    }
  }
}

TEST(Copies, ShiftLongRowsByAFewBytes) {
  const Tensor x = counting({200, 1501});
  EXPECT_TRUE(equal(x.roll(3, 1), x.select(1, 0).unsqueeze(1) + (x[0] - 3).remainder(1501)));
  EXPECT_TRUE(equal(x.roll(1), (x - 1).remainder(x.numel())));
}

TEST(Copies, ReadAnOverlappingSourceFirst) {
  const Tensor x = arange(5000);
  EXPECT_SAME(x.slice(0, 1).copy_(x.slice(0, 0, -1)), arange(4999));
}

TEST(Copies, HappenOnlyWhenSomethingChanges) {
  const Tensor image = ones({2, 3, 4, 5}).contiguous(MemoryFormat::ChannelsLast);
  EXPECT_TRUE(image.to(kFloat).is_same(image) && image.to(kCPU).is_same(image));
  EXPECT_EQ(image.to(kHalf).strides(), Sizes({60, 1, 15, 3}));
  EXPECT_EQ(image.clone().suggest_memory_format(), MemoryFormat::ChannelsLast);
  EXPECT_TRUE(image.to(TensorOptions(MemoryFormat::Contiguous)).is_contiguous());
}

TEST(Assembly, CatPutsBackWhatSplitTookApart) {
  test::Dice dice(4);
  for (int round = 0; round < 200; ++round) {
    Sizes sizes = dice.sizes(3, 6000);
    const int64_t dim = dice.between(0, std::ssize(sizes));
    sizes.insert(sizes.begin() + dim, dice.between(1, 7));
    const Tensor whole = dice.tensor(sizes, dice.pick<ScalarType>({kByte, kHalf, kFloat, kLong}));
    std::vector<Tensor> parts = whole.split(dice.between(1, 3), dim);
    for (Tensor& part : parts) part = round % 4 == 0 ? part : part.contiguous();
    ASSERT_TRUE(test::same(cat(parts, dim), whole)) << round;
  }
  const Tensor image = counting({2, 3, 2, 2}).contiguous(MemoryFormat::ChannelsLast), doubled = cat({image, image}, 1);
  EXPECT_TRUE(doubled.is_contiguous(MemoryFormat::ChannelsLast));
  EXPECT_SAME(doubled.slice(1, 3), image);
  EXPECT_EQ(stack({image, image}).strides(), IntArrayRef({24, 12, 1, 6, 3}));
  for (int64_t dim = -5; dim < 5; ++dim)
    EXPECT_SAME(stack({image, -image}, dim), stack({image.contiguous(), -image.contiguous()}, dim));
  EXPECT_SAME(cat({empty({0}), counting({1, 2}), empty({0, 2})}), tensor({{0.0, 1.0}}));
  EXPECT_REFUSED(stack({image, doubled}), "stack", "[2, 3, 2, 2]", "[2, 6, 2, 2]");
}

TEST(Assembly, PaddingIsAFillThenACopy) {
  test::Dice dice(5);
  for (int round = 0; round < 100; ++round) {
    const Tensor x = dice.scramble(dice.tensor(dice.sizes(5, 5000)));
    Sizes amounts, sizes = x.sizes().vec();
    for (int64_t d = x.dim() - 1, last = dice.between(0, x.dim()); d >= last; --d) {
      for (int side = 0; side < 2; ++side) sizes[d] += amounts.emplace_back(dice.between(0, 2));
    }
    const Tensor want = full(sizes, 7.0);
    Tensor interior = want;
    for (int64_t i = 0; i < std::ssize(amounts) / 2; ++i)
      interior = interior.narrow(-1 - i, amounts[2 * i], x.size(-1 - i));
    interior.copy_(x);
    ASSERT_TRUE(test::same(constant_pad_nd(x, amounts, 7), want)) << round;
  }
  EXPECT_SAME(constant_pad_nd(arange(4), {-1, 2}, 9), tensor({1, 2, 3, 9, 9}));
}

TEST(Assembly, TrianglesKeepTheirSideOfAnyDiagonal) {
  test::Dice dice(9);
  for (const ScalarType dtype : test::kRealDtypes) {
    const Tensor x = dice.tensor({3, dice.between(1, 150), dice.between(1, 150)}, dtype);
    const Tensor diagonals = arange(x.size(2)) - arange(x.size(1)).unsqueeze(1);
    for (const int64_t diagonal : {INT64_MIN, dice.between(-150, 0), dice.between(0, 150), INT64_MAX}) {
      EXPECT_SAME(dice.scramble(x).tril(diagonal), x.masked_fill(diagonals > diagonal, 0));
      EXPECT_SAME(x.triu(diagonal), x.masked_fill(diagonals < diagonal, 0));
    }
  }
}

TEST(Assembly, Rearranges) {
  const Tensor x = counting({2, 3});
  for (const ScalarType dtype : test::kIntegerDtypes)
    EXPECT_SAME(arange(100, dtype).flip(0), arange(99, -1, -1, dtype));
  EXPECT_SAME(x.flip({0, 1}), 5 - x);
  EXPECT_SAME(x.roll(-4, 1), tensor({{1, 2, 0}, {4, 5, 3}}));
  EXPECT_SAME(x.repeat({2, 1, 2})[1], cat({x, x}, 1));
  EXPECT_SAME(x.tril(), tensor({{0, 0, 0}, {3, 4, 0}}));
  EXPECT_SAME(x.triu(1), tensor({{0, 1, 2}, {0, 0, 5}}));
  EXPECT_SAME(tensor({7}).diag(-1), tensor({{0, 0}, {7, 0}}));
}

TEST(Factories, SequencesAreRoundedOnceAndHitTheirEnds) {
  EXPECT_SAME(arange(301, 431, kBFloat16), arange(301, 431).to(kBFloat16));
  EXPECT_SAME(arange(INT64_MIN, INT64_MAX, INT64_MAX), tensor({INT64_MIN, int64_t{-1}, INT64_MAX - 1}));
  EXPECT_SAME(arange(1, 0, -0.25), tensor({1.0, 0.75, 0.5, 0.25}));
  for (const int64_t steps : {2, 7, 1001}) {
    const std::vector<double> points = test::values(linspace(0.1, 2.9, steps, kDouble));
    EXPECT_EQ(std::pair(points.front(), points.back()), std::pair(0.1, 2.9));
  }
  EXPECT_SAME(arange(-1.5, 2.1, 1, kLong), arange(-1, 3));
  EXPECT_SAME(linspace(-2.5, 4.3, 4, kLong), tensor({-2, 0, 2, 4}));
  EXPECT_REFUSED(arange(0, 5, 0), "arange");
  EXPECT_REFUSED(arange(0, 1e300), "arange");
  EXPECT_REFUSED(full({2}, 300, kByte), "full", "300", "Byte");
}

TEST(Factories, TakeNestedListsAndContainers) {
  EXPECT_SAME(tensor({{0, 1, 2}, {3, 4, 5}}), counting({2, 3}));
  EXPECT_EQ(tensor(2.5).dim(), 0);
  EXPECT_EQ(tensor({true}).dtype(), kBool);
  EXPECT_SAME(tensor(std::vector<double>{1, 1}), ones(2));
  EXPECT_SAME(tensor(std::vector<int>{0, 1}), arange(2));
  EXPECT_EQ(tensor({0.1}, kDouble).item<double>(), 0.1);
  EXPECT_REFUSED(tensor({{1, 2}, {3}}), "tensor", "ragged");
}

}  // namespace
}  // namespace wick
