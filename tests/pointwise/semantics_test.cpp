// What pointwise ops give at the edges: integers, wide scalars, infinities, aliasing and bad arguments.
#include <wick/autograd/autograd.h>

#include <bit>
#include <cmath>
#include <numeric>

#include "support/testing.h"

namespace wick {
namespace {

// Long enough for whole vectors and a tail.
Tensor many(const TensorData& values, ScalarType dtype = kFloat) { return tensor(values, dtype).repeat({67}); }

TEST(Integers, DivisionMatchesTheLanguageInEveryWidth) {
  test::Dice dice(1);
  for (const ScalarType dtype : test::kIntegerDtypes) {
    std::vector<int64_t> a, b;
    for (int i = 0; i < 500; ++i) {
      for (auto* list : {&a, &b}) list->push_back(static_cast<int64_t>(dice.bits()) >> dice.between(1, 62));
    }
    const Tensor x = tensor(a).to(dtype), y = tensor(b).to(dtype);
    y.masked_fill_(y == 0, 3);
    const std::vector<Scalar> xs = test::elements(x), ys = test::elements(y);
    std::vector<int64_t> truncated, floored;
    for (size_t i = 0; i < xs.size(); ++i) {
      const auto [quotient, rest] = std::div(xs[i].toLong(), ys[i].toLong());
      truncated.push_back(quotient);
      floored.push_back(rest != 0 && (rest < 0) != (ys[i].toLong() < 0) ? quotient - 1 : quotient);
    }
    EXPECT_SAME(div(x, y, "trunc"), tensor(truncated).to(dtype));
    EXPECT_SAME(floor_divide(x, y), tensor(floored).to(dtype));
    EXPECT_SAME(fmod(x, y), x - y * tensor(truncated).to(dtype));
    EXPECT_SAME(x % y, x - y * tensor(floored).to(dtype));
  }
}

TEST(Integers, NoInputTraps) {
  EXPECT_SAME(div(many({INT32_MIN, 9}, kInt), -1, "trunc"), many({INT32_MIN, -9}, kInt));
  EXPECT_SAME(floor_divide(many({INT64_MIN}, kLong), -1), many({INT64_MIN}, kLong));
  EXPECT_SAME(many({INT64_MIN}, kLong) % -1, many({0}, kLong));
  const Tensor x = arange(100);
  EXPECT_REFUSED(x.remainder_(x.flip(0)), "remainder_", "ZeroDivisionError");
  EXPECT_REFUSED(x.floor_divide_(0), "ZeroDivisionError");
  EXPECT_SAME(x, arange(100));
}

TEST(Integers, ShiftsPastTheWidthShiftEverythingOut) {
  for (const ScalarType dtype : test::kIntegerDtypes) {
    const auto width = static_cast<int>(8 * elementSize(dtype));
    const Tensor counts = many({2, width, width + 1, 127, -1}, dtype);
    EXPECT_SAME(bitwise_left_shift(5, counts), many({20, 0, 0, 0, 0}, dtype));
    EXPECT_SAME(bitwise_right_shift(20, counts), many({5, 0, 0, 0, 0}, dtype));
    if (dtype == kByte) continue;
    EXPECT_SAME(bitwise_right_shift(-20, counts), many({-5, -1, -1, -1, -1}, dtype));
  }
}

TEST(Integers, BytesWrapAsWiderOnesWould) {
  for (const ScalarType dtype : {kByte, kChar}) {
    const Tensor a = arange(256).to(dtype), b = a.unsqueeze(1), wide = a.to(kLong), column = b.to(kLong);
    EXPECT_SAME(add(a * b, b, 3), (wide * column + 3 * column).to(dtype));
    EXPECT_SAME(bitwise_left_shift(a, b), bitwise_left_shift(wide, column).to(dtype));
    EXPECT_SAME(bitwise_right_shift(a, b), bitwise_right_shift(wide, column).to(dtype));
    EXPECT_SAME(signbit(a), signbit(a.to(kFloat)));
    EXPECT_SAME(a.pow(0.5), a.to(kFloat).sqrt());
  }
}

TEST(Integers, OfAnyLengthBecomeTheNearestFloat) {
  for (const int bits : {24, 31, 32, 51, 62}) {
    for (const int64_t sign : {1, -1}) {
      // The values cross the power of two in the middle of a vector.
      const Tensor values = (arange(-1045, 45) + (int64_t{1} << bits)) * sign, floats = values.to(kFloat);
      for (int64_t i = 0; i < values.numel(); ++i)
        ASSERT_EQ(floats[i].item<float>(), static_cast<float>(values[i].item<int64_t>())) << bits << ' ' << i;
    }
  }
}

TEST(Integers, OnlyZerosBecomeFalse) {
  const Tensor places = arange(256 * 8), bits = bitwise_right_shift(floor_divide(places, 8), places % 8) % 2;
  const Tensor is_set = bits == 1, zeros = zeros_like(bits, kDouble);
  for (const int64_t value : {int64_t{1}, int64_t{1} << 32, INT64_MIN}) EXPECT_SAME((bits * value).to(kBool), is_set);
  for (const double value : {-1.0, 5e-324, double{NAN}})
    EXPECT_SAME(zeros.neg().masked_fill(is_set, value).to(kBool), is_set);
}

TEST(Integers, PowersAreExact) {
  EXPECT_SAME(many({3, -3, 1, 0}, kLong).pow(39), many({4052555153018976267, -4052555153018976267, 1, 0}, kLong));
  EXPECT_SAME(pow(many({2, 1, -1, -1, 0}, kInt), many({-1, -5, -3, -2, 0}, kInt)), many({0, 1, -1, 1, 1}, kInt));
  EXPECT_REFUSED(arange(3).pow(-1), "pow", "negative");
}

TEST(Bools, StayZeroOrOne) {
  const Tensor a = many({true, true, false}, kBool), b = many({true, false, false}, kBool);
  EXPECT_SAME((a + b).view(kByte), many({1, 1, 0}, kByte));
  EXPECT_SAME(~b, many({false, true, true}, kBool));
  EXPECT_SAME(logical_xor(many({0.5, NAN, 0.0}), many({256, 0, 0}, kInt)), many({false, true, false}, kBool));
  EXPECT_REFUSED(a - b, "sub", "Bool");
}

TEST(Scalars, KeepTheirValueWhereTheDtypeCannotHoldIt) {
  const Tensor bytes = many({0, 44, 255}, kByte);
  EXPECT_SAME(bytes < 300, ones_like(bytes, kBool));
  EXPECT_SAME(bytes == -1, zeros_like(bytes, kBool));
  EXPECT_SAME(bytes == tensor(300), zeros_like(bytes, kBool));
  EXPECT_SAME(bytes + 300, many({44, 88, 43}, kByte));
  EXPECT_SAME(bytes.clamp(-6, 300), bytes);
  EXPECT_REFUSED(bytes.clamp_min(300), "clamp_min", "300", "Byte");
  EXPECT_REFUSED(where(bytes > 1, bytes, 300), "where", "300");
  EXPECT_SAME(floor_divide(many({100, -100, 0}, kChar), 200), many({0, -1, 0}, kChar));
  EXPECT_SAME(many({-60000.0}, kHalf) + 70000, many({10000.0}, kHalf));
  EXPECT_SAME(many({0x1p-100}) * 0x1p200, many({0x1p100}));
  EXPECT_SAME(many({16777217}, kInt) > 16777216.0, many({true}, kBool));
  for (const ScalarType dtype : test::kFloatingDtypes) EXPECT_TRUE((full({}, 0.1, dtype) == 0.1).item<bool>());
}

TEST(Extremes, ActivationsGiveTheirLimits) {
  const Tensor x = many({-INFINITY, INFINITY, NAN, -0x1p100, 0x1p100}), ramp = many({0.0, INFINITY, NAN, 0.0, 0x1p100});
  for (const Tensor& got :
       {relu(x), gelu(x), gelu(x, "tanh"), silu(x), mish(x), softplus(x), hardswish(x), leaky_relu(x, 0)})
    EXPECT_SAME(got, ramp);
  for (const Tensor& got : {sigmoid(x), hardsigmoid(x), x.clamp(0, 1)})
    EXPECT_SAME(got, many({0.0, 1.0, NAN, 0.0, 1.0}));
  EXPECT_SAME(logaddexp(x, x), x);
}

TEST(Extremes, NanWinsMaximumAndMinimumButNotFmax) {
  const Tensor a = many({NAN, 1.0, 2.0}), b = many({1.0, NAN, 3.0});
  EXPECT_SAME(maximum(a, b), many({NAN, NAN, 3.0}));
  EXPECT_SAME(minimum(a, b), many({NAN, NAN, 2.0}));
  EXPECT_SAME(fmax(a, b), many({1.0, 1.0, 3.0}));
  EXPECT_SAME(a != a, many({true, false, false}, kBool));
}

TEST(Extremes, FlooredDivisionOfFloatsAgreesWithItsRemainder) {
  const Tensor a = many({1.0, -7.5, 7.5, 3.0}, kDouble), b = many({0.1, 2.0, -2.0, 0.0}, kDouble);
  EXPECT_SAME(floor_divide(a, b), many({9.0, -4.0, -4.0, INFINITY}, kDouble));
  EXPECT_SAME(a % b, many({std::fmod(1.0, 0.1), 0.5, -0.5, NAN}, kDouble));
}

TEST(Narrow, ResultsAreThoseOfFloatRoundedOnce) {
  using Op = Tensor (*)(const Tensor&, const Tensor&);
  const Op ops[] = {
      [](const Tensor& a, const Tensor&) { return a * 0.3; },
      [](const Tensor& a, const Tensor&) { return a.abs().rsqrt(); },
      [](const Tensor& a, const Tensor&) { return a.clamp(-0.3, 0.7); },
      [](const Tensor& a, const Tensor&) { return a + std::bit_cast<double>(~uint64_t{0}); },
      [](const Tensor& a, const Tensor& b) { return a / b; },
      [](const Tensor& a, const Tensor& b) { return copysign(a, b); },
      [](const Tensor& a, const Tensor&) { return -a.floor(); },
      [](const Tensor& a, const Tensor& b) { return a.lerp(b, 0.3); },
      [](const Tensor& a, const Tensor& b) { return add(a, b, 0.3); },
      [](const Tensor& a, const Tensor& b) { return where(b > 0, a, 0.3); },
  };
  const std::pair<std::vector<int64_t>, std::vector<int64_t>> shapes[] = {
      {{1}, {1}}, {{77}, {77}}, {{77}, {1}}, {{40, 5}, {40, 1}}, {{9, 45}, {9, 1}}, {{300, 45}, {45}}};
  test::Dice dice(2);
  for (const ScalarType dtype : {kHalf, kBFloat16}) {
    for (const auto& [first, second] : shapes) {
      const Tensor a = dice.tensor(first, dtype), b = dice.tensor(second, dtype);
      for (const Op op : ops) EXPECT_SAME(op(a, b), op(a.to(kFloat), b.to(kFloat)).to(dtype));
      EXPECT_SAME(a.clone().sub_(b), a - b);
    }
  }
}

TEST(Rows, OfAnyLengthAreBroadcast) {
  test::Dice dice(3);
  for (const ScalarType dtype : {kFloat, kLong, kComplexDouble}) {
    for (const int64_t length : {3, 131, 1025}) {
      const Tensor a = dice.tensor({20000 / length, length}, dtype), row = dice.tensor({length}, dtype);
      EXPECT_TRUE(equal(row - a, row.expand_as(a).contiguous() - a)) << dtype << " " << length;
    }
  }
}

TEST(Rows, AResultLargerThanTheCacheIsWhole) {
  const Tensor row = arange(3001, kFloat), counts = full({4001, 3001}, 2.0F) + row;
  EXPECT_TRUE(equal((counts - 2).to(kInt), row.to(kInt).expand_as(counts)));
  EXPECT_TRUE(equal(counts.t().contiguous().t() - counts, zeros_like(counts)));
}

TEST(Rows, ExponentsThatAreBroadcastGiveTheSamePowers) {
  test::Dice dice(4);
  for (const ScalarType dtype : {kHalf, kFloat}) {
    const Tensor x = dice.tensor({131, 130}, dtype).t();
    for (const double bound : {9, 300}) {
      const Tensor exponents = dice.tensor({131}, dtype, -bound, bound);
      EXPECT_SAME(ldexp(x, exponents), ldexp(x, exponents.expand_as(x).contiguous()));
    }
  }
}

TEST(Integers, CompareWithAFractionalThresholdExactly) {
  const Tensor x = tensor({-1, 0, 1}, kLong);
  EXPECT_SAME(threshold(x, 0.5, 7.9), tensor({7, 7, 1}, kLong));
  EXPECT_SAME(threshold(x, -0.5, 7), tensor({7, 0, 1}, kLong));
}

TEST(Integers, AreFiniteAndTheirOwnConjugates) {
  const Tensor x = many({INT64_MIN, INT64_MAX, 0}, kLong);
  EXPECT_SAME(isfinite(x), ones_like(x, kBool));
  for (const Tensor& got : {isnan(x), isinf(x), isposinf(x), isneginf(x)}) EXPECT_SAME(got, zeros_like(x, kBool));
  EXPECT_TRUE(conj_physical(x).is_same(x));
}

TEST(Integers, CommonDivisorsMatchTheLanguage) {
  test::Dice dice(5);
  for (const int bits : {7, 50, 60}) {
    std::vector<int64_t> a, b, want;
    for (int i = 0; i < 300; ++i) {
      for (auto* list : {&a, &b}) list->push_back((static_cast<int64_t>(dice.bits()) >> (64 - bits)) * 3);
      want.push_back(std::gcd(a.back(), b.back()));
    }
    EXPECT_SAME(gcd(tensor(a), tensor(b)), tensor(want));
  }
}

TEST(Gradients, AreZeroThroughFillsAndRoundedQuotients) {
  const Tensor x = many({1.5, -7.0}).requires_grad_();
  for (const Tensor& y : {fill(x, 2), fill(x.view({-1}), tensor(2.0)), floor_divide(x, 2), div(3 * x, x, "trunc")})
    EXPECT_SAME(autodiff::grad({y.sum()}, {x})[0], zeros_like(x));
}

TEST(Writes, ActAsIfAllInputsWereReadFirst) {
  const Tensor m = tensor({{2.0, 6.0, 10.0}, {4.0, 8.0, 20.0}});
  EXPECT_SAME(m.div_(m.slice(1, 0, 1)), tensor({{1.0, 3.0, 5.0}, {1.0, 2.0, 5.0}}));
  EXPECT_SAME(m.sub_(m[0]), tensor({{0.0, 0.0, 0.0}, {0.0, -1.0, 0.0}}));
  for (const int64_t count : {9, 90000}) {
    const Tensor x = arange(count), square = arange(count).view({count == 9 ? 3 : 300, -1});
    EXPECT_SAME(x.slice(0, 1).sub_(x.slice(0, 0, -1)), ones(count - 1, kLong));
    const Tensor symmetric = square + square.t();
    EXPECT_SAME(square.add_(square.t()), symmetric);
  }
}

TEST(Writes, AnOutputIsResizedAndMayBeWider) {
  Tensor out = empty({0}, kDouble);
  EXPECT_SAME(add_out(out, ones({2, 1}, kInt), arange(3)), tensor({{1, 2, 3}, {1, 2, 3}}, kDouble));
}

TEST(Writes, ARefusedOneNamesTheCauseAndChangesNothing) {
  Tensor x = ones({3}, kLong);
  EXPECT_REFUSED(x.add_(0.5), "add_", "Float", "Long");
  EXPECT_REFUSED(x.add_(x, 0.5), "add_", "0.5");
  EXPECT_REFUSED(x.mul_(ones({2, 3}, kLong)), "mul_", "[2, 3]", "[3]");
  EXPECT_REFUSED(x.expand({2, 3}).neg_(), "neg_", "share memory");
  EXPECT_REFUSED(x.unfold(0, 2, 1).neg_(), "share memory");
  EXPECT_REFUSED(exp_out(x, ones(5)), "exp_out", "Float");
  EXPECT_REFUSED(x + ones(4), "add: ", "[3]", "[4]");
  EXPECT_REFUSED(x + Tensor(), "add: ", "'other' is undefined");
  EXPECT_SAME(x, ones({3}, kLong));
}

TEST(Results, FollowTheMemoryOrderOfTheFirstInputThatHasOne) {
  const Tensor image = ones({2, 3, 4, 5}).contiguous(MemoryFormat::ChannelsLast);
  EXPECT_EQ((ones({3, 1, 1}) + image).strides(), image.strides());
  EXPECT_TRUE((ones({2, 3, 4, 5}) + image).is_contiguous());
  EXPECT_EQ(ones({4, 6}).t().slice(0, 0, 6, 2).exp().strides(), IntArrayRef({1, 3}));
}

}  // namespace
}  // namespace wick
