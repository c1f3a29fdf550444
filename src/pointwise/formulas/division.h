// Quotients and remainders.

struct Div : Formula<2, kAnalytic | kCheap | kCheapGradient> {
  template <class T>
  WICK_FN static T value(T a, T b) {
    return a / b;
  }
  template <class T>
  WICK_FN static T grad_a(T dy, T b) {
    return dy / b;
  }
  template <class T>
  WICK_FN static T grad_b(T dy, T a, T b) {
    return -dy * (a / b / b);
  }
};

struct Reciprocal : Formula<1, kAnalytic | kCheap | kCheapGradient> {
  template <class T>
  WICK_FN static T value(T x) {
    return T(1) / x;
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T result) {
    return -dy * (result * result);
  }
};

struct TruncDiv : Formula<2, kOnInteger | kOnFloat | kDivides> {
  template <class T>
  WICK_FN static T value(T a, T b) {
    return trunc(a / b);
  }
};

// Takes the sign of the dividend.
struct Fmod : Formula<2, kOnInteger | kOnFloat | kDivides | kFusedGradient> {
  template <class T>
  WICK_FN static T value(T a, T b) {
    return fmod(a, b);
  }
  template <class T>
  WICK_FN static T grad_a(T dy) {
    return dy;
  }
  template <class T>
  WICK_FN static T grad_b(T dy, T a, T b) {
    return -dy * trunc(a / b);
  }
};

// Whether the remainder of a truncated division is one divisor away from that of a floored one.
template <class T>
WICK_FN auto truncation_rounded_up(T remainder, T divisor) {
  return (remainder != 0) & ((remainder < 0) ^ (divisor < 0));
}

// Takes the sign of the divisor.
struct Remainder : Formula<2, kOnInteger | kOnFloat | kDivides> {
  template <class T>
  WICK_FN static T value(T a, T b) {
    const T rest = fmod(a, b);
    return where(truncation_rounded_up(rest, b), rest + b, rest);
  }
  template <class T>
  WICK_FN static T grad_a(T dy) {
    return dy;
  }
  template <class T>
  WICK_FN static T grad_b(T dy, T a, T b) {
    return -dy * floor_divide(a, b);
  }
};

struct FloorDiv : Formula<2, kOnInteger | kOnFloat | kDivides> {
  template <class T>
  WICK_FN static T value(T a, T b) {
    if constexpr (is_integer<T>) {
      const T quotient = a / b;
      return where(truncation_rounded_up(a - quotient * b, b), quotient - 1, quotient);
    } else {
      // floor(a / b) would be one too high where the quotient rounds up to a whole number.
      const T rest = fmod(a, b), whole = round((a - rest) / b);
      const T quotient = where(truncation_rounded_up(rest, b), whole - 1, whole);
      return where(b == 0, a / b, where(quotient == 0, copysign(quotient, a / b), quotient));
    }
  }
};

// A rounded quotient is flat between its steps.
struct RoundedDiv : Formula<2, kGradientOnly> {
  template <class T>
  WICK_FN static T value(T a, T b);
  template <class T>
  WICK_FN static T grad_a(T /*dy*/) {
    return T(0);
  }
  template <class T>
  WICK_FN static T grad_b(T /*dy*/) {
    return T(0);
  }
};
