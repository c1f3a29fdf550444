// From a position in a loop nest to the offset of each operand.
#pragma once

#include "cuda/kernels/integers.h"

namespace wick::cuda {

// A positive number. Dividing a 32-bit Index by it takes a multiplication and a shift.
struct Divisor {
  int64_t value;
  uint32_t multiplier, shift;

  Divisor() = default;
#ifndef __CUDACC_RTC__
  explicit Divisor(int64_t divisor) : value(divisor), multiplier(0), shift(0) {
    if (divisor <= 1 || divisor > INT32_MAX) return;
    shift = 64 - __builtin_clzll(divisor - 1);
    multiplier = static_cast<uint32_t>((((uint64_t{1} << shift) - divisor) << 32) / divisor + 1);
  }
#else
  // The dividend is not negative.
  template <class Index>
  Index divide(Index dividend) const {
    if constexpr (sizeof(Index) == 4) {
      return static_cast<Index>((__umulhi(dividend, multiplier) + static_cast<uint32_t>(dividend)) >> shift);
    } else {
      return dividend / value;
    }
  }
  // Leaves the quotient in `dividend`, and returns the remainder.
  template <class Index>
  Index peel(Index& dividend) const {
    const Index whole = dividend;
    dividend = divide(whole);
    return whole - dividend * static_cast<Index>(value);
  }
#endif
};

template <class Index, int kOperands>
struct Offsets {
  Index bytes[kOperands];
  Index operator[](int operand) const { return bytes[operand]; }
};

// Dimension 0 is the innermost. With a rank of 0, every offset is 0.
template <int kOperands, int kCapacity = 16>
struct Walk {
  struct Dimension {
    Divisor size;
    int64_t stride_bytes[kOperands];
  };
  int rank;
  Dimension dims[kCapacity];

#ifdef __CUDACC_RTC__
  template <class Index>
  Offsets<Index, kOperands> offsets(Index position) const {
    Offsets<Index, kOperands> result = {};
#pragma unroll(kCapacity <= 4 ? 4 : 1)
    for (int d = 0; d < kCapacity; ++d) {
      if (d >= rank) break;
      const Index index = d + 1 == kCapacity || d + 1 == rank ? position : dims[d].size.peel(position);
#pragma unroll
      for (int k = 0; k < kOperands; ++k) result.bytes[k] += index * static_cast<Index>(dims[d].stride_bytes[k]);
    }
    return result;
  }
#endif
};

}  // namespace wick::cuda
