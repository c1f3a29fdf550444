// Compiles one file of formulas into loops: one for each formula, dtype and instruction set. A generated unit defines
// WICK_FORMULA_FILE, WICK_FUSED_GRADIENTS, WICK_FORMULAS and WICK_LOOP_FINDER, then includes this.
#include <utility>

#include "cpu/pointwise_loop.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/pointwise_loops.inc"
#include <hwy/foreach_target.h>

#include "cpu/bytes-inl.h"
#include "cpu/float16-inl.h"
#include "cpu/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wick::cpu::HWY_NAMESPACE {
namespace {

#include WICK_FORMULA_FILE
WICK_FUSED_GRADIENTS

constexpr int64_t kAll = -1;  // As a count of lanes.

// How a vector's worth of elements of type T moves between memory and a formula.
template <class T>
struct Codec {
  using Lane = T;
  static constexpr int64_t kBytes = sizeof(T);

  WICK_FN static Pack<T> load(const void* from, int64_t count) {
    const auto* elements = static_cast<const T*>(from);
    return count == kAll ? Pack<T>::load(elements) : Pack<T>::load(elements, count);
  }
  WICK_FN static void repeat(const void* element, void* to) {
    Pack<T>(*static_cast<const T*>(element)).store(static_cast<T*>(to));
  }
};

template <>
struct Codec<bool> : Codec<uint8_t> {};

// It moves only whole vectors.
template <class T>
struct Codec<std::complex<T>> {
  using Lane = T;
  static constexpr int64_t kBytes = 2 * sizeof(T);

  WICK_FN static Complex<Pack<T>> load(const void* from, int64_t /*count*/) {
    Pack<T> re, im;
    hn::LoadInterleaved2(typename Pack<T>::Tag(), static_cast<const T*>(from), re.raw, im.raw);
    return {re, im};
  }
  WICK_FN static void repeat(const void* element, void* to) {
    const auto* parts = static_cast<const T*>(element);
    hn::StoreInterleaved2(Pack<T>(parts[0]).raw, Pack<T>(parts[1]).raw, typename Pack<T>::Tag(), static_cast<T*>(to));
  }
};

// Bools that choose between lanes of type T.
template <class T>
struct ConditionCodec {
  static constexpr int64_t kBytes = 1;

  WICK_FN static PackMask<T> load(const void* from, int64_t count) {
    using Bits = Pack<hwy::MakeUnsigned<T>>;
    const hn::Rebind<uint8_t, typename Bits::Tag> tag;
    const auto* bools = static_cast<const uint8_t*>(from);
    const auto bytes = count == kAll ? hn::LoadU(tag, bools) : hn::LoadN(tag, bools, static_cast<size_t>(count));
    if constexpr (sizeof(T) == 1) {
      return mask_cast<T>(Bits(bytes) != 0);
    } else {
      return mask_cast<T>(Bits(hn::PromoteTo(typename Bits::Tag(), bytes)) != 0);
    }
  }
  WICK_FN static void repeat(const void* element, void* to) { Codec<uint8_t>::repeat(element, to); }
};

template <class T>
WICK_FN void store(Pack<T> value, void* to, int64_t count) {
  count == kAll ? value.store(static_cast<T*>(to)) : value.store(static_cast<T*>(to), count);
}

template <class T>
WICK_FN void store(Complex<Pack<T>> value, void* to, int64_t /*count*/) {
  hn::StoreInterleaved2(value.re.raw, value.im.raw, typename Pack<T>::Tag(), static_cast<T*>(to));
}

template <class T>
WICK_FN void store(PackMask<T> value, void* to, int64_t count) {
  const auto ones = bits_of(Pack<T>(hn::VecFromMask(typename Pack<T>::Tag(), value.raw))) & 1;
  const hn::Rebind<uint8_t, typename Pack<T>::Tag> tag;
  hn::Vec<decltype(tag)> bytes;
  if constexpr (sizeof(T) == 1) {
    bytes = ones.raw;
  } else {
    bytes = hn::TruncateTo(tag, ones.raw);
  }
  auto* bools = static_cast<uint8_t*>(to);
  count == kAll ? hn::StoreU(bytes, tag, bools) : hn::StoreN(bytes, tag, bools, static_cast<size_t>(count));
}

template <class F>
constexpr FormulaInfo kInfoOf{.inputs = F::inputs, .parameters = F::parameters, .traits = F::traits};

// Whether a run may end with a whole vector that overlaps the one before it, which is quicker than a part of one.
template <size_t... kArguments>
WICK_FN bool may_step_back(const void* result, const Source* sources) {
  return ((sources[kArguments].data != result) && ...);
}

template <class F, class T, size_t... kArguments>
struct Loop {
  using Lane = typename Codec<T>::Lane;
  static constexpr int64_t kLanes = Pack<Lane>::kLanes, kResultBytes = elementSize(kInfoOf<F>.gives(dtype_of<T>));
  // Inside a second loop, a long formula would keep fewer of its constants in registers.
  static constexpr bool kStepsBack = is_plain_arithmetic(kInfoOf<F>);
  template <size_t kArgument>
  using CodecOf =
      std::conditional_t<kArgument == 0 && (F::traits & kHasCondition) != 0, ConditionCodec<Lane>, Codec<T>>;

  WICK_FN static void step(std::byte* out, const std::byte* const* in, int64_t count) {
    const auto result = F::value(CodecOf<kArguments>::load(in[kArguments], count)...);
    if constexpr (std::is_same_v<T, bool> && (F::traits & kGivesBool) == 0) {
      store(minimum(result, Pack<uint8_t>(1)), out, count);
    } else {
      store(result, out, count);
    }
  }

  HWY_NOINLINE static void partial_step(std::byte* out, const std::byte* const* in, int64_t count) {
    HWY_ASSUME(count > 0 && count < kLanes);
    step(out, in, count);
  }

  static void run(void* result, const Source* sources, int64_t count) {
    // A repeated element is spread over one vector and read from there with a step of 0, so one loop serves all cases.
    HWY_ALIGN std::byte spread[F::arity][2 * sizeof(Pack<Lane>)];
    ((sources[kArguments].repeated ? CodecOf<kArguments>::repeat(sources[kArguments].data, spread[kArguments])
                                   : void()),
     ...);
    const std::byte* in[] = {sources[kArguments].repeated ? spread[kArguments]
                                                          : static_cast<const std::byte*>(sources[kArguments].data)...};
    const int64_t steps[] = {sources[kArguments].repeated ? 0 : kLanes * CodecOf<kArguments>::kBytes...};
    auto* out = static_cast<std::byte*>(result);
    const auto advance = [&]() __attribute__((always_inline)) HWY_ATTR {
      step(out, in, kAll);
      out += kLanes * kResultBytes;
      ((in[kArguments] += steps[kArguments]), ...);
    };
    // Each load then steps by a cache line, which sends the hardware's prefetcher further ahead.
    if constexpr (std::is_floating_point_v<T> && is_plain_arithmetic(kInfoOf<F>)) {
      // It is slower to follow the stores, so a long run asks for the result's lines itself.
      const size_t lead_bytes = count >= kLongRun ? 512 : 0;
      for (; count >= 2 * kLanes; count -= 2 * kLanes) {
        for (size_t line = 0; line < 2 * sizeof(Pack<Lane>); line += 64) __builtin_prefetch(out + lead_bytes + line);
        advance();
        advance();
      }
    }
    for (;;) {
      for (; count >= kLanes; count -= kLanes) advance();
      if (count == 0) return;
      if (!kStepsBack || out == result || !may_step_back<kArguments...>(result, sources)) break;
      const int64_t back = kLanes - std::exchange(count, kLanes);
      out -= back * kResultBytes;
      ((in[kArguments] -= sources[kArguments].repeated ? 0 : back * CodecOf<kArguments>::kBytes), ...);
    }
    // A second copy of a long formula would take much time to compile, and save little.
    if constexpr (isComplexType(dtype_of<T>) || kInfoOf<F>.has(kInDouble)) {
      static constexpr uint8_t kItemsizes[] = {kResultBytes, CodecOf<kArguments>::kBytes...};
      const Source rest[] = {{in[kArguments], sources[kArguments].repeated}...};
      run_padded(run, out, rest, count, kLanes, kItemsizes);
    } else {
      const std::byte* const rest[] = {in[kArguments]...};
      partial_step(out, rest, count);
    }
  }
};

// Halves are widened a vector at a time. Of bfloat16s, the even and the odd ones each make a vector, with no shuffles.
template <class T>
constexpr bool kIsInterleaved = std::is_same_v<T, BFloat16>;
template <class T>
constexpr int64_t kNarrowLanes = Pack<float>::kLanes*(kIsInterleaved<T> ? 2 : 1);

using Words = Pack<uint32_t>;

// A NaN must have no bits in its lower half, which holds for all that are made from bfloat16s or from nothing.
template <bool kRounds>
WICK_FN void store_interleaved(Pack<float> even, Pack<float> odd, BFloat16* to) {
  const auto rounded = [](Words bits) HWY_ATTR {
    return kRounds ? bits + 0x7FFF + (Words(hn::ShiftRight<16>(bits.raw)) & 1) : bits;
  };
  const Words upper = kRounds ? rounded(bits_of(odd)) & 0xFFFF0000 : bits_of(odd);
  bit_cast<uint16_t>(upper | Words(hn::ShiftRight<16>(rounded(bits_of(even)).raw))).store(&to->x);
}

template <class T>
HWY_NOINLINE float repeated_value(const Source& source, bool rounds) {
  if (!source.is_float) return *static_cast<const T*>(source.data);
  const float value = *static_cast<const float*>(source.data);
  return rounds || std::isnan(value) ? static_cast<float>(T(value)) : value;
}

// Reads 16-bit floats as floats. A repeated one is joined to zeros that are read with a step of 0, so one loop serves
// all cases.
template <class T>
struct WideningReader {
  static constexpr uint8_t kItemsize = sizeof(T);
  static constexpr T kZeros[kNarrowLanes<T>] = {};

  WICK_FN WideningReader(const Source& source, bool rounds)
      : next(source.repeated ? kZeros : static_cast<const T*>(source.data)),
        step(source.repeated ? 0 : kNarrowLanes<T>),
        constant(source.repeated ? repeated_value<T>(source, rounds) : 0.0F) {}

  WICK_FN Pack<float> read([[maybe_unused]] bool odd) const {
    if constexpr (kIsInterleaved<T>) {
      const Words pairs = bit_cast<uint32_t>(Pack<uint16_t>::load(&next->x));
      return bit_cast<float>(odd ? pairs & 0xFFFF0000 : Words(hn::ShiftLeft<16>(pairs.raw))) | constant;
    } else {
      return load_widened(next) | constant;
    }
  }

  const T* next;
  int64_t step;
  Pack<float> constant;
};

// Reads the bools that choose between such floats.
template <class T>
struct ConditionReader {
  static constexpr uint8_t kItemsize = 1;

  WICK_FN ConditionReader(const Source& source, bool /*rounds*/)
      : next(static_cast<const uint8_t*>(source.data)), step(source.repeated ? 0 : kNarrowLanes<T>) {
    static constexpr uint64_t kUniform[2][4] = {{}, {UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX}};
    if (source.repeated) next = reinterpret_cast<const uint8_t*>(kUniform[*next != 0 ? 1 : 0]);
  }

  WICK_FN PackMask<float> read([[maybe_unused]] bool odd) const {
    if constexpr (kIsInterleaved<T>) {
      const Words pairs = hn::PromoteTo(Words::Tag(), hn::LoadU(NarrowTag(), reinterpret_cast<const uint16_t*>(next)));
      return mask_cast<float>((pairs & (odd ? 0xFF00 : 0xFF)) != 0);
    } else {
      return ConditionCodec<float>::load(next, kAll);
    }
  }

  const uint8_t* next;
  int64_t step;
};

template <class F, class T, size_t... kArguments>
struct NarrowLoop {
  static constexpr int64_t kLanes = kNarrowLanes<T>;
  static constexpr bool kRoundsResult = !kIsInterleaved<T> || !kInfoOf<F>.has(kNeverRounds);
  template <size_t kArgument>
  using ReaderOf =
      std::conditional_t<kArgument == 0 && kInfoOf<F>.has(kHasCondition), ConditionReader<T>, WideningReader<T>>;

  WICK_FN static void run_with(T* out, const Source* sources, int64_t count, ReaderOf<kArguments>... readers) {
    const bool steps_back = count > kLanes && may_step_back<kArguments...>(out, sources);
    for (;;) {
      for (; count >= kLanes; count -= kLanes, out += kLanes) {
        if constexpr (kIsInterleaved<T>) {
          store_interleaved<kRoundsResult>(F::value(readers.read(false)...), F::value(readers.read(true)...), out);
        } else {
          store_narrowed(F::value(readers.read(false)...), out);
        }
        ((readers.next += readers.step), ...);
      }
      if (count == 0 || !steps_back) break;
      const int64_t back = kLanes - std::exchange(count, kLanes);
      out -= back;
      ((readers.next -= std::min(readers.step, back)), ...);
    }
    if (count == 0) return;
    static constexpr uint8_t kItemsizes[] = {sizeof(T), ReaderOf<kArguments>::kItemsize...};
    const Source rest[] = {(sources[kArguments].repeated ? sources[kArguments] : Source{readers.next, false})...};
    run_padded(run, out, rest, count, kLanes, kItemsizes);
  }

  static void run(void* result, const Source* sources, int64_t count) {
    run_with(static_cast<T*>(result), sources, count, ReaderOf<kArguments>(sources[kArguments], !kRoundsResult)...);
  }
};

template <class F, class T, size_t... kArguments>
constexpr PointwiseLoop loop_of(std::index_sequence<kArguments...>) {
  constexpr FormulaInfo kInfo = kInfoOf<F>;
  if constexpr (kInfo.computes_in(dtype_of<T>)) {
    return &Loop<F, T, kArguments...>::run;
  } else if constexpr (isReducedFloatingType(dtype_of<T>) && has_16_bit_loops(kInfo) && kConvertsHalves) {
    return &NarrowLoop<F, T, kArguments...>::run;
  } else {
    return nullptr;
  }
}

template <class T, class... Formulas>
constexpr PointwiseLoop kLoops[] = {loop_of<Formulas, T>(std::make_index_sequence<Formulas::arity>())...};

PointwiseLoop find_loop(int position, ScalarType compute) {
  return visit_dtype(compute, [&]<class T>() { return kLoops<T, WICK_FORMULAS>[position]; });
}

}  // namespace
}  // namespace wick::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
wick::cpu::PointwiseLoop wick::cpu::WICK_LOOP_FINDER(int position, ScalarType compute) {
  return WICK_BEST(find_loop)(position, compute);
}
#endif
