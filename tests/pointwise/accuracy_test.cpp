// Each mathematical function against a wider reference, over the whole range of its argument.
#include <bit>
#include <cmath>
#include <numbers>

#include "support/testing.h"

namespace wick {
namespace {

using Exact = long double;

struct UnaryCase {
  const char* name;
  Tensor (*op)(const Tensor&);
  Exact (*reference)(Exact);
  double max_ulp;
};

const UnaryCase kUnaryCases[] = {
    {"exp", exp, expl, 1.5},       {"exp2", exp2, exp2l, 1.5},      {"expm1", expm1, expm1l, 2.5},
    {"log", log, logl, 2},         {"log2", log2, log2l, 3},        {"log10", log10, log10l, 3},
    {"log1p", log1p, log1pl, 2.5}, {"sqrt", sqrt, sqrtl, 0.501},    {"sin", sin, sinl, 4},
    {"cos", cos, cosl, 4},         {"tan", tan, tanl, 8},           {"asin", asin, asinl, 4},
    {"acos", acos, acosl, 4},      {"atan", atan, atanl, 4},        {"sinh", sinh, sinhl, 4},
    {"cosh", cosh, coshl, 2.5},    {"tanh", tanh, tanhl, 4},        {"asinh", asinh, asinhl, 4},
    {"acosh", acosh, acoshl, 4},   {"atanh", atanh, atanhl, 4},     {"erf", erf, erfl, 3},
    {"erfc", erfc, erfcl, 7},      {"floor", floor, floorl, 0},     {"ceil", ceil, ceill, 0},
    {"trunc", trunc, truncl, 0},   {"round", round, nearbyintl, 0},
};

struct BinaryCase {
  const char* name;
  Tensor (*op)(const Tensor&, const Tensor&);
  Exact (*reference)(Exact, Exact);
  double max_ulp;
};

const BinaryCase kBinaryCases[] = {
    {"pow", pow, powl, 2}, {"atan2", atan2, atan2l, 4}, {"hypot", hypot, hypotl, 2}, {"fmod", fmod, fmodl, 0}};

template <class T>
class Accuracy : public testing::Test {
 protected:
  using Limits = std::numeric_limits<T>;

  static std::vector<T> special_values() {
    std::vector<T> result = {NAN};
    for (const T magnitude : {T(0), T(0.5), T(1), T(2), T(3), T(2.5), Limits::denorm_min(), Limits::min(),
                              Limits::max(), Limits::infinity()}) {
      result.insert(result.end(), {magnitude, -magnitude});
    }
    return result;
  }

  // Any bits at all, everyday sizes, the edges of overflow, and numbers near 1 and near the zeros of sine and cosine.
  static T draw(test::Dice& dice) {
    using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
    switch (dice.bits() % 6) {
      case 0: return std::bit_cast<T>(static_cast<Bits>(dice.bits()));
      case 1: return static_cast<T>(dice.uniform(-1.1, 1.1) * Limits::max_exponent);
      case 2: return static_cast<T>(1 + std::ldexp(dice.uniform(-1, 1), -static_cast<int>(dice.between(0, 30))));
      case 3:
        return static_cast<T>(static_cast<Exact>(dice.between(-30000, 30000) >> dice.between(0, 12)) *
                              std::numbers::pi_v<Exact> / 2);
      default: return static_cast<T>(std::ldexp(dice.uniform(-1, 1), static_cast<int>(dice.between(-4, 5))));
    }
  }

  static double ulp_error(T got, Exact want) {
    const auto rounded = static_cast<T>(want);
    if (std::isnan(want) || std::isnan(got)) return std::isnan(want) && std::isnan(got) ? 0 : INFINITY;
    if (want == 0) return got == 0 && std::signbit(got) == std::signbit(want) ? 0 : INFINITY;
    if (std::isinf(rounded) && got == rounded) return 0;
    const int exponent = std::clamp(std::ilogb(want), Limits::min_exponent - 1, Limits::max_exponent - 1);
    return static_cast<double>(std::ldexp(std::abs(got - want), Limits::digits - 1 - exponent));
  }

  static Tensor over(std::vector<T>& values) { return from_blob(values.data(), {std::ssize(values)}, dtype_of<T>); }
};
using Floats = testing::Types<float, double>;
TYPED_TEST_SUITE(Accuracy, Floats);

TYPED_TEST(Accuracy, UnaryFunctionsHoldTheirBounds) {
  test::Dice dice(3);
  std::vector<TypeParam> x = this->special_values();
  while (x.size() < 30000) x.push_back(this->draw(dice));
  for (const UnaryCase& each : kUnaryCases) {
    const Tensor result = each.op(this->over(x));
    const auto* got = result.data_ptr<TypeParam>();
    std::pair<double, size_t> worst;
    for (size_t i = 0; i < x.size(); ++i) worst = std::max(worst, {this->ulp_error(got[i], each.reference(x[i])), i});
    EXPECT_LE(worst.first, each.max_ulp) << each.name << "(" << x[worst.second] << ") = " << got[worst.second];
  }
}

TYPED_TEST(Accuracy, BinaryFunctionsHoldTheirBounds) {
  test::Dice dice(4);
  std::vector<TypeParam> x, y;
  for (const TypeParam a : this->special_values()) {
    for (const TypeParam b : this->special_values()) x.push_back(a), y.push_back(b);
  }
  while (x.size() < 30000)
    x.push_back(this->draw(dice)), y.push_back(x.size() % 5 == 0 ? std::round(this->draw(dice)) : this->draw(dice));
  for (const BinaryCase& each : kBinaryCases) {
    const Tensor result = each.op(this->over(x), this->over(y));
    const auto* got = result.data_ptr<TypeParam>();
    std::pair<double, size_t> worst;
    for (size_t i = 0; i < x.size(); ++i)
      worst = std::max(worst, {this->ulp_error(got[i], each.reference(x[i], y[i])), i});
    EXPECT_LE(worst.first, each.max_ulp) << each.name << "(" << x[worst.second] << ", " << y[worst.second]
                                         << ") = " << got[worst.second];
  }
}

// The rare paths are taken for a whole vector, so this is where a neighbour could change a result.
TYPED_TEST(Accuracy, AValueDoesNotDependOnItsNeighbours) {
  test::Dice dice(5);
  const Tensor ordinary = dice.tensor({203}, dtype_of<TypeParam>, 0.01, 0.99);
  const Tensor among_strangers = stack({ordinary, full_like(ordinary, NAN), full_like(ordinary, -1e30)}, 1);
  for (const UnaryCase& each : kUnaryCases)
    EXPECT_SAME(each.op(among_strangers).select(1, 0), each.op(ordinary)) << each.name;
  EXPECT_SAME(among_strangers.pow(1.7).select(1, 0), ordinary.pow(1.7));
  EXPECT_SAME(gelu(among_strangers).select(1, 0), gelu(ordinary));
}

TYPED_TEST(Accuracy, LogarithmsOfPowersAreExact) {
  const Tensor powers = arange(11, dtype_of<TypeParam>);
  EXPECT_SAME(log10(pow(10, powers.to(kLong)).to(powers.dtype())), powers);
  EXPECT_SAME(log2(exp2(powers * -13)), powers * -13);
}

TEST(DoublePowers, AreExactWhereTheyCanBeAndCloseElsewhere) {
  const Tensor bases = arange(-40, 41).unsqueeze(1), exponents = arange(10);
  EXPECT_SAME(pow(bases.to(kDouble), exponents.to(kDouble)), pow(bases, exponents).to(kDouble));
  // A base near 1 and a result near the ends of the range ask the most of the logarithm.
  test::Dice dice(7);
  const Tensor x = dice.tensor({20000}, kDouble, 0.6, 1.6), y = dice.tensor({20000}, kDouble, -700, 700) / x.log();
  const std::vector<double> xs = test::values(x), ys = test::values(y), got = test::values(pow(x, y));
  for (size_t i = 0; i < got.size(); ++i) {
    const Exact want = powl(xs[i], ys[i]);
    ASSERT_LE(std::ldexp(std::abs(got[i] - want), 52 - std::ilogb(want)), 1.5) << xs[i] << " " << ys[i];
  }
}

TYPED_TEST(Accuracy, ActivationsMatchTheirDefinitions) {
  const struct {
    const char* name;
    Tensor (*op)(const Tensor&);
    Exact (*reference)(Exact);
  } cases[] = {
      {"sigmoid", sigmoid, [](Exact x) { return 1 / (1 + expl(-x)); }},
      {"silu", silu, [](Exact x) { return x / (1 + expl(-x)); }},
      {"mish", mish, [](Exact x) { return x * tanhl(log1pl(expl(x))); }},
      {"softplus", [](const Tensor& x) { return softplus(x); }, [](Exact x) { return log1pl(expl(x)); }},
      {"elu", [](const Tensor& x) { return elu(x); }, [](Exact x) { return x > 0 ? x : expm1l(x); }},
      {"gelu", [](const Tensor& x) { return gelu(x); }, [](Exact x) { return x * erfcl(-x / sqrtl(2)) / 2; }},
      {"gelu tanh", [](const Tensor& x) { return gelu(x, "tanh"); },
       [](Exact x) { return x / (1 + expl(-sqrtl(8 / std::numbers::pi_v<Exact>) * (x + 0.044715L * x * x * x))); }},
  };
  const Tensor inputs = linspace(-9, 9, 4000, dtype_of<TypeParam>);
  for (const auto& each : cases) {
    const std::vector<double> x = test::values(inputs), got = test::values(each.op(inputs));
    for (size_t i = 0; i < x.size(); ++i) {
      // In the tails, rounding the argument of the exponential costs this much.
      ASSERT_LE(this->ulp_error(static_cast<TypeParam>(got[i]), each.reference(x[i])), 8 + 2.5 * x[i] * x[i])
          << each.name << "(" << x[i] << ")";
    }
  }
}

TYPED_TEST(Accuracy, ComplexFunctionsMatchTheStandardLibrary) {
  using Z = std::complex<double>;
  const std::pair<Tensor (*)(const Tensor&), Z (*)(Z)> cases[] = {
      {exp, [](Z z) { return std::exp(z); }},     {log, [](Z z) { return std::log(z); }},
      {sqrt, [](Z z) { return std::sqrt(z); }},   {sin, [](Z z) { return std::sin(z); }},
      {cos, [](Z z) { return std::cos(z); }},     {tan, [](Z z) { return std::tan(z); }},
      {asin, [](Z z) { return std::asin(z); }},   {acos, [](Z z) { return std::acos(z); }},
      {atan, [](Z z) { return std::atan(z); }},   {asinh, [](Z z) { return std::asinh(z); }},
      {acosh, [](Z z) { return std::acosh(z); }}, {atanh, [](Z z) { return std::atanh(z); }},
      {log10, [](Z z) { return std::log10(z); }}, {tanh, [](Z z) { return std::tanh(z); }},
      {reciprocal, [](Z z) { return 1.0 / z; }},  {square, [](Z z) { return z * z; }},
  };
  const Tensor inputs = test::Dice(6).tensor({301}, toComplexType(dtype_of<TypeParam>));
  for (const auto& [op, reference] : cases) {
    std::vector<Z> want;
    for (const Scalar& z : test::elements(inputs)) want.push_back(reference(z.toComplexDouble()));
    EXPECT_CLOSE(op(inputs), tensor(want, inputs.options()), 16 * std::numeric_limits<TypeParam>::epsilon(), 0);
  }
}

}  // namespace
}  // namespace wick
