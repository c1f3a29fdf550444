// Gathering, scattering, masks and subscripts, against loops over coordinates.
#include <cstring>

#include "support/testing.h"

namespace wick::test {
namespace {

using indexing::Ellipsis;
using indexing::None;
using indexing::Slice;
using Sizes = std::vector<int64_t>;

Tensor counting(IntArrayRef sizes) { return arange(multiply_integers(sizes)).view(sizes); }

Tensor some_indices(Dice& dice, IntArrayRef sizes, int64_t bound) {
  return dice.tensor(sizes, kLong, 0, static_cast<double>(bound));
}

// For each element of the index, the row-major position that it picks in a tensor of these sizes.
Sizes picked_positions(IntArrayRef sizes, int64_t dim, const Tensor& index) {
  Sizes positions;
  for (const double chosen : values(index)) {
    int64_t rest = std::ssize(positions), position = 0, step = 1;
    for (int64_t d = index.dim(); d-- > 0; rest /= index.size(d), step *= sizes[d])
      position += step * (d == dim ? static_cast<int64_t>(chosen) : rest % index.size(d));
    positions.push_back(position);
  }
  return positions;
}

Tensor elements_at(const Tensor& source, const Sizes& positions, IntArrayRef sizes) {
  const Tensor flat = source.contiguous(), result = empty(sizes, source.dtype());
  for (size_t i = 0, size = source.itemsize(); i < positions.size(); ++i)
    std::memcpy(static_cast<char*>(result.data_ptr()) + i * size,
                static_cast<char*>(flat.data_ptr()) + positions[i] * size, size);
  return result;
}

Tensor written(const Tensor& self, const Sizes& positions, const Tensor& source, bool adds) {
  std::vector<double> result = values(self);
  const std::vector<double> given = values(source);
  for (size_t i = 0; i < positions.size(); ++i) result[positions[i]] = given[i] + (adds ? result[positions[i]] : 0);
  return tensor(result, kDouble).to(self.dtype()).view(self.sizes());
}

struct Sample {
  Sample(Dice& dice, ScalarType dtype, int64_t max_numel) : sizes(dice.sizes(4, max_numel)) {
    if (sizes.empty()) sizes = {3};
    dim = dice.between(0, std::ssize(sizes) - 1);
    self = whole_numbers(dice, sizes, dtype);
    index_sizes = sizes;
    index_sizes[dim] = dice.between(1, 2 * sizes[dim]);
  }

  // Their sums are exact.
  static Tensor whole_numbers(Dice& dice, IntArrayRef sizes, ScalarType dtype) {
    return dice.scramble(dice.tensor(sizes, kLong, 0, 4).to(dtype));
  }

  Sizes sizes, index_sizes;
  int64_t dim;
  Tensor self;
};

TEST(Indexing, ElementsMatchALoop) {
  Dice dice(1);
  for (int round = 0; round < 150; ++round) {
    Sample sample(dice, dice.pick<ScalarType>(kRealDtypes), 300);
    const auto& [sizes, index_sizes, dim, self] = sample;
    const Tensor source = Sample::whole_numbers(dice, index_sizes, self.dtype());
    for (int64_t& size : sample.index_sizes) size -= dice.between(0, size > 1 ? 1 : 0);
    const Tensor index = dice.scramble(some_indices(dice, index_sizes, sizes[dim]).to(round % 3 == 0 ? kInt : kLong));
    const Tensor used = source.as_strided(index_sizes, source.strides());
    const Sizes positions = picked_positions(sizes, dim, index);
    EXPECT_SAME(self.gather(dim, index), elements_at(self, positions, index_sizes));
    EXPECT_SAME(self.scatter(dim, index, source), written(self, positions, used, false));
    EXPECT_SAME(self.scatter(dim, index, 1), written(self, positions, ones_like(used), false));
    EXPECT_SAME(dice.scramble(self).scatter_add_(dim, index, source), written(self, positions, used, true));
  }
}

TEST(Indexing, SlicesMatchALoop) {
  Dice dice(2);
  for (int round = 0; round < 150; ++round) {
    const auto [sizes, index_sizes, dim, self] = Sample(dice, dice.pick<ScalarType>(kRealDtypes), 400);
    const Tensor index = dice.scramble(some_indices(dice, index_sizes[dim], sizes[dim]));
    const Tensor source = Sample::whole_numbers(dice, index_sizes, self.dtype());
    Sizes along(sizes.size(), 1);
    along[dim] = -1;
    const Sizes positions = picked_positions(sizes, dim, index.reshape(along).expand(index_sizes));
    EXPECT_SAME(self.index_select(dim, index), elements_at(self, positions, index_sizes));
    EXPECT_SAME(self.index_add(dim, index, source), written(self, positions, source, true));
    EXPECT_SAME(dice.scramble(self).index_copy_(dim, index, source), written(self, positions, source, false));
    EXPECT_SAME(self.index_fill(dim, index - sizes[dim], 1), written(self, positions, ones_like(source), false));
  }
}

TEST(Indexing, ComplexNumbersMoveAndAdd) {
  Dice dice(3);
  const Tensor index = tensor({2, 0, 2});
  for (const ScalarType dtype : {kComplexFloat, kComplexDouble}) {
    const Tensor x = dice.tensor({3, 40}, dtype), parts = view_as_real(x);
    EXPECT_SAME(view_as_real(x.index_select(1, index)), parts.index_select(1, index));
    EXPECT_SAME(view_as_real(x.index_add(0, index, x)), parts.index_add(0, index, parts));
  }
}

TEST(Indexing, ShortRowsMoveWhole) {
  Dice dice(6);
  const Tensor index = some_indices(dice, 3000, 3000);
  for (const int64_t width : {2, 3, 4, 8, 12}) {
    for (const ScalarType dtype : {kChar, kFloat}) {
      const Tensor x = dice.tensor({3000, width}, dtype), each = index.unsqueeze(1).repeat({1, width});
      EXPECT_TRUE(equal(x.index_select(0, index), x.gather(0, each)));
      EXPECT_TRUE(equal(x.index_copy(0, index, x), x.scatter(0, each, x)));
    }
  }
}

TEST(Indexing, ThreadsDoNotChangeResults) {
  Dice dice(4);
  for (const Sizes& sizes : {Sizes{300, 170}, Sizes{2, 30000}, Sizes{30000, 2}}) {
    const Tensor x = dice.tensor(sizes);
    for (const int64_t dim : {0, 1}) {
      const Tensor each = some_indices(dice, sizes, sizes[dim]), line = some_indices(dice, sizes[dim], sizes[dim]);
      const auto results = [&](int threads) {
        const ThreadCount count(threads);
        return stack({x.gather(dim, each), x.scatter(dim, each, x), x.scatter_add(dim, each, x),
                      x.index_select(dim, line), x.index_add(dim, line, x), x.index_copy(dim, line, x)});
      };
      EXPECT_TRUE(equal(results(5), results(1))) << IntArrayRef(sizes) << dim;
    }
  }
}

TEST(Indexing, MasksMatchALoop) {
  Dice dice(5);
  const ThreadCount threads(3);
  for (int round = 0; round < 60; ++round) {
    const Sizes sizes = dice.sizes(4, round < 4 ? 50000 : 700);
    const Tensor self = dice.scramble(dice.tensor(sizes, kAllDtypes[round % std::size(kAllDtypes)]));
    const Tensor mask = dice.scramble(dice.tensor(sizes, kFloat, 0, 1) < dice.pick<double>({0, 0.03, 0.5, 0.5, 1}));
    Sizes positions, coordinates;
    const std::vector<double> flags = values(mask);
    for (int64_t i = 0; i < mask.numel(); ++i) {
      if (flags[i] == 0) continue;
      positions.push_back(i);
      for (int64_t step = mask.numel(); const int64_t size : sizes) coordinates.push_back(i / (step /= size) % size);
    }
    const int64_t count = std::ssize(positions);
    const Tensor picked = elements_at(self, positions, count);
    EXPECT_SAME(self.masked_select(mask), picked);
    EXPECT_SAME(mask.nonzero(), tensor(coordinates, kLong).view({count, mask.dim()}));
    EXPECT_SAME(dice.scramble(zeros_like(self)).masked_scatter_(mask, picked), self.masked_fill(~mask, 0));
  }
}

TEST(Indexing, MasksBroadcastAndAnyValueCounts) {
  EXPECT_SAME(counting({2, 3}).masked_select(tensor({true, false, true})), tensor({0, 2, 3, 5}));
  EXPECT_SAME(tensor({0.0, -0.0, double{NAN}, 0.5}).nonzero(), tensor({{2}, {3}}));
  EXPECT_SAME(stack(where(tensor({{0, -2}, {3, 0}}, kChar))), tensor({{0, 1}, {1, 0}}));
}

TEST(Indexing, LookUps) {
  const Tensor table = counting({3, 2});
  EXPECT_SAME(embedding(table, tensor({{2}, {0}})), tensor({{{4, 5}}, {{0, 1}}}));
  EXPECT_SAME(table.t().take(tensor({{1, -1}})), tensor({{2, 5}}));
  EXPECT_SAME(table.take_along_dim(tensor({{1}}), 1), tensor({{1}, {3}, {5}}));
  EXPECT_SAME(table.index_add(0, tensor({0, 0}), ones({2, 2}, kLong), -3)[0], tensor({-6, -5}));
  EXPECT_SAME(tensor(7).index_select(0, tensor({0})), tensor(7));
  EXPECT_SAME(tensor(7).scatter_add(0, tensor({0, 0}), tensor({1, 2})), tensor(10));
}

TEST(Subscript, NumbersAndSlicesGiveViews) {
  const Tensor cube = counting({2, 3, 4});
  EXPECT_SAME(cube.index({-1, None, Ellipsis, Slice(None, None, 3)}), tensor({{{12, 15}, {16, 19}, {20, 23}}}));
  EXPECT_TRUE(cube.index({"...", tensor(1)}).is_alias_of(cube));
  EXPECT_FALSE(cube.index({"..."}).is_same(cube));
  cube.index_put_({0, Slice(1)}, -1).index_put_({1, 0}, tensor({{{4, 3, 2, 1}}}));
  EXPECT_SAME(cube.index({Slice(), Slice(None, 2), 0}), tensor({{0, -1}, {4, 16}}));
}

TEST(Subscript, TensorsFollowNumPy) {
  const Tensor cube = counting({2, 3, 4}), pair = tensor({1, 0});
  EXPECT_SAME(cube.index({pair, Slice(), tensor({3, -2})}), tensor({{15, 19, 23}, {2, 6, 10}}));
  EXPECT_SAME(cube.index({Slice(), pair, pair}), tensor({{5, 0}, {17, 12}}));
  EXPECT_SAME(cube.index({1, pair.view({2, 1}), pair}), tensor({{17, 16}, {13, 12}}));
  EXPECT_SAME(cube.index({cube > 21}), tensor({22, 23}));
  EXPECT_SAME(cube.index({cube.select(2, 0) > 12, Slice(2)}), tensor({{18, 19}, {22, 23}}));
  EXPECT_SAME(cube.index({"...", counting({3, 4}) == 5}), tensor({{5}, {17}}));
  EXPECT_SAME(cube.index({true}), cube.unsqueeze(0));
  EXPECT_EQ(cube.index({Slice(), false}).sizes(), IntArrayRef({2, 0, 3, 4}));
}

TEST(Subscript, WritesThroughTensors) {
  const Tensor grid = zeros({2, 3}), twice = tensor({1, 1});
  grid.index_put_({twice, tensor({0, 0})}, tensor({2.0, 3.0}), true);
  grid.index_put_({Slice(), twice}, tensor({8.0, 9.0}));
  grid.index_put_({grid == 0}, 0.5);
  EXPECT_SAME(grid, tensor({{0.5, 9.0, 0.5}, {5.0, 9.0, 0.5}}));
  EXPECT_SAME(grid.index_put_({tensor({true, false})}, 1)[0], ones(3));
}

TEST(Indexing, SixteenBitFloatsAddInFloat) {
  for (const int64_t slots : {2, 100000}) {
    const Tensor sums = zeros(slots, kHalf).index_put_({ones(3000, kLong)}, ones(3000, kHalf), true);
    EXPECT_SAME(sums.narrow(0, 0, 2), tensor({0, 3000}, kHalf));
  }
}

TEST(Indexing, InputsAreReadBeforeAnythingIsWritten) {
  const Tensor order = tensor({1, 2, 0});
  EXPECT_SAME(order.scatter_(0, order, order), tensor({0, 1, 2}));
  const Tensor x = tensor({1, 2, 3});
  EXPECT_SAME(x.index_add_(0, tensor({1, 2, 0}), x), tensor({4, 3, 5}));
}

TEST(Indexing, NoElements) {
  const Tensor none = empty(0, kLong), hollow = empty({3, 0, 2});
  EXPECT_EQ(ones({4, 2}).index({none}).sizes(), IntArrayRef({0, 2}));
  EXPECT_EQ(hollow.index({hollow > 0}).sizes(), IntArrayRef({0}));
  EXPECT_EQ(hollow.nonzero().sizes(), IntArrayRef({0, 3}));
  EXPECT_EQ(hollow.index_select(0, tensor({2})).sizes(), IntArrayRef({1, 0, 2}));
  EXPECT_SAME(ones({2, 2}).scatter_add(0, none, ones(0)), ones({2, 2}));
  EXPECT_REFUSED(hollow.index_select(1, tensor({0})), "index 0", "size 0");
}

TEST(Indexing, BadInputChangesNothing) {
  const Tensor x = counting({2, 3}), late = tensor({0, 2});
  EXPECT_REFUSED(x.index_fill_(0, late, 9), "index_fill_", "index 2", "dimension 0 of size 2");
  EXPECT_REFUSED(x.index_put_({late, late}, 9), "index_put_", "index 2");
  EXPECT_REFUSED(x.scatter_(1, tensor({{0, -1}}), 9), "scatter_", "index -1");
  EXPECT_REFUSED(x.index({tensor({INT64_MIN})}), "out of range");
  EXPECT_REFUSED(x.index_add_(0, tensor({0}), x), "[1, 3]", "[2, 3]");
  EXPECT_REFUSED(x.index_add_(0, tensor({0, 1}), x, 0.5), "alpha");
  EXPECT_REFUSED(x.index_put_({tensor({0})}, ones(3)), "Float", "Long");
  EXPECT_REFUSED(x.index_put_({tensor({0})}, late), "do not broadcast");
  EXPECT_REFUSED(x.masked_scatter_(x > 0, late), "picks 5");
  EXPECT_REFUSED(x.gather(1, zeros({3, 1}, kLong)), "exceeds");
  EXPECT_REFUSED(x.index_select(0, ones(1)), "Long or Int");
  EXPECT_REFUSED(x.index({0, 0, 0}), "too many");
  EXPECT_REFUSED(x.index({ones(3, kBool)}), "mask of sizes [3]");
  EXPECT_REFUSED(x.index({tensor({0, 1}), tensor({0, 1, 2})}), "do not go together");
  EXPECT_REFUSED(x[0].expand({2, 3}).index_fill_(0, tensor({0}), 9), "share memory");
  EXPECT_SAME(x, counting({2, 3}));
}

}  // namespace
}  // namespace wick::test
