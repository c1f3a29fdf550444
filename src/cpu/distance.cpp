// Distances from the differences themselves, which stay accurate for close points. Each lane holds one point of y.
#include "cpu/distance.h"

#include <wick/base/parallel.h>

#include <algorithm>

#include "base/arithmetic.h"
#include "core/host_memory.h"
#include "cpu/tile.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/distance.cpp"
#include <hwy/foreach_target.h>

#include "cpu/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wick::cpu::HWY_NAMESPACE {
namespace {

enum class Metric : uint8_t { count, sum, squares, largest, powers };

constexpr int64_t kTileRows = 4, kTilePacks = 2, kRowsPerTask = 256;
constexpr int64_t kTermsPerSum = 256;  // Sums of so many terms are summed in turn, which keeps long ones accurate.

template <class T>
HWY_NOINLINE Pack<T> raised(Pack<T> base, double exponent) {
  return pow(base, Pack<T>(exponent));
}

template <Metric kMetric, class T>
WICK_FN Pack<T> with_term(Pack<T> total, Pack<T> difference, double order) {
  if constexpr (kMetric == Metric::squares) return fma(difference, difference, total);
  const Pack<T> size = abs(difference);
  if constexpr (kMetric == Metric::count) return total + where(size > 0, Pack<T>(1), size);
  if constexpr (kMetric == Metric::largest) return maximum(total, size);
  return total + (kMetric == Metric::sum ? size : raised(size, order));
}

// For powers that left the range of T: the differences are scaled by the largest.
template <class T>
HWY_NOINLINE T rescaled_distance(const T* x, const T* y, int64_t depth, double order) {
  double largest = 0, total = 0;
  for (int64_t k = 0; k < depth; ++k) largest = std::max<double>(largest, std::abs(x[k] - y[k]));
  if (largest == 0 || std::isinf(largest)) return static_cast<T>(largest);
  for (int64_t k = 0; k < depth; ++k) total += std::pow(std::abs(x[k] - y[k]) / largest, order);
  return static_cast<T>(largest * std::pow(total, 1 / order));
}

// The totals for a few points of x against a panel, which holds points of y with their coordinates as rows.
template <Metric kMetric, class T>
WICK_FN void total_tile(Pack<T> (&totals)[kTileRows][kTilePacks], const T* const (&points)[kTileRows], const T* panel,
                        int64_t depth, double order) {
  for (int64_t start = 0; start < depth; start += kTermsPerSum) {
    Pack<T> sums[kTileRows][kTilePacks];
    HWY_UNROLL(8)
    for (int64_t i = 0; i < kTileRows * kTilePacks; ++i) sums[i / kTilePacks][i % kTilePacks] = 0;
    for (int64_t k = start, end = std::min(depth, start + kTermsPerSum); k < end; ++k) {
      HWY_UNROLL(8)
      for (int64_t i = 0; i < kTileRows * kTilePacks; ++i) {
        const int64_t r = i / kTilePacks, c = i % kTilePacks;
        const Pack<T> difference = Pack<T>::load(panel + (k * kTilePacks + c) * Pack<T>::kLanes) - points[r][k];
        sums[r][c] = with_term<kMetric>(sums[r][c], difference, order);
      }
    }
    HWY_UNROLL(8)
    for (int64_t i = 0; i < kTileRows * kTilePacks; ++i) {
      Pack<T>& total = totals[i / kTilePacks][i % kTilePacks];
      const Pack<T> sum = sums[i / kTilePacks][i % kTilePacks];
      total = start == 0 ? sum : kMetric == Metric::largest ? maximum(total, sum) : total + sum;
    }
  }
}

// Stores the distances from the point x to the first `count` points at y.
template <Metric kMetric, class T>
WICK_FN void finish(T* to, Pack<T> total, const T* x, const T* y, int64_t count, const Distances& job) {
  if constexpr (kMetric == Metric::squares || kMetric == Metric::powers) {
    (kMetric == Metric::squares ? sqrt(total) : raised(total, 1 / job.order)).store(to);
    constexpr T kSmallest = std::numeric_limits<T>::min() / std::numeric_limits<T>::epsilon();
    const PackMask<T> out_of_range = (total < kSmallest) | (total > largest<Pack<T>>());
    if (HWY_LIKELY(!any_true(out_of_range))) return;
    T flags[Pack<T>::kLanes];
    where(out_of_range, Pack<T>(1), Pack<T>(0)).store(flags);
    for (int64_t j = 0; j < std::min(count, Pack<T>::kLanes); ++j) {
      if (flags[j] != 0) to[j] = rescaled_distance(x, y + j * job.depth, job.depth, job.order);
    }
  } else {
    total.store(to);
  }
}

// One block of rows against one panel of columns.
template <Metric kMetric, class T>
void run_task(const Distances& job, int64_t batch, int64_t first_row, int64_t column, T* panel) {
  constexpr int64_t kLanes = Pack<T>::kLanes, kWidth = kTilePacks * kLanes, kBytes = sizeof(T);
  const int64_t depth = job.depth, width = std::min(kWidth, job.columns - column);
  const int64_t end_row = std::min(first_row + kRowsPerTask, job.above_diagonal ? column + width - 1 : job.rows);
  if (first_row >= end_row) return;
  const T* const x = static_cast<const T*>(job.x) + batch * job.rows * depth;
  const T* const y = static_cast<const T*>(job.y) + (batch * job.columns + column) * depth;
  if (width < kWidth) std::fill_n(panel, depth * kWidth, T{0});
  copy_tile(Tile::dense(panel, job.dtype, kWidth),
            {reinterpret_cast<std::byte*>(const_cast<T*>(y)), job.dtype, kBytes, depth * kBytes}, depth, width);

  for (int64_t top = first_row; top < end_row; top += kTileRows) {
    const T* points[kTileRows];
    for (int64_t r = 0; r < kTileRows; ++r) points[r] = x + std::min(top + r, end_row - 1) * depth;
    Pack<T> totals[kTileRows][kTilePacks] = {};
    total_tile<kMetric>(totals, points, panel, depth, job.order);
    for (int64_t r = 0, row = top; r < kTileRows && row < end_row; ++r, ++row) {
      const int64_t skipped = job.above_diagonal ? std::max<int64_t>(row + 1 - column, 0) : 0;
      const int64_t left_out = job.above_diagonal ? (row + 1) * (row + 2) / 2 : 0;
      T* const to =
          static_cast<T*>(job.result) + ((batch * job.rows + row) * job.columns + column + skipped - left_out);
      T partial[kWidth];
      T* const line = skipped == 0 && width == kWidth ? to : partial;
      for (int64_t j = 0; j < width; j += kLanes) {
        finish<kMetric>(line + j, totals[r][j / kLanes], points[r], y + j * depth, width - j, job);
      }
      if (line == partial) std::copy(partial + skipped, partial + width, to);
    }
  }
}

template <class T>
void distances_as(const Distances& job) {
  constexpr int64_t kWidth = kTilePacks * Pack<T>::kLanes, kTermsPerChunk = 1 << 16;
  const auto task = job.order == 2          ? run_task<Metric::squares, T>
                    : job.order == 1        ? run_task<Metric::sum, T>
                    : job.order == 0        ? run_task<Metric::count, T>
                    : std::isinf(job.order) ? run_task<Metric::largest, T>
                                            : run_task<Metric::powers, T>;
  const int64_t panels = ceil_div(job.columns, kWidth), blocks = ceil_div(job.rows, kRowsPerTask);
  const int64_t grain = ceil_div(kTermsPerChunk, std::min(job.rows, kRowsPerTask) * kWidth * (job.depth + 8));
  parallel_for(0, job.batches * blocks * panels, grain, [&](int64_t first, int64_t last) {
    const Scratch<T> panel(job.depth * kWidth);
    for (int64_t i = first; i < last; ++i) {
      task(job, i / panels / blocks, i / panels % blocks * kRowsPerTask, i % panels * kWidth, panel.data());
    }
  });
}

void distances_any(const Distances& job) { job.dtype == kFloat ? distances_as<float>(job) : distances_as<double>(job); }

}  // namespace
}  // namespace wick::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wick::cpu {
void distances(const Distances& job) { WICK_BEST(distances_any)(job); }
}  // namespace wick::cpu
#endif
