// Reductions and scans against plain loops, and their hard cases.
#include <algorithm>
#include <cmath>
#include <complex>
#include <span>

#include "support/testing.h"

namespace wick::test {
namespace {

using Dims = std::vector<int64_t>;
using Slice = std::span<const double>;

double total(Slice slice, double (*term)(double)) {
  long double sum = 0;
  for (const double x : slice) sum += term(x);
  return static_cast<double>(sum);
}
double sum_of(Slice slice) {
  return total(slice, [](double x) { return x; });
}
double mean_of(Slice slice) { return sum_of(slice) / static_cast<double>(slice.size()); }
double variance_of(Slice slice) {
  const double mean = mean_of(slice);
  double squares = 0;
  for (const double x : slice) squares += (x - mean) * (x - mean);
  return squares / static_cast<double>(slice.size());
}
double nonzero_in(Slice slice) {
  return total(slice, [](double x) { return x != 0 ? 1.0 : 0.0; });
}

// The reference applied to each slice, flat.
Tensor by_loops(const Tensor& input, const Dims& dims, double (*reference)(Slice)) {
  Dims order;
  int64_t length = 1;
  for (int64_t d = 0; d < input.dim(); ++d) {
    std::ranges::count(dims, d) == 0 ? order.push_back(d) : void(length *= input.size(d));
  }
  order.insert(order.end(), dims.begin(), dims.end());
  const Tensor ordered = input.permute(order).to(kDouble).contiguous(), result = empty(input.numel() / length, kDouble);
  for (int64_t i = 0; i < result.numel(); ++i) {
    result.data_ptr<double>()[i] = reference(Slice(ordered.data_ptr<double>() + i * length, length));
  }
  return result;
}

double tolerance(ScalarType dtype) {
  return dtype == kDouble ? 1e-12 : dtype == kFloat ? 2e-6 : isFloatingType(dtype) ? 8e-3 : 0;
}

struct Case {
  const char* name;
  bool floating_only;
  Tensor (*op)(const Tensor&, const Dims&);
  double (*reference)(Slice);
};

#define OP(...) [](const Tensor& x, const Dims& dims) { return __VA_ARGS__; }
#define REFERENCE(...) [](Slice s) -> double { return __VA_ARGS__; }
const Case kCases[] = {
    {"sum", false, OP(x.sum(dims)), sum_of},
    {"nansum", false, OP(x.nansum(dims)), sum_of},
    {"mean", true, OP(x.mean(dims)), mean_of},
    {"amax", false, OP(x.amax(dims)), REFERENCE(std::ranges::max(s))},
    {"amin", false, OP(x.amin(dims)), REFERENCE(std::ranges::min(s))},
    {"all", false, OP(x.all(dims)), REFERENCE(nonzero_in(s) == static_cast<double>(s.size()))},
    {"any", false, OP(x.any(dims)), REFERENCE(nonzero_in(s) > 0)},
    {"count_nonzero", false, OP(x.count_nonzero(dims)), nonzero_in},
    {"var", true, OP(x.var(dims, false)), variance_of},
    {"std", true, OP(x.std(dims, false)), REFERENCE(std::sqrt(variance_of(s)))},
    {"var_mean", true, OP(std::get<1>(var_mean(x, dims, false))), mean_of},
    {"1-norm", true, OP(x.norm(1, dims)), REFERENCE(total(s, std::fabs))},
    {"2-norm", true, OP(x.norm(2, dims)), REFERENCE(std::sqrt(total(s, [](double x) { return x * x; })))},
    {"3-norm", true, OP(x.norm(3, dims)),
     REFERENCE(std::cbrt(total(s, [](double x) { return std::fabs(x * x * x); })))},
    {"max norm", true, OP(x.norm(INFINITY, dims)), REFERENCE(std::fmax(std::ranges::max(s), -std::ranges::min(s)))},
    {"logsumexp", true, OP(x.logsumexp(dims)), REFERENCE(std::log(total(s, std::exp)))},
};

void expect_all_cases(const Tensor& x, const Dims& dims) {
  SCOPED_TRACE(str(x.scalar_type(), " sizes ", x.sizes(), " strides ", x.strides(), " dims ", IntArrayRef(dims)));
  for (const Case& c : kCases) {
    if (c.floating_only && !x.is_floating_point()) continue;
    const Tensor got = c.op(x, dims).flatten();
    const double error = tolerance(got.scalar_type());
    EXPECT_CLOSE(got, by_loops(x, dims, c.reference).to(got.scalar_type()), error, 8 * error) << c.name;
  }
  if (dims.size() != 1 && std::ssize(dims) != x.dim()) return;
  const std::optional<int64_t> dim = dims.size() == 1 ? std::optional(dims[0]) : std::nullopt;
  EXPECT_SAME(x.argmax(dim).flatten(), by_loops(x, dims, REFERENCE(std::ranges::max_element(s) - s.begin())).to(kLong));
  EXPECT_SAME(x.argmin(dim).flatten(), by_loops(x, dims, REFERENCE(std::ranges::min_element(s) - s.begin())).to(kLong));
  if (dim) {
    EXPECT_SAME(std::get<0>(x.max(*dim)), x.amax(*dim));
  }
}

TEST(Reductions, MatchLoopsForAnyDtypeDimsAndStrides) {
  Dice dice(1);
  for (int round = 0; round < 150; ++round) {
    Tensor x = dice.tensor(dice.sizes(4, 1200), dice.pick<ScalarType>(kRealDtypes), -1, 4);
    if (x.dim() == 0) continue;
    if (round % 2 == 0) x = dice.scramble(x);
    if (round % 7 == 0) x = x.narrow(dice.between(0, x.dim() - 1), 0, 1).expand_as(x);
    Dims dims;
    for (int64_t d = 0; d < x.dim(); ++d) {
      if (dice.between(0, 1) == 0 || (dims.empty() && d == x.dim() - 1)) dims.push_back(d);
    }
    expect_all_cases(x, dims);
  }
}

TEST(Reductions, MatchLoopsForWideNarrowAndLongShapes) {
  Dice dice(2);
  for (const Dims& sizes : {Dims{4500, 3}, {2, 8300}, {70, 131}, {1030, 9}, {260, 2, 17}}) {
    for (const ScalarType dtype :
         {kFloat, dice.pick<ScalarType>({kDouble, kBFloat16}), dice.pick<ScalarType>({kBool, kByte, kInt})}) {
      const Tensor x = dice.tensor(sizes, dtype, -1, 4);
      for (int64_t d = 0; d < x.dim(); ++d) expect_all_cases(x, {d});
    }
  }
}

TEST(Reductions, GiveTheSameBitsOnAnyNumberOfThreads) {
  const Tensor numbers = Dice(3).tensor({300'300});
  for (const Dims& sizes : {Dims{1, -1}, {-1, 3}, {3, -1}, {-1, 700}}) {
    for (const int64_t dim : {0, 1}) {
      const Tensor x = numbers.view(sizes);
      const auto run = [&](int threads) {
        const ThreadCount count(threads);
        return cat(
            {x.sum(dim), x.var(dim, false), x.logsumexp(dim), x.argmax(dim).to(kFloat), x.cumsum(dim).select(dim, -1)});
      };
      EXPECT_TRUE(run(1).equal(run(5))) << x.sizes() << " along " << dim;
    }
  }
}

TEST(Reductions, StayAccurateAtAnyLength) {
  const Tensor tenths = full({3 << 21}, 0.1);
  const double tenth = 0.1F, count = 3 << 21;
  EXPECT_NEAR(tenths.sum().item<double>() / count, tenth, 1e-7);
  EXPECT_NEAR(tenths.norm().item<double>() / std::sqrt(count), tenth, 1e-7);
  EXPECT_NEAR(tenths.cumsum(0)[-1].item<double>() / count, tenth, 1e-8);
  for (const int64_t width : {3, 192}) EXPECT_CLOSE(tenths.view({-1, width}).mean(0), full({width}, 0.1), 1e-6, 0);
  EXPECT_EQ(ones({3000}, kHalf).sum().item<double>(), 3000);
  EXPECT_EQ(ones({100'003}, kBool).sum().item<int64_t>(), 100'003);
}

TEST(Reductions, VarianceSurvivesALargeMean) {
  const Tensor x = Dice(4).tensor({300, 70}) + 1e6;
  for (const int64_t dim : {0, 1}) EXPECT_CLOSE(x.var(dim, false), by_loops(x, {dim}, variance_of).to(kFloat), 2e-6, 0);
}

TEST(Reductions, ResultsThatFitAreFound) {
  for (const auto& [dtype, scale] : {std::pair{kFloat, 1e25}, {kFloat, 1e-30}, {kDouble, 1e200}, {kDouble, 1e-200}}) {
    const Tensor x = (tensor({3.0, 0.0, -4.0}, kDouble) * scale).to(dtype);
    EXPECT_NEAR(x.norm().item<double>() / scale, 5, 1e-5);
    EXPECT_NEAR(x.norm(3).item<double>() / scale, std::cbrt(91), 1e-5);
  }
  EXPECT_CLOSE(tensor({1e25F, -1e25F}).std(false), scalar_tensor(1e25), 1e-6, 0);
  EXPECT_CLOSE(full({40}, 3e38).mean(), scalar_tensor(3e38), 1e-6, 0);
  EXPECT_SAME(zeros({9}, kDouble).norm(), zeros({}, kDouble));
  EXPECT_CLOSE(tensor({1000.0F, -1000.0F, 1000.0F}).logsumexp(0), scalar_tensor(1000 + std::log(2)), 1e-7, 0);
}

TEST(Reductions, NormsOfOtherOrders) {
  const Tensor x = tensor({1.0F, -4.0F, 4.0F});
  EXPECT_SAME(linalg_vector_norm(x, 0), scalar_tensor(3));
  EXPECT_SAME(linalg_vector_norm(x, -INFINITY), scalar_tensor(1));
  EXPECT_CLOSE(linalg_vector_norm(x, -1), scalar_tensor(1 / 1.5), 1e-6, 0);
  EXPECT_CLOSE(linalg_vector_norm(x, 0.5, {}, true, kDouble), full({1}, 25, kDouble), 1e-14, 0);
  EXPECT_SAME(tensor({INFINITY, 1.0F, -INFINITY}).norm(3), scalar_tensor(INFINITY));
  EXPECT_SAME(tensor({0.0F, 1.0F}).norm(-2), scalar_tensor(0));
}

TEST(Reductions, NanWinsAndTiesGoToTheFirst) {
  for (const int64_t length : {3, 8, 67, 259, 5000}) {
    for (const int64_t place : {int64_t{0}, length / 2, length - 1}) {
      for (const float special : {NAN, INFINITY}) {
        const Tensor rows = full({17, length}, -INFINITY), want = full({17}, special);
        rows.slice(1, place, length, 2) = special;
        for (const Tensor& x : {rows, rows.t().contiguous().t()}) {
          EXPECT_SAME(x.argmax(1), full({17}, place, kLong));
          EXPECT_SAME((-x).argmin(1), full({17}, place, kLong));
          EXPECT_SAME(x.amax(1), want);
          EXPECT_SAME((-x).amin(1), -want);
          EXPECT_SAME(x.logsumexp(1), want);
        }
      }
    }
    EXPECT_SAME(full({length}, -INFINITY).argmax(), zeros({}, kLong));
    EXPECT_SAME(full({length}, -INFINITY).logsumexp(0), scalar_tensor(-INFINITY));
  }
  EXPECT_FALSE(std::signbit(tensor({1.0F, NAN, 2.0F}).max().item<float>()));
  EXPECT_SAME(tensor({1.0F, NAN, 2.0F}).nansum(), scalar_tensor(3));
}

TEST(Reductions, PositionsPastWhatAFloatCounts) {
  const Tensor x = zeros({(1 << 24) + 3}, kByte);
  x[(1 << 24) + 1] = 1;
  EXPECT_EQ(x.argmax().item<int64_t>(), (1 << 24) + 1);
}

TEST(Reductions, MoreElementsThanAnIntCounts) {
  const int64_t width = (1 << 30) + 5;
  EXPECT_EQ(ones({2, 1}, kBool).expand({2, width}).sum().item<int64_t>(), 2 * width);
}

TEST(Reductions, OverNothing) {
  const Tensor x = empty({0, 2});
  EXPECT_SAME(x.sum(0), zeros({2}));
  EXPECT_SAME(x.prod(0), ones({2}));
  EXPECT_SAME(x.mean(0), full({2}, NAN));
  EXPECT_SAME(x.var(0), full({2}, NAN));
  EXPECT_SAME(x.norm(), zeros({}));
  EXPECT_SAME(x.all(0), ones({2}, kBool));
  EXPECT_SAME(x.any(), zeros({}, kBool));
  EXPECT_SAME(x.logsumexp(0), full({2}, -INFINITY));
  EXPECT_SAME(x.amax(1), empty({0}));
  EXPECT_SAME(x.cumsum(0), x);
  EXPECT_REFUSED(x.amax(0), "amax", "size 0");
  EXPECT_REFUSED(x.argmin(), "argmin", "size 0");
}

TEST(Reductions, ShapesDtypesAndOverloads) {
  const Tensor x = arange(1, 7, kInt).view({2, 3}), real = x.to(kFloat);
  EXPECT_SAME(x.sum(-1, true), tensor({6, 15}, kLong).view({2, 1}));
  EXPECT_SAME(x.prod(0), tensor({4, 10, 18}, kLong));
  EXPECT_SAME(real.prod(), scalar_tensor(720));
  EXPECT_SAME((real + 0.9).sum(kInt), scalar_tensor(21, kInt));
  EXPECT_SAME(x.mean(kDouble), scalar_tensor(3.5, kDouble));
  EXPECT_SAME(x.trace(), scalar_tensor(6, kLong));
  EXPECT_SAME(x.to(kByte).all(), ones({}, kByte));
  EXPECT_SAME(x.any(IntArrayRef()), ones({2, 3}, kBool));
  EXPECT_SAME(real.var(1), ones({2}));
  EXPECT_SAME(wick::std(real, 1), ones({2}));
  EXPECT_SAME(real.var(IntArrayRef{1}, Scalar(2)), full({2}, 2.0));
  EXPECT_SAME(std::get<1>(x.aminmax()), x.max());
  EXPECT_SAME(x[0][1].sum(0), scalar_tensor(2, kLong));
  EXPECT_TRUE(real.allclose(real + 1e-6) && !real.allclose(real + 1e-3));
  EXPECT_TRUE(x.equal(x.clone()) && !x.equal(x + 1) && !x.equal(x.t()));

  Tensor values = empty({0}, kInt), indices = empty({0}, kLong);
  min_out(values, indices, -x, 1);
  EXPECT_SAME(values, tensor({-3, -6}, kInt));
  EXPECT_SAME(indices, tensor({2, 2}, kLong));
  Tensor wide = empty({0});
  EXPECT_SAME(sum_out(wide, full({2}, 60'000, kHalf), 0), scalar_tensor(120'000));
}

TEST(Reductions, OfComplexNumbers) {
  using Z = std::complex<float>;
  const Tensor z = complex(tensor({1.0F, 0.0F, 2.0F}), tensor({2.0F, 4.0F, 0.0F}));
  EXPECT_EQ(z.sum().item<Z>(), Z(3, 6));
  EXPECT_EQ(z.mean(0).item<Z>(), Z(1, 2));
  EXPECT_EQ(z.prod().item<Z>(), Z(-16, 8));
  EXPECT_EQ(z.cumsum(0)[1].item<Z>(), Z(1, 6));
  EXPECT_EQ(z.cumprod(0)[1].item<Z>(), Z(-8, 4));
  EXPECT_CLOSE(z.norm(), scalar_tensor(5), 1e-6, 0);
  EXPECT_CLOSE(z.var(), scalar_tensor(5), 1e-6, 0);
  EXPECT_CLOSE(z.logsumexp(0), z.exp().sum().log(), 1e-5, 0);
  EXPECT_SAME(z.count_nonzero(), scalar_tensor(3, kLong));
}

TEST(Reductions, RefuseBadArguments) {
  const Tensor x = ones({2, 3});
  EXPECT_REFUSED(x.sum(2), "sum", "out of range");
  EXPECT_REFUSED(x.sum({1, -1}), "sum");
  EXPECT_REFUSED(x.to(kInt).mean(), "mean", "Int");
  EXPECT_REFUSED(x.to(kLong).std(), "std", "Long");
  EXPECT_REFUSED(x.to(kComplexFloat).max(), "max", "ComplexFloat");
  EXPECT_REFUSED(linalg_vector_norm(x, 2, {}, false, kHalf), "narrower");
  EXPECT_REFUSED(x[0].trace(), "trace", "matrix");
}

TEST(Scans, MatchLoops) {
  Dice dice(5);
  for (int round = 0; round < 80; ++round) {
    const Dims sizes = round == 0 ? Dims{70'001} : round == 1 ? Dims{3, 600} : dice.sizes(3, 300);
    const Tensor x = dice.scramble(dice.tensor(sizes, dice.pick<ScalarType>(kRealDtypes), -1.5, 1.5));
    if (x.dim() == 0) continue;
    const int64_t dim = round < 2 ? 0 : dice.between(0, x.dim() - 1), length = x.size(dim);
    for (const bool multiplies : {false, true}) {
      const Tensor want = x.transpose(dim, -1).to(kDouble, false, true).contiguous();
      double* data = want.data_ptr<double>();
      for (int64_t i = 0, n = want.numel(); i < n; ++i) {
        if (i % length != 0) data[i] = multiplies ? data[i] * data[i - 1] : data[i] + data[i - 1];
      }
      const ScalarType dtype = x.is_floating_point() ? x.scalar_type() : kLong;
      EXPECT_CLOSE(multiplies ? x.cumprod(dim) : x.cumsum(dim), want.transpose(dim, -1).to(dtype), tolerance(dtype),
                   10 * tolerance(dtype))
          << x.scalar_type() << x.sizes() << " along " << dim;
    }
  }
}

}  // namespace
}  // namespace wick::test
