// Compiles each reducer into loops, for each dtype and instruction set.
#include "cpu/reduce_loops.h"

#include <bit>

#include "cpu/tile.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/reduce_loops.cpp"
#include <hwy/foreach_target.h>

#include "cpu/weights-inl.h"

#define WICK_OUTLINED HWY_NOINLINE

HWY_BEFORE_NAMESPACE();
namespace wick::cpu::HWY_NAMESPACE {
namespace {

template <class P>
using Position = P;

template <bool kLargest, class T>
WICK_FN Pack<T> extreme(Pack<T> a, Pack<T> b) {
  const Pack<T> ordered = kLargest ? hn::Max(a.raw, b.raw) : hn::Min(a.raw, b.raw);
  if constexpr (std::is_integral_v<T>) {
    return ordered;
  } else {
    return hn::Or(ordered.raw, hn::VecFromMask(typename Pack<T>::Tag(), hn::IsEitherNaN(a.raw, b.raw)));
  }
}

#include "pointwise/reducers.inc"

template <int kIndex, class P, class State>
WICK_FN P& field(State& state) {
  if constexpr (sizeof(State) == sizeof(P)) {
    return state.value;
  } else if constexpr (sizeof(State) == 2 * sizeof(P)) {
    auto& [a, b] = state;
    return kIndex == 0 ? a : b;
  } else {
    auto& [a, b, c, d] = state;
    return kIndex == 0 ? a : kIndex == 1 ? b : kIndex == 2 ? c : d;
  }
}

// T is the type of a lane, and In that of an element in memory.
template <template <class> class ReducerOf, class T, class In = T>
struct Loops {
  using P = Pack<T>;
  using R = ReducerOf<P>;
  using State = typename R::State;
  static constexpr int kFields = sizeof(State) / sizeof(P);
  static constexpr int64_t kLanes = P::kLanes;
  static constexpr int64_t kCapacity = std::min<int64_t>(kTileElements, States::kBytes / (kFields * sizeof(T)));

  WICK_FN static R reducer_for(const ReductionCall& call) {
    R reducer;
    reducer.parameter = std::is_integral_v<T> ? P(1) : P(call.parameter);
    reducer.takes_root = call.takes_root;
    return reducer;
  }

  WICK_FN static P load(const std::byte* row, int64_t i, int64_t count = kLanes) {
    if constexpr (std::is_same_v<In, bool>) {
      const hn::Rebind<uint8_t, typename P::Tag> tag;
      const auto bytes = hn::LoadN(tag, reinterpret_cast<const uint8_t*>(row) + i, static_cast<size_t>(count));
      return hn::PromoteTo(typename P::Tag(), hn::Min(bytes, hn::Set(tag, 1)));
    } else {
      return load_up_to(reinterpret_cast<const In*>(row) + i, count);
    }
  }

  // The reducers that read BFloat16 take elements in any order: a shift gives the even ones, a mask the
  // odd.
  WICK_FN static P load_for_chain(const std::byte* row, int64_t i, int chain) {
    if constexpr (std::is_same_v<In, BFloat16>) {
      const auto pairs =
          Pack<uint32_t>::load(reinterpret_cast<const uint32_t*>(row + i * sizeof(In)) + chain / 2 * kLanes);
      return bit_cast<float>(chain % 2 == 0 ? Pack<uint32_t>(hn::ShiftLeft<16>(pairs.raw)) : pairs & 0xFFFF0000U);
    } else {
      return load(row, i + chain * kLanes);
    }
  }

  WICK_FN static State load_state(const std::byte* states, int64_t i) {
    State state;
    unrolled<kFields>([&](auto k) WICK_LAMBDA {
      field<k, P>(state) = P::load(reinterpret_cast<const T*>(states) + k * kCapacity + i);
    });
    return state;
  }
  WICK_FN static void store_state(State state, std::byte* states, int64_t i) {
    unrolled<kFields>([&](auto k)
                          WICK_LAMBDA { field<k, P>(state).store(reinterpret_cast<T*>(states) + k * kCapacity + i); });
  }
  WICK_FN static State choose(PackMask<T> mask, State a, State b) {
    unrolled<kFields>([&](auto k) WICK_LAMBDA { field<k, P>(a) = where(mask, field<k, P>(a), field<k, P>(b)); });
    return a;
  }

  template <int kCount>
  WICK_FN static State merge_chains(const R& reducer, const State* chains) {
    if constexpr (kCount == 1) {
      return *chains;
    } else {
      return reducer.merge(merge_chains<kCount / 2>(reducer, chains),
                           merge_chains<kCount / 2>(reducer, chains + kCount / 2));
    }
  }

  // Leaves the whole in lane 0.
  template <int64_t kHalf = kLanes / 2>
  WICK_FN static State merge_lanes(const R& reducer, State state) {
    if constexpr (kHalf == 0) {
      return state;
    } else {
      State upper;
      unrolled<kFields>([&](auto k) WICK_LAMBDA {
        const auto lanes = field<k, P>(state).raw;
        if constexpr (kHalf * sizeof(T) < 16) {
          field<k, P>(upper) = hn::CombineShiftRightBytes<kHalf * sizeof(T)>(typename P::Tag(), lanes, lanes);
        } else {
          field<k, P>(upper) = hn::SlideDownLanes(typename P::Tag(), lanes, kHalf);
        }
      });
      return merge_lanes<kHalf / 2>(reducer, reducer.merge(state, upper));
    }
  }

  static void fold_rows(const ReductionCall& call, std::byte* states, const Patch& given) {
    constexpr int kChains = R::kChains;
    const R reducer = reducer_for(call);
    const Patch patch = given;
    const int64_t length = patch.columns, whole = length / kLanes * kLanes;
    // The last vector overlaps the one before it, where there is one.
    const int64_t last = std::max<int64_t>(length - kLanes, 0);
    const PackMask<T> fresh = first_lanes<T>(length - last) ^ first_lanes<T>(whole - last);
    const P origin = P(hn::Iota(typename P::Tag(), 0)) + P(patch.position);

    for (int64_t r = 0; r < patch.rows; ++r) {
      const std::byte* row = patch.data + r * patch.row_bytes;
      State chains[kChains];
      unrolled<kChains>([&](int k) WICK_LAMBDA { chains[k] = reducer.identity(); });
      P position = origin;
      int64_t i = 0;
      int seen = 0;
      for (; i + kChains * kLanes <= length; i += kChains * kLanes, ++seen) {
        unrolled<kChains>([&](int k) WICK_LAMBDA {
          chains[k] = reducer.step(chains[k], load_for_chain(row, i, k), position + k * kLanes, seen);
        });
        position = position + kChains * kLanes;
      }
      const bool merges = length >= kChains * kLanes;
      // Where a step is short, the last whole vectors spread over the chains too.
      if (kFields == 1 && merges) {
        unrolled<kChains - 1>([&](int k) WICK_LAMBDA {
          if (i + k * kLanes < whole)
            chains[k + 1] = reducer.step(chains[k + 1], load(row, i + k * kLanes), position, seen);
        });
      } else {
        for (; kChains > 1 && i < whole; i += kLanes, ++seen, position = position + kLanes) {
          chains[0] = reducer.step(chains[0], load(row, i), position, seen);
        }
      }
      if (whole < length) {
        chains[0] = choose(fresh, reducer.step(chains[0], load(row, last, length), origin + last, seen), chains[0]);
      }
      State state = merge_lanes(reducer, merges ? merge_chains<kChains>(reducer, chains) : chains[0]);
      unrolled<kFields>([&](auto k) WICK_LAMBDA {
        reinterpret_cast<T*>(states)[k * kCapacity + r] = hn::GetLane(field<k, P>(state).raw);
      });
    }
  }

  static void fold_columns(const ReductionCall& call, std::byte* states, const Patch& given, int seen) {
    constexpr int kChains = std::min(R::kChains, 8 / kFields);
    constexpr int kBand = 8;  // Rows that are read side by side: as many streams as the prefetcher follows.
    const R reducer = reducer_for(call);
    const Patch patch = given;
    for (int first = 0; first < patch.rows; first += kBand) {
      const int end = std::min(first + kBand, static_cast<int>(patch.rows));
      const auto resume = [&](int64_t i)
                              WICK_LAMBDA { return seen + first == 0 ? reducer.identity() : load_state(states, i); };
      int64_t i = 0;
      for (; kChains > 1 && i + kChains * kLanes <= patch.columns; i += kChains * kLanes) {
        State chains[kChains];
        unrolled<kChains>([&](int k) WICK_LAMBDA { chains[k] = resume(i + k * kLanes); });
        HWY_UNROLL(1)
        for (int r = first; r < end; ++r) {
          const std::byte* row = patch.data + r * patch.row_bytes;
          unrolled<kChains>([&](int k) WICK_LAMBDA {
            chains[k] = reducer.step(chains[k], load(row, i + k * kLanes), P(patch.position + r), seen + r);
          });
        }
        unrolled<kChains>([&](int k) WICK_LAMBDA { store_state(chains[k], states, i + k * kLanes); });
      }
      for (; i < patch.columns; i += kLanes) {
        const int64_t count = std::min(kLanes, patch.columns - i);
        const State before = resume(i);
        State state = before;
        HWY_UNROLL(1)
        for (int r = first; r < end; ++r) {
          state =
              reducer.step(state, load(patch.data + r * patch.row_bytes, i, count), P(patch.position + r), seen + r);
        }
        store_state(choose(first_lanes<T>(count), state, before), states, i);
      }
    }
  }

  static void merge(const ReductionCall& call, std::byte* states, const std::byte* others, int64_t count) {
    const R reducer = reducer_for(call);
    for (int64_t i = 0; i < count; i += kLanes) {
      store_state(reducer.merge(load_state(states, i), load_state(others, i)), states, i);
    }
  }

  static bool finish(const ReductionCall& call, const std::byte* states, std::byte* const* results, int64_t count) {
    const R reducer = reducer_for(call);
    T* const targets[] = {reinterpret_cast<T*>(results[0]), reinterpret_cast<T*>(results[1])};
    PackMask<T> strayed = first_lanes<T>(0);
    for (int64_t i = 0; i < count; i += kLanes) {
      const State state = load_state(states, i);
      if constexpr (requires { reducer.stayed_in_range(state); }) {
        strayed = strayed | (first_lanes<T>(count - i) & !reducer.stayed_in_range(state));
      }
      auto values = reducer.finish(state);
      unrolled<sizeof values / sizeof(P)>([&](auto k) WICK_LAMBDA {
        if (targets[k] != nullptr) store_up_to(field<k, P>(values), targets[k] + i, count - i);
      });
    }
    return !any_true(strayed);
  }
};

// The Sum of rows of bools, a whole vector of bytes to a step.
void count_rows(const ReductionCall& /*call*/, std::byte* states, const Patch& patch) {
  using Bytes = Pack<uint8_t>;
  constexpr int64_t kLanes = Bytes::kLanes, kBlock = 252 * kLanes;  // No lane overflows within a block.
  for (int64_t r = 0; r < patch.rows; ++r) {
    const auto* row = reinterpret_cast<const uint8_t*>(patch.data + r * patch.row_bytes);
    Pack<uint64_t> total = 0;
    for (int64_t i = 0; i < patch.columns;) {
      const int64_t end = std::min(i + kBlock, patch.columns);
      Bytes counts = 0;
      HWY_UNROLL(4)
      for (; i + kLanes <= end; i += kLanes) counts = counts + minimum(Bytes::load(row + i), Bytes(1));
      if (i < end) counts = counts + minimum(Bytes::load(row + i, end - i, 0), Bytes(1));
      total = total + Pack<uint64_t>(hn::SumsOf8(counts.raw));
      i = end;
    }
    reinterpret_cast<uint64_t*>(states)[r] = hn::ReduceSum(Pack<uint64_t>::Tag(), total.raw);
  }
}

// The LogSumExp of rows. They are short enough to read twice, and with the peak known no step needs a test.
template <class T>
void weigh_rows(const ReductionCall& call, std::byte* states, const Patch& patch) {
  using General = Loops<LogSumExp, T>;
  if (patch.columns < Pack<T>::kLanes) return General::fold_rows(call, states, patch);
  const int64_t length = patch.columns;
  for (int64_t r = 0; r < patch.rows; ++r, states += sizeof(T)) {
    const std::byte* data = patch.data + r * patch.row_bytes;
    const auto* row = reinterpret_cast<const T*>(data);
    const Pack<T> peak = peak_of(row, length);
    const double sum = sum_row(row, length, [&](Pack<T> x, int64_t i) WICK_LAMBDA {
                         __builtin_prefetch(row + length + i);
                         return weight_of(x - peak);
                       }).terms;
    if (std::isnan(sum)) {
      General::fold_rows(call, states, {data, 0, 1, length, 0});
    } else {
      reinterpret_cast<T*>(states)[0] = hn::GetLane(peak.raw);
      reinterpret_cast<T*>(states)[General::kCapacity] = static_cast<T>(sum / kLift);
    }
  }
}

// The ArgMax or ArgMin of rows. In a short row, finding the extreme and then its place costs less than merging lanes
// that carry positions.
template <template <class> class Placed, template <class> class Plain, class T>
void locate_in_rows(const ReductionCall& call, std::byte* states, const Patch& patch) {
  using General = Loops<Placed, T>;
  constexpr int64_t kLanes = General::kLanes;
  if (patch.columns < kLanes || patch.columns > 64 * kLanes) return General::fold_rows(call, states, patch);
  Loops<Plain, T>::fold_rows(call, states, patch);
  const int64_t last = patch.columns - kLanes;
  T *extremes = reinterpret_cast<T*>(states), *positions = extremes + General::kCapacity;
  for (int64_t r = 0; r < patch.rows; ++r) {
    const auto* row = reinterpret_cast<const T*>(patch.data + r * patch.row_bytes);
    const Pack<T> wanted(extremes[r]);
    const auto hits_at = [&](int64_t i) WICK_LAMBDA {
      const Pack<T> x = Pack<T>::load(row + i);
      return hn::BitsFromMask(typename Pack<T>::Tag(), ((x == wanted) | isnan(x)).raw);
    };
    int64_t start = 0;
    while (start < last && hits_at(start) == 0) start += kLanes;
    start = std::min(start, last);
    const int64_t place = start + std::countr_zero(hits_at(start) | uint64_t{1} << (kLanes - 1));
    extremes[r] = row[place];
    positions[r] = static_cast<T>(patch.position + place);
  }
}

template <template <class> class R, class T, class In = T>
constexpr ReduceLoops make_loops(ScalarType input = dtype_of<In>) {
  using Own = Loops<R, T, In>;
  ReduceLoops loops = {input,   dtype_of<T>,       Own::kFields,       Own::kCapacity,     Own::kLanes,
                       nullptr, Own::fold_columns, Loops<R, T>::merge, Loops<R, T>::finish};
  if constexpr (std::is_same_v<In, bool>) {
    loops.fold_rows = count_rows;
    loops.lanes = Pack<uint8_t>::kLanes;
  } else if constexpr (std::is_same_v<typename Own::R, LogSumExp<Pack<T>>>) {
    loops.fold_rows = weigh_rows<T>;
  } else if constexpr (std::is_same_v<typename Own::R, ArgMax<Pack<T>>>) {
    loops.fold_rows = locate_in_rows<ArgMax, Max, T>;
  } else if constexpr (std::is_same_v<typename Own::R, ArgMin<Pack<T>>>) {
    loops.fold_rows = locate_in_rows<ArgMin, Min, T>;
  } else {
    loops.fold_rows = Own::fold_rows;
  }
  return loops;
}

template <template <class> class R, class T, class In = T>
constexpr ReduceLoops kLoops = make_loops<R, T, In>();

template <template <class> class R>
const ReduceLoops* floating(ScalarType compute) {
  return compute == kFloat ? &kLoops<R, float> : &kLoops<R, double>;
}
template <template <class> class R>
const ReduceLoops* arithmetic(ScalarType compute) {
  return isFloatingType(compute) ? floating<R>(compute) : &kLoops<R, int64_t>;
}
template <template <class> class R>
const ReduceLoops* ordered(ScalarType compute) {
  static constexpr ReduceLoops kOnBools = make_loops<R, uint8_t>(kBool);
  if (compute == kBool) return &kOnBools;
  if (compute == kByte) return &kLoops<R, uint8_t>;
  return compute <= kInt ? &kLoops<R, int32_t> : arithmetic<R>(compute);
}

// These loops widen 16-bit floats as they load them.
template <template <class> class R>
const ReduceLoops* widening(ScalarType input) {
  return input == kHalf ? &kLoops<R, float, Half> : &kLoops<R, float, BFloat16>;
}

const ReduceLoops* find_loops(ReducerId reducer, ScalarType compute, ScalarType input) {
  const bool widens = compute == kFloat && isReducedFloatingType(input);
  switch (reducer) {
    case ReducerId::Sum:
      if (compute == kBool) return &kLoops<Sum, int64_t, bool>;
      return widens ? widening<Sum>(input) : arithmetic<Sum>(compute);
    case ReducerId::NanSum: return floating<NanSum>(compute);
    case ReducerId::AbsSum: return floating<AbsSum>(compute);
    case ReducerId::Product: return arithmetic<Product>(compute);
    case ReducerId::Max: return widens ? widening<Max>(input) : ordered<Max>(compute);
    case ReducerId::Min: return widens ? widening<Min>(input) : ordered<Min>(compute);
    case ReducerId::AbsMax: return floating<AbsMax>(compute);
    case ReducerId::ArgMax: return arithmetic<ArgMax>(compute);
    case ReducerId::ArgMin: return arithmetic<ArgMin>(compute);
    case ReducerId::Moments: return widens ? widening<Moments>(input) : floating<Moments>(compute);
    case ReducerId::PlainNorm: return widens ? widening<PlainNorm>(input) : floating<PlainNorm>(compute);
    case ReducerId::ScaledNorm: return floating<ScaledNorm>(compute);
    case ReducerId::LogSumExp: return floating<LogSumExp>(compute);
  }
  __builtin_unreachable();
}

}  // namespace
}  // namespace wick::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wick::cpu {
const ReduceLoops& reduce_loops(ReducerId reducer, ScalarType compute, ScalarType input) {
  return *WICK_BEST(find_loops)(reducer, compute, input);
}
}  // namespace wick::cpu
#endif
