// How each reduction folds elements, in the vocabulary of formula.h. A back end includes it after defining that, and:
//
//   Position<T>, which numbers the elements that a T holds
//   extreme<kLargest>(a, b), a maximum or minimum whose NaN may have either sign
//   WICK_OUTLINED, for functions too long to copy into every loop
//
// A reducer starts a State with `identity`, takes elements into it with `step`, joins two with `merge`, in any
// grouping, and turns the last into results with `finish`. The positions that one state takes only rise, and `seen`
// counts the steps that it has had. A state that was merged takes no more steps.

template <class T>
struct Reducer {
  static constexpr int kChains = 4;  // How many states to advance side by side, to hide the latency of a step.

  T parameter;
  bool takes_root;
};

template <class T>
struct OneValue {
  T value;
};

template <class First, class Second>
struct TwoValues {
  First first;
  Second second;
};

// Whether a sum of squares neither overflowed nor lost its terms to underflow.
template <class T>
WICK_FN auto squares_fit(T squares) {
  return (squares * largest<T>() > T(0x1p40)) & (squares < infinity<T>());
}

// The parameter divides a floating sum.
template <class T>
struct Sum : Reducer<T> {
  static constexpr int kChains = 8;
  using State = OneValue<T>;

  WICK_FN State identity() const { return {T(0)}; }
  WICK_FN State step(State s, T x, Position<T> /*position*/, int /*seen*/) const { return {s.value + x}; }
  WICK_FN State merge(State a, State b) const { return {a.value + b.value}; }
  WICK_FN State finish(State s) const {
    if constexpr (!is_integer<T>) {
      if (any_true(this->parameter != T(1))) s.value = s.value / this->parameter;
    }
    return s;
  }
  // Where this fails, a back end may try again with more range.
  WICK_FN auto stayed_in_range(State s) const requires(!is_integer<T>) { return abs(s.value) < infinity<T>(); }
};

template <class T>
struct NanSum : Sum<T> {
  WICK_FN OneValue<T> step(OneValue<T> s, T x, Position<T> /*position*/, int /*seen*/) const {
    return {s.value + where(isnan(x), T(0), x)};
  }
};

template <class T>
struct AbsSum : Sum<T> {
  WICK_FN OneValue<T> step(OneValue<T> s, T x, Position<T> /*position*/, int /*seen*/) const {
    return {s.value + abs(x)};
  }
};

// The 2-norm, for elements whose squares fit.
template <class T>
struct PlainNorm : Sum<T> {
  WICK_FN OneValue<T> step(OneValue<T> s, T x, Position<T> /*position*/, int /*seen*/) const {
    return {fma(x, x, s.value)};
  }
  WICK_FN OneValue<T> finish(OneValue<T> s) const { return {sqrt(s.value)}; }
  WICK_FN auto stayed_in_range(OneValue<T> s) const { return squares_fit(s.value); }
};

template <class T>
struct Product : Reducer<T> {
  using State = OneValue<T>;

  WICK_FN State identity() const { return {T(1)}; }
  WICK_FN State step(State s, T x, Position<T> /*position*/, int /*seen*/) const { return {s.value * x}; }
  WICK_FN State merge(State a, State b) const { return {a.value * b.value}; }
  WICK_FN State finish(State s) const { return s; }
};

template <class T, bool kLargest>
struct Extreme : Reducer<T> {
  static constexpr int kChains = 8;
  using State = OneValue<T>;

  WICK_FN static State identity() {
    if constexpr (is_integer<T>) {
      return {kLargest ? T(~largest<T>()) : largest<T>()};
    } else {
      return {kLargest ? -infinity<T>() : infinity<T>()};
    }
  }
  WICK_FN State step(State s, T x, Position<T> /*position*/, int /*seen*/) const { return merge(s, {x}); }
  WICK_FN State merge(State a, State b) const { return {extreme<kLargest>(a.value, b.value)}; }
  WICK_FN State finish(State s) const {
    if constexpr (!is_integer<T>) s.value = where(isnan(s.value), abs(s.value), s.value);
    return s;
  }
};
template <class T>
using Max = Extreme<T, true>;
template <class T>
using Min = Extreme<T, false>;

template <class T>
struct AbsMax : Max<T> {
  WICK_FN OneValue<T> step(OneValue<T> s, T x, Position<T> /*position*/, int /*seen*/) const {
    return this->merge(s, {abs(x)});
  }
};

// Gives the value and its first position.
template <class T, bool kLargest>
struct PlacedExtreme : Reducer<T> {
  struct State {
    T value;
    Position<T> position;
  };

  // If nothing beats the identity then every element equals it, and position 0 is right.
  WICK_FN State identity() const { return {Extreme<T, kLargest>::identity().value, Position<T>(0)}; }
  WICK_FN State step(State s, T x, Position<T> position, int /*seen*/) const {
    return choose(holds(s.value, x), s, {x, position});
  }
  WICK_FN State merge(State a, State b) const {
    return choose(holds(a.value, b.value) & ((a.position < b.position) | !holds(b.value, a.value)), a, b);
  }
  WICK_FN State finish(State s) const { return s; }

 private:
  // Whether `rival` fails to beat `best`. Nothing beats NaN.
  WICK_FN static auto holds(T best, T rival) { return (kLargest ? rival <= best : rival >= best) | isnan(best); }
  template <class Condition>
  WICK_FN static State choose(Condition condition, State a, State b) {
    return {where(condition, a.value, b.value), where(condition, a.position, b.position)};
  }
};
template <class T>
using ArgMax = PlacedExtreme<T, true>;
template <class T>
using ArgMin = PlacedExtreme<T, false>;

// Gives the variance, or its root, and the mean. The parameter is the divisor.
// Welford's method, on distances from the first element so that a large mean costs no digits.
template <class T>
struct Moments : Reducer<T> {
  struct State {
    T count, pivot, mean, squares;
  };

  WICK_FN State identity() const { return {T(0), T(0), T(0), T(0)}; }
  WICK_FN State step(State s, T x, Position<T> /*position*/, int seen) const {
    const T count = T(seen + 1), pivot = seen == 0 ? x : s.pivot, delta = (x - pivot) - s.mean;
    const T share = T(1) / count;
    return {count, pivot, fma(delta, share, s.mean), fma(delta * (T(1) - share), delta, s.squares)};
  }
  WICK_FN State merge(State a, State b) const {
    const T count = a.count + b.count, pivot = where(a.count == T(0), b.pivot, a.pivot);
    const T delta = (b.pivot - pivot) + (b.mean - a.mean);
    const T shift = delta * (b.count / where(count == T(0), T(1), count));
    return {count, pivot, a.mean + shift, fma(shift * a.count, delta, a.squares + b.squares)};
  }
  WICK_FN TwoValues<T, T> finish(State s) const {
    const T variance = s.squares / this->parameter;
    return {this->takes_root ? sqrt(variance) : variance, s.pivot + s.mean};
  }
  WICK_FN auto stayed_in_range(State s) const {
    return this->takes_root ? squares_fit(s.squares) : s.squares < infinity<T>();
  }
};

// The parameter is the order: finite, and not 0. Terms are relative to the dominant element, so all stay in range.
template <class T>
struct ScaledNorm : Reducer<T> {
  static constexpr int kChains = 1;
  struct State {
    T dominant, sum;
  };

  WICK_FN State identity() const { return {where(this->parameter > T(0), T(0), infinity<T>()), T(0)}; }
  WICK_FN State step(State s, T x, Position<T> /*position*/, int /*seen*/) const { return merge(s, {abs(x), T(1)}); }
  WICK_FN State merge(State a, State b) const {
    const T low = minimum(a.dominant, b.dominant), high = maximum(a.dominant, b.dominant);
    const T dominant = where(this->parameter > T(0), high, low);
    const T weight = power(where(low == high, T(1), low / high), abs(this->parameter));
    return {dominant, where(dominant == a.dominant, fma(b.sum, weight, a.sum), fma(a.sum, weight, b.sum))};
  }
  WICK_FN OneValue<T> finish(State s) const { return {s.dominant * power(s.sum, T(1) / this->parameter)}; }

 private:
  WICK_OUTLINED static T power(T base, T exponent) {
    return any_true(exponent == T(2)) ? base * base : any_true(exponent == T(0.5)) ? sqrt(base) : pow(base, exponent);
  }
};

// Sums e^(x - level). The level only moves for an element well above it, which keeps most steps to one exponential.
template <class T>
struct LogSumExp : Reducer<T> {
  static constexpr int kChains = 1;
  struct State {
    T level, sum;
  };

  WICK_FN State identity() const { return {-largest<T>(), T(0)}; }
  WICK_FN State step(State s, T x, Position<T> /*position*/, int seen) const {
    if (seen == 0) return {maximum(x, s.level), where(x < s.level, T(0), T(1))};
    const T above = x - s.level;
    const auto moves = !(above <= T(4));
    const T sum = s.sum + exp(above);
    if (!any_true(moves)) return {s.level, sum};
    const State moved = merge(s, {x, T(1)});
    return {where(moves, moved.level, s.level), where(moves, moved.sum, sum)};
  }
  WICK_FN State merge(State a, State b) const {
    const T weight = decay(where(a.level == b.level, T(0), abs(a.level - b.level)));
    return {maximum(a.level, b.level), where(a.level > b.level, fma(b.sum, weight, a.sum), fma(a.sum, weight, b.sum))};
  }
  WICK_FN OneValue<T> finish(State s) const { return {s.level + log(s.sum)}; }

 private:
  WICK_OUTLINED static T decay(T distance) { return exp(-distance); }
};
