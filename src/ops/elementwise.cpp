// The pointwise ops that look at their arguments to choose a formula.
#include <cmath>
#include <limits>

#include "ops/boundary.h"
#include "ops/pointwise.h"
#include "ops/support.h"

namespace wick::ops {
namespace {

// Whether alpha is a 1 that every dtype accepts, or a floating 1 that these operands do.
bool is_plain_one(const Scalar& alpha, Operand self, Operand other) {
  if (alpha.type() == kLong) return alpha.cast<int64_t>() == 1;
  return alpha.equal(1) && canCast(alpha.type(), promoted_dtype({self, other}));
}

// A bound beyond an integer dtype's range changes nothing, unless it would push elements out of that range.
void check_bound(Operand self, Operand bound, bool is_lower) {
  if (!bound.is_value() || !isIntegralType(bound.dtype(), false)) return;
  const Scalar value = bound.value();
  if ((value.cast<int64_t>() > 0) == is_lower && isIntegralType(self.dtype(), false))
    value.check_fits(promoted_dtype({self, bound}));
}

// All integers are alike in such a test, so they need not be read.
Tensor classify(FormulaId test, bool of_integers, Operand self, Into into) {
  if (into.target == nullptr && isIntegralType(self.dtype(), true))
    return wick::full_like(self.tensor(), of_integers, kBool);
  return pointwise(test, {self}, into);
}

}  // namespace

Tensor add(Operand self, Operand other, Operand alpha, Into into) {
  if (is_plain_one(alpha.scalar(), self, other)) return pointwise(FormulaId::Add, {self, other}, into);
  return pointwise(FormulaId::AddScaled, {self, other, alpha}, into);
}

Tensor sub(Operand self, Operand other, Operand alpha, Into into) {
  WICK_CHECK_WITH(TypeError, self.dtype() != kBool && other.dtype() != kBool,
                  "is not defined for the dtype Bool; use logical_xor or logical_not");
  if (is_plain_one(alpha.scalar(), self, other)) return pointwise(FormulaId::Sub, {self, other}, into);
  return pointwise(FormulaId::AddScaled, {self, other, -alpha.scalar()}, into);
}

Tensor rsub(Operand self, Operand other, Operand alpha, Into into) { return ops::sub(other, self, alpha, into); }

Tensor div(Operand self, Operand other, std::optional<std::string_view> rounding_mode, Into into) {
  if (!rounding_mode) return pointwise(FormulaId::Div, {self, other}, into);
  WICK_CHECK(rounding_mode == "trunc" || rounding_mode == "floor", "rounding_mode must be 'trunc' or 'floor', got '",
             *rounding_mode, "'");
  if (rounding_mode == "floor") return ops::floor_divide(self, other, into);
  return pointwise(FormulaId::TruncDiv, FormulaId::RoundedDiv, {self, other}, into);
}

Tensor floor_divide(Operand self, Operand other, Into into) {
  return pointwise(FormulaId::FloorDiv, FormulaId::RoundedDiv, {self, other}, into);
}

Tensor pow(Operand self, Operand exponent, Into into) {
  if (!exponent.is_tensor()) {
    const Scalar& power = exponent.scalar();
    const ScalarType dtype = promoted_dtype({self, exponent});
    WICK_CHECK(!isIntegralType(dtype, true) || power.cast<int64_t>() >= 0,
               "integers cannot be raised to the negative power ", power);
    constexpr std::tuple<double, FormulaId, FormulaId> kCheaper[] = {
        {2, FormulaId::Square, FormulaId::Square},           {3, FormulaId::Cube, FormulaId::Cube},
        {0.5, FormulaId::Sqrt, FormulaId::PowHalf},          {-0.5, FormulaId::Rsqrt, FormulaId::PowMinusHalf},
        {-1, FormulaId::Reciprocal, FormulaId::PowMinusOne}, {-2, FormulaId::InverseSquare, FormulaId::InverseSquare}};
    for (const auto& [value, formula, gradient] : kCheaper) {
      const bool gives_dtype = dtype == self.dtype() || (isFloatingType(dtype) && info(formula).has(kPromotesToFloat));
      if (power.equal(value) && gives_dtype && dtype != kBool) return pointwise(formula, gradient, {self}, into);
    }
  }
  return pointwise(FormulaId::Pow, {self, exponent}, into);
}

Tensor square(Operand self, Into into) { return ops::pow(self, Scalar(2), into); }

Tensor clamp_min(Operand self, Operand min, Into into) {
  check_bound(self, min, true);
  return pointwise(FormulaId::Maximum, min.is_tensor() ? FormulaId::Maximum : FormulaId::ClampAbove, {self, min}, into);
}

Tensor clamp_max(Operand self, Operand max, Into into) {
  check_bound(self, max, false);
  return pointwise(FormulaId::Minimum, max.is_tensor() ? FormulaId::Minimum : FormulaId::ClampBelow, {self, max}, into);
}

Tensor clamp(Operand self, Operand min, Operand max, Into into) {
  WICK_CHECK(min || max, "needs at least one of min and max");
  if (!min || !max) return min ? ops::clamp_min(self, min, into) : ops::clamp_max(self, max, into);
  check_bound(self, min, true);
  check_bound(self, max, false);
  return pointwise(FormulaId::Clamp, min.is_tensor() || max.is_tensor() ? FormulaId::Clamp : FormulaId::ClampBetween,
                   {self, min, max}, into);
}

Tensor hardtanh(Operand self, Operand min_val, Operand max_val, Into into) {
  WICK_CHECK_WITH(TypeError, self.dtype() != kBool, "is not defined for the dtype Bool");
  if (!isIntegralType(self.dtype(), false)) return ops::clamp(self, min_val, max_val, into);
  return ops::clamp(self, Scalar(min_val.scalar().toLong()), Scalar(max_val.scalar().toLong()), into);
}

// An integer is at most 0.5 or -0.5 just if it is at most their floors.
Tensor threshold(Operand self, Operand threshold, Operand value, Into into) {
  if (!isIntegralType(self.dtype(), false)) return pointwise(FormulaId::Threshold, {self, threshold, value}, into);
  const Scalar& bound = threshold.scalar();
  const Scalar whole = bound.isFloatingPoint() ? Scalar(std::floor(bound.toDouble())).toLong() : bound.toLong();
  return pointwise(FormulaId::Threshold, {self, whole, Scalar(value.scalar().toLong())}, into);
}

Tensor relu6(Operand self, Into into) { return ops::hardtanh(self, Scalar(0), Scalar(6), into); }

Tensor nan_to_num(Operand self, std::optional<double> nan, std::optional<double> posinf, std::optional<double> neginf,
                  Into into) {
  if (isIntegralType(self.dtype(), true)) return pointwise(FormulaId::Conj, {self}, into);  // The identity, for reals.
  const double largest =
      visit_dtype(self.dtype(), []<class T>() { return convert<double>(std::numeric_limits<T>::max()); });
  return pointwise(FormulaId::NanToNum,
                   {self, Scalar(nan.value_or(0)), Scalar(posinf.value_or(largest)), Scalar(neginf.value_or(-largest))},
                   into);
}

Tensor where(Operand condition, Operand self, Operand other, Into into) {
  const ScalarType dtype = promoted_dtype({self, other});
  for (const Operand& choice : {self, other}) {
    if (!choice.is_tensor()) choice.scalar().check_fits(dtype);
  }
  return pointwise(FormulaId::Where, {condition, self, other}, into);
}

Tensor masked_fill(Operand self, Operand mask, Operand value, Into into) {
  WICK_CHECK_WITH(TypeError, mask.dtype() == kBool, "the mask must be Bool, got ", mask.dtype());
  WICK_CHECK(!value.is_tensor() || value.tensor().dim() == 0, "the value must have no dimensions, got sizes ",
             value.tensor().sizes());
  const bool is_constant = value.is_value() && !(value.is_tensor() && value.tensor().requires_grad());
  const Tensor filler =
      is_constant ? wick::scalar_tensor(value.value(), self.dtype()) : value.tensor().to(self.dtype());
  return pointwise(FormulaId::Where, {mask, filler, self}, into);
}

Tensor conj_physical(Operand self, Into into) {
  if (into.target == nullptr && !isComplexType(self.dtype())) return self.tensor();
  return pointwise(FormulaId::Conj, {self}, into);
}

Tensor isnan(Operand self, Into into) { return classify(FormulaId::IsNan, false, self, into); }
Tensor isinf(Operand self, Into into) { return classify(FormulaId::IsInf, false, self, into); }
Tensor isposinf(Operand self, Into into) { return classify(FormulaId::IsPosInf, false, self, into); }
Tensor isneginf(Operand self, Into into) { return classify(FormulaId::IsNegInf, false, self, into); }
Tensor isfinite(Operand self, Into into) { return classify(FormulaId::IsFinite, true, self, into); }

Tensor signbit(Operand self, Into into) {
  if (isIntegralType(self.dtype(), false)) return pointwise(FormulaId::Less, {self, Scalar(0)}, into);
  return classify(FormulaId::SignBit, false, self, into);
}

Tensor isclose(Operand self, Operand other, double rtol, double atol, bool equal_nan, Into into) {
  WICK_CHECK_WITH(TypeError, self.dtype() == other.dtype(), "the dtypes differ: ", self.dtype(), " and ",
                  other.dtype());
  WICK_CHECK(rtol >= 0 && atol >= 0, "tolerances cannot be negative, got rtol ", rtol, " and atol ", atol);
  if (isIntegralType(self.dtype(), true)) {
    return ops::isclose(self.tensor().to(kDouble), other.tensor().to(kDouble), rtol, atol, equal_nan, into);
  }
  return pointwise(FormulaId::IsClose, {self, other, Scalar(rtol), Scalar(atol), Scalar(equal_nan)}, into);
}

Tensor bitwise_not(Operand self, Into into) {
  return pointwise(self.dtype() == kBool ? FormulaId::LogicalNot : FormulaId::BitwiseNot, {self}, into);
}

Tensor gelu(Operand self, std::string_view approximate, Into into) {
  WICK_CHECK(approximate == "none" || approximate == "tanh", "approximate must be 'none' or 'tanh', got '", approximate,
             "'");
  return pointwise(approximate == "none" ? FormulaId::Gelu : FormulaId::GeluTanh, {self}, into);
}

}  // namespace wick::ops

// ATen has no op for this: its operator fills a tensor of the divisor's dtype, which truncates 0.5 / integers.
wick::Tensor wick::detail::divide(const Scalar& dividend, const Tensor& divisor) {
  try {
    ops::screen({{"divisor", divisor}}, 0);
    return ops::pointwise(FormulaId::Div, {dividend, ops::strided(divisor)});
  } catch (...) {
    ops::rethrow_as("div");
  }
}
