// Passes over a contiguous row of any length. Included once for each instruction set.
#if defined(WICK_CPU_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WICK_CPU_ROWS_INL_H
#undef WICK_CPU_ROWS_INL_H
#else
#define WICK_CPU_ROWS_INL_H
#endif

#include <wick/base/scalar_type.h>

#include <algorithm>
#include <utility>

#include "cpu/float16-inl.h"

#define WICK_LAMBDA __attribute__((always_inline)) HWY_ATTR

HWY_BEFORE_NAMESPACE();
namespace wick::cpu::HWY_NAMESPACE {

template <class T>
using Wide = Pack<opmath_type<T>>;

// Calls f(0) to f(kCount - 1) with constants, so that arrays indexed by them stay in registers.
template <int kCount, class F>
WICK_FN void unrolled(const F& f) {
  if constexpr (kCount > 0) {
    unrolled<kCount - 1>(f);
    f(std::integral_constant<int, kCount - 1>());
  }
}

template <class T>
WICK_FN PackMask<T> first_lanes(int64_t count) {
  return {hn::FirstN(typename Pack<T>::Tag(), static_cast<size_t>(count))};
}

// These touch `count` elements, or a whole vector if that is fewer.
template <class T>
WICK_FN Wide<T> load_up_to(const T* from, int64_t count) {
  if (count >= Wide<T>::kLanes) return load_widened(from);
  if constexpr (std::is_same_v<T, opmath_type<T>>) {
    return Pack<T>::load(from, count, 0);
  } else {
    T padded[Wide<T>::kLanes];
    hn::StoreU(hn::LoadN(NarrowTag(), &from->x, static_cast<size_t>(count)), NarrowTag(), &padded->x);
    return load_widened(padded);
  }
}
template <class T>
WICK_FN void store_up_to(Wide<T> value, T* to, int64_t count) {
  if (count >= Wide<T>::kLanes) return store_narrowed(value, to);
  if constexpr (std::is_same_v<T, opmath_type<T>>) {
    value.store(to, count);
  } else {
    T padded[Wide<T>::kLanes];
    store_narrowed(value, padded);
    hn::StoreN(hn::LoadU(NarrowTag(), &padded->x), NarrowTag(), &to->x, static_cast<size_t>(count));
  }
}

// Fills a row with value(i, count), the elements from i on. The last vector overlaps the one before it.
template <class T, class Value>
WICK_FN void write_row(T* row, int64_t length, const Value& value) {
  constexpr int64_t kLanes = Wide<T>::kLanes;
  if (length < kLanes) return store_up_to(value(0, length), row, length);
  const int64_t last = length - kLanes;
  const Wide<T> end = value(last, kLanes);  // First, so that `value` may read the row itself.
  HWY_UNROLL(2)
  for (int64_t i = 0; i < last; i += kLanes) store_narrowed(value(i, kLanes), row + i);
  store_narrowed(end, row + last);
}

struct RowSums {
  double terms = 0, squares = 0;
};

// Sums term(x, i) over the vectors of a row, in blocks that keep the error small at any length.
template <class T, class Term>
WICK_FN RowSums sum_row(const T* row, int64_t length, const Term& term) {
  using P = Wide<T>;
  constexpr int64_t kLanes = P::kLanes, kBlock = 256 * kLanes;
  RowSums sums;
  for (int64_t i = 0; i < length;) {
    const int64_t end = std::min(i + kBlock, length);
    P terms[4] = {0, 0, 0, 0}, squares[4] = {0, 0, 0, 0};
    const auto take = [&](int chain, P value) WICK_LAMBDA {
      terms[chain] = terms[chain] + value;
      squares[chain] = fma(value, value, squares[chain]);
    };
    for (; i + 4 * kLanes <= end; i += 4 * kLanes) {
      unrolled<4>([&](int k) WICK_LAMBDA { take(k, term(load_widened(row + i + k * kLanes), i + k * kLanes)); });
    }
    for (; i + kLanes <= end; i += kLanes) take(0, term(load_widened(row + i), i));
    if (i < end) {
      const int64_t start = std::max<int64_t>(end - kLanes, 0);
      const auto fresh = first_lanes<opmath_type<T>>(end - start) ^ first_lanes<opmath_type<T>>(i - start);
      take(1, where(fresh, term(load_up_to(row + start, length), start), P(0)));
      i = end;
    }
    sums.terms += hn::ReduceSum(typename P::Tag(), ((terms[0] + terms[1]) + (terms[2] + terms[3])).raw);
    sums.squares += hn::ReduceSum(typename P::Tag(), ((squares[0] + squares[1]) + (squares[2] + squares[3])).raw);
  }
  return sums;
}

// Calls `f.template operator()<T>()` with the C++ type of a floating dtype.
template <class F>
WICK_FN auto visit_floating(ScalarType dtype, const F& f) {
  switch (dtype) {
    case kHalf: return f.template operator()<Half>();
    case kBFloat16: return f.template operator()<BFloat16>();
    case kFloat: return f.template operator()<float>();
    default: return f.template operator()<double>();
  }
}

}  // namespace wick::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
