// Orthogonal polynomials of degree trunc(n), by their recurrences. The error grows with the degree.

enum class Family : char { chebyshev, hermite, probabilists_hermite, laguerre, legendre };

// A negative degree gives 0, and one of 2^24 or more gives NaN at once.
template <Family kFamily, class T>
WICK_FN T recur(T x, T n, T first) {
  n = trunc(n);
  // Lanes that have their result run on, so that no step waits for a choice.
  T previous = 1, current = first, result = first, k = 1;
  for (auto active = (n > 1) & (n < 0x1p24) & (abs(first) < infinity<T>()); any_true(active);) {
    T next = fma(2 * x, current, -previous);
    if constexpr (kFamily == Family::hermite) next = fma(2 * x, current, -2 * k * previous);
    if constexpr (kFamily == Family::probabilists_hermite) next = fma(x, current, -k * previous);
    if constexpr (kFamily == Family::laguerre) next = ((2 * k + 1 - x) * current - k * previous) / (k + 1);
    if constexpr (kFamily == Family::legendre) next = ((2 * k + 1) * x * current - k * previous) / (k + 1);
    previous = current;
    current = next;
    result = where(active, next, result);
    k = k + 1;
    active = active & (n > k) & (abs(next) < infinity<T>());
  }
  return where(n < 0, T(0), where(n == 0, T(1), where(n < 0x1p24, result, not_a_number<T>())));
}

struct ChebyshevT : Formula<2, kFloatMath | kInDouble> {
  template <class T>
  WICK_FN static T value(T x, T n) {
    return recur<Family::chebyshev>(x, n, x);
  }
};

struct ChebyshevU : Formula<2, kFloatMath | kInDouble> {
  template <class T>
  WICK_FN static T value(T x, T n) {
    return recur<Family::chebyshev>(x, n, 2 * x);
  }
};

struct ChebyshevV : Formula<2, kFloatMath | kInDouble> {
  template <class T>
  WICK_FN static T value(T x, T n) {
    return recur<Family::chebyshev>(x, n, 2 * x - 1);
  }
};

struct ChebyshevW : Formula<2, kFloatMath | kInDouble> {
  template <class T>
  WICK_FN static T value(T x, T n) {
    return recur<Family::chebyshev>(x, n, 2 * x + 1);
  }
};

struct ShiftedChebyshevT : Formula<2, kFloatMath | kInDouble> {
  template <class T>
  WICK_FN static T value(T x, T n) {
    return ChebyshevT::value(2 * x - 1, n);
  }
};

struct ShiftedChebyshevU : Formula<2, kFloatMath | kInDouble> {
  template <class T>
  WICK_FN static T value(T x, T n) {
    return ChebyshevU::value(2 * x - 1, n);
  }
};

struct ShiftedChebyshevV : Formula<2, kFloatMath | kInDouble> {
  template <class T>
  WICK_FN static T value(T x, T n) {
    return ChebyshevV::value(2 * x - 1, n);
  }
};

struct ShiftedChebyshevW : Formula<2, kFloatMath | kInDouble> {
  template <class T>
  WICK_FN static T value(T x, T n) {
    return ChebyshevW::value(2 * x - 1, n);
  }
};

struct HermiteH : Formula<2, kFloatMath | kInDouble> {
  template <class T>
  WICK_FN static T value(T x, T n) {
    return recur<Family::hermite>(x, n, 2 * x);
  }
};

struct HermiteHe : Formula<2, kFloatMath | kInDouble> {
  template <class T>
  WICK_FN static T value(T x, T n) {
    return recur<Family::probabilists_hermite>(x, n, x);
  }
};

struct LaguerreL : Formula<2, kFloatMath | kInDouble> {
  template <class T>
  WICK_FN static T value(T x, T n) {
    return recur<Family::laguerre>(x, n, 1 - x);
  }
};

struct LegendreP : Formula<2, kFloatMath | kInDouble> {
  template <class T>
  WICK_FN static T value(T x, T n) {
    return recur<Family::legendre>(x, n, x);
  }
};
