// The activation functions of neural networks. Each gives its limit at the infinities.

// x * gate, for a gate that closes as x goes to minus infinity.
template <class T>
WICK_FN T gated(T x, T gate) {
  return where((gate == 0) & (x < 0), gate, x * gate);
}

struct Relu : Formula<1, kOnInteger | kOnFloat | kCheapGradient | kNeverRounds> {
  template <class T>
  WICK_FN static T value(T x) {
    return where(x < 0, T(0), x);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T result) {
    return where(result <= 0, T(0), dy);
  }
};

struct LeakyRelu : Formula<1, kOnFloat | kCheap | kCheapGradient, 1> {
  template <class T>
  WICK_FN static T value(T x, T slope) {
    return where(x > 0, x, gated(x, slope));
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x, T slope) {
    return where(x > 0, dy, dy * slope);
  }
};

struct Threshold : Formula<1, kOnInteger | kOnFloat | kCheapGradient, 2> {
  template <class T>
  WICK_FN static T value(T x, T threshold, T otherwise) {
    return where(x <= threshold, otherwise, x);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x, T threshold) {
    return where(x <= threshold, T(0), dy);
  }
};

struct Elu : Formula<1, kOnFloat | kFusedGradient | kCheap, 3> {
  template <class T>
  WICK_FN static T value(T x, T alpha, T scale, T input_scale) {
    if (!any_true(x <= 0)) return scale * x;
    return scale * where(x > 0, x, alpha * expm1(x * input_scale));
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x, T alpha, T scale, T input_scale) {
    return dy * scale * where(x > 0, T(1), alpha * input_scale * exp(where(x > 0, T(0), x) * input_scale));
  }
};

struct Sigmoid : Formula<1, kAnalytic | kCheapGradient> {
  template <class T>
  WICK_FN static T value(T x) {
    return logistic(x);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T result) {
    return dy * (1 - result) * result;
  }
};

struct Silu : Formula<1, kOnFloat | kOnComplex | kFusedGradient> {
  template <class T>
  WICK_FN static T value(T x) {
    if constexpr (is_complex<T>) {
      return x * Sigmoid::value(x);
    } else {
      return gated(x, Sigmoid::value(x));
    }
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    const T s = logistic(x);
    return dy * s * (1 + x * (1 - s));
  }
};

// Through the tail, since 1 + erf would lose it to cancellation on the left.
struct Gelu : Formula<1, kOnFloat | kFusedGradient> {
  template <class T>
  WICK_FN static T value(T x) {
    const T a = where(abs(x) > 40, T(40), abs(x));
    return fma(-a, normal_tail(a), Relu::value(x));
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    return dy * (normal_cdf(x) + x * kOneOverRootTwoPi * exp(-0.5 * x * x));
  }
};

// (1 + tanh(u)) / 2 is sigmoid(2u).
struct GeluTanh : Formula<1, kOnFloat | kFusedGradient> {
  static constexpr double kTwoRootTwoOverPi = 1.59576912160573071176;

  template <class T>
  WICK_FN static T value(T x) {
    return gated(x, Sigmoid::value(x * fma(x * x, T(0.044715 * kTwoRootTwoOverPi), T(kTwoRootTwoOverPi))));
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    const T s = logistic(x * (x * x * (0.044715 * kTwoRootTwoOverPi) + kTwoRootTwoOverPi));
    return dy * (s + x * s * (1 - s) * (x * x * (3 * 0.044715 * kTwoRootTwoOverPi) + kTwoRootTwoOverPi));
  }
};

struct Softplus : Formula<1, kOnFloat | kFusedGradient, 2> {
  template <class T>
  WICK_FN static T value(T x, T beta, T threshold) {
    const T scaled = x * beta;
    return where(scaled > threshold, x, (Relu::value(scaled) + log1p(exp(-abs(scaled)))) / beta);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x, T beta, T threshold) {
    return where(x * beta > threshold, dy, dy * logistic(x * beta));
  }
};

// tanh(softplus(x)), written out in exp(x).
struct Mish : Formula<1, kOnFloat | kFusedGradient> {
  template <class T>
  WICK_FN static T value(T x) {
    const T e = exp(where(x > 20, T(20), x)), n = e * (e + 2);
    return gated(x, n / (n + 2));
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    const T e = exp(where(x > 20, T(20), x)), n = e * (e + 2), t = n / (n + 2);
    return dy * (t + x * (e / (e + 1)) * (2 / (n + 2)) * where(x > 20, T(0), 1 + t));
  }
};

struct HardSigmoid : Formula<1, kOnFloat | kCheap | kCheapGradient> {
  template <class T>
  WICK_FN static T value(T x) {
    return where(x > 3, T(6), Relu::value(x + 3)) / 6;
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    return where((x > -3) & (x < 3), dy / 6, T(0));
  }
};

struct HardSwish : Formula<1, kOnFloat | kCheap | kCheapGradient> {
  template <class T>
  WICK_FN static T value(T x) {
    return gated(x, HardSigmoid::value(x));
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    return where(x <= -3, T(0), where(x < 3, dy * (x / 3 + 0.5), dy));
  }
};
