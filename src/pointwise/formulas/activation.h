// The activation functions of neural networks. Each gives its limit at the infinities.

// x * gate, for a gate that closes as x goes to minus infinity.
template <class T>
WICK_FN T gated(T x, T gate) {
  return where((gate == 0) & (x < 0), gate, x * gate);
}

struct Relu : Formula<1, kOnInteger | kOnFloat> {
  template <class T>
  WICK_FN static T value(T x) {
    return where(x < 0, T(0), x);
  }
};

struct LeakyRelu : Formula<1, kOnFloat, 1> {
  template <class T>
  WICK_FN static T value(T x, T slope) {
    return where(x > 0, x, gated(x, slope));
  }
};

struct Threshold : Formula<1, kOnInteger | kOnFloat, 2> {
  template <class T>
  WICK_FN static T value(T x, T threshold, T otherwise) {
    return where(x <= threshold, otherwise, x);
  }
};

struct Elu : Formula<1, kOnFloat, 3> {
  template <class T>
  WICK_FN static T value(T x, T alpha, T scale, T input_scale) {
    return scale * where(x > 0, x, alpha * expm1(x * input_scale));
  }
};

struct Sigmoid : Formula<1, kAnalytic> {
  template <class T>
  WICK_FN static T value(T x) {
    return T(1) / (T(1) + exp(-x));
  }
};

struct Silu : Formula<1, kOnFloat | kOnComplex> {
  template <class T>
  WICK_FN static T value(T x) {
    if constexpr (is_complex<T>) {
      return x * Sigmoid::value(x);
    } else {
      return gated(x, Sigmoid::value(x));
    }
  }
};

// Through the tail, since 1 + erf would lose it to cancellation on the left.
struct Gelu : Formula<1, kOnFloat> {
  template <class T>
  WICK_FN static T value(T x) {
    const T a = where(abs(x) > 40, T(40), abs(x));
    return fma(-a, normal_tail(a), Relu::value(x));
  }
};

// (1 + tanh(u)) / 2 is sigmoid(2u).
struct GeluTanh : Formula<1, kOnFloat> {
  template <class T>
  WICK_FN static T value(T x) {
    constexpr double kTwoRootTwoOverPi = 1.59576912160573071176;
    return gated(x, Sigmoid::value(x * fma(x * x, T(0.044715 * kTwoRootTwoOverPi), T(kTwoRootTwoOverPi))));
  }
};

struct Softplus : Formula<1, kOnFloat, 2> {
  template <class T>
  WICK_FN static T value(T x, T beta, T threshold) {
    const T scaled = x * beta;
    return where(scaled > threshold, x, (Relu::value(scaled) + log1p(exp(-abs(scaled)))) / beta);
  }
};

// tanh(softplus(x)), written out in exp(x).
struct Mish : Formula<1, kOnFloat> {
  template <class T>
  WICK_FN static T value(T x) {
    const T e = exp(where(x > 20, T(20), x)), n = e * (e + 2);
    return gated(x, n / (n + 2));
  }
};

struct HardSigmoid : Formula<1, kOnFloat> {
  template <class T>
  WICK_FN static T value(T x) {
    return where(x > 3, T(6), Relu::value(x + 3)) / 6;
  }
};

struct HardSwish : Formula<1, kOnFloat> {
  template <class T>
  WICK_FN static T value(T x) {
    return gated(x, HardSigmoid::value(x));
  }
};
