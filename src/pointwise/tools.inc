// Constants and small functions for formulas, in terms of the vocabulary. A back end includes it after its arithmetic.

constexpr double kPi = 3.14159265358979323846, kRootHalf = 0.70710678118654752440;
constexpr double kLn2 = 0.69314718055994530942, kTwoOverRootPi = 1.12837916709551257390;
constexpr double kOneOverRootTwoPi = 0.39894228040143267794;
constexpr double kLog2E = 1.44269504088896340736, kLog10E = 0.43429448190325182765;

// c0 + c1 x + c2 x^2 + ...
template <class T, class... Higher>
WICK_FN T polynomial(T x, double c0, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return T(c0);
  } else {
    return fma(polynomial(x, higher...), x, T(c0));
  }
}

// The same in pairs of terms, which halves the chain of dependent operations.
template <class T>
WICK_FN T paired_terms(T /*x*/, T /*square*/, double c0) {
  return T(c0);
}
template <class T, class... Higher>
WICK_FN T paired_terms(T x, T square, double c0, double c1, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return fma(x, T(c1), T(c0));
  } else {
    return fma(paired_terms(x, square, higher...), square, fma(x, T(c1), T(c0)));
  }
}

// The same in fours, for a polynomial of many terms.
template <class T, class... Higher>
WICK_FN T long_polynomial(T x, double c0, double c1, double c2, double c3, Higher... higher) {
  const T square = x * x, low = paired_terms(x, square, c0, c1, c2, c3);
  if constexpr (sizeof...(higher) <= 4) {
    return fma(paired_terms(x, square, higher...), square * square, low);
  } else {
    return fma(long_polynomial(x, higher...), square * square, low);
  }
}

// Whether it computes in float, not in double.
template <class T>
constexpr bool is_single = sizeof(typename T::Element) == 4;

template <class T>
WICK_FN T not_a_number() {
  return infinity<T>() - infinity<T>();
}

// Of a real number. On whole tensors, which may be complex, they are those of autograd/term.h.
template <class T>
WICK_FN T sgn(T x) {
  return where(x > 0, T(1), where(x < 0, T(-1), T(0)));
}
template <class T>
WICK_FN T conj(T x) {
  return x;
}

// For a whole number.
template <class T>
WICK_FN auto is_odd(T x) {
  return round(0.5 * x) != 0.5 * x;
}

// The greatest common divisor.
template <class T>
WICK_FN T euclid(T a, T b) {
  while (any_true(b != 0)) {
    const T rest = where(b != 0, fmod(a, b), b);
    a = where(b != 0, b, a);
    b = rest;
  }
  return abs(a);
}

// sin(pi x). Whole turns come off exactly, before pi rounds the argument.
template <class T>
WICK_FN T sin_pi(T x) {
  const T sine = sin(kPi * (x - round(x)));
  return where(is_odd(round(x)), -sine, sine);
}

template <class T>
WICK_FN T logistic(T x) {
  return T(1) / (T(1) + exp(-x));
}

template <class T>
WICK_FN T normal_cdf(T x) {
  const T tail = normal_tail(where(abs(x) > 40, T(40), abs(x)));
  return where(x < 0, tail, 1 - tail);
}
