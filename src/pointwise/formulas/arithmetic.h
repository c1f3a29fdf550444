// Sums, products, signs and rounding.

struct Add : Formula<2, kOnAll> {
  template <class T>
  WICK_FN static T value(T a, T b) {
    return a + b;
  }
};

struct Sub : Formula<2, kOnInteger | kOnFloat | kOnComplex> {
  template <class T>
  WICK_FN static T value(T a, T b) {
    return a - b;
  }
};

struct AddScaled : Formula<2, kOnAll, 1> {
  template <class T>
  WICK_FN static T value(T a, T b, T alpha) {
    return fma(alpha, b, a);
  }
};

struct Mul : Formula<2, kOnAll> {
  template <class T>
  WICK_FN static T value(T a, T b) {
    return a * b;
  }
};

struct Neg : Formula<1, kOnInteger | kOnFloat | kOnComplex> {
  template <class T>
  WICK_FN static T value(T x) {
    return -x;
  }
};

struct Square : Formula<1, kOnInteger | kOnFloat | kOnComplex> {
  template <class T>
  WICK_FN static T value(T x) {
    return x * x;
  }
};

struct Cube : Formula<1, kOnInteger | kOnFloat | kOnComplex> {
  template <class T>
  WICK_FN static T value(T x) {
    return x * x * x;
  }
};

struct Abs : Formula<1, kOnInteger | kOnFloat | kOnComplex | kGivesReal> {
  template <class T>
  WICK_FN static auto value(T x) {
    return abs(x);
  }
};

struct Sign : Formula<1, kOnReal> {
  template <class T>
  WICK_FN static T value(T x) {
    return where(x > 0, T(1), where(x < 0, T(-1), T(0)));
  }
};

struct Sgn : Formula<1, kOnAll> {
  template <class T>
  WICK_FN static T value(T x) {
    if constexpr (is_complex<T>) {
      return where(x == T(0), T(0), T(x.re / abs(x), x.im / abs(x)));
    } else {
      return Sign::value(x);
    }
  }
};

struct Conj : Formula<1, kOnAll> {
  template <class T>
  WICK_FN static T value(T x) {
    if constexpr (is_complex<T>) x.im = -x.im;
    return x;
  }
};

struct AddProduct : Formula<3, kOnInteger | kOnFloat | kOnComplex, 1> {
  template <class T>
  WICK_FN static T value(T x, T a, T b, T scale) {
    return x + scale * a * b;
  }
};

struct AddQuotient : Formula<3, kOnFloat | kOnComplex, 1> {
  template <class T>
  WICK_FN static T value(T x, T a, T b, T scale) {
    return x + scale * (a / b);
  }
};

// Measured from the nearer end, so that weights of 0 and 1 give the ends exactly.
struct Lerp : Formula<3, kOnFloat | kOnComplex> {
  template <class T>
  WICK_FN static T value(T start, T end, T weight) {
    const auto early = abs(weight) < 0.5;
    return fma(where(early, weight, weight - T(1)), end - start, where(early, start, end));
  }
};

struct Floor : Formula<1, kOnInteger | kOnFloat> {
  template <class T>
  WICK_FN static T value(T x) {
    return floor(x);
  }
};

struct Ceil : Formula<1, kOnInteger | kOnFloat> {
  template <class T>
  WICK_FN static T value(T x) {
    return ceil(x);
  }
};

struct Trunc : Formula<1, kOnInteger | kOnFloat> {
  template <class T>
  WICK_FN static T value(T x) {
    return trunc(x);
  }
};

struct Round : Formula<1, kOnInteger | kOnFloat> {
  template <class T>
  WICK_FN static T value(T x) {
    return round(x);
  }
};

struct Frac : Formula<1, kOnFloat> {
  template <class T>
  WICK_FN static T value(T x) {
    return x - trunc(x);
  }
};

struct CopySign : Formula<2, kFloatMath> {
  template <class T>
  WICK_FN static T value(T magnitude, T sign) {
    return copysign(magnitude, sign);
  }
};

// Point number i of evenly spaced ones. Measured from the nearer end, so that both ends are exact.
struct Linspace : Formula<1, kOnFloat, 4> {
  template <class T>
  WICK_FN static T value(T i, T start, T end, T step, T last) {
    return where(i + i < last, start + i * step, end - (last - i) * step);
  }
};
