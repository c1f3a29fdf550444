// Orthogonal polynomials of degree trunc(n), by their recurrences. The error grows with the degree.

enum class Family : char { chebyshev, hermite, probabilists_hermite, laguerre, legendre };

// A negative degree gives 0, and one of 2^24 or more gives NaN at once.
template <Family kFamily, class T>
WICK_FN T recur(T x, T n, T first) {
  n = trunc(n);
  T previous = 1, current = first;
  for (int k = 1;; ++k) {
    const auto active = (n > k) & (n < 0x1p24) & (abs(current) < infinity<T>());
    if (!any_true(active)) break;
    T next = 2 * x * current - previous;
    if constexpr (kFamily == Family::hermite) next = 2 * (x * current - k * previous);
    if constexpr (kFamily == Family::probabilists_hermite) next = x * current - k * previous;
    if constexpr (kFamily == Family::laguerre) next = ((2 * k + 1 - x) * current - k * previous) / (k + 1);
    if constexpr (kFamily == Family::legendre) next = ((2 * k + 1) * x * current - k * previous) / (k + 1);
    previous = current;
    current = where(active, next, current);
  }
  return where(n < 0, T(0), where(n == 0, T(1), where(n < 0x1p24, current, not_a_number<T>())));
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
