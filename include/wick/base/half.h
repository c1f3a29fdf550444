// The 16-bit floats, shared by host and CUDA code. Every conversion to them rounds once, to nearest even.
#pragma once

#include <wick/base/macros.h>

#ifndef __CUDACC_RTC__
#include <limits>
#endif

namespace wick {
namespace detail {

template <class To, class From>
WICK_HOST_DEVICE constexpr To bit_cast(From value) {
  return __builtin_bit_cast(To, value);
}

template <class T>
concept Integer = !__is_class(T) && requires(T value) {
  value % value;
};

// An inexact result gets an odd last bit, so that a second, shorter rounding cannot mistake it for a tie.
WICK_HOST_DEVICE constexpr float round_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  if (nearest == value || value != value) return nearest;
  const bool away_from_zero = value < 0 ? nearest < value : nearest > value;
  return bit_cast<float>((bit_cast<unsigned>(nearest) - (away_from_zero ? 1U : 0U)) | 1U);
}

template <Integer T>
WICK_HOST_DEVICE constexpr float round_to_odd(T value) {
  if constexpr (sizeof(T) == 8) {
    // A double holds 53 bits: fold the lowest into one that it keeps.
    if ((value >> 53) != 0 && (~value >> 53) != 0 && (value & 0x7FF) != 0) value = (value & ~T{0x7FF}) | 0x800;
  }
  return round_to_odd(static_cast<double>(value));
}

// IEEE binary16.
struct HalfFormat {
  static constexpr int kExponentBits = 5;

  WICK_HOST_DEVICE static constexpr unsigned short encode(float value) {
#ifdef __CUDA_ARCH__
    if (!__builtin_is_constant_evaluated()) return encode_on_device(value);
#endif
    const unsigned sign = (bit_cast<unsigned>(value) >> 16) & 0x8000U;
    const unsigned magnitude = bit_cast<unsigned>(value) & 0x7FFFFFFFU;
    unsigned bits = 0x7E00U;
    if (magnitude < 0x38800000U) {
      // Floats near 0.5 are spaced as subnormal halves are, so the addition does the rounding.
      bits = bit_cast<unsigned>(bit_cast<float>(magnitude) + 0.5F) - 0x3F000000U;
    } else if (magnitude < 0x47800000U) {
      bits = (magnitude - 0x38000000U + 0xFFFU + ((magnitude >> 13) & 1U)) >> 13;
    } else if (magnitude <= 0x7F800000U) {
      bits = 0x7C00U;
    }
    return static_cast<unsigned short>(sign | bits);
  }

  WICK_HOST_DEVICE static constexpr float decode(unsigned short bits) {
#ifdef __CUDA_ARCH__
    if (!__builtin_is_constant_evaluated()) return decode_on_device(bits);
#endif
    const unsigned magnitude = bits & 0x7FFFU;
    const unsigned wide = magnitude < 0x400U ? bit_cast<unsigned>(static_cast<float>(magnitude) * 0x1p-24F)
                                             : (magnitude << 13) + (magnitude < 0x7C00U ? 0x38000000U : 0x70000000U);
    return bit_cast<float>(wide | (bits & 0x8000U) << 16);
  }

#ifdef __CUDA_ARCH__
  __device__ static unsigned short encode_on_device(float value) {
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
  }
  __device__ static float decode_on_device(unsigned short bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
  }
#endif
};

// The upper half of a float.
struct BFloat16Format {
  static constexpr int kExponentBits = 8;

  WICK_HOST_DEVICE static constexpr unsigned short encode(float value) {
    const auto bits = bit_cast<unsigned>(value);
    return static_cast<unsigned short>(value != value ? 0x7FC0U : (bits + 0x7FFFU + ((bits >> 16) & 1U)) >> 16);
  }

  WICK_HOST_DEVICE static constexpr float decode(unsigned short bits) {
    return bit_cast<float>(static_cast<unsigned>(bits) << 16);
  }
};

// Arithmetic with another of its kind or an integer stays in 16 bits; with a float or a double it widens.
template <class Format>
struct Float16 {
  unsigned short x;  // The bits, under LibTorch's name.

  struct from_bits_t {};
  WICK_HOST_DEVICE static constexpr from_bits_t from_bits() { return {}; }

  Float16() = default;
  WICK_HOST_DEVICE constexpr Float16(unsigned short bits, from_bits_t) : x(bits) {}
  WICK_HOST_DEVICE constexpr Float16(float value) : x(Format::encode(value)) {}
  WICK_HOST_DEVICE constexpr Float16(double value) : Float16(round_to_odd(value)) {}
  template <Integer T>
  WICK_HOST_DEVICE constexpr Float16(T value) : Float16(round_to_odd(value)) {}

  WICK_HOST_DEVICE constexpr operator float() const { return Format::decode(x); }
  WICK_HOST_DEVICE constexpr Float16 operator-() const {
    return {static_cast<unsigned short>(x ^ 0x8000U), from_bits()};
  }
};

template <class A, class B>
struct NarrowResult {};
template <class Format>
struct NarrowResult<Float16<Format>, Float16<Format>> {
  using type = Float16<Format>;
};
template <class Format, Integer T>
struct NarrowResult<Float16<Format>, T> {
  using type = Float16<Format>;
};
template <class Format, Integer T>
struct NarrowResult<T, Float16<Format>> {
  using type = Float16<Format>;
};

#define WICK_FLOAT16_OPERATOR(op)                                                       \
  template <class A, class B>                                                           \
  WICK_HOST_DEVICE constexpr typename NarrowResult<A, B>::type operator op(A a, B b) {  \
    return static_cast<float>(a) op static_cast<float>(b);                              \
  }                                                                                     \
  template <class Format, class T>                                                      \
  WICK_HOST_DEVICE constexpr Float16<Format>& operator op##=(Float16<Format>& a, T b) { \
    return a = a op b;                                                                  \
  }
WICK_FLOAT16_OPERATOR(+)
WICK_FLOAT16_OPERATOR(-)
WICK_FLOAT16_OPERATOR(*)
WICK_FLOAT16_OPERATOR(/)
#undef WICK_FLOAT16_OPERATOR

}  // namespace detail

using Half = detail::Float16<detail::HalfFormat>;
using BFloat16 = detail::Float16<detail::BFloat16Format>;

}  // namespace wick

#ifndef __CUDACC_RTC__
template <class Format>
class std::numeric_limits<wick::detail::Float16<Format>> : public std::numeric_limits<float> {
  using T = wick::detail::Float16<Format>;
  static constexpr int kFractionBits = 15 - Format::kExponentBits;
  static constexpr int kBias = (1 << (Format::kExponentBits - 1)) - 1;
  static constexpr int kInfinity = (2 * kBias + 1) << kFractionBits;
  static constexpr T with_bits(int bits) { return {static_cast<unsigned short>(bits), T::from_bits()}; }

 public:
  static constexpr bool is_iec559 = Format::kExponentBits == 5;
  static constexpr int digits = kFractionBits + 1;
  static constexpr int digits10 = kFractionBits * 301 / 1000;
  static constexpr int max_digits10 = digits * 301 / 1000 + 2;
  static constexpr int min_exponent = 2 - kBias;
  static constexpr int min_exponent10 = (1 - kBias) * 301 / 1000;
  static constexpr int max_exponent = kBias + 1;
  static constexpr int max_exponent10 = max_exponent * 301 / 1000;

  static constexpr T min() { return with_bits(1 << kFractionBits); }
  static constexpr T max() { return with_bits(kInfinity - 1); }
  static constexpr T lowest() { return -max(); }
  static constexpr T epsilon() { return with_bits((kBias - kFractionBits) << kFractionBits); }
  static constexpr T round_error() { return with_bits((kBias - 1) << kFractionBits); }
  static constexpr T infinity() { return with_bits(kInfinity); }
  static constexpr T quiet_NaN() { return with_bits(kInfinity | 1 << (kFractionBits - 1)); }
  static constexpr T signaling_NaN() { return with_bits(kInfinity | 1 << (kFractionBits - 2)); }
  static constexpr T denorm_min() { return with_bits(1); }
};
#endif
