// Special functions and rarer element-wise ops that are more than one formula.
#include <cmath>
#include <numbers>

#include "cpu/float_bits.h"
#include "ops/backward.h"
#include "ops/pointwise.h"
#include "ops/support.h"

namespace wick::ops {
namespace {

ScalarType widest_float_for(Operand base, Operand exponent) {
  return isComplexType(base.dtype()) || isComplexType(exponent.dtype()) ? kComplexDouble : kDouble;
}

// The values with the sizes, strides and dtype of a dense tensor, copied only if need be.
Tensor laid_out_as(const Tensor& dense, const Tensor& values) {
  const bool is_alike =
      values.dtype() == dense.dtype() && values.sizes() == dense.sizes() && values.strides() == dense.strides();
  return is_alike ? values : wick::empty_like(dense).copy_(values);
}

}  // namespace

Tensor special_zeta(Operand self, Operand other, Into into) {
  return pointwise(FormulaId::Zeta, {self, other, Scalar(1)}, into);
}

Tensor polygamma(int64_t n, Operand self, Into into) {
  WICK_CHECK(n >= 0, "the order cannot be negative, got ", n);
  if (n == 0) return pointwise(FormulaId::Digamma, {self}, into);
  const double order = static_cast<double>(n) + 1;
  return pointwise(FormulaId::Zeta, {Scalar(order), self, Scalar((n % 2 == 0 ? -1 : 1) * std::tgamma(order))}, into);
}

Tensor mvlgamma(const Tensor& self, int64_t p) {
  constexpr int64_t kMostTerms = 1 << 20;
  WICK_CHECK(p >= 1 && p <= kMostTerms, "p must be at least 1 and at most ", kMostTerms, ", got ", p);
  WICK_CHECK_WITH(TypeError, !self.is_complex() && self.dtype() != kBool, "is not defined for the dtype ",
                  self.scalar_type());
  const Tensor x = self.to(kDouble);
  Tensor sum = x.lgamma().add_(static_cast<double>(p) * static_cast<double>(p - 1) * std::log(std::numbers::pi) / 4);
  for (int64_t i = 1; i < p; ++i) sum.add_((x - static_cast<double>(i) / 2).lgamma_());
  return sum.to(promoted_dtype({self, Scalar(1.0)}));
}

Tensor logit(Operand self, std::optional<double> eps, Into into) {
  const double margin = eps.value_or(-1) < 0 ? -INFINITY : *eps;
  return pointwise(FormulaId::Logit, {self, Scalar(margin), Scalar(1 - margin)}, into);
}

Tensor round(Operand self, int64_t decimals, Into into) {
  const double power = std::pow(10, std::min(std::abs(static_cast<double>(decimals)), 308.0));
  return pointwise(FormulaId::RoundDecimals, {self, Scalar(decimals < 0 ? 1 : power), Scalar(decimals < 0 ? power : 1)},
                   into);
}

Tensor softshrink(Operand self, Operand lambd, Into into) {
  WICK_CHECK(lambd.scalar().toDouble() >= 0, "lambda cannot be negative, got ", lambd.scalar());
  return pointwise(FormulaId::SoftShrink, {self, lambd}, into);
}

Tensor celu(Operand self, Operand alpha, Into into) {
  WICK_CHECK(!alpha.scalar().equal(0), "ZeroDivisionError: alpha cannot be 0");
  return pointwise(FormulaId::Elu, {self, alpha, Scalar(1), Scalar(1 / alpha.scalar().toDouble())}, into);
}

Tensor selu(Operand self, Into into) {
  return pointwise(FormulaId::Elu, {self, Scalar(1.6732632423543772848), Scalar(1.0507009873554804934), Scalar(1)},
                   into);
}

Tensor prelu(const Tensor& self, const Tensor& weight) {
  WICK_CHECK_WITH(TypeError, self.dtype() == weight.dtype(), "the dtypes differ: ", self.scalar_type(), " and ",
                  weight.scalar_type());
  const int64_t channels = self.dim() > 1 ? self.size(1) : 1;
  WICK_CHECK(weight.dim() <= 1 && (weight.numel() == 1 || weight.numel() == channels),
             "needs one slope, or one for each channel of sizes ", self.sizes(), ", got ", weight.sizes());
  DimVector sizes(self.sizes().size(), 1);
  if (self.dim() > 1) sizes[1] = weight.numel();
  return pointwise(FormulaId::Prelu, {self, weight.reshape(sizes)});
}

Tensor glu(const Tensor& self, int64_t dim) {
  const int64_t half = self.size(dim) / 2;
  WICK_CHECK(2 * half == self.size(dim), "dimension ", dim, " of sizes ", self.sizes(), " cannot be halved");
  return pointwise(FormulaId::Glu, {self.narrow(dim, 0, half), self.narrow(dim, half, half)});
}

Tensor ldexp(Operand self, Operand other, Into into) {
  // Exponents that serve many elements are raised once, if each power is a normal float.
  constexpr int64_t kManyElements = 16384, kManyUses = 8, kModestExponent = 120;
  const Tensor &x = self.tensor(), &exponents = other.tensor();
  const ScalarType dtype = promoted_dtype({self, other});
  if (into.target == nullptr && x.numel() >= std::max(kManyElements, kManyUses * exponents.numel()) &&
      isFloatingType(dtype) && dtype == x.dtype() && suit_kernel({x, exponents})) {
    const Tensor wide = exponents.to(toOpMathType(dtype));
    if ((wide.abs() <= kModestExponent).all().is_nonzero()) {
      Tensor result = wick::empty({0}, dtype);
      pointwise(FormulaId::Mul, {x, wide.exp2()}, Into::out(result));
      return result;
    }
  }
  return pointwise(FormulaId::Ldexp, {self, other}, into);
}

std::tuple<Tensor, Tensor> frexp(const Tensor& self) {
  if (self.is_floating_point() && suit_kernel({self})) {
    const Tensor mantissas = wick::empty_like(self), exponents = wick::empty_like(self, kInt),
                 values = laid_out_as(mantissas, self);
    cpu::split_floats(array_of(values), mantissas.data_ptr(), exponents.data_ptr<int32_t>());
    return {mantissas, exponents};
  }
  const Tensor exponent = pointwise(FormulaId::BinaryExponent, {self}).to(kInt);
  return {self.ldexp(-exponent), exponent};
}

Tensor isreal(const Tensor& self) { return self.is_complex() ? wick::imag(self) == 0 : wick::ones_like(self, kBool); }

Tensor float_power(const Tensor& self, const Tensor& exponent) {
  const ScalarType dtype = widest_float_for(self, exponent);
  return self.to(dtype).pow(exponent.to(dtype));
}
Tensor float_power(const Scalar& self, const Tensor& exponent) {
  return wick::pow(self, exponent.to(widest_float_for(self, exponent)));
}
Tensor float_power(const Tensor& self, const Scalar& exponent) {
  const Tensor wide = self.to(widest_float_for(self, exponent));
  return wide.is_same(self) || wide.requires_grad() ? wide.pow(exponent) : wide.pow_(exponent);
}

// Neighbouring floats of one sign have neighbouring bits.
Tensor nextafter(const Tensor& self, const Tensor& other) {
  const ScalarType dtype = promoted_dtype({self, other});
  WICK_CHECK_WITH(TypeError, isFloatingType(dtype), "is not defined for the dtype ", dtype);
  if (suit_kernel({self, other})) {
    DimVector sizes(self.sizes());
    broadcast_into(sizes, other.sizes());
    Tensor result = self.sizes() == IntArrayRef(sizes) ? wick::empty_like(self, dtype) : new_tensor(sizes, dtype, kCPU);
    const Tensor values = laid_out_as(result, self), goals = laid_out_as(result, other);
    cpu::step_floats(array_of(values), goals.const_data_ptr(), result.data_ptr());
    return result;
  }
  const ScalarType bits = elementSize(dtype) == 2 ? kShort : dtype == kFloat ? kInt : kLong;
  const Tensor goal = other.to(dtype), from = self.to(dtype), start = wick::where(from == 0, from.copysign(goal), from);
  const Tensor step = wick::where((goal > start) != start.signbit(), 1, -1).to(bits);
  return wick::where((from == goal) | goal.isnan(), goal,
                     wick::where(from.isnan(), from, (start.view(bits) + step).view(dtype)));
}

Tensor polar(const Tensor& abs, const Tensor& angle) {
  WICK_CHECK_WITH(TypeError, abs.dtype() == angle.dtype(), "the dtypes differ: ", abs.scalar_type(), " and ",
                  angle.scalar_type());
  return wick::complex(abs * angle.cos(), abs * angle.sin());
}

Tensor positive(const Tensor& self) {
  WICK_CHECK_WITH(TypeError, self.dtype() != kBool, "is not defined for the dtype Bool");
  return self;
}

}  // namespace wick::ops
