// The gamma function and its relatives. Errors are relative, or absolute where a result is below 1 and near a zero.

// ln(Gamma(x)) less (x - 1/2) ln(x) - x + ln(2 pi) / 2, for x >= 10.
template <class T>
WICK_FN T stirling_rest(T x) {
  return polynomial(1 / (x * x), 1.0 / 12, -1.0 / 360, 1.0 / 1260, -1.0 / 1680, 1.0 / 1188, -691.0 / 360360,
                    1.0 / 156) /
         x;
}

// For x >= 0. Below 10 it steps to 2 + t with |t| <= 1/2, where ln(Gamma) is t P(t).
template <class T>
WICK_FN T log_gamma_of_positive(T x) {
  const T log_x = log(x), far = (x - 0.5) * (log_x - 1) + (0.41893853320467274178 + stirling_rest(x));
  if (!any_true(x < 10)) return far;
  const T t = x - round(x);
  T product = 1;
  for (int k = 2; k < 10; ++k) product = where(round(x) > k, product * (t + k), product);
  const T near =
      t * long_polynomial(t, 0.42278433509846714, 0.32246703342411331, -0.067352301053195761, 0.020580808427765946,
                          -0.0073855510289252489, 0.0028905103318425738, -0.0011927539013280371, 0.00050966949509021971,
                          -0.00022315497227852282, 9.9457944478536848e-5, -4.4923771838211071e-5, 2.0503541834040651e-5,
                          -9.4560790238883301e-6, 4.3935297120140156e-6, -1.9748268989605918e-6, 8.9988218308156154e-7,
                          -5.8061099836288967e-7, 2.977237661122191e-7);
  T stepped = near;
  if (any_true(round(x) > 2)) stepped = near + log(product);
  if (any_true(round(x) < 2))
    stepped = where(round(x) < 2, near - log1p(t) - where(round(x) == 0, log_x, T(0)), stepped);
  return where(x < 10, stepped, far);
}

// Within 1e-14.
struct LogGamma : Formula<1, kFloatMath | kInDouble> {
  template <class T>
  WICK_FN static T value(T x) {
    const T direct = log_gamma_of_positive(abs(x));
    if (!any_true(x < 0)) return direct;
    const T reflected = -log(abs(sin_pi(x) / kPi)) - log(abs(x)) - direct;
    return where(x < 0, where(x == round(x), infinity<T>(), reflected), direct);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    return dy * digamma(x);
  }
};

// Within 1e-14.
struct Digamma : Formula<1, kFloatMath | kInDouble> {
  template <class T>
  WICK_FN static T value(T x) {
    T y = where(x < 0, 1 - x, x), sum = 0;
    for (int k = 0; k < 10; ++k) {
      sum = where(y < 10, sum + 1 / y, sum);
      y = where(y < 10, y + 1, y);
    }
    const T z = 1 / (y * y);
    const T direct =
        log(y) - 0.5 / y -
        z * polynomial(z, 1.0 / 12, -1.0 / 120, 1.0 / 252, -1.0 / 240, 1.0 / 132, -691.0 / 32760, 1.0 / 12) - sum;
    if (!any_true(x < 0)) return direct;
    const T fraction = x - round(x);
    return where(x < 0, where(fraction == 0, not_a_number<T>(), direct - kPi / tan(kPi * fraction)), direct);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    return dy * zeta(T(2), x, T(1));
  }
};

// x^-s. Trigamma needs only squares.
template <class T>
WICK_FN T inverse_power(T x, T s) {
  const T of_square = 1 / (x * x);
  return any_true(s != 2) ? where(s == 2, of_square, exp(-s * log(x))) : of_square;
}

// The sum of (q + k)^-s over k >= 0, for q > 0: ten terms, then the Euler-Maclaurin formula.
template <class T>
WICK_FN T hurwitz_sum(T s, T q) {
  T sum = 0;
  for (int k = 9; k >= 0; --k) sum = sum + inverse_power(q + k, s);
  const T a = q + 10, inverse = 1 / a, power = inverse_power(a, s);
  const T integral = any_true(s != 2) ? where(s == 2, inverse, exp((1 - s) * log(a)) / (s - 1)) : inverse;
  constexpr double kBernoulli[] = {1.0 / 6,       -1.0 / 30, 1.0 / 42,      -1.0 / 30,     5.0 / 66,
                                   -691.0 / 2730, 7.0 / 6,   -3617.0 / 510, 43867.0 / 798, -174611.0 / 330};
  T tail = integral + 0.5 * power, factor = power * s * (0.5 * inverse);
  for (int j = 0; j < 10; ++j) {
    tail = tail + kBernoulli[j] * factor;
    factor =
        factor * ((s + (2 * j + 1)) * inverse * ((s + (2 * j + 2)) * inverse) * (1.0 / ((2 * j + 3) * (2 * j + 4))));
  }
  return sum + where(s == infinity<T>(), T(0), tail);
}

// Hurwitz's zeta function times a scale, which makes it a polygamma function. Within 1e-12.
struct Zeta : Formula<2, kFloatMath | kInDouble, 1> {
  template <class T>
  WICK_FN static T value(T s, T q, T scale) {
    if (!any_true(!(s < 1))) return not_a_number<T>();
    const T fraction = q - floor(q);
    T sum = hurwitz_sum(s, where(q < 0, fraction, q));
    if (any_true(q < 0)) {
      // The terms left of zero are the difference of two such sums.
      const T left = hurwitz_sum(s, 1 - fraction) - hurwitz_sum(s, 1 - q);
      sum = where(q < 0, where(s == round(s), sum + where(is_odd(s), -left, left), not_a_number<T>()), sum);
    }
    return scale * where(s < 1, not_a_number<T>(), where((s == 1) | ((q <= 0) & (fraction == 0)), infinity<T>(), sum));
  }
  template <class T>
  WICK_FN static T grad_q(T dy, T s, T q, T scale) {
    return -dy * s * zeta(s + 1, q, scale);
  }
};

// The regularised incomplete gamma functions: P(a, x), or Q = 1 - P.
template <class T>
WICK_FN T incomplete_gamma(T a, T x, bool upper) {
  constexpr double kHuge = 1e10;
  const T d = (x - a) / a;
  const T log_ratio = where(abs(d) < 0.5, log1p(d), log(x) - log(a));
  // x^a e^-x / Gamma(a + 1)
  const T weight = exp(where(a < 10, a * log(x) - x - log_gamma_of_positive(a + 1),
                             a * (log_ratio - d) - 0.5 * log(2 * kPi * a) - stirling_rest(a)));
  const auto by_series = x < a + 1;
  const auto solvable = (weight > 0) & (a > 0) & (a < kHuge);

  T sum = 1, term = 1;
  for (T k = a + 1;; k = k + 1) {
    const auto active = by_series & solvable & (term > sum * 1e-17);
    if (!any_true(active)) break;
    term = where(active, term * x / k, T(0));
    sum = sum + term;
  }

  // Legendre's continued fraction, by Lentz's method.
  T b = x + 1 - a, forward = largest<T>(), backward = 1 / b, fraction = backward;
  auto active = (!by_series) & solvable;
  for (T k = 1; any_true(active); k = k + 1) {
    b = b + 2;
    backward = 1 / fma(k * (a - k), backward, b);
    forward = b + k * (a - k) / forward;
    fraction = where(active, fraction * forward * backward, fraction);
    active = active & (abs(forward * backward - 1) > 4e-16);
  }

  const T smaller = where(weight > 0, weight * where(by_series, sum, a * fraction), T(0));
  T result = where(by_series, upper ? 1 - smaller : smaller, upper ? smaller : 1 - smaller);
  // For a huge a, the cube root of x / a is as good as normal.
  const T normal = 3 * sqrt(a / 2) * (expm1(log_ratio / 3) + 1 / (9 * a));
  result = where((a >= kHuge) & (a < infinity<T>()), 0.5 * erfc(upper ? normal : -normal), result);
  result = where((a == 0) | (x == infinity<T>()), T(upper ? 0 : 1), result);
  const auto undefined = (!((a >= 0) & (x >= 0))) | ((a == x) & ((a == 0) | (a == infinity<T>())));
  return where(undefined, not_a_number<T>(), result);
}

// Within 1e-10.
struct GammaP : Formula<2, kFloatMath | kInDouble> {
  template <class T>
  WICK_FN static T value(T a, T x) {
    return incomplete_gamma(a, x, false);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T a, T x) {
    return dy * exp((a - 1) * log(x) - x - lgamma(a));
  }
};

// Within 1e-10.
struct GammaQ : Formula<2, kFloatMath | kInDouble> {
  template <class T>
  WICK_FN static T value(T a, T x) {
    return incomplete_gamma(a, x, true);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T a, T x) {
    return -GammaP::grad_x(dy, a, x);
  }
};
