// The circular and hyperbolic functions, and their inverses.

struct Sin : Formula<1, kAnalytic | kFusedGradient> {
  template <class T>
  WICK_FN static T value(T x) {
    return sin(x);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    return dy * cos(x);
  }
};

struct Cos : Formula<1, kAnalytic | kFusedGradient> {
  template <class T>
  WICK_FN static T value(T x) {
    return cos(x);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    return dy * -sin(x);
  }
};

struct Tan : Formula<1, kAnalytic | kCheapGradient> {
  template <class T>
  WICK_FN static T value(T x) {
    return tan(x);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T result) {
    return dy * (1 + result * result);
  }
};

struct Asin : Formula<1, kAnalytic | kFusedGradient> {
  template <class T>
  WICK_FN static T value(T x) {
    return asin(x);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    return dy / sqrt(1 - x * x);
  }
};

struct Acos : Formula<1, kAnalytic | kFusedGradient> {
  template <class T>
  WICK_FN static T value(T x) {
    return acos(x);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    return -dy / sqrt(1 - x * x);
  }
};

struct Atan : Formula<1, kAnalytic | kCheapGradient> {
  template <class T>
  WICK_FN static T value(T x) {
    return atan(x);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    return dy / (x * x + 1);
  }
};

struct Atan2 : Formula<2, kFloatMath | kFusedGradient> {
  template <class T>
  WICK_FN static T value(T y, T x) {
    return atan2(y, x);
  }
  template <class T>
  WICK_FN static T grad_y(T dy, T y, T x) {
    const T norm = x * x + y * y;
    return where(norm == 0, T(0), dy * x / norm);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T y, T x) {
    return -grad_y(dy, x, y);
  }
};

struct Angle : Formula<1, kAnalytic | kGivesReal> {
  template <class T>
  WICK_FN static auto value(T x) {
    if constexpr (is_complex<T>) {
      return atan2(x.im, x.re);
    } else {
      return where(isnan(x), x, where(x < 0, T(kPi), T(0)));
    }
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    if (!holds_complex(x)) return T(0);
    return where(x == 0, T(0), dy * imaginary_unit(x) / x);
  }
};

struct Sinh : Formula<1, kAnalytic | kFusedGradient> {
  template <class T>
  WICK_FN static T value(T x) {
    return sinh(x);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    return dy * cosh(x);
  }
};

struct Cosh : Formula<1, kAnalytic | kFusedGradient> {
  template <class T>
  WICK_FN static T value(T x) {
    return cosh(x);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    return dy * sinh(x);
  }
};

struct Tanh : Formula<1, kAnalytic | kCheapGradient> {
  template <class T>
  WICK_FN static T value(T x) {
    return tanh(x);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T result) {
    return dy * (1 - result * result);
  }
};

struct Asinh : Formula<1, kAnalytic | kFusedGradient> {
  template <class T>
  WICK_FN static T value(T x) {
    return asinh(x);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    return dy / sqrt(x * x + 1);
  }
};

struct Acosh : Formula<1, kAnalytic | kFusedGradient> {
  template <class T>
  WICK_FN static T value(T x) {
    return acosh(x);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    return dy / (sqrt(x + 1) * sqrt(x - 1));
  }
};

struct Atanh : Formula<1, kAnalytic | kCheapGradient> {
  template <class T>
  WICK_FN static T value(T x) {
    return atanh(x);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    return dy / (1 - x * x);
  }
};
