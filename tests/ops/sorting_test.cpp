// Sorting, selecting and searching, against the standard library's stable sort.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/testing.h"

namespace wick::test {
namespace {

constexpr double kNan = NAN, kInf = INFINITY;

Tensor stable_order(const Tensor& row, bool descending) {
  const std::vector<double> numbers = values(row);
  std::vector<int64_t> order(numbers.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.data(), order.data() + order.size(), [at = numbers.data(), descending](int64_t i, int64_t j) {
    const double a = at[descending ? j : i], b = at[descending ? i : j];
    if (a == b || (std::isnan(a) && std::isnan(b))) return i < j;
    return a < b || (std::isnan(b) && !std::isnan(a));
  });
  return tensor(order, kLong);
}

void expect_ordered(Dice& dice, const Tensor& row) {
  SCOPED_TRACE(str(row.scalar_type(), row.sizes()));
  const bool descending = dice.between(0, 1) == 1;
  const Tensor order = stable_order(row, descending);
  const auto [sorted, positions] = row.sort(0, descending);
  EXPECT_TRUE(equal(positions, order));
  EXPECT_TRUE(equal(sorted.view(kByte), row.take(order).view(kByte)));
  for (const int64_t k : {int64_t{1}, dice.between(1, row.numel()), std::min<int64_t>(row.numel(), 7)}) {
    EXPECT_TRUE(equal(std::get<1>(row.topk(k, 0, descending)), order.narrow(0, 0, k))) << k;
    if (!descending) {
      EXPECT_SAME(std::get<1>(row.kthvalue(k)), order[k - 1]) << k;
    }
  }
}

TEST(Sorting, EveryDtypeMatchesAStableSort) {
  Dice dice(1);
  for (const ScalarType dtype : kRealDtypes) {
    for (const int64_t length : {1, 2, 12, 13, 67, 500, 2500}) {
      const Tensor row = dice.tensor(length, dtype, -100, 100);
      if (isFloatingType(dtype) && length % 2 == 1) {
        for (const double special : {kNan, -kNan, kInf, -kInf, 0.0, -0.0, 0.0})
          row[dice.between(0, length - 1)] = special;
      }
      expect_ordered(dice, row);
    }
  }
}

TEST(Sorting, AwkwardRowsAreNoTrap) {
  Dice dice(2);
  const ThreadCount threads(3);
  for (const int64_t length : {300, 5000, 40000}) {
    const Tensor rising = arange(length, kFloat), clustered = dice.tensor(length, kDouble, 1, 1 + 1e-9);
    const Tensor outlier = dice.tensor(length, kLong, -50, 50);
    clustered[0] = -1e300;
    outlier[1] = INT64_MAX;
    outlier[2] = INT64_MIN;
    for (const Tensor& row : {dice.tensor(length), rising, -rising, ones(length), zeros(length, kByte),
                              rising.remainder(3), clustered, outlier})
      expect_ordered(dice, row);
  }
}

TEST(Sorting, AnyDimensionAndStrides) {
  Dice dice(3);
  const Tensor x = dice.tensor({5, 40, 30});
  const auto [sorted, positions] = dice.scramble(x).sort(1);
  EXPECT_SAME(positions[3].select(1, 7), stable_order(x[3].select(1, 7), false));
  EXPECT_SAME(sorted, x.gather(1, positions));
  EXPECT_SAME(x.argsort(int64_t{1}), positions);
  EXPECT_SAME(std::get<0>(x.topk(3, 1, false)), sorted.narrow(1, 0, 3));
  EXPECT_SAME(std::get<0>(x.median(1)), sorted.select(1, 19));
  EXPECT_SAME(std::get<1>(x.kthvalue(40, 1, true)), positions.narrow(1, 39, 1));
}

TEST(Sorting, NanIsLargestAndWinsAMedian) {
  const Tensor x = tensor({4.0, kNan, -kInf, kInf, -2.0, 0.5});
  EXPECT_SAME(std::get<0>(x.sort()), tensor({-kInf, -2.0, 0.5, 4.0, kInf, kNan}));
  EXPECT_SAME(std::get<1>(x.topk(3)), tensor({1, 3, 0}));
  EXPECT_SAME(std::get<1>(x.median(0)), tensor(1));
  EXPECT_SAME(x.slice(0, 2).median(), tensor(-2.0));
}

TEST(Sorting, ModeIsTheLastOfTheSmallestCommonestValue) {
  Dice dice(5);
  for (const ScalarType dtype : kRealDtypes) {
    const Tensor x = dice.tensor({dice.between(1, 40), 9}, kLong, 0, 6).to(dtype);
    const auto [modes, positions] = dice.scramble(x).mode(0);
    for (int64_t column = 0; column < x.size(1); ++column) {
      const std::vector<double> numbers = values(x.select(1, column));
      const auto merit = [&](int64_t i) { return std::pair(std::ranges::count(numbers, numbers[i]), -numbers[i]); };
      int64_t best = 0;
      for (int64_t i = 0; i < x.size(0); ++i) best = merit(i) >= merit(best) ? i : best;
      EXPECT_EQ(positions[column].item<int64_t>(), best) << dtype;
      EXPECT_SAME(modes[column], x[best][column]);
    }
  }
  EXPECT_SAME(std::get<1>(tensor({kNan, 2.0, kNan, 1.0, kNan}).mode()), tensor(3));
  EXPECT_SAME(std::get<1>(tensor({INT32_MAX, 0, INT32_MAX}, kInt).mode()), tensor(2));
}

TEST(Sorting, Unique) {
  for (const Tensor& scale : {tensor(1), tensor(1000), tensor(0.5)}) {
    const Tensor x = tensor({{3, -1, 3}, {0, 3, -1}}) * scale;
    const auto [distinct, inverse, counts] = _unique2(x, true, true, true);
    EXPECT_SAME(distinct, tensor({-1, 0, 3}) * scale);
    EXPECT_SAME(inverse, tensor({{2, 0, 2}, {1, 2, 0}}));
    EXPECT_SAME(counts, tensor({2, 1, 3}));
  }
  EXPECT_SAME(std::get<0>(_unique(tensor({true, true}))), tensor({true}));
  EXPECT_SAME(std::get<0>(_unique(tensor({kNan, 1.0, kNan, 1.0}))), tensor({1.0, kNan, kNan}));
}

TEST(Sorting, SearchCountsTheSmallerElements) {
  Dice dice(4);
  for (const ScalarType dtype : kRealDtypes) {
    for (const int64_t length : {1, 2, 37}) {
      const Tensor rows = dice.tensor({3, length}, kLong, 0, 20).to(dtype),
                   queries = dice.tensor({3, 21}, kLong, 0, 22).to(dtype);
      const auto [sorted, order] = rows.sort();
      EXPECT_SAME(searchsorted(sorted, dice.scramble(queries)), (rows.unsqueeze(1) < queries.unsqueeze(2)).sum(2));
      EXPECT_SAME(searchsorted(rows, queries, false, false, "right", order),
                  (rows.unsqueeze(1) <= queries.unsqueeze(2)).sum(2));
    }
  }
  EXPECT_SAME(bucketize(tensor({kNan, 1.5, -kInf}), tensor({1, 2}), true), tensor({2, 1, 0}, kInt));
  EXPECT_SAME(searchsorted(tensor({1, 200}, kByte), 300), tensor(2));
}

TEST(Sorting, NoElementsAndNoDimensions) {
  EXPECT_EQ(std::get<1>(empty({3, 0, 2}).sort(1)).sizes(), IntArrayRef({3, 0, 2}));
  EXPECT_EQ(std::get<0>(ones({2, 3}).topk(0)).sizes(), IntArrayRef({2, 0}));
  EXPECT_EQ(std::get<2>(_unique2(empty({0, 2}), true, true, true)).numel(), 0);
  EXPECT_SAME(std::get<0>(tensor(2.5).sort()), tensor(2.5));
  EXPECT_SAME(std::get<1>(tensor(2.5).median(0)), tensor(0));
  EXPECT_SAME(empty(0).median(), tensor(kNan));
  EXPECT_SAME(searchsorted(empty(0), ones(1)), tensor({0}));
}

TEST(Sorting, Refusals) {
  EXPECT_REFUSED(ones(3).topk(4), "topk", "4", "[3]");
  EXPECT_REFUSED(ones(3).kthvalue(0), "kthvalue", "number 0");
  EXPECT_REFUSED(empty({2, 0}).median(1), "median", "no elements");
  EXPECT_REFUSED(ones(3, kComplexFloat).sort(), "sort", "ComplexFloat");
  EXPECT_REFUSED(searchsorted(ones({2, 3}), ones({3, 3})), "[2, 3]", "[3, 3]");
  EXPECT_REFUSED(searchsorted(ones(3), ones(3), false, true, "left"), "side");
}

}  // namespace
}  // namespace wick::test
