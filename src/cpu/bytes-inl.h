// Products and shifts of vectors of bytes, which x86 has no instructions for. Included once for each instruction set.
#if defined(WICK_CPU_BYTES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WICK_CPU_BYTES_INL_H
#undef WICK_CPU_BYTES_INL_H
#else
#define WICK_CPU_BYTES_INL_H
#endif

#include "cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wick::cpu::HWY_NAMESPACE {

// Each is done within wider lanes, since moving bytes between lanes costs more than the arithmetic.
template <class T>
concept EmulatedByte = sizeof(T) == 1 && HWY_ARCH_X86 != 0;

template <EmulatedByte T>
WICK_FN Pack<T> operator*(Pack<T> a, Pack<T> b) {
  const Pack<uint16_t> x = bit_cast<uint16_t>(a), y = bit_cast<uint16_t>(b);
  return bit_cast<T>(((x * y) & 0xFF) | (Pack<uint16_t>(hn::ShiftRight<8>(x.raw)) * (y & 0xFF00)));
}

template <EmulatedByte T>
WICK_FN Pack<T> fma(Pack<T> a, std::type_identity_t<Pack<T>> b, std::type_identity_t<Pack<T>> c) {
  return a * b + c;
}

// Shifts zeros into byte `kPlace` of each word and those after it.
template <bool kLeft, int kPlace = 0>
WICK_FN Pack<uint32_t> shift_bytes(Pack<uint32_t> x, Pack<uint32_t> counts) {
  constexpr uint32_t kMask = 0xFFU << (8 * kPlace);
  const Pack<uint32_t> byte = x & kMask, count = Pack<uint32_t>(hn::ShiftRight<8 * kPlace>(counts.raw)) & 0xFF;
  const Pack<uint32_t> shifted =
      Pack<uint32_t>(kLeft ? hn::Shl(byte.raw, count.raw) : hn::Shr(byte.raw, count.raw)) & kMask;
  if constexpr (kPlace == 3) {
    return shifted;
  } else {
    return shifted | shift_bytes<kLeft, kPlace + 1>(x, counts);
  }
}

template <bool kLeft, class T>
WICK_FN Pack<T> shift_in_zeros(Pack<T> x, Pack<T> count) {
  return bit_cast<T>(
      shift_bytes<kLeft>(bit_cast<uint32_t>(x), bit_cast<uint32_t>(minimum(bits_of(count), Pack<uint8_t>(8)))));
}

template <EmulatedByte T>
WICK_FN Pack<T> operator<<(Pack<T> x, std::type_identity_t<Pack<T>> count) {
  return shift_in_zeros<true>(x, count);
}

template <EmulatedByte T>
WICK_FN Pack<T> operator>>(Pack<T> x, std::type_identity_t<Pack<T>> count) {
  const Pack<T> sign = std::is_signed_v<T> ? where(x < 0, Pack<T>(-1), Pack<T>(0)) : Pack<T>(0);
  return shift_in_zeros<false>(x ^ sign, count) ^ sign;
}

}  // namespace wick::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
