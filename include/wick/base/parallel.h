// Threads. All of wick's parallel work, oneDNN's included, goes through parallel_for.
#pragma once

#include <wick/base/macros.h>

#include <cstdint>

namespace wick {

// The default is OMP_NUM_THREADS, or else as many cores as the process may use.
WICK_API int get_num_threads();
WICK_API void set_num_threads(int count);

// Within one parallel_for, each thread has its own number below get_num_threads(). The caller's is 0.
WICK_API int get_thread_num();
WICK_API bool in_parallel_region();

namespace detail {
using RangeFunction = void (*)(const void* context, int64_t begin, int64_t end);
WICK_API void run_in_parallel(int64_t begin, int64_t end, int64_t grain, RangeFunction function, const void* context);
}  // namespace detail

// Calls f(first, last) on ranges that together make up [begin, end), each at least `grain` long if the whole is.
// A thread may get several ranges or none, and a nested call stays on its thread. If f throws, the first exception
// is rethrown once the ranges already begun have ended.
template <class F>
void parallel_for(int64_t begin, int64_t end, int64_t grain, const F& f) {
  if (begin >= end) return;
  if (end - begin == 1 || (end - begin) / 2 < grain) {
    f(begin, end);
    return;
  }
  const auto call = [](const void* context, int64_t first, int64_t last) {
    (*static_cast<const F*>(context))(first, last);
  };
  detail::run_in_parallel(begin, end, grain, call, &f);
}

}  // namespace wick
