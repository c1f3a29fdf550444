// One loop for each pair of dtypes. The compiler vectorises the plain ones.
#include "cpu/cast.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "cpu/copy_bytes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/cast.cpp"
#include <hwy/foreach_target.h>

#include "cpu/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wick::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kBlock = 512;

template <class T>
constexpr bool kIs16Bit = isReducedFloatingType(dtype_of<T>);

// For each byte, its eight bits as bools, the lowest first.
alignas(64) constexpr auto kBoolsOfBits = [] {
  std::array<std::array<bool, 8>, 256> table{};
  for (size_t bits = 0; bits < table.size(); ++bits)
    for (size_t k = 0; k < 8; ++k) table[bits][k] = (bits >> k & 1) != 0;
  return table;
}();

// AVX2 converts only integers of 32 bits. Returns how many elements came before a block with a longer one.
[[maybe_unused]] WICK_FN int64_t cast_short_integers(float* to, const int64_t* from, int64_t count) {
  using Integers = Pack<int64_t>;
  const Pack<int32_t>::Tag tag;
  constexpr int64_t kLanes = Pack<int32_t>::kLanes, kHalfRange = int64_t{1} << 31;
  const int64_t whole = count / kLanes * kLanes;
  for (int64_t start = 0; start < whole; start += kBlock) {
    Integers seen(0);
    const int64_t end = std::min(start + kBlock, whole);
    HWY_UNROLL(4)
    for (int64_t i = start; i < end; i += kLanes) {
      const Integers first = Integers::load(from + i), second = Integers::load(from + i + kLanes / 2);
      seen = seen | (first + kHalfRange) | (second + kHalfRange);
      const auto low_halves = hn::ConcatEven(tag, hn::BitCast(tag, second.raw), hn::BitCast(tag, first.raw));
      Pack<float>(hn::ConvertTo(Pack<float>::Tag(), low_halves)).store(to + i);
    }
    if (!all_true((seen & (-2 * kHalfRange)) == 0)) return start;
  }
  return whole;
}

// Converts whole vectors where the compiler would not, and returns how many elements that was.
template <class To, class From>
WICK_FN int64_t cast_vectors(To* to, const From* from, int64_t count) {
  // Further ahead than the hardware looks, which saves a quarter of the time where the data is in main memory.
  [[maybe_unused]] constexpr int64_t kAhead = 1024;
  int64_t i = 0;
  if constexpr (std::is_same_v<opmath_type<To>, float> && std::is_same_v<opmath_type<From>, float>) {
    constexpr int64_t kLanes = Pack<float>::kLanes, kStep = 32;  // A cache line of 16-bit floats.
    for (; i + kStep <= count; i += kStep) {
      // Widening is mostly done tile by tile, and the next tile is then on its way while this one is used.
      if constexpr (kIs16Bit<From>) __builtin_prefetch(from + i + 2 * kAhead);
      if (i + 4 * kAhead < count) {
        for (size_t k = 0; k < kStep && !kIs16Bit<From>; k += 64 / sizeof(From))
          __builtin_prefetch(from + i + kAhead + k);
        for (size_t k = 0; k < kStep; k += 64 / sizeof(To)) __builtin_prefetch(to + i + kAhead + k);
      }
      HWY_UNROLL(4)
      for (int64_t k = 0; k < kStep; k += kLanes) store_narrowed(load_widened(from + i + k), to + i + k);
    }
    // Rows can be short, so their ends must not fall to the scalar code.
    if (count < kLanes) store_up_to(load_up_to(from, count), to, count);
    for (; count >= kLanes && i < count; i += kLanes) {
      const int64_t start = std::min(i, count - kLanes);
      store_narrowed(load_widened(from + start), to + start);
    }
    return count;
  } else if constexpr (std::is_same_v<From, int64_t> && std::is_floating_point_v<To> && HWY_TARGET == HWY_AVX2) {
    using Integers = Pack<int64_t>;
    const hn::Rebind<To, Integers::Tag> tag;
    if constexpr (std::is_same_v<To, float>) i = cast_short_integers(to, from, count);
    for (; i + Integers::kLanes <= count && all_true(fits_shifter(Integers::load(from + i))); i += Integers::kLanes) {
      __builtin_prefetch(from + i + kAhead / 2);
      const auto exact = bit_cast<double>(Integers::load(from + i) + bit_cast<int64_t>(Pack<double>(kIntegerShifter))) -
                         kIntegerShifter;
      if constexpr (sizeof(To) == 8) {
        exact.store(to + i);
      } else {
        hn::StoreU(hn::DemoteTo(tag, exact.raw), tag, to + i);
      }
    }
  } else if constexpr (std::is_same_v<To, bool> && std::is_arithmetic_v<From> && sizeof(From) == 8 &&
                       HWY_TARGET == HWY_AVX2) {
    // A mask's bits take one instruction, and narrowing its lanes many.
    const auto bits = [&](int64_t at) HWY_ATTR {
      return hn::BitsFromMask(typename Pack<From>::Tag(), (Pack<From>::load(from + at) == 0).raw);
    };
    for (; i + 8 <= count; i += 8) std::memcpy(to + i, kBoolsOfBits[255 ^ (bits(i) | bits(i + 4) << 4)].data(), 8);
  }
  return i;
}

template <class To, class From>
void cast(void* target, const void* source, int64_t count) {
  // Bools are read as bytes, since borrowed memory may hold any value there.
  using Read = std::conditional_t<std::is_same_v<From, bool>, uint8_t, From>;
  auto* HWY_RESTRICT to = static_cast<To*>(target);
  const auto* HWY_RESTRICT from = static_cast<const Read*>(source);
  constexpr bool kExactInFloat = sizeof(From) <= 2;
  if constexpr (kIs16Bit<To> != kIs16Bit<From> && kExactInFloat && !std::is_same_v<To, float>) {
    float block[kBlock];
    for (int64_t i = 0; i < count; i += kBlock) {
      cast<float, From>(block, from + i, std::min(kBlock, count - i));
      cast<To, float>(to + i, block, std::min(kBlock, count - i));
    }
  } else if constexpr (kIs16Bit<To> && std::is_same_v<From, double>) {
    // Rounded to odd at 13 bits, a number is exact in float, and still on the right side of every tie of 16 bits.
    constexpr uint64_t kDropped = (uint64_t{1} << 40) - 1;
    float block[kBlock];
    for (int64_t i = 0; i < count; i += kBlock) {
      const int64_t length = std::min(kBlock, count - i);
      for (int64_t k = 0; k < length; ++k) {
        const auto bits = std::bit_cast<uint64_t>(from[i + k]);
        block[k] = static_cast<float>(std::bit_cast<double>((bits | ((bits & kDropped) + kDropped)) & ~kDropped));
      }
      cast<To, float>(to + i, block, length);
    }
  } else if constexpr (std::is_same_v<From, bool>) {
    for (int64_t i = 0; i < count; ++i) to[i] = convert<To>(static_cast<uint8_t>(from[i] != 0));
  } else {
    for (int64_t i = cast_vectors(to, from, count); i < count; ++i) to[i] = convert<To>(from[i]);
  }
}

template <class To, class From>
void cast_or_copy(void* to, const void* from, int64_t count) {
  if constexpr (std::is_same_v<To, From>) {
    copy_bytes(to, from, count * int64_t{sizeof(To)});
  } else {
    cast<To, From>(to, from, count);
  }
}

CastLoop find_cast(ScalarType to, ScalarType from) {
  return visit_dtype(to, [&]<class To>() {
    return visit_dtype(from, []<class From>() -> CastLoop { return cast_or_copy<To, From>; });
  });
}

}  // namespace
}  // namespace wick::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wick::cpu {
CastLoop cast_loop(ScalarType to, ScalarType from) { return WICK_BEST(find_cast)(to, from); }
}  // namespace wick::cpu
#endif
