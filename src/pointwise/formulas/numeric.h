// Exponents, common divisors, steps and other small numeric tools.

// x * 2^e, in steps that overflow only if the result does.
template <class T>
WICK_FN T times_power_of_two(T x, T e) {
  const auto is_far = abs(e) > (is_single<T> ? 120 : 1000);
  if (!any_true(is_far)) return x * exp2(e);
  const T limit = is_single<T> ? 300 : 2200, bounded = maximum(minimum(e, limit), -limit), third = trunc(bounded / 3);
  return where(is_far, x * exp2(third) * exp2(third) * exp2(bounded - 2 * third), x * exp2(e));
}

struct Ldexp : Formula<2, kAnalytic> {
  template <class T>
  WICK_FN static T value(T x, T e) {
    if constexpr (is_complex<T>) {
      return x * exp2(e);
    } else {
      return times_power_of_two(x, e);
    }
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T e) {
    return ldexp(dy, e);
  }
  template <class T>
  WICK_FN static T grad_e(T dy, T result) {
    return dy * result * kLn2;
  }
};

// The e for which |x| / 2^e is at least 1/2 and below 1. It is 0 for zeros, infinities and NaN.
struct BinaryExponent : Formula<1, kOnFloat> {
  template <class T>
  WICK_FN static T value(T x) {
    const T guess = floor(log2(abs(x))) + 1, fraction = times_power_of_two(abs(x), -guess);
    return where(abs(guess) < infinity<T>(), where(fraction < 0.5, guess - 1, where(fraction >= 1, guess + 1, guess)),
                 T(0));
  }
  template <class T>
  WICK_FN static T grad_x(T /*dy*/) {
    return T(0);
  }
};

struct Gcd : Formula<2, kOnInteger> {
  template <class T>
  WICK_FN static T value(T a, T b) {
    return euclid(a, b);
  }
};

struct Lcm : Formula<2, kOnInteger> {
  template <class T>
  WICK_FN static T value(T a, T b) {
    return abs(a / euclid(a, b) * b);
  }
};

struct Heaviside : Formula<2, kOnReal> {
  template <class T>
  WICK_FN static T value(T x, T at_zero) {
    return where(x == 0, at_zero, where(x > 0, T(1), T(0)));
  }
};

struct Radians : Formula<1, kFloatMath | kCheap> {
  template <class T>
  WICK_FN static T value(T x) {
    return x * (kPi / 180);
  }
  template <class T>
  WICK_FN static T grad_x(T dy) {
    return value(dy);
  }
};

struct Degrees : Formula<1, kFloatMath | kCheap> {
  template <class T>
  WICK_FN static T value(T x) {
    return x * (180 / kPi);
  }
  template <class T>
  WICK_FN static T grad_x(T dy) {
    return value(dy);
  }
};

// One of the two powers of ten is 1, so that the other is exact.
struct RoundDecimals : Formula<1, kOnFloat, 2> {
  template <class T>
  WICK_FN static T value(T x, T up, T down) {
    const bool is_coarse = any_true(down != 1);
    const T scaled = is_coarse ? x / down : x * up;
    return where(abs(scaled) < infinity<T>(), is_coarse ? round(scaled) * down : round(scaled) / up, x);
  }
  template <class T>
  WICK_FN static T grad_x(T /*dy*/) {
    return T(0);
  }
};

// Within 6 ULP.
struct Sinc : Formula<1, kAnalytic | kFusedGradient> {
  template <class T>
  WICK_FN static T value(T x) {
    if constexpr (is_complex<T>) {
      return where(x == T(0), T(1), sin(T(kPi) * x) / (T(kPi) * x));
    } else {
      return where(abs(x) < 1e-20, T(1), where(abs(x) == infinity<T>(), T(0), sin_pi(x) / kPi / x));
    }
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    const T t = kPi * where(x == 0, T(1), x);
    return dy * where(x == 0, x * (-kPi * kPi / 3), kPi * (t * cos(t) - sin(t)) / (t * t));
  }
};

struct LogAddExp2 : Formula<2, kOnFloat | kFusedGradient> {
  template <class T>
  WICK_FN static T value(T a, T b) {
    return maximum(a, b) + log1p(exp2(-where(a == b, T(0), abs(a - b)))) * kLog2E;
  }
  template <class T>
  WICK_FN static T grad_a(T dy, T a, T b) {
    return dy * logistic((a - b) * kLn2);
  }
  template <class T>
  WICK_FN static T grad_b(T dy, T a, T b) {
    return dy * logistic((b - a) * kLn2);
  }
};

struct IsPosInf : Formula<1, kFloatMath | kGivesBool> {
  template <class T>
  WICK_FN static auto value(T x) {
    return x == infinity<T>();
  }
};

struct IsNegInf : Formula<1, kFloatMath | kGivesBool> {
  template <class T>
  WICK_FN static auto value(T x) {
    return x == -infinity<T>();
  }
};

struct HardShrink : Formula<1, kOnFloat | kCheap | kCheapGradient, 1> {
  template <class T>
  WICK_FN static T value(T x, T limit) {
    return where(abs(x) <= limit, T(0), x);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x, T limit) {
    return where(abs(x) <= limit, T(0), dy);
  }
};

struct SoftShrink : Formula<1, kOnFloat | kCheap | kCheapGradient, 1> {
  template <class T>
  WICK_FN static T value(T x, T limit) {
    return where(abs(x) <= limit, T(0), x - copysign(limit, x));
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x, T limit) {
    return HardShrink::grad_x(dy, x, limit);
  }
};

struct Prelu : Formula<2, kOnFloat | kCheap | kCheapGradient> {
  template <class T>
  WICK_FN static T value(T x, T slope) {
    return where(x > 0, x, x * slope);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x, T slope) {
    return where(x > 0, dy, dy * slope);
  }
  template <class T>
  WICK_FN static T grad_slope(T dy, T x) {
    return where(x > 0, T(0), dy * x);
  }
};

struct Glu : Formula<2, kOnFloat | kFusedGradient> {
  template <class T>
  WICK_FN static T value(T x, T gate) {
    return x / (1 + exp(-gate));
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T gate) {
    return dy * logistic(gate);
  }
  template <class T>
  WICK_FN static T grad_gate(T dy, T x, T gate) {
    const T s = logistic(gate);
    return dy * x * s * (1 - s);
  }
};
