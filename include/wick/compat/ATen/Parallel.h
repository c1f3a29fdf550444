// LibTorch's threading functions, over wick's pool.
#pragma once

#include <c10/namespaces.h>
#include <wick/base/error.h>
#include <wick/base/parallel.h>

#include <algorithm>
#include <vector>

namespace at {

namespace internal {
inline constexpr int64_t GRAIN_SIZE = 32768;
}

// Joins f(first, last, identity) over ranges that depend on the grain alone, so the thread count cannot change the
// result.
template <class T, class F, class Combine>
T parallel_reduce(int64_t begin, int64_t end, int64_t grain, const T identity, const F& f, const Combine& combine) {
  if (begin >= end) return identity;
  const int64_t length = std::max(grain, (end - begin) / 256 + 1), count = (end - begin - 1) / length + 1;
  if (count == 1) return f(begin, end, identity);
  struct Part {
    T value;
  };
  std::vector<Part> parts(static_cast<size_t>(count), Part{identity});
  parallel_for(0, count, 1, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i)
      parts[i].value = f(begin + i * length, i + 1 == count ? end : begin + (i + 1) * length, identity);
  });
  T result = identity;
  for (const Part& part : parts) result = combine(result, part.value);
  return result;
}

// The pool starts by itself, and there is no second one for running ops side by side.
inline void init_num_threads() {}
inline void set_num_interop_threads(int) {}
inline int get_num_interop_threads() { return 1; }
inline std::string get_parallel_info() { return str("wick: ", get_num_threads(), " threads\n"); }

}  // namespace at
