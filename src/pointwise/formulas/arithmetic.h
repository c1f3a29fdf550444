// Sums, products, signs and rounding.

struct Add : Formula<2, kOnAll> {
  template <class T>
  WICK_FN static T value(T a, T b) {
    return a + b;
  }
  template <class T>
  WICK_FN static T grad_a(T dy) {
    return dy;
  }
  template <class T>
  WICK_FN static T grad_b(T dy) {
    return dy;
  }
};

struct Sub : Formula<2, kOnInteger | kOnFloat | kOnComplex> {
  template <class T>
  WICK_FN static T value(T a, T b) {
    return a - b;
  }
  template <class T>
  WICK_FN static T grad_a(T dy) {
    return dy;
  }
  template <class T>
  WICK_FN static T grad_b(T dy) {
    return -dy;
  }
};

struct AddScaled : Formula<2, kOnAll, 1> {
  template <class T>
  WICK_FN static T value(T a, T b, T alpha) {
    return fma(alpha, b, a);
  }
  template <class T>
  WICK_FN static T grad_a(T dy) {
    return dy;
  }
  template <class T>
  WICK_FN static T grad_b(T dy, T alpha) {
    return dy * alpha;
  }
};

struct Mul : Formula<2, kOnAll | kCheapGradient> {
  template <class T>
  WICK_FN static T value(T a, T b) {
    return a * b;
  }
  template <class T>
  WICK_FN static T grad_a(T dy, T b) {
    return dy * b;
  }
  template <class T>
  WICK_FN static T grad_b(T dy, T a) {
    return dy * a;
  }
};

struct Neg : Formula<1, kOnInteger | kOnFloat | kOnComplex | kNeverRounds> {
  template <class T>
  WICK_FN static T value(T x) {
    return -x;
  }
  template <class T>
  WICK_FN static T grad_x(T dy) {
    return -dy;
  }
};

struct Square : Formula<1, kOnInteger | kOnFloat | kOnComplex | kCheapGradient> {
  template <class T>
  WICK_FN static T value(T x) {
    return x * x;
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    return dy * (2 * x);
  }
};

struct Cube : Formula<1, kOnInteger | kOnFloat | kOnComplex | kCheapGradient> {
  template <class T>
  WICK_FN static T value(T x) {
    return x * x * x;
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    return dy * (3 * (x * x));
  }
};

struct Abs : Formula<1, kOnInteger | kOnFloat | kOnComplex | kGivesReal | kCheapGradient | kNeverRounds> {
  template <class T>
  WICK_FN static auto value(T x) {
    return abs(x);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    return dy * conj(sgn(x));
  }
};

struct Sign : Formula<1, kOnReal | kNeverRounds> {
  template <class T>
  WICK_FN static T value(T x) {
    return sgn(x);
  }
  template <class T>
  WICK_FN static T grad_x(T /*dy*/) {
    return T(0);
  }
};

struct Sgn : Formula<1, kOnAll> {
  template <class T>
  WICK_FN static T value(T x) {
    if constexpr (is_complex<T>) {
      return where(x == T(0), T(0), T(x.re / abs(x), x.im / abs(x)));
    } else {
      return sgn(x);
    }
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x, T result) {
    if (!holds_complex(x)) return T(0);
    return where(x == 0, T(0), (dy - conj(result * result * dy)) / (2 * abs(x)));
  }
};

struct Conj : Formula<1, kOnAll> {
  template <class T>
  WICK_FN static T value(T x) {
    if constexpr (is_complex<T>) x.im = -x.im;
    return x;
  }
  template <class T>
  WICK_FN static T grad_x(T dy) {
    return conj(dy);
  }
};

struct AddProduct : Formula<3, kOnInteger | kOnFloat | kOnComplex | kCheapGradient, 1> {
  template <class T>
  WICK_FN static T value(T x, T a, T b, T scale) {
    return x + scale * a * b;
  }
  template <class T>
  WICK_FN static T grad_x(T dy) {
    return dy;
  }
  template <class T>
  WICK_FN static T grad_a(T dy, T b, T scale) {
    return dy * (b * scale);
  }
  template <class T>
  WICK_FN static T grad_b(T dy, T a, T scale) {
    return dy * (a * scale);
  }
};

struct AddQuotient : Formula<3, kOnFloat | kOnComplex | kCheap | kFusedGradient, 1> {
  template <class T>
  WICK_FN static T value(T x, T a, T b, T scale) {
    return x + scale * (a / b);
  }
  template <class T>
  WICK_FN static T grad_x(T dy) {
    return dy;
  }
  template <class T>
  WICK_FN static T grad_a(T dy, T b, T scale) {
    return dy * (scale / b);
  }
  template <class T>
  WICK_FN static T grad_b(T dy, T a, T b, T scale) {
    return -dy * (scale * (a / b) / b);
  }
};

// Measured from the nearer end, so that weights of 0 and 1 give the ends exactly.
struct Lerp : Formula<3, kOnFloat | kOnComplex | kCheap | kCheapGradient> {
  template <class T>
  WICK_FN static T value(T start, T end, T weight) {
    const auto early = abs(weight) < 0.5;
    return fma(where(early, weight, weight - T(1)), end - start, where(early, start, end));
  }
  template <class T>
  WICK_FN static T grad_start(T dy, T weight) {
    return dy * (1 - weight);
  }
  template <class T>
  WICK_FN static T grad_end(T dy, T weight) {
    return dy * weight;
  }
  template <class T>
  WICK_FN static T grad_weight(T dy, T start, T end) {
    return dy * (end - start);
  }
};

struct Floor : Formula<1, kOnInteger | kOnFloat | kNeverRounds> {
  template <class T>
  WICK_FN static T value(T x) {
    return floor(x);
  }
  template <class T>
  WICK_FN static T grad_x(T /*dy*/) {
    return T(0);
  }
};

struct Ceil : Formula<1, kOnInteger | kOnFloat | kNeverRounds> {
  template <class T>
  WICK_FN static T value(T x) {
    return ceil(x);
  }
  template <class T>
  WICK_FN static T grad_x(T /*dy*/) {
    return T(0);
  }
};

struct Trunc : Formula<1, kOnInteger | kOnFloat | kNeverRounds> {
  template <class T>
  WICK_FN static T value(T x) {
    return trunc(x);
  }
  template <class T>
  WICK_FN static T grad_x(T /*dy*/) {
    return T(0);
  }
};

struct Round : Formula<1, kOnInteger | kOnFloat | kNeverRounds> {
  template <class T>
  WICK_FN static T value(T x) {
    return round(x);
  }
  template <class T>
  WICK_FN static T grad_x(T /*dy*/) {
    return T(0);
  }
};

struct Frac : Formula<1, kOnFloat | kCheap> {
  template <class T>
  WICK_FN static T value(T x) {
    return x - trunc(x);
  }
  template <class T>
  WICK_FN static T grad_x(T dy) {
    return dy;
  }
};

struct CopySign : Formula<2, kFloatMath | kCheap | kFusedGradient | kNeverRounds> {
  template <class T>
  WICK_FN static T value(T magnitude, T sign) {
    return copysign(magnitude, sign);
  }
  template <class T>
  WICK_FN static T grad_magnitude(T dy, T magnitude, T result) {
    return dy * sgn(magnitude) * sgn(result);
  }
  template <class T>
  WICK_FN static T grad_sign(T /*dy*/) {
    return T(0);
  }
};

// Point number i of evenly spaced ones. Measured from the nearer end, so that both ends are exact.
struct Linspace : Formula<1, kOnFloat, 4> {
  template <class T>
  WICK_FN static T value(T i, T start, T end, T step, T last) {
    return where(i + i < last, start + i * step, end - (last - i) * step);
  }
};
