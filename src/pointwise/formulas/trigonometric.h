// The circular and hyperbolic functions, and their inverses.

struct Sin : Formula<1, kAnalytic> {
  template <class T>
  WICK_FN static T value(T x) {
    return sin(x);
  }
};

struct Cos : Formula<1, kAnalytic> {
  template <class T>
  WICK_FN static T value(T x) {
    return cos(x);
  }
};

struct Tan : Formula<1, kAnalytic> {
  template <class T>
  WICK_FN static T value(T x) {
    return tan(x);
  }
};

struct Asin : Formula<1, kAnalytic> {
  template <class T>
  WICK_FN static T value(T x) {
    return asin(x);
  }
};

struct Acos : Formula<1, kAnalytic> {
  template <class T>
  WICK_FN static T value(T x) {
    return acos(x);
  }
};

struct Atan : Formula<1, kAnalytic> {
  template <class T>
  WICK_FN static T value(T x) {
    return atan(x);
  }
};

struct Atan2 : Formula<2, kFloatMath> {
  template <class T>
  WICK_FN static T value(T y, T x) {
    return atan2(y, x);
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
};

struct Sinh : Formula<1, kAnalytic> {
  template <class T>
  WICK_FN static T value(T x) {
    return sinh(x);
  }
};

struct Cosh : Formula<1, kAnalytic> {
  template <class T>
  WICK_FN static T value(T x) {
    return cosh(x);
  }
};

struct Tanh : Formula<1, kAnalytic> {
  template <class T>
  WICK_FN static T value(T x) {
    return tanh(x);
  }
};

struct Asinh : Formula<1, kAnalytic> {
  template <class T>
  WICK_FN static T value(T x) {
    return asinh(x);
  }
};

struct Acosh : Formula<1, kAnalytic> {
  template <class T>
  WICK_FN static T value(T x) {
    return acosh(x);
  }
};

struct Atanh : Formula<1, kAnalytic> {
  template <class T>
  WICK_FN static T value(T x) {
    return atanh(x);
  }
};
