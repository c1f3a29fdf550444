// The vocabulary of formulas on whole tensors, for composed ops and for gradients that no fused loop serves.
#pragma once

#include <memory>

#include "ops/implementations.h"
#include "ops/pointwise.h"

namespace wick::terms {

struct Pending;

// A tensor or a constant. Arithmetic on large CPU floats that is not being recorded waits until its result is asked
// for, and then runs as one chain, with the same values and no temporaries. So write to no tensor that a Term holds.
class Term {
 public:
  Term() = default;
  Term(Tensor tensor) : tensor_(std::move(tensor)) {}
  Term(const Tensor& tensor, ScalarType wider);
  Term(const Scalar& constant) : constant_(constant) {}
  Term(double constant) : constant_(constant) {}

  bool is_constant() const { return !tensor_.defined() && !pending_; }
  bool is_pending() const { return pending_ != nullptr; }
  ScalarType dtype() const;

  // These compute it.
  ops::Operand operand() const { return is_constant() ? ops::Operand(constant_) : ops::Operand(tensor()); }
  const Tensor& tensor() const { return pending_ ? computed_now() : tensor_; }
  Tensor to(ScalarType dtype) const;

 private:
  friend class ChainBuilder;
  friend Term run(FormulaId formula, ArrayRef<const Term*> terms);

  static std::shared_ptr<Pending> put_off(FormulaId formula, ArrayRef<const Term*> terms);
  const Tensor& computed_now() const;

  Tensor tensor_;
  Scalar constant_;
  std::shared_ptr<Pending> pending_;
};

Term run(FormulaId formula, ArrayRef<const Term*> terms);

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
WICK_BINARY(operator|, LogicalOr)
WICK_BINARY(operator^, LogicalXor)
WICK_BINARY(copysign, CopySign)
WICK_BINARY(hypot, Hypot)
WICK_BINARY(ldexp, Ldexp)
WICK_BINARY(xlogy, XLogY)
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
WICK_UNARY(log_sigmoid, LogSigmoid)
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
Term operator&(const Term& a, const Term& b);
// The gradient at the bound is clamp_min's.
Term at_least(const Term& x, double least);
Term where(const Term& condition, const Term& a, const Term& b);
Term pow(const Term& base, const Term& exponent);
inline bool holds_complex(const Term& x) { return isComplexType(x.dtype()); }
inline Term imaginary_unit(const Term& /*like*/) { return Scalar(std::complex<double>(0, 1)); }
inline Term as_complex(const Term& x) { return x + Scalar(std::complex<double>()); }
inline Term conj(const Term& x) { return holds_complex(x) ? run(FormulaId::Conj, {&x}) : x; }
Term real(const Term& x);

}  // namespace wick::terms
