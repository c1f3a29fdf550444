// Random numbers from Philox 4x32-10. Its counter is an element's position and the generator's offset, so the numbers
// depend on neither the grid nor the GPU.
#pragma once

#include "cuda/kernels/kernel.cuh"
#include "cuda/kernels/random.h"

namespace wick::cuda {

using RandomBits = Vector<uint32_t, 4>;

inline RandomBits philox(uint64_t seed, uint64_t position, uint64_t offset) {
  constexpr uint64_t kFirstFactor = 0xD2511F53, kSecondFactor = 0xCD9E8D57;
  const auto low = [](uint64_t word) { return static_cast<uint32_t>(word); };
  const auto high = [](uint64_t word) { return static_cast<uint32_t>(word >> 32); };
  RandomBits bits = {{low(position), high(position), low(offset), high(offset)}};
#pragma unroll
  for (uint32_t round = 0; round < 10; ++round) {
    const uint64_t first = kFirstFactor * bits[0], second = kSecondFactor * bits[2];
    bits = {{high(second) ^ bits[1] ^ (low(seed) + round * 0x9E3779B9), low(second),
             high(first) ^ bits[3] ^ (high(seed) + round * 0xBB67AE85), low(first)}};
  }
  return bits;
}

inline uint64_t wide_word(const RandomBits& bits, int i) { return uint64_t{bits[2 * i]} << 32 | bits[2 * i + 1]; }

// In [0, 1), evenly spaced.
template <class Real>
Real fraction(const RandomBits& bits, int i) {
  if constexpr (is_same<Real, double>) {
    return static_cast<double>(wide_word(bits, i) >> 11) * 0x1p-53;
  } else {
    return static_cast<float>(bits[i] >> 8) * 0x1p-24F;
  }
}

// In (0, 1), for logarithms. A float keeps all 32 bits near 0, where the rare outcomes are.
template <class Real>
Real open_fraction(const RandomBits& bits, int i) {
  if constexpr (is_same<Real, double>) {
    return static_cast<double>(wide_word(bits, i) >> 11 | 1) * 0x1p-53;
  } else {
    return fminf(static_cast<float>(bits[i]) * 0x1p-32F + 0x1p-33F, 1 - 0x1p-24F);
  }
}

// Each distribution makes element i of a thread's few, computing in Real.

struct Uniform {
  template <class T, class Real>
  static T make(const RandomBits& bits, int i, const DrawArguments& law) {
    const auto from = static_cast<Real>(law.a), until = static_cast<Real>(law.b);
    const T value = convert<T>(fraction<Real>(bits, i) * (until - from) + from);
    return convert<Real>(value) == convert<Real>(convert<T>(until)) ? convert<T>(from) : value;
  }
};

// Box and Muller's method. The compiler shares the work between the two elements of a pair.
struct Normal {
  template <class T, class Real>
  static T make(const RandomBits& bits, int i, const DrawArguments& law) {
    const Real radial = open_fraction<Real>(bits, i & ~1), half_turns = 2 * fraction<Real>(bits, i | 1);
    Real radius, sine, cosine;
    if constexpr (is_same<Real, double>) {
      radius = ::sqrt(-2 * ::log(radial));
      sincospi(half_turns, &sine, &cosine);
    } else {
      radius = sqrtf(-2 * logf(radial));
      sincospif(half_turns, &sine, &cosine);
    }
    return convert<T>(radius * (i % 2 == 0 ? cosine : sine) * static_cast<Real>(law.b) + static_cast<Real>(law.a));
  }
};

struct Exponential {
  template <class T, class Real>
  static T make(const RandomBits& bits, int i, const DrawArguments& law) {
    const Real chance = open_fraction<Real>(bits, i);
    return convert<T>((is_same<Real, double> ? ::log1p(-chance) : log1pf(-chance)) / static_cast<Real>(-law.a));
  }
};

struct Bernoulli {
  template <class T, class Real>
  static T make(const RandomBits& bits, int i, const DrawArguments& law) {
    const bool hit =
        is_same<Real, double> ? fraction<double>(bits, i % 2) < law.a : bits[i] < static_cast<uint64_t>(law.a * 0x1p32);
    return convert<T>(hit ? static_cast<Real>(law.b) : Real(0));
  }
};

// Always from 64 bits, which leaves no bias to speak of.
struct Integers {
  template <class T, class Real>
  static T make(const RandomBits& bits, int i, const DrawArguments& law) {
    const uint64_t word = wide_word(bits, i), above = law.range == 0 ? word : __umul64hi(word, law.range);
    return convert<T>(static_cast<int64_t>(above + law.low));
  }
};

template <class Law, class T, bool kWide>
void draw(const DrawArguments& arguments) {
  constexpr int kCount = draws_per_thread(kWide);
  T* to = static_cast<T*>(arguments.to);
  const bool aligned = reinterpret_cast<uint64_t>(to) % alignof(Vector<T, kCount>) == 0;
  for_each_index((arguments.numel + kCount - 1) / kCount, [&](int64_t group) {
    const RandomBits bits = philox(arguments.seed, group, arguments.offset);
    Vector<T, kCount> values;
#pragma unroll
    for (int i = 0; i < kCount; ++i)
      values[i] = Law::template make<T, Choose<kWide, double, float>>(bits, i, arguments);
    const int64_t first = group * kCount;
    if (aligned && first + kCount <= arguments.numel) {
      *reinterpret_cast<Vector<T, kCount>*>(to + first) = values;
      return;
    }
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      if (first + i < arguments.numel) to[first + i] = values[i];
    }
  });
}

}  // namespace wick::cuda
