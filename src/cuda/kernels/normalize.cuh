// Softmax and the norms.
#pragma once

#include "cuda/kernels/slices.h"
#include "cuda/kernels/team.cuh"

namespace wick::cuda {

inline float exponential(float x) { return ::expf(x); }
inline double exponential(double x) { return ::exp(x); }
inline float logarithm(float x) { return ::logf(x); }
inline double logarithm(double x) { return ::log(x); }
inline float root(float x) { return ::sqrtf(x); }
inline double root(double x) { return ::sqrt(x); }

template <class To, class From, int kWidth>
Vector<To, kWidth> convert_each(const Vector<From, kWidth> from) {
  Vector<To, kWidth> to;
#pragma unroll
  for (int i = 0; i < kWidth; ++i) to[i] = convert<To>(from[i]);
  return to;
}

// Group number `group` of an aligned array of T.
template <class T, class To, int kWidth, class Index>
Vector<To, kWidth> load_group(const void* array, Index group) {
  return convert_each<To>(static_cast<const Vector<T, kWidth>*>(array)[group]);
}

// A thread's share of its team's slice, in groups of kWidth neighbours. It holds up to kHeld groups in registers;
// with a kHeld of 0, each pass reads them again.
template <class T, class Index, int kWidth, int kHeld>
class SliceShare {
 public:
  using Number = OpMath<T>;
  using Group = Vector<Number, kWidth>;

  explicit SliceShare(const SliceArguments& arguments) : arguments_(arguments), team_(arguments.teams) {
    Index outer = team_.number < arguments.slices ? team_.number : 0;
    const Index column = arguments.inner.peel(outer), groups = static_cast<Index>(arguments.length) / kWidth;
    stride_ = kWidth > 1 ? 1 : static_cast<Index>(arguments.inner.value);
    start_ = outer * groups * stride_ + column;
    groups_ = team_.number < arguments.slices ? groups : 0;
    if constexpr (kHeld > 0) for_each_group([&](Group& held, Index group) { held = read(group); });
  }

  // Calls visit(Number&) on each element. A change lasts only if the groups are held.
  template <class Visit>
  void for_each(Visit visit) {
    for_each_group([&](Group& numbers, Index) {
#pragma unroll
      for (int i = 0; i < kWidth; ++i) visit(numbers[i]);
    });
  }

  // Stores what change(Group&, number) leaves in each group.
  template <class Change>
  void write(Change change) {
    for_each_group([&](Group& numbers, Index group) {
      change(numbers, group);
      static_cast<Vector<T, kWidth>*>(arguments_.result)[start_ + group * stride_] = convert_each<T>(numbers);
    });
  }

  template <class Combine>
  Number combine(Number value, Combine combine_two) const {
    return team_.template combine<kMaxTeamThreads>(value, combine_two);
  }
  Number total(Number value) const {
    return combine(value, [](Number a, Number b) { return a + b; });
  }

 private:
  Group read(Index group) const { return load_group<T, Number, kWidth>(arguments_.input, start_ + group * stride_); }

  template <class Visit>
  void for_each_group(Visit visit) {
    if constexpr (kHeld > 0) {
#pragma unroll
      for (int k = 0; k < kHeld; ++k) {
        const Index group = team_.member + k * team_.members;
        if (group < groups_) visit(held_[k], group);
      }
    } else {
#pragma unroll 4
      for (Index group = team_.member; group < groups_; group += team_.members) {
        Group numbers = read(group);
        visit(numbers, group);
      }
    }
  }

  const SliceArguments& arguments_;
  const Team<Index> team_;
  Index start_, stride_, groups_;
  Group held_[kHeld > 0 ? kHeld : 1];
};

// A thread's running sum. Only one that may be long pays for Kahan's compensation.
template <class Number, bool kLong>
struct RunningSum {
  Number sum = 0, error = 0;

  void add(Number x) {
    const Number term = kLong ? x - error : x, next = sum + term;
    if constexpr (kLong) error = (next - sum) - term;
    sum = next;
  }
};

template <class T, class Index, int kWidth, int kHeld, bool kLogarithmic>
void softmax_slices(const SliceArguments& arguments) {
  using Number = OpMath<T>;
  SliceShare<T, Index, kWidth, kHeld> share(arguments);
  // It may drop a NaN, which spoils the sum of the weights anyway.
  const auto larger = [](Number a, Number b) { return a > b ? a : b; };
  Number peak = lowest<Number>();
  share.for_each([&](Number x) { peak = larger(x, peak); });
  peak = share.combine(peak, larger);

  RunningSum<Number, kHeld == 0> weights;
  share.for_each([&](Number& x) {
    const Number weight = exponential(x - peak);
    weights.add(weight);
    if constexpr (!kLogarithmic) x = weight;
  });
  const Number sum = share.total(weights.sum), factor = kLogarithmic ? logarithm(sum) : 1 / sum;
  share.write([&](auto& numbers, Index) {
#pragma unroll
    for (Number& x : numbers.items)
      x = kLogarithmic ? (x - peak) - factor : (kHeld > 0 ? x : exponential(x - peak)) * factor;
  });
}

template <class T, class Index, int kWidth, int kHeld, class Parameter>
void normalize_slices(const RowNormArguments& arguments) {
  using Number = OpMath<T>;
  SliceShare<T, Index, kWidth, kHeld> share(arguments);
  const auto length = static_cast<Number>(arguments.length);
  const auto average = [&](auto term) {
    RunningSum<Number, kHeld == 0> terms;
    share.for_each([&](Number x) { terms.add(term(x)); });
    return share.total(terms.sum) / length;
  };
  // The mean comes in two parts, so that a large one costs no digits.
  Number pivot = 0, rest = 0;
  if (arguments.centers) {
    pivot = average([](Number x) { return x; });
    if constexpr (!is_float16<T>) rest = average([&](Number x) { return x - pivot; });
  }
  const auto centered = [&](Number x) { return (x - pivot) - rest; };
  const Number gain =
      1 / root(average([&](Number x) { return centered(x) * centered(x); }) + static_cast<Number>(arguments.eps));

  share.write([&](auto& numbers, Index group) {
    Vector<Number, kWidth> weight = {}, bias = {};
    if (arguments.weight != nullptr) weight = load_group<Parameter, Number, kWidth>(arguments.weight, group);
    if (arguments.bias != nullptr) bias = load_group<Parameter, Number, kWidth>(arguments.bias, group);
#pragma unroll
    for (int i = 0; i < kWidth; ++i)
      numbers[i] = centered(numbers[i]) * gain * (arguments.weight != nullptr ? weight[i] : 1) + bias[i];
  });
}

// A task is one group of a plane; or, with the channels last, the same group of kPixels pixels that share moments.
template <class T, class Index, int kWidth, bool kChannelsLast, int kPixels, class Moment, class Parameter>
void normalize_channel_groups(const ChannelNormArguments& arguments) {
  using Number = OpMath<T>;
  for_each_index(static_cast<Index>(arguments.tasks), [&](Index task) {
    const auto across = static_cast<Index>(arguments.across.value);
    Index outer = task;
    const Index offset = arguments.across.peel(outer);
    const Index first_channel = kChannelsLast ? offset * kWidth : arguments.channels.peel(outer);
    outer *= kPixels;
    const Index start = kChannelsLast ? outer * across + offset : task;

    Vector<Number, kWidth> numbers[kPixels] = {};
#pragma unroll
    for (int p = 0; p < kPixels; ++p) {
      if (outer + p < arguments.outer) numbers[p] = load_group<T, Number, kWidth>(arguments.input, start + p * across);
    }
    const Index moments = arguments.outer_per_moments.divide(outer) * static_cast<Index>(arguments.groups);
    Number mean = 0, gain = 1, bias = 0;
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      if (kChannelsLast || i == 0) {
        const Index channel = first_channel + i, own = moments + arguments.group_size.divide(channel);
        const auto parameter = [&](const void* array, Number absent) {
          return array == nullptr ? absent : convert<Number>(static_cast<const Parameter*>(array)[channel]);
        };
        const auto moment = [&](const void* array) { return convert<Number>(static_cast<const Moment*>(array)[own]); };
        mean = moment(arguments.mean);
        gain = parameter(arguments.weight, 1) / root(moment(arguments.variance) + static_cast<Number>(arguments.eps));
        bias = parameter(arguments.bias, 0);
      }
#pragma unroll
      for (int p = 0; p < kPixels; ++p) numbers[p][i] = (numbers[p][i] - mean) * gain + bias;
    }
#pragma unroll
    for (int p = 0; p < kPixels; ++p) {
      if (outer + p < arguments.outer)
        static_cast<Vector<T, kWidth>*>(arguments.result)[start + p * across] = convert_each<T>(numbers[p]);
    }
  });
}

}  // namespace wick::cuda
