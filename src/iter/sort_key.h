// Elements as unsigned keys in the same order. NVRTC reads this header too.
#pragma once

#include <wick/base/half.h>

namespace wick {

// 0 for the integers.
template <class T>
inline constexpr int kStoredFractionBits = 0;
template <>
inline constexpr int kStoredFractionBits<BFloat16> = 7;
template <>
inline constexpr int kStoredFractionBits<Half> = 10;
template <>
inline constexpr int kStoredFractionBits<float> = 23;
template <>
inline constexpr int kStoredFractionBits<double> = 52;

template <class Key>
inline constexpr Key kNanKey = ~Key{0};

// The key of the T that has these bits. Both zeros get one key, and every NaN the largest. The key's low sizeof(T)
// bytes are enough to order it.
template <class T, class Key, class Bits>
constexpr Key sort_key(Bits bits) {
  constexpr Key kSign = Key{1} << (8 * sizeof(T) - 1);
  if constexpr (kStoredFractionBits < T >> 0) {
    constexpr Key kInfinity = (kSign - 1) >> kStoredFractionBits<T> << kStoredFractionBits<T>;
    const Key magnitude = bits & (kSign - 1), negative = 0 - (Key{bits} >> (8 * sizeof(T) - 1));
    return (kSign + ((magnitude ^ negative) - negative)) | (0 - ((kInfinity - magnitude) >> (8 * sizeof(Key) - 1)));
  } else if constexpr (T(2) == T(1)) {  // Bools, for which borrowed memory may hold any byte.
    return bits != 0 ? 1 : 0;
  } else {
    return T(-1) < T(1) ? bits ^ kSign : bits;
  }
}

}  // namespace wick
