// Powers, logarithms and the error function.

struct Exp : Formula<1, kAnalytic> {
  template <class T>
  WICK_FN static T value(T x) {
    return exp(x);
  }
};

struct Exp2 : Formula<1, kAnalytic> {
  template <class T>
  WICK_FN static T value(T x) {
    return exp2(x);
  }
};

struct Expm1 : Formula<1, kAnalytic> {
  template <class T>
  WICK_FN static T value(T x) {
    return expm1(x);
  }
};

struct Log : Formula<1, kAnalytic> {
  template <class T>
  WICK_FN static T value(T x) {
    return log(x);
  }
};

struct Log2 : Formula<1, kAnalytic> {
  template <class T>
  WICK_FN static T value(T x) {
    return log2(x);
  }
};

struct Log10 : Formula<1, kAnalytic> {
  template <class T>
  WICK_FN static T value(T x) {
    return log10(x);
  }
};

struct Log1p : Formula<1, kAnalytic> {
  template <class T>
  WICK_FN static T value(T x) {
    return log1p(x);
  }
};

struct Sqrt : Formula<1, kAnalytic> {
  template <class T>
  WICK_FN static T value(T x) {
    return sqrt(x);
  }
};

struct Rsqrt : Formula<1, kAnalytic> {
  template <class T>
  WICK_FN static T value(T x) {
    return T(1) / sqrt(x);
  }
};

struct Pow : Formula<2, kOnInteger | kOnFloat | kOnComplex> {
  template <class T>
  WICK_FN static T value(T base, T exponent) {
    if constexpr (is_integer<T>) {
      // A negative power is 0, unless the base is 1 or -1.
      const auto negative = exponent < 0;
      T result = where(negative & (abs(base) != 1), T(0), T(1));
      for (T left = where(negative, exponent & 1, exponent); any_true(left != 0); left = left >> 1) {
        result = where((left & 1) != 0, result * base, result);
        base = base * base;
      }
      return result;
    } else {
      return pow(base, exponent);
    }
  }
};

struct Hypot : Formula<2, kOnFloat> {
  template <class T>
  WICK_FN static T value(T a, T b) {
    return hypot(a, b);
  }
};

struct LogAddExp : Formula<2, kOnFloat | kOnComplex> {
  template <class T>
  WICK_FN static T value(T a, T b) {
    T larger = a, smaller = b;
    if constexpr (is_complex<T>) {
      larger = where(a.re > b.re, a, b), smaller = where(a.re > b.re, b, a);
    } else {
      larger = maximum(a, b), smaller = minimum(a, b);
    }
    return larger + log1p(exp(where(a == b, T(0), smaller - larger)));  // Equal infinities are no distance apart.
  }
};

struct Erf : Formula<1, kFloatMath> {
  template <class T>
  WICK_FN static T value(T x) {
    return erf(x);
  }
};

struct Erfc : Formula<1, kFloatMath> {
  template <class T>
  WICK_FN static T value(T x) {
    return erfc(x);
  }
};
