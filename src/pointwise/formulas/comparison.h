// Comparing, classifying and choosing.

struct Equal : Formula<2, kOnAll | kGivesBool> {
  template <class T>
  WICK_FN static auto value(T a, T b) {
    return a == b;
  }
};

struct NotEqual : Formula<2, kOnAll | kGivesBool> {
  template <class T>
  WICK_FN static auto value(T a, T b) {
    return a != b;
  }
};

struct Less : Formula<2, kOnReal | kGivesBool> {
  template <class T>
  WICK_FN static auto value(T a, T b) {
    return a < b;
  }
};

struct LessEqual : Formula<2, kOnReal | kGivesBool> {
  template <class T>
  WICK_FN static auto value(T a, T b) {
    return a <= b;
  }
};

struct Greater : Formula<2, kOnReal | kGivesBool> {
  template <class T>
  WICK_FN static auto value(T a, T b) {
    return a > b;
  }
};

struct GreaterEqual : Formula<2, kOnReal | kGivesBool> {
  template <class T>
  WICK_FN static auto value(T a, T b) {
    return a >= b;
  }
};

struct IsNan : Formula<1, kAnalytic | kGivesBool> {
  template <class T>
  WICK_FN static auto value(T x) {
    return isnan(x);
  }
};

struct IsInf : Formula<1, kAnalytic | kGivesBool> {
  template <class T>
  WICK_FN static auto value(T x) {
    if constexpr (is_complex<T>) {
      return value(x.re) | value(x.im);
    } else {
      return abs(x) == infinity<T>();
    }
  }
};

struct IsFinite : Formula<1, kAnalytic | kGivesBool> {
  template <class T>
  WICK_FN static auto value(T x) {
    return !(isnan(x) | IsInf::value(x));
  }
};

struct SignBit : Formula<1, kFloatMath | kGivesBool> {
  template <class T>
  WICK_FN static auto value(T x) {
    return signbit(x);
  }
};

struct IsClose : Formula<2, kOnFloat | kOnComplex | kGivesBool, 3> {
  template <class T>
  WICK_FN static auto value(T a, T b, T relative, T absolute, T equal_nan) {
    const auto gap = abs(a - b);
    const auto near = IsFinite::value(gap) & (gap <= abs(absolute) + abs(relative * b));
    return near | (a == b) | (isnan(a) & isnan(b) & (equal_nan != T(0)));
  }
};

struct Where : Formula<3, kOnAll | kHasCondition | kNeverRounds> {
  template <class Condition, class T>
  WICK_FN static T value(Condition condition, T a, T b) {
    return where(condition, a, b);
  }
  template <class T>
  WICK_FN static T grad_a(T dy, T condition) {
    return where(condition, dy, T(0));
  }
  template <class T>
  WICK_FN static T grad_b(T dy, T condition) {
    return where(condition, T(0), dy);
  }
};

struct Maximum : Formula<2, kOnReal | kCheapGradient | kNeverRounds> {
  template <class T>
  WICK_FN static T value(T a, T b) {
    return maximum(a, b);
  }
  // A tie is shared.
  template <class T>
  WICK_FN static T grad_a(T dy, T a, T b) {
    return where(a < b, T(0), where(a == b, dy / 2, dy));
  }
  template <class T>
  WICK_FN static T grad_b(T dy, T a, T b) {
    return grad_a(dy, b, a);
  }
};

struct Minimum : Formula<2, kOnReal | kCheapGradient | kNeverRounds> {
  template <class T>
  WICK_FN static T value(T a, T b) {
    return minimum(a, b);
  }
  template <class T>
  WICK_FN static T grad_a(T dy, T a, T b) {
    return Maximum::grad_a(dy, b, a);
  }
  template <class T>
  WICK_FN static T grad_b(T dy, T a, T b) {
    return Maximum::grad_a(dy, a, b);
  }
};

struct Fmax : Formula<2, kOnReal | kFusedGradient | kNeverRounds> {
  template <class T>
  WICK_FN static T value(T a, T b) {
    return where(isnan(a) | (a < b), b, a);
  }
  template <class T>
  WICK_FN static T grad_a(T dy, T a, T b) {
    return where(isnan(a), T(0), Maximum::grad_a(dy, a, b));
  }
  template <class T>
  WICK_FN static T grad_b(T dy, T a, T b) {
    return grad_a(dy, b, a);
  }
};

struct Fmin : Formula<2, kOnReal | kFusedGradient | kNeverRounds> {
  template <class T>
  WICK_FN static T value(T a, T b) {
    return where(isnan(a) | (a > b), b, a);
  }
  template <class T>
  WICK_FN static T grad_a(T dy, T a, T b) {
    return where(isnan(a), T(0), Minimum::grad_a(dy, a, b));
  }
  template <class T>
  WICK_FN static T grad_b(T dy, T a, T b) {
    return grad_a(dy, b, a);
  }
};

struct Clamp : Formula<3, kOnReal | kCheapGradient | kNeverRounds> {
  template <class T>
  WICK_FN static T value(T x, T low, T high) {
    return minimum(maximum(x, low), high);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x, T low, T high) {
    return where((x < low) | (x > high) | (low > high), T(0), where((x == low) ^ (x == high), dy / 2, dy));
  }
  template <class T>
  WICK_FN static T grad_low(T dy, T x, T low, T high) {
    return where((x < low) & (low <= high), dy, where((x == low) & (x < high), dy / 2, T(0)));
  }
  template <class T>
  WICK_FN static T grad_high(T dy, T x, T low, T high) {
    return where((x > high) | (low > high), dy, where((x == high) & (x > low), dy / 2, T(0)));
  }
};

struct NanToNum : Formula<1, kOnFloat | kCheap | kFusedGradient | kNeverRounds, 3> {
  template <class T>
  WICK_FN static T value(T x, T nan, T positive, T negative) {
    return where(isnan(x), nan, where(IsInf::value(x), where(x > 0, positive, negative), x));
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    return where(abs(x) < infinity<T>(), dy, T(0));
  }
};

// A clamp between numbers passes no gradient at its bounds.
struct ClampAbove : Formula<2, kGradientOnly | kCheapGradient> {
  template <class T>
  WICK_FN static T value(T x, T low);
  template <class T>
  WICK_FN static T grad_x(T dy, T x, T low) {
    return where(x > low, dy, T(0));
  }
};

struct ClampBelow : Formula<2, kGradientOnly | kCheapGradient> {
  template <class T>
  WICK_FN static T value(T x, T high);
  template <class T>
  WICK_FN static T grad_x(T dy, T x, T high) {
    return where(x < high, dy, T(0));
  }
};

struct ClampBetween : Formula<3, kGradientOnly | kCheapGradient> {
  template <class T>
  WICK_FN static T value(T x, T low, T high);
  template <class T>
  WICK_FN static T grad_x(T dy, T x, T low, T high) {
    return where((x > low) & (x < high), dy, T(0));
  }
};
