// Powers, logarithms and the error function.

struct Exp : Formula<1, kAnalytic | kCheapGradient> {
  template <class T>
  WICK_FN static T value(T x) {
    return exp(x);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T result) {
    return dy * result;
  }
};

struct Exp2 : Formula<1, kAnalytic | kCheapGradient> {
  template <class T>
  WICK_FN static T value(T x) {
    return exp2(x);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T result) {
    return dy * result * kLn2;
  }
};

struct Expm1 : Formula<1, kAnalytic | kCheapGradient> {
  template <class T>
  WICK_FN static T value(T x) {
    return expm1(x);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T result) {
    return dy * (result + 1);
  }
};

struct Log : Formula<1, kAnalytic | kCheapGradient> {
  template <class T>
  WICK_FN static T value(T x) {
    return log(x);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    return dy / x;
  }
};

struct Log2 : Formula<1, kAnalytic | kCheapGradient> {
  template <class T>
  WICK_FN static T value(T x) {
    return log2(x);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    return dy / x * kLog2E;
  }
};

struct Log10 : Formula<1, kAnalytic | kCheapGradient> {
  template <class T>
  WICK_FN static T value(T x) {
    return log10(x);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    return dy / x * kLog10E;
  }
};

struct Log1p : Formula<1, kAnalytic | kCheapGradient> {
  template <class T>
  WICK_FN static T value(T x) {
    return log1p(x);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    return dy / (x + 1);
  }
};

struct Sqrt : Formula<1, kAnalytic | kCheap | kCheapGradient> {
  template <class T>
  WICK_FN static T value(T x) {
    return sqrt(x);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T result) {
    return dy / (2 * result);
  }
};

struct Rsqrt : Formula<1, kAnalytic | kCheap | kCheapGradient> {
  template <class T>
  WICK_FN static T value(T x) {
    return T(1) / sqrt(x);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T result) {
    return -0.5 * dy * (result * result * result);
  }
};

struct InverseSquare : Formula<1, kAnalytic | kCheap | kFusedGradient> {
  template <class T>
  WICK_FN static T value(T x) {
    return T(1) / (x * x);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    return -2 * dy * (value(x) / x);
  }
};

struct Pow : Formula<2, kOnInteger | kOnFloat | kOnComplex | kCostly> {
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
  template <class T>
  WICK_FN static T grad_base(T dy, T base, T exponent) {
    return where(exponent == 0, T(0), dy * (exponent * pow(base, exponent - 1)));
  }
  template <class T>
  WICK_FN static T grad_exponent(T dy, T base, T exponent, T result) {
    const T at_zero = (base == 0) & (real(exponent) >= 0) & (real(exponent) == exponent);
    return dy * where(at_zero, T(0), result * log(holds_complex(result) ? as_complex(base) : base));
  }
};

struct Hypot : Formula<2, kOnFloat | kFusedGradient> {
  template <class T>
  WICK_FN static T value(T a, T b) {
    return hypot(a, b);
  }
  template <class T>
  WICK_FN static T grad_a(T dy, T a, T result) {
    return dy * (a / result);
  }
  template <class T>
  WICK_FN static T grad_b(T dy, T b, T result) {
    return dy * (b / result);
  }
};

struct LogAddExp : Formula<2, kOnFloat | kOnComplex | kFusedGradient> {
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
  template <class T>
  WICK_FN static T grad_a(T dy, T a, T b) {
    return dy * logistic(a - b);
  }
  template <class T>
  WICK_FN static T grad_b(T dy, T a, T b) {
    return dy * logistic(b - a);
  }
};

struct Erf : Formula<1, kFloatMath | kFusedGradient> {
  template <class T>
  WICK_FN static T value(T x) {
    return erf(x);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    return dy * kTwoOverRootPi * exp(-(x * x));
  }
};

struct Erfc : Formula<1, kFloatMath | kFusedGradient> {
  template <class T>
  WICK_FN static T value(T x) {
    return erfc(x);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    return -Erf::grad_x(dy, x);
  }
};

// Unlike Sqrt, Rsqrt and Reciprocal, pow saves its input, so its result may be written in place.
struct PowHalf : Formula<1, kGradientOnly | kCheapGradient> {
  template <class T>
  WICK_FN static T value(T x);
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    return 0.5 * dy / sqrt(x);
  }
};

struct PowMinusHalf : Formula<1, kGradientOnly | kFusedGradient> {
  template <class T>
  WICK_FN static T value(T x);
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    return -0.5 * dy / x / sqrt(x);
  }
};

struct PowMinusOne : Formula<1, kGradientOnly | kFusedGradient> {
  template <class T>
  WICK_FN static T value(T x);
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    return -dy / x / x;
  }
};
