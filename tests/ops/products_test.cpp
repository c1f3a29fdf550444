// Matrix products against a plain loop, over shapes that reach every route.
#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <complex>

#include "support/testing.h"

namespace wick::test {
namespace {

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

// Small whole numbers, whose sums are exact in any order, so that results compare bit for bit.
Tensor whole_numbers(Dice& dice, IntArrayRef sizes, ScalarType dtype) {
  const auto part = [&] { return dice.tensor(sizes, kInt, -4, 4).to(kDouble); };
  return (isComplexType(dtype) ? complex(part(), part()) : part().to(kLong)).to(dtype);
}

// In double or complex double, and so not yet rounded to the factors' dtype.
Tensor reference_mm(const Tensor& a, const Tensor& b) {
  if (a.is_complex()) {
    const Tensor re = real(a), im = imag(a);
    return complex(reference_mm(re, real(b)) - reference_mm(im, imag(b)),
                   reference_mm(re, imag(b)) + reference_mm(im, real(b)));
  }
  const int64_t rows = a.size(0), depth = a.size(1), columns = b.size(1);
  const Tensor left = a.to(kDouble).contiguous(), right = b.t().to(kDouble).contiguous();
  Tensor result = empty({rows, columns}, kDouble);
  const double *x = left.data_ptr<double>(), *y = right.data_ptr<double>();
  double* out = result.data_ptr<double>();
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) {
      double sum = 0;
      for (int64_t k = 0; k < depth; ++k) sum += x[i * depth + k] * y[j * depth + k];
      *out++ = sum;
    }
  }
  return result;
}

Tensor rounded(const Tensor& exact, ScalarType dtype) {
  return (isIntegralType(dtype, false) ? exact.to(kLong) : exact).to(dtype);
}

// For factors of at least two dimensions, whose batch dimensions broadcast to `batch`.
Tensor reference_matmul(const Tensor& a, const Tensor& b, std::vector<int64_t> batch) {
  const auto stacked = [&](const Tensor& tensor) {
    std::vector<int64_t> sizes = batch;
    sizes.insert(sizes.end(), {tensor.size(-2), tensor.size(-1)});
    return tensor.expand(sizes).reshape({-1, tensor.size(-2), tensor.size(-1)});
  };
  const Tensor left = stacked(a), right = stacked(b);
  std::vector<Tensor> products(static_cast<size_t>(left.size(0)));
  for (int64_t i = 0; i < left.size(0); ++i) products[i] = reference_mm(left[i], right[i]);
  batch.insert(batch.end(), {a.size(-2), b.size(-1)});
  return rounded(stack(products).view(batch), a.scalar_type());
}

Tensor in_any_layout(Dice& dice, const Tensor& matrices) {
  switch (dice.between(0, 4)) {
    case 0: return dice.scramble(matrices);
    case 1:
    case 2: return matrices.mT().contiguous().mT();
    default: return matrices;
  }
}

struct Shape {
  int64_t rows, depth, columns;
};

void expect_addmm(Dice& dice, Shape shape, ScalarType dtype) {
  const auto [rows, depth, columns] = shape;
  const Tensor a = in_any_layout(dice, whole_numbers(dice, {rows, depth}, dtype));
  const Tensor b = in_any_layout(dice, whole_numbers(dice, {depth, columns}, dtype));
  const Tensor addend = in_any_layout(
      dice, whole_numbers(dice, {dice.pick<int64_t>({1, rows}), dice.pick<int64_t>({1, columns})}, dtype));
  SCOPED_TRACE(str(dtype, a.sizes(), a.strides(), b.sizes(), b.strides(), addend.sizes(), addend.strides()));
  const Tensor exact = reference_mm(a, b);
  if (dice.between(0, 1) == 0) {
    EXPECT_SAME(mm(a, b), rounded(exact, dtype));
  } else {
    EXPECT_SAME(addmm(addend, a, b, 3, 2), rounded(exact * 2 + addend.to(exact.dtype()) * 3, dtype));
  }
}

TEST(Products, SmallShapesOfEveryDtype) {
  Dice dice(1);
  for (const ScalarType dtype : kAllDtypes) {
    if (dtype == kBool) continue;
    for (int round = 0; round < (isFloatingType(dtype) ? 90 : 20); ++round) {
      const auto size = [&] { return dice.between(1, dice.pick<int64_t>({2, 9, 20, 70})); };
      expect_addmm(dice, {size(), size(), size()}, dtype);
    }
  }
}

TEST(Products, ShapesThatNeedSeveralBlocks) {
  Dice dice(2);
  const Shape shapes[] = {{1, 4200, 37}, {3, 33, 3300}, {1700, 40, 5}, {8, 1100, 50},  {30, 410, 190}, {4200, 3, 20},
                          {20, 9, 2100}, {1, 30011, 1}, {3, 17000, 2}, {13, 1300, 14}, {2, 803, 170}};
  for (const ScalarType dtype : {kFloat, kFloat, kDouble, kBFloat16}) {
    for (const Shape shape : shapes) expect_addmm(dice, shape, dtype);
  }
  for (const ScalarType dtype : {kFloat, kHalf, kBFloat16}) expect_addmm(dice, {67, 259, 530}, dtype);
  for (const ScalarType dtype : {kHalf, kShort, kLong, kComplexFloat}) {
    for (const Shape shape : {Shape{27, 1030, 9}, Shape{2, 17000, 1}}) expect_addmm(dice, shape, dtype);
  }
}

TEST(Products, IntegersWrapOnEveryRoute) {
  Dice dice(9);
  for (const ScalarType dtype : {kByte, kChar, kShort, kInt, kLong}) {
    for (const auto [rows, depth, columns] : {Shape{2, 3, 2}, Shape{1, 777, 1}, Shape{1, 91, 53}, Shape{70, 45, 3}}) {
      const auto large = [&](IntArrayRef sizes) {
        return in_any_layout(dice, (dice.tensor(sizes, kLong, -99, 99) * 0x123456789ABCDEF).to(dtype));
      };
      const Tensor a = large({3, rows, depth}), b = large({3, depth, columns});
      EXPECT_SAME(bmm(a, b), (a.unsqueeze(3) * b.unsqueeze(1)).sum(2).to(dtype)) << dtype << ' ' << depth;
    }
  }
}

TEST(Products, ThreadsChangeNoBit) {
  Dice dice(3);
  for (const auto [rows, depth, columns] :
       {Shape{1, 801, 333}, Shape{7, 300, 411}, Shape{97, 500, 130}, Shape{1, 70000, 1}}) {
    for (const ScalarType dtype : {kFloat, kHalf}) {
      const Tensor a = dice.tensor({rows, depth}, dtype, -1, 1), b = dice.tensor({depth, columns}, dtype, -1, 1);
      for (const Tensor& right : {b, b.t().contiguous().t()}) {
        const ThreadCount one(1);
        const Tensor alone = mm(a, right);
        for (const int threads : {2, 6}) {
          const ThreadCount many(threads);
          EXPECT_TRUE(values(mm(a, right)) == values(alone)) << a.sizes() << b.sizes() << threads;
        }
      }
    }
  }
}

TEST(Products, MatmulBroadcastsBatches) {
  Dice dice(4);
  for (int round = 0; round < 120; ++round) {
    const ScalarType dtype = dice.pick<ScalarType>({kFloat, kFloat, kDouble, kHalf, kInt, kComplexDouble});
    std::vector<int64_t> left, right, batch;
    for (int64_t dims = dice.between(1, 4); dims > 0; --dims) {
      const int64_t size = dice.between(1, 3), owner = dice.between(0, 2);
      batch.push_back(size);
      left.push_back(owner == 1 ? 1 : size);
      if (owner != 2 || !right.empty()) right.push_back(owner == 2 ? 1 : size);
    }
    const auto size = [&] { return dice.between(1, dice.pick<int64_t>({1, 4, 18})); };
    const int64_t depth = size();
    left.insert(left.end(), {size(), depth});
    right.insert(right.end(), {depth, size()});
    const Tensor a = in_any_layout(dice, whole_numbers(dice, left, dtype)),
                 b = in_any_layout(dice, whole_numbers(dice, right, dtype));
    SCOPED_TRACE(str(dtype, a.sizes(), a.strides(), b.sizes(), b.strides()));
    EXPECT_SAME(matmul(a, b), reference_matmul(a, b, batch));
  }
}

TEST(Products, VectorsLeaveNoDimension) {
  Dice dice(5);
  const Tensor v = whole_numbers(dice, {19}, kFloat), w = whole_numbers(dice, {19}, kFloat);
  const Tensor stack = whole_numbers(dice, {2, 5, 19}, kFloat), matrix = stack[0],
               addend = whole_numbers(dice, {5}, kFloat);
  const Tensor column = reference_matmul(stack, v.unsqueeze(1), {2}).squeeze(2);
  EXPECT_SAME(matmul(stack, v), column);
  EXPECT_SAME(matmul(v, stack.mT()), column);
  EXPECT_SAME(linear(stack, v), column);
  EXPECT_SAME(mv(matrix, v), column[0]);
  EXPECT_SAME(linear(v, matrix, addend), column[0] + addend);
  EXPECT_SAME(addmv(addend, matrix, v, 0.5, -2), addend * 0.5 - column[0] * 2);
  EXPECT_SAME(dot(v, w), reference_matmul(v.unsqueeze(0), w.unsqueeze(1), {}).squeeze());
  EXPECT_SAME(matmul(v, w), dot(v, w));
  EXPECT_SAME(outer(v, addend), mm(v.unsqueeze(1), addend.unsqueeze(0)));
  EXPECT_SAME(inner(matrix, stack), reference_matmul(matrix, stack.flatten(0, 1).t(), {}).view({5, 2, 5}));
}

TEST(Products, BatchesWithAddends) {
  Dice dice(6);
  for (const auto [rows, depth, columns] : {Shape{3, 3, 3}, Shape{9, 21, 17}}) {
    const Tensor a = whole_numbers(dice, {150, rows, depth}, kFloat),
                 b = whole_numbers(dice, {150, depth, columns}, kFloat);
    const Tensor addend = whole_numbers(dice, {150, 1, columns}, kFloat), bias = addend[0][0];
    const Tensor product = reference_matmul(a, b, {150});
    EXPECT_SAME(bmm(a, b), product);
    EXPECT_SAME(baddbmm(addend, a, b, -1, 2), product * 2 - addend);
    EXPECT_SAME(baddbmm(addend.to(kHalf), a.to(kHalf), b.to(kHalf)), (product + addend).to(kHalf));
    EXPECT_SAME(addbmm(bias, a.slice(0, 0, 2), b.slice(0, 0, 2)), product[0] + product[1] + bias);
    const Tensor shared = reference_matmul(a, b[0], {150});
    EXPECT_SAME(linear(a, b[0].t().contiguous(), bias), shared + bias);
    EXPECT_SAME(linear(dice.scramble(a), b[0].t(), addend), shared + addend);
  }
}

TEST(Products, ComplexFactors) {
  const Tensor i = complex(zeros({2}), tensor({1.0F, 2.0F}));
  EXPECT_EQ(dot(i, i).item<std::complex<float>>(), std::complex<float>(-5));
  EXPECT_EQ(vdot(i, i).item<std::complex<float>>(), std::complex<float>(5));
  const std::complex<double> beta(0, 1), alpha(2, -1);
  EXPECT_SAME(addmm(i, i.unsqueeze(1), i.unsqueeze(0), beta, alpha), i * beta + outer(i, i) * alpha);
}

TEST(Products, LongSumsStayAccurate) {
  EXPECT_NEAR(dot(full({1 << 22}, 0.1F), ones({1 << 22})).item<double>(), 0.1 * (1 << 22), 5);
  for (const int64_t rows : {1, 20}) {
    EXPECT_SAME(mm(ones({rows, 3000}, kHalf), ones({3000, 40}, kHalf)), full({rows, 40}, 3000, kHalf));
  }
  const int64_t large = (int64_t{1} << 60) + 1;
  EXPECT_EQ(dot(tensor({large, large}), tensor({int64_t{3}, int64_t{-1}})).item<int64_t>(), 2 * large);
}

TEST(Products, NaNReachesOnlyItsRowAndColumn) {
  for (const auto [rows, depth, columns] : {Shape{3, 3, 3}, Shape{2, 37, 37}, Shape{37, 37, 37}}) {
    for (const bool transposed : {false, true}) {
      const Tensor a = ones({rows, depth}), b = transposed ? ones({columns, depth}).t() : ones({depth, columns});
      const Tensor want = full({rows, columns}, depth, kFloat);
      for (const Tensor& part : {a[1][0], b[depth - 1][2], want[1], want.select(1, 2)}) part.fill_(kNaN);
      EXPECT_SAME(mm(a, b), want);
    }
  }
}

// A contiguous copy whose last element is the last that may be read.
Tensor before_a_closed_page(const Tensor& tensor) {
  const auto page = static_cast<size_t>(getpagesize());
  const size_t open = (tensor.nbytes() / page + 1) * page;
  auto* start =
      static_cast<char*>(mmap(nullptr, open + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(start + open, page, PROT_NONE);
  const auto unmap = [=](void*) { munmap(start, open + page); };
  return from_blob(start + open - tensor.nbytes(), tensor.sizes(), unmap, tensor.options()).copy_(tensor);
}

TEST(Products, ReadNothingPastTheirInputs) {
  Dice dice(8);
  for (int round = 0; round < 200; ++round) {
    const ScalarType dtype = dice.pick<ScalarType>(kFloatingDtypes);
    const auto size = [&] { return dice.between(1, dice.pick<int64_t>({4, 12, 75})); };
    const int64_t rows = size(), depth = size(), columns = size();
    const Tensor a = whole_numbers(dice, {rows, depth}, dtype), b = whole_numbers(dice, {depth, columns}, dtype);
    const Tensor bias = whole_numbers(dice, {columns}, dtype);
    const Tensor right = round % 2 == 0 ? before_a_closed_page(b) : before_a_closed_page(b.t()).t();
    EXPECT_SAME(addmm(before_a_closed_page(bias), before_a_closed_page(a), right), addmm(bias, a, b));
  }
}

TEST(Products, ZeroSizesAndFactors) {
  for (const ScalarType dtype : {kLong, kFloat, kBFloat16}) {
    Tensor out = full({3, 4}, 9, dtype);
    EXPECT_SAME(addmm(out, empty({3, 0}, dtype), empty({0, 4}, dtype), 2), full({3, 4}, 18, dtype));
    EXPECT_SAME(mm_out(out, empty({3, 0}, dtype), empty({0, 4}, dtype)), zeros({3, 4}, dtype));
  }
  EXPECT_SAME(matmul(empty({0, 2, 3}), empty({3, 4})), empty({0, 2, 4}));
  EXPECT_SAME(dot(empty({0}), empty({0})), zeros({}));
  EXPECT_SAME(addmm(full({2, 2}, kNaN), eye(2), eye(2), 0), eye(2));
  EXPECT_SAME(addmm(full({2, 2}, kNaN), empty({2, 0}), empty({0, 2}), 0), zeros({2, 2}));
}

TEST(Products, MayWriteOverTheirInputs) {
  Dice dice(7);
  Tensor m = whole_numbers(dice, {40, 40}, kFloat);
  const Tensor square = mm(m, m), before = m.clone();
  EXPECT_SAME(mm_out(m, m, m), square);
  EXPECT_SAME(before.clone().addmm_(before, before), square + before);
}

TEST(Products, RefuseBadArguments) {
  const Tensor a = ones({2, 3});
  EXPECT_REFUSED(mm(a, a), "mm", "[2, 3] and [2, 3]");
  EXPECT_REFUSED(mm(a, ones({3})), "mm", "dimensions");
  EXPECT_REFUSED(mm(a, a.t().to(kDouble)), "Float", "Double");
  EXPECT_REFUSED(mm(a.to(kBool), a.t().to(kBool)), "Bool");
  EXPECT_REFUSED(addmm(a, a, a.t()), "addmm", "[2, 3]", "[2, 2]");
  EXPECT_REFUSED(addmm(ones({2}, kInt), a.to(kInt), a.t().to(kInt), 1e30), "1e+30");
  EXPECT_REFUSED(bmm(ones({1, 2, 3}), ones({2, 3, 2})), "bmm", "[1, 2, 3]");
  EXPECT_REFUSED(matmul(ones({3, 2, 3}), ones({2, 3, 2})), "matmul");
  EXPECT_REFUSED(matmul(a, ones({})), "at least 1 dimension");
  EXPECT_REFUSED(linear(a, a.t()), "linear", "[3, 2] transposed");
  EXPECT_REFUSED(linear(a, a, ones({2}, kDouble)), "linear", "Double");
  EXPECT_REFUSED(dot(ones({2}), ones({3})), "dot", "[2] and [3]");
}

TEST(Context, AllowsTf32OnlyWhenAsked) {
  Context& context = globalContext();
  EXPECT_FALSE(context.allowTF32CuBLAS() || context.allowTF32CuDNN());
  context.setFloat32MatmulPrecision("high");
  EXPECT_REFUSED(context.setFloat32MatmulPrecision("low"), "'low'");
  EXPECT_TRUE(context.allowTF32CuBLAS() && !context.allowTF32CuDNN());
  context.setAllowTF32CuBLAS(false);
}

}  // namespace
}  // namespace wick::test
