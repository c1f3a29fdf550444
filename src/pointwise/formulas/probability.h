// Functions of probabilities and of the normal distribution.

// exp(x^2) erfc(x).
template <class T>
WICK_FN T scaled_erfc(T x) {
  const T square = x * x, near = exp(square) * erfc(x);
  const T far = polynomial(0.5 / square, 1, -1, 3, -15, 105, -945, 10395, -135135) * (0.56418958354775628695 / x);
  return where(x < (is_single<T> ? 9 : 25), near, far);
}

// Within 1e-13.
struct Erfcx : Formula<1, kFloatMath | kInDouble | kFusedGradient> {
  template <class T>
  WICK_FN static T value(T x) {
    return scaled_erfc(x);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x, T result) {
    return dy * (2 * x * result - kTwoOverRootPi);
  }
};

// Within 4 + 2 x^2 ULP on the left, and 4 on the right.
struct Ndtr : Formula<1, kFloatMath | kFusedGradient> {
  template <class T>
  WICK_FN static T value(T x) {
    return normal_cdf(x);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    return dy * kOneOverRootTwoPi * exp(-0.5 * x * x);
  }
};

// Within 1e-12.
struct LogNdtr : Formula<1, kFloatMath | kInDouble | kFusedGradient> {
  template <class T>
  WICK_FN static T value(T x) {
    const T t = x * kRootHalf;
    return where(x < -1, log(0.5 * scaled_erfc(-t)) - t * t, log1p(-0.5 * erfc(t)));
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x, T result) {
    return dy * kOneOverRootTwoPi * exp(-(result + 0.5 * x * x));
  }
};

// The x >= 0 at which erf is y and erfc is q, where y + q = 1. Up to y = 0.999, x / y is a polynomial in ln(1 - y^2).
// Beyond, Newton's method works on ln(q).
template <class T>
WICK_FN T inverse_error_function(T y, T q) {
  if (!any_true(q > 0)) return where(q == 0, infinity<T>(), not_a_number<T>());
  const T u = -3.125 - log(q * (1 + y));
  const T central =
      y * (is_single<T>
               ? polynomial(u, 1.65365456, 0.240158181, -0.00603368315, -0.000740698709, 0.000186759402, -1.38870197e-5,
                            -1.37997428e-6, 4.25662791e-7, -2.56528767e-8, -4.60764651e-9, 6.98368073e-10)
               : long_polynomial(
                     u, 1.6536545626831027, 0.24015818242558834, -0.0060336708714268511, -0.00074070253415464312,
                     0.00018673420801981187, -1.3882523393957482e-5, -1.3654691758785657e-6, 4.2347881682224596e-7,
                     -2.9070391275641319e-8, -4.1126604371632182e-9, 1.051223377050429e-9, -5.4143032839195044e-11,
                     -1.2978805369932566e-11, 2.6305268312595183e-12, -8.0719259389900407e-14, -4.0020031087558495e-14,
                     6.5213335115022385e-15, -3.9401881223043201e-17, -1.2215637192404172e-16, 1.5510787009902525e-17,
                     6.0750507020724139e-19, -3.4734793888538035e-19, 1.9992599888615349e-20, 3.1940155481362711e-21,
                     -3.5932028927020695e-22));
  const auto is_far = (u >= 3.125) & (q > 0);
  const T near = where(q == 0, infinity<T>(), central);
  if (!any_true(is_far)) return near;
  const T log_q = log(q);
  T x = sqrt(-log_q) * 0.85;
  for (int step = 0; step < 5; ++step) {
    const T scaled = scaled_erfc(x);
    x = x + 0.88622692545275801365 * (log(scaled) - x * x - log_q) * scaled;
  }
  return where(is_far, x, near);
}

// Within 1e-14, or 4e-7 in float.
struct Erfinv : Formula<1, kFloatMath> {
  template <class T>
  WICK_FN static T value(T y) {
    return copysign(inverse_error_function(abs(y), 1 - abs(y)), y);
  }
  template <class T>
  WICK_FN static T grad_y(T dy, T y) {
    const T x = erfinv(y);
    return dy * exp(x * x) / kTwoOverRootPi;
  }
};

// Within 1e-14, or 4e-7 in float.
struct Ndtri : Formula<1, kFloatMath | kFusedGradient> {
  template <class T>
  WICK_FN static T value(T p) {
    return copysign(inverse_error_function(abs(2 * p - 1), 2 * minimum(p, 1 - p)), p - 0.5) * (2 * kRootHalf);
  }
  template <class T>
  WICK_FN static T grad_p(T dy, T result) {
    return dy * exp(0.5 * result * result) / kOneOverRootTwoPi;
  }
};

// Within 4 ULP.
struct Logit : Formula<1, kFloatMath | kCheapGradient, 2> {
  template <class T>
  WICK_FN static T value(T x, T low, T high) {
    const T p = where(x < low, low, where(x > high, high, x));
    // Near 1/2 it is log1p of the odds less 1, and what rounding the sum lost is put back.
    const auto is_small = p < 0.25;
    const T ratio = where(is_small, p, 2 * p - 1) / (1 - p), odds = where(is_small, ratio, ratio + 1);
    return log(odds) + where(is_small | !(odds < 4), T(0), (ratio - (odds - 1)) / odds);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x, T low, T high) {
    return where((x < low) | (x > high), T(0), dy / where((x < 0) | (x > 1), x * not_a_number<T>(), x * (1 - x)));
  }
};

struct XLogY : Formula<2, kFloatMath | kFusedGradient> {
  template <class T>
  WICK_FN static T value(T x, T y) {
    return where((x == 0) & !isnan(y), T(0), x * log(y));
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x, T y) {
    return where((x == 0) & (y <= 0), T(0), dy * log(y));
  }
  template <class T>
  WICK_FN static T grad_y(T dy, T x, T y) {
    return dy * x / y;
  }
};

struct XLog1pY : Formula<2, kFloatMath | kFusedGradient> {
  template <class T>
  WICK_FN static T value(T x, T y) {
    return where((x == 0) & !isnan(y), T(0), x * log1p(y));
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x, T y) {
    return where((x == 0) & (y <= -1), T(0), dy * log1p(y));
  }
  template <class T>
  WICK_FN static T grad_y(T dy, T x, T y) {
    return dy * x / (y + 1);
  }
};

struct Entropy : Formula<1, kFloatMath | kFusedGradient> {
  template <class T>
  WICK_FN static T value(T x) {
    return where(x < 0, -infinity<T>(), where(x == 0, T(0), -x * log(x)));
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    return -dy * (1 + log(x));
  }
};

struct LogSigmoid : Formula<1, kOnFloat | kFusedGradient> {
  template <class T>
  WICK_FN static T value(T x) {
    return where(x > 0, T(0), x) - log1p(exp(-abs(x)));
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    return dy * logistic(-x);
  }
};

// Half the square of a gap up to `delta`, and a straight line from there on; all times a scale. The losses that
// reduce it have the gradient.
struct Huber : Formula<2, kFloatMath, 2> {
  template <class T>
  WICK_FN static T value(T x, T target, T delta, T scale) {
    const T gap = abs(x - target), slope = minimum(gap, delta);
    return (gap - 0.5 * slope) * (slope * scale);
  }
};
