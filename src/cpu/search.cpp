// Binary search without branches, for several queries at once so that their loads overlap.
#include "cpu/sort.h"
#include "cpu/tiling.h"

namespace wick::cpu {
namespace {

template <int kQueries, bool kRight, class T>
void search(const T* sorted, int64_t length, const T* queries, int64_t* places) {
  using Number = opmath_type<T>;
  const auto before = [](Number element, Number query) { return kRight ? element <= query : element < query; };
  const T* bases[kQueries];
  std::fill_n(bases, kQueries, sorted);
  for (int64_t left = length; left > 1; left -= left / 2) {
#pragma GCC unroll 8
    for (int q = 0; q < kQueries; ++q) bases[q] += left / 2 & -int64_t{before(bases[q][left / 2], queries[q])};
  }
  for (int q = 0; q < kQueries; ++q) {
    const Number query = queries[q];
    places[q] = query != query ? length : bases[q] - sorted + int64_t{before(*bases[q], query)};  // NOLINT: NaN.
  }
}

template <bool kRight, class T>
void search_range(const SearchPlan& plan, int64_t begin, int64_t end) {
  constexpr int kTogether = 8;
  const auto* queries = reinterpret_cast<const T*>(plan.queries);
  for (int64_t row = begin / plan.queries_per_row, i = begin; i < end; ++row) {
    const T* sorted = reinterpret_cast<const T*>(plan.sorted) + row * plan.length;
    const int64_t row_end = std::min(end, (row + 1) * plan.queries_per_row);
    for (; i + kTogether <= row_end; i += kTogether)
      search<kTogether, kRight>(sorted, plan.length, queries + i, plan.places + i);
    for (; i < row_end; ++i) search<1, kRight>(sorted, plan.length, queries + i, plan.places + i);
  }
}

}  // namespace

void search_rows(const SearchPlan& plan) {
  visit_dtype(plan.dtype, [&]<class T>() {
    if constexpr (!is_complex_v<T>) {
      parallel_runs(plan.rows * plan.queries_per_row, 512, [&](int64_t begin, int64_t end) {
        (plan.right ? search_range<true, T> : search_range<false, T>)(plan, begin, end);
      });
    }
  });
}

}  // namespace wick::cpu
