// The formulas, and their vocabulary for one element. It means what that of cpu/simd-inl.h and math-inl.h means.
#pragma once

#include "cuda/kernels/map.cuh"
#include "pointwise/formula.h"

#define WICK_FN __forceinline__

namespace wick::cuda {
namespace formulas {

// A number that meets a Lane takes its type, so a literal never turns float arithmetic into double.
template <class T>
struct Lane {
  using Element = T;
  using Bits = Wrapping<T>;
  static constexpr unsigned kBits = 8 * sizeof(T);

  T raw;

  template <class Number>
  requires(!__is_class(Number)) WICK_FN Lane(Number value) : raw(static_cast<T>(value)) {}

#define WICK_LANE_OPERATOR(op) \
  WICK_FN friend Lane operator op(Lane a, Lane b) { return static_cast<Bits>(a.raw) op static_cast<Bits>(b.raw); }
  WICK_LANE_OPERATOR(+)
  WICK_LANE_OPERATOR(-)
  WICK_LANE_OPERATOR(*)
  WICK_LANE_OPERATOR(&)
  WICK_LANE_OPERATOR(|)
  WICK_LANE_OPERATOR(^)
#undef WICK_LANE_OPERATOR

#define WICK_LANE_COMPARISON(op) \
  WICK_FN friend bool operator op(Lane a, Lane b) { return a.raw op b.raw; }
  WICK_LANE_COMPARISON(==)
  WICK_LANE_COMPARISON(!=)
  WICK_LANE_COMPARISON(<)
  WICK_LANE_COMPARISON(<=)
  WICK_LANE_COMPARISON(>)
  WICK_LANE_COMPARISON(>=)
#undef WICK_LANE_COMPARISON

  WICK_FN friend Lane operator-(Lane x) { return -static_cast<Bits>(x.raw); }
  WICK_FN friend Lane operator~(Lane x) { return ~x.raw; }

  WICK_FN friend Lane operator/(Lane a, Lane b) {
    if constexpr (is_integral<T>) {
      if (b.raw == 0) return a;
      if (T(-1) < 0 && b.raw == T(-1)) return -a;
    }
    return a.raw / b.raw;
  }

  WICK_FN friend Lane operator<<(Lane x, Lane count) {
    return static_cast<Bits>(count.raw) < kBits ? static_cast<Bits>(x.raw) << count.raw : 0;
  }
  WICK_FN friend Lane operator>>(Lane x, Lane count) {
    if (static_cast<Bits>(count.raw) < kBits) return x.raw >> count.raw;
    return x < 0 ? -1 : 0;
  }
};

template <class V>
constexpr bool is_integer = false;
template <class T>
constexpr bool is_integer<Lane<T>> = is_integral<T>;
template <class V>
constexpr bool is_unsigned = is_same<V, Lane<uint8_t>>;

template <class V>
WICK_FN V infinity() {
  return highest<typename V::Element>();
}
template <class V>
WICK_FN V largest() {
  if constexpr (is_integer<V>) {
    return highest<typename V::Element>();
  } else {
    return sizeof(V) == 4 ? 0x1.fffffep127 : 0x1.fffffffffffffp1023;
  }
}

WICK_FN bool any_true(bool condition) { return condition; }
WICK_FN bool all_true(bool condition) { return condition; }

template <class T>
WICK_FN Lane<T> where(bool condition, Lane<T> a, Lane<T> b) {
  return condition ? a.raw : b.raw;
}

// On integers, `integer` is the result.
#define WICK_UNARY(name, function, integer)    \
  template <class T>                           \
  WICK_FN Lane<T> name(Lane<T> x) {            \
    if constexpr (is_same<T, float>) {         \
      return ::function##f(x.raw);             \
    } else if constexpr (is_same<T, double>) { \
      return ::function(x.raw);                \
    } else {                                   \
      return integer;                          \
    }                                          \
  }
WICK_UNARY(abs, fabs, x < 0 ? -x : x)
WICK_UNARY(floor, floor, x)
WICK_UNARY(ceil, ceil, x)
WICK_UNARY(trunc, trunc, x)
WICK_UNARY(round, rint, x)
#undef WICK_UNARY

#define WICK_UNARY(name)                                               \
  WICK_FN Lane<float> name(Lane<float> x) { return ::name##f(x.raw); } \
  WICK_FN Lane<double> name(Lane<double> x) { return ::name(x.raw); }
WICK_UNARY(sqrt)
WICK_UNARY(exp)
WICK_UNARY(exp2)
WICK_UNARY(expm1)
WICK_UNARY(log)
WICK_UNARY(log2)
WICK_UNARY(log10)
WICK_UNARY(log1p)
WICK_UNARY(erf)
WICK_UNARY(erfc)
WICK_UNARY(sin)
WICK_UNARY(cos)
WICK_UNARY(tan)
WICK_UNARY(asin)
WICK_UNARY(acos)
WICK_UNARY(atan)
WICK_UNARY(sinh)
WICK_UNARY(cosh)
WICK_UNARY(tanh)
WICK_UNARY(asinh)
WICK_UNARY(acosh)
WICK_UNARY(atanh)
#undef WICK_UNARY

#define WICK_BINARY(name)                                                                    \
  WICK_FN Lane<float> name(Lane<float> a, Lane<float> b) { return ::name##f(a.raw, b.raw); } \
  WICK_FN Lane<double> name(Lane<double> a, Lane<double> b) { return ::name(a.raw, b.raw); }
WICK_BINARY(copysign)
WICK_BINARY(hypot)
WICK_BINARY(pow)
WICK_BINARY(atan2)
WICK_BINARY(fmod)
#undef WICK_BINARY

template <class T>
requires is_integral<T> WICK_FN Lane<T> fmod(Lane<T> a, Lane<T> b) { return a - a / b * b; }

template <class T>
WICK_FN Lane<T> fma(Lane<T> a, Choose<true, Lane<T>, T> b, Choose<true, Lane<T>, T> c) {
  if constexpr (is_same<T, float>) {
    return ::fmaf(a.raw, b.raw, c.raw);
  } else if constexpr (is_same<T, double>) {
    return ::fma(a.raw, b.raw, c.raw);
  } else {
    return a * b + c;
  }
}

template <class T>
WICK_FN bool isnan(Lane<T> x) {
  return x != x;
}
template <class T>
WICK_FN bool signbit(Lane<T> x) {
  return copysign(Lane<T>(1), x) < 0;
}

// NaN wins both.
template <class T>
WICK_FN Lane<T> maximum(Lane<T> a, Lane<T> b) {
  return where((a > b) | isnan(a), a, b);
}
template <class T>
WICK_FN Lane<T> minimum(Lane<T> a, Lane<T> b) {
  return where((a < b) | isnan(a), a, b);
}

template <class T>
WICK_FN Lane<T> normal_tail(Lane<T> a) {
  return 0.5 * erfc(a * 0.70710678118654752440);
}

#include "pointwise/tools.inc"

#include "pointwise/complex.inc"

#include "pointwise/all_formulas.inc"

// Between elements and what formulas take and give. Bools are computed as bytes.
template <class T>
WICK_FN Lane<InMemory<T>> wrap(T element) {
  return element;
}
template <class T>
WICK_FN Complex<Lane<T>> wrap(cuda::Complex<T> element) {
  return {element.re, element.im};
}
template <class T>
WICK_FN T unwrap(Lane<T> value) {
  return value.raw;
}
template <class T>
WICK_FN cuda::Complex<T> unwrap(Complex<Lane<T>> value) {
  return {value.re.raw, value.im.raw};
}
WICK_FN bool unwrap(bool condition) { return condition; }

}  // namespace formulas

// A formula as a function of elements: `Apply<formulas::Gelu>::value<float>(x)`.
template <class F>
struct Apply {
  template <class Compute, class First, class... Rest>
  WICK_FN static auto value(First first, Rest... rest) {
    const auto lead = [&] {
      if constexpr ((F::traits & kHasCondition) != 0) {
        return convert<bool>(first);
      } else {
        return formulas::wrap(convert<Compute>(first));
      }
    };
    const auto result = formulas::unwrap(F::value(lead(), formulas::wrap(convert<Compute>(rest))...));
    if constexpr (is_same<Compute, bool>) {
      return result != 0;
    } else {
      return result;
    }
  }
};

}  // namespace wick::cuda
