// C++ operators on tensors.
#pragma once

#include <wick/ops/functions.h>

namespace wick {

namespace detail {
WICK_API Tensor divide(const Scalar& dividend, const Tensor& divisor);
}

inline Tensor operator-(const Tensor& x) { return neg(x); }
inline Tensor operator~(const Tensor& x) { return bitwise_not(x); }

// `reversed` gives the result with the scalar on the left.
#define WICK_OPERATOR(op, function, reversed)                                            \
  inline Tensor operator op(const Tensor& a, const Tensor& b) { return function(a, b); } \
  inline Tensor operator op(const Tensor& a, const Scalar& b) { return function(a, b); } \
  inline Tensor operator op(const Scalar& a, const Tensor& b) { return reversed; }
#define WICK_ARITHMETIC_OPERATOR(op, function, reversed)                                       \
  WICK_OPERATOR(op, function, reversed)                                                        \
  inline Tensor& operator op##=(const Tensor& a, const Tensor& b) { return a.function##_(b); } \
  inline Tensor& operator op##=(const Tensor& a, const Scalar& b) { return a.function##_(b); }

WICK_ARITHMETIC_OPERATOR(+, add, add(b, a))
WICK_ARITHMETIC_OPERATOR(-, sub, rsub(b, a))
WICK_ARITHMETIC_OPERATOR(*, mul, mul(b, a))
WICK_ARITHMETIC_OPERATOR(/, div, detail::divide(a, b))
WICK_ARITHMETIC_OPERATOR(%, remainder, remainder(a, b))
WICK_ARITHMETIC_OPERATOR(&, bitwise_and, bitwise_and(a, b))
WICK_ARITHMETIC_OPERATOR(|, bitwise_or, bitwise_or(a, b))
WICK_ARITHMETIC_OPERATOR(^, bitwise_xor, bitwise_xor(a, b))
WICK_OPERATOR(==, eq, eq(b, a))
WICK_OPERATOR(!=, ne, ne(b, a))
WICK_OPERATOR(<, lt, gt(b, a))
WICK_OPERATOR(<=, le, ge(b, a))
WICK_OPERATOR(>, gt, lt(b, a))
WICK_OPERATOR(>=, ge, le(b, a))

#undef WICK_ARITHMETIC_OPERATOR
#undef WICK_OPERATOR

// Properties as free functions.
inline int64_t numel(const Tensor& tensor) { return tensor.numel(); }
inline int64_t size(const Tensor& tensor, int64_t dim) { return tensor.size(dim); }
inline int64_t stride(const Tensor& tensor, int64_t dim) { return tensor.stride(dim); }
inline bool is_floating_point(const Tensor& tensor) { return tensor.is_floating_point(); }
inline bool is_complex(const Tensor& tensor) { return tensor.is_complex(); }

}  // namespace wick
