// The vocabulary of formulas on whole tensors, in which their gradients run where no fused loop serves.
#pragma once

#include "ops/implementations.h"
#include "ops/pointwise.h"

namespace wick::terms {

// A tensor or a constant.
class Term {
 public:
  Term() = default;
  Term(Tensor given) : tensor(std::move(given)) {}
  Term(const Scalar& given) : constant(given) {}
  Term(double given) : constant(given) {}

  ops::Operand operand() const { return tensor.defined() ? ops::Operand(tensor) : ops::Operand(constant); }

  Tensor tensor;
  Scalar constant;
};

Term run(FormulaId formula, std::initializer_list<const Term*> terms);

#define WICK_UNARY(name, formula) \
  inline Term name(const Term& x) { return run(FormulaId::formula, {&x}); }
#define WICK_BINARY(name, formula) \
  inline Term name(const Term& a, const Term& b) { return run(FormulaId::formula, {&a, &b}); }
WICK_BINARY(operator+, Add)
WICK_BINARY(operator-, Sub)
WICK_BINARY(operator*, Mul)
WICK_BINARY(operator/, Div)
WICK_BINARY(operator==, Equal)
WICK_BINARY(operator!=, NotEqual)
WICK_BINARY(operator<, Less)
WICK_BINARY(operator<=, LessEqual)
WICK_BINARY(operator>, Greater)
WICK_BINARY(operator>=, GreaterEqual)
WICK_BINARY(operator&, LogicalAnd)
WICK_BINARY(operator|, LogicalOr)
WICK_BINARY(operator^, LogicalXor)
WICK_BINARY(copysign, CopySign)
WICK_BINARY(hypot, Hypot)
WICK_BINARY(ldexp, Ldexp)
WICK_UNARY(operator-, Neg)
WICK_UNARY(operator!, LogicalNot)
WICK_UNARY(abs, Abs)
WICK_UNARY(sgn, Sgn)
WICK_UNARY(trunc, Trunc)
WICK_UNARY(isnan, IsNan)
WICK_UNARY(sqrt, Sqrt)
WICK_UNARY(exp, Exp)
WICK_UNARY(log, Log)
WICK_UNARY(log1p, Log1p)
WICK_UNARY(sin, Sin)
WICK_UNARY(cos, Cos)
WICK_UNARY(sinh, Sinh)
WICK_UNARY(cosh, Cosh)
WICK_UNARY(tanh, Tanh)
WICK_UNARY(erfc, Erfc)
WICK_UNARY(erfcx, Erfcx)
WICK_UNARY(erfinv, Erfinv)
WICK_UNARY(lgamma, LogGamma)
WICK_UNARY(digamma, Digamma)
WICK_UNARY(bessel_i0, BesselI0)
WICK_UNARY(bessel_i0_scaled, BesselI0Scaled)
WICK_UNARY(bessel_i1, BesselI1)
WICK_UNARY(bessel_i1_scaled, BesselI1Scaled)
WICK_UNARY(bessel_j0, BesselJ0)
WICK_UNARY(bessel_j1, BesselJ1)
WICK_UNARY(bessel_y0, BesselY0)
WICK_UNARY(bessel_y1, BesselY1)
WICK_UNARY(bessel_k0, BesselK0)
WICK_UNARY(bessel_k0_scaled, BesselK0Scaled)
WICK_UNARY(bessel_k1, BesselK1)
WICK_UNARY(bessel_k1_scaled, BesselK1Scaled)
// Its own gradient stays finite where that of 1 / (1 + exp(-x)) would not.
WICK_UNARY(logistic, Sigmoid)
#undef WICK_BINARY
#undef WICK_UNARY

inline Term zeta(const Term& s, const Term& q, const Term& scale) { return run(FormulaId::Zeta, {&s, &q, &scale}); }
inline Term normal_cdf(const Term& x) { return erfc(x * -0.70710678118654752440) * 0.5; }
inline Term floor_divide(const Term& a, const Term& b) { return ops::floor_divide(a.operand(), b.operand(), {}); }
Term where(const Term& condition, const Term& a, const Term& b);
Term pow(const Term& base, const Term& exponent);
bool holds_complex(const Term& x);
inline Term imaginary_unit(const Term& /*like*/) { return Scalar(std::complex<double>(0, 1)); }
inline Term as_complex(const Term& x) { return x + Scalar(std::complex<double>()); }
Term conj(const Term& x);
Term real(const Term& x);

}  // namespace wick::terms
