// CUDA's keywords and built-in functions, for a host compiler. One thread runs at a time, so atomics are plain.
#pragma once

#include "hardware.h"

#define __CUDACC__
#define __CUDACC_RTC__
#define __host__
#define __device__
#define __forceinline__ inline
#define __noinline__
#define __shared__ static
#define __align__(bytes) __attribute__((aligned(bytes)))

#define WICK_ENTRY(entry, max_threads, argument_bytes, ...)                            \
  namespace wick::cuda {                                                               \
  extern "C" [[gnu::visibility("default")]] void entry(const void* arguments) {        \
    __VA_ARGS__(*static_cast<const decltype(arguments_of(&__VA_ARGS__))*>(arguments)); \
  }                                                                                    \
  }
inline void* dynamic_shared_bytes() { return emulator::shared_memory(); }

using size_t = unsigned long;

#define UNARY(name)                         \
  extern "C" float name##f(float) noexcept; \
  extern "C" double name(double) noexcept;  \
  inline float name(float x) { return name##f(x); }
#define BINARY(name)                               \
  extern "C" float name##f(float, float) noexcept; \
  extern "C" double name(double, double) noexcept; \
  inline float name(float a, float b) { return name##f(a, b); }
// clang-format off
UNARY(fabs) UNARY(floor) UNARY(ceil) UNARY(trunc) UNARY(rint) UNARY(round) UNARY(nearbyint) UNARY(sqrt) UNARY(cbrt)
UNARY(exp) UNARY(exp2) UNARY(expm1) UNARY(log) UNARY(log2) UNARY(log10) UNARY(log1p) UNARY(erf) UNARY(erfc)
UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan) UNARY(lgamma) UNARY(tgamma)
UNARY(sinh) UNARY(cosh) UNARY(tanh) UNARY(asinh) UNARY(acosh) UNARY(atanh)
BINARY(copysign) BINARY(hypot) BINARY(pow) BINARY(atan2) BINARY(fmod) BINARY(fmax) BINARY(fmin) BINARY(nextafter)
#undef UNARY
#undef BINARY

extern "C" int printf(const char*, ...);
extern "C" void* memcpy(void*, const void*, size_t) noexcept;
extern "C" float fmaf(float, float, float) noexcept;
extern "C" double fma(double, double, double) noexcept;
inline float fma(float a, float b, float c) { return fmaf(a, b, c); }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline float rsqrt(float x) { return rsqrtf(x); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline void sincospi(double x, double* s, double* c) { *s = sin(x * 3.141592653589793), *c = cos(x * 3.141592653589793); }
inline void sincospif(float x, float* s, float* c) { *s = sin(x * 3.141592653589793), *c = cos(x * 3.141592653589793); }
inline bool isnan(double x) { return x != x; }
inline bool isinf(double x) { return __builtin_isinf(x); }
inline bool isfinite(double x) { return __builtin_isfinite(x); }
template <class A, class B> auto min(A a, B b) { return b < a || a != a ? b : a; }
template <class A, class B> auto max(A a, B b) { return b > a || a != a ? b : a; }

inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
inline unsigned __umulhi(unsigned a, unsigned b) { return static_cast<unsigned long>(a) * b >> 32; }
inline unsigned long __umul64hi(unsigned long a, unsigned long b) { return static_cast<__uint128_t>(a) * b >> 64; }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
inline int __clzll(long long x) { return x == 0 ? 64 : __builtin_clzll(x); }
template <class T> T __ldg(const T* from) { return *from; }
template <class T> T __ldcg(const T* from) { return *from; }

inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __threadfence_system() {}
inline void __syncthreads() { emulator::barrier(false); }
inline int __syncthreads_count(int predicate) { return emulator::barrier(predicate); }
inline int __syncthreads_or(int predicate) { return emulator::barrier(predicate) != 0; }
inline int __syncthreads_and(int predicate) { return emulator::barrier(!predicate) == 0; }
inline void __syncwarp(unsigned mask = ~0U) { emulator::exchange(mask, 0); }

#define ATOMIC(name, result) \
  template <class T, class U> T name(T* at, U given) { const T old = *at, value = given; *at = result; return old; }
ATOMIC(atomicAdd, old + value) ATOMIC(atomicSub, old - value) ATOMIC(atomicExch, value)
ATOMIC(atomicMin, min(old, value)) ATOMIC(atomicMax, max(old, value)) ATOMIC(atomicInc, old >= value ? 0 : old + 1)
ATOMIC(atomicAnd, old & value) ATOMIC(atomicOr, old | value) ATOMIC(atomicXor, old ^ value)
#undef ATOMIC
    // clang-format on

    template <class T, class U, class V>
    T atomicCAS(T* at, U expected, V value) {
  return atomicExch(at, *at == T(expected) ? T(value) : *at);
}

namespace emulator {

inline int lane() { return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % 32; }

template <class T>
unsigned long word_of(T value) {
  unsigned long word = 0;
  memcpy(&word, &value, sizeof(T));
  return word;
}

// A source outside the caller's group of lanes gives the caller its own value.
template <class T>
T shuffle(unsigned mask, T value, int source, int width) {
  const unsigned long* words = exchange(mask, word_of(value));
  if (source >= 0 && source / width == lane() / width) memcpy(&value, words + source, sizeof(T));
  return value;
}

inline unsigned lanes_that_give(unsigned mask, unsigned long word, unsigned long wanted) {
  const unsigned long* words = exchange(mask, word);
  unsigned lanes = 0;
  for (int i = 0; i < 32; ++i) lanes |= unsigned{words[i] == wanted} << i;
  return lanes & mask;
}

}  // namespace emulator

template <class T>
T __shfl_sync(unsigned mask, T value, int source, int width = 32) {
  return emulator::shuffle(mask, value, emulator::lane() / width * width + (source & (width - 1)), width);
}
template <class T>
T __shfl_xor_sync(unsigned mask, T value, int bits, int width = 32) {
  return emulator::shuffle(mask, value, emulator::lane() ^ bits, width);
}
template <class T>
T __shfl_up_sync(unsigned mask, T value, int distance, int width = 32) {
  return emulator::shuffle(mask, value, emulator::lane() - distance, width);
}
template <class T>
T __shfl_down_sync(unsigned mask, T value, int distance, int width = 32) {
  return emulator::shuffle(mask, value, emulator::lane() + distance, width);
}
inline unsigned __ballot_sync(unsigned mask, int predicate) {
  return emulator::lanes_that_give(mask, predicate != 0, 1);
}
inline int __any_sync(unsigned mask, int predicate) { return __ballot_sync(mask, predicate) != 0; }
inline int __all_sync(unsigned mask, int predicate) { return __ballot_sync(mask, !predicate) == 0; }
template <class T>
unsigned __match_any_sync(unsigned mask, T value) {
  return emulator::lanes_that_give(mask, emulator::word_of(value), emulator::word_of(value));
}
