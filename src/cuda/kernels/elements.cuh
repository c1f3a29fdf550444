// The element types, their properties, and conversions between them.
#pragma once

#include <wick/base/half.h>

#include "cuda/kernels/integers.h"

namespace wick::cuda {

template <class T>
struct alignas(2 * sizeof(T)) Complex {
  using Part = T;
  T re, im;

  Complex() = default;
  constexpr Complex(T real, T imaginary = 0) : re(real), im(imaginary) {}

  friend Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
  friend Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
  friend Complex operator*(Complex a, Complex b) { return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }
  friend bool operator==(Complex a, Complex b) { return a.re == b.re && a.im == b.im; }
};

// The element type of each dtype, under its name.
namespace dtypes {
using Bool = bool;
using Byte = uint8_t;
using Char = int8_t;
using Short = int16_t;
using Int = int32_t;
using Long = int64_t;
using wick::BFloat16;
using wick::Half;
using Float = float;
using Double = double;
using ComplexFloat = Complex<float>;
using ComplexDouble = Complex<double>;
}  // namespace dtypes

template <class A, class B>
constexpr bool is_same = false;
template <class T>
constexpr bool is_same<T, T> = true;

template <bool kFirst, class A, class B>
struct Choice {
  using type = A;
};
template <class A, class B>
struct Choice<false, A, B> {
  using type = B;
};
template <bool kFirst, class A, class B>
using Choose = typename Choice<kFirst, A, B>::type;

template <class T>
constexpr bool is_complex = is_same<T, Complex<float>> || is_same<T, Complex<double>>;
template <class T>
constexpr bool is_float16 = is_same<T, Half> || is_same<T, BFloat16>;
template <class T>
constexpr bool is_floating = is_float16<T> || is_same<T, float> || is_same<T, double>;
template <class T>
constexpr bool is_integral = !is_floating<T> && !is_complex<T>;  // With bool.

// The type in which arithmetic is done.
template <class T>
using OpMath = Choose<is_float16<T>, float, T>;

// Integer arithmetic done in this wraps, where that on a signed or a promoted type would be undefined.
template <class T>
using Wrapping = Choose<!is_integral<T>, T, Choose<sizeof(T) == 8, uint64_t, uint32_t>>;

// The ends of a real type's range: the infinities, if it has them.
template <class T>
constexpr T highest() {
  if constexpr (is_floating<T>) {
    return T(detail::bit_cast<float>(0x7F800000U));
  } else {
    return static_cast<T>(T(-1) > T(0) ? ~uint64_t{0} : ~uint64_t{0} >> (65 - 8 * sizeof(T)));
  }
}
template <class T>
constexpr T lowest() {
  if constexpr (is_floating<T>) {
    return -highest<T>();
  } else {
    return static_cast<T>(T(-1) > T(0) ? 0 : -highest<T>() - 1);
  }
}

// As wick::convert does on the host.
template <class To, class From>
To convert(From value) {
  if constexpr (is_same<To, From>) {
    return value;
  } else if constexpr (is_float16<From>) {
    return convert<To>(static_cast<float>(value));
#if __CUDA_ARCH__ >= 800
  } else if constexpr (is_same<To, BFloat16> && is_same<From, float>) {
    To result;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(result.x) : "f"(value));
    return result;
#endif
  } else if constexpr (is_same<To, bool>) {
    return !(value == From(0));
  } else if constexpr (is_complex<From> && is_complex<To>) {
    return To(convert<typename To::Part>(value.re), convert<typename To::Part>(value.im));
  } else if constexpr (is_complex<From>) {
    return convert<To>(value.re);
  } else if constexpr (is_complex<To>) {
    return To(convert<typename To::Part>(value));
  } else if constexpr (is_float16<To> && is_integral<From> && sizeof(From) <= 2) {
    return To(static_cast<float>(value));
  } else if constexpr (is_integral<To> && sizeof(To) < 4 && is_floating<From>) {
    return static_cast<To>(static_cast<int32_t>(value));
  } else {
    return static_cast<To>(value);
  }
}

// Neighbours that move in one instruction. Their address must be a multiple of their size.
template <class T, int kCount>
struct alignas(sizeof(T) * kCount < 16 ? sizeof(T) * kCount : 16) Vector {
  T items[kCount];
  T& operator[](int index) { return items[index]; }
  const T& operator[](int index) const { return items[index]; }
};

// Bools are read as bytes, since borrowed memory may hold any value there.
template <class T>
using InMemory = Choose<is_same<T, bool>, uint8_t, T>;

// The element of type Stored at a byte offset, as a T.
template <class Stored, class T = Stored, class Offset = int>
T load(const void* base, Offset offset_bytes = 0) {
  const auto* element = reinterpret_cast<const InMemory<Stored>*>(static_cast<const char*>(base) + offset_bytes);
  return convert<T>(convert<Stored>(*element));
}
template <class Stored, class Offset, class T>
void store(void* base, Offset offset_bytes, T value) {
  *reinterpret_cast<Stored*>(static_cast<char*>(base) + offset_bytes) = convert<Stored>(value);
}

}  // namespace wick::cuda
