// Integer arithmetic on sizes.
#pragma once

#include <wick/base/error.h>

#include <cstdint>

namespace wick {

// For a >= 0 and b > 0. Never overflows.
constexpr int64_t ceil_div(int64_t a, int64_t b) { return a / b + (a % b != 0 ? 1 : 0); }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

inline int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  WICK_CHECK(!__builtin_add_overflow(a, b, &sum), "the size ", a, " + ", b, " does not fit in 64 bits");
  return sum;
}

inline int64_t checked_mul(int64_t a, int64_t b) {
  int64_t product = 0;
  WICK_CHECK(!__builtin_mul_overflow(a, b, &product), "the size ", a, " * ", b, " does not fit in 64 bits");
  return product;
}

}  // namespace wick
