// Numbers pass through blocks of one type in the first-level cache, so that one loop serves every dtype.
#include "cpu/counting.h"

#include <mutex>
#include <numeric>
#include <vector>

#include "cpu/cast.h"
#include "cpu/pointwise.h"
#include "cpu/tiling.h"

namespace wick::cpu {
namespace {

constexpr int kBlock = 1024;
constexpr int64_t kWays = 4;  // Counters for each cell of a tally, so that equal neighbours do not wait for each other.

constexpr auto kRamp = [] {
  std::array<double, kBlock> ramp{};
  for (int i = 0; i < kBlock; ++i) ramp[i] = i;
  return ramp;
}();

template <class T>
void write_line(T* to, int64_t count, double first, double step, double origin) {
  for (int64_t i = 0; i < count; ++i) to[i] = static_cast<T>(origin + (first + kRamp[i]) * step);
}

template <class T>
void write_lines(T* to, int64_t first, int64_t count, const Sequence& sequence) {
  const auto place = static_cast<double>(first);
  const double before_middle = sequence.is_symmetric ? INFINITY : std::ceil(sequence.last / 2) - place;
  const auto early = static_cast<int64_t>(std::clamp(before_middle, 0.0, static_cast<double>(count)));
  write_line(to, early, place, sequence.step, sequence.start);
  write_line(to + early, count - early, static_cast<double>(first + early) - sequence.last, sequence.step,
             sequence.end);
}

void write_block(double* to, int64_t first, int64_t count, const Sequence& sequence) {
  write_lines(to, first, count, sequence);
  if (sequence.curve == Sequence::Curve::line) return;
  const bool is_cosine = sequence.curve == Sequence::Curve::cosine;
  const Source source{to, false};
  pointwise_loop(is_cosine ? FormulaId::Cos : FormulaId::Exp2, kDouble)(to, &source, count);
  if (!is_cosine) return;
  const auto [a, b, c] = sequence.cosine_powers;
  for (int64_t i = 0; i < count; ++i) to[i] = a + to[i] * (b + to[i] * c);
}

// The bin of a value between the outer edges. Even edges need no search.
int64_t bin_among_edges(const Bins& bins, double density, double x) {
  const double place = (x - bins.low) * density;
  const int64_t guess = place < static_cast<double>(bins.count) && place > 0 ? static_cast<int64_t>(place) : 0;
  if (bins.edges[guess] <= x && x < bins.edges[guess + 1]) return guess;
  int64_t bin = 0;
  for (int64_t left = bins.count; left > 1; left -= left / 2) bin += bins.edges[bin + left / 2] <= x ? left / 2 : 0;
  return bin;
}

void find_cells(int64_t* cells, const Array& points, int64_t first, int64_t count, ArrayRef<Bins> axes,
                int64_t outside) {
  const int64_t step = points.strides[0] * points.itemsize();
  Tile column{points.data + first * step, points.dtype, 0, step};
  if (axes.empty()) return copy_tile(Tile::dense(cells, kLong, count), column, 1, count);
  std::fill_n(cells, count, 0);
  double values[kBlock];
  for (const Bins bins : axes) {
    copy_tile(Tile::dense(values, kDouble, count), column, 1, count);
    column.data += points.strides[1] * points.itemsize();
    const auto number = static_cast<double>(bins.count);
    const double width = bins.high - bins.low;
    if (bins.edges == nullptr) {
      // In two loops, so that the compiler needs no branch to guard the division.
      double places[kBlock];
      for (int64_t i = 0; i < count; ++i) places[i] = (values[i] - bins.low) * number / width;
      for (int64_t i = 0; i < count; ++i) {
        const double bin = std::min(number - 1, places[i]);
        places[i] = ((values[i] >= bins.low) & (values[i] <= bins.high)) ? bin : number;
      }
      for (int64_t i = 0; i < count; ++i) cells[i] = static_cast<int64_t>(places[i]);
      continue;
    }
    for (int64_t i = 0; i < count; ++i) {
      const bool is_inside = values[i] >= bins.low && values[i] <= bins.high && cells[i] != outside;
      cells[i] = is_inside ? cells[i] * bins.count + bin_among_edges(bins, number / width, values[i]) : outside;
    }
  }
}

}  // namespace

void tabulate(const Array& target, const Sequence& sequence) {
  const int64_t count = target.numel(), size = target.itemsize();
  const int64_t last = sequence.is_symmetric ? static_cast<int64_t>(sequence.last) : 0;
  const int64_t computed = sequence.is_symmetric ? last / 2 + 1 : count;
  const CastLoop cast = cast_loop(target.dtype, kDouble);
  parallel_runs(computed, kGrainElements * (sequence.curve == Sequence::Curve::line ? 2 : 1),
                [&](int64_t begin, int64_t end) {
                  double block[kBlock];
                  for (int64_t first = begin; first < end; first += kBlock) {
                    const int64_t length = std::min<int64_t>(kBlock, end - first);
                    if (target.dtype == kDouble) {
                      write_block(target.as<double>() + first, first, length, sequence);
                    } else if (target.dtype == kFloat && sequence.curve == Sequence::Curve::line) {
                      write_lines(target.as<float>() + first, first, length, sequence);
                    } else {
                      write_block(block, first, length, sequence);
                      cast(target.data + first * size, block, length);
                    }
                    const int64_t from = std::max(last - (first + length - 1), computed),
                                  until = std::min(last - first + 1, count);
                    if (from < until) {
                      copy_tile({target.data + from * size, target.dtype, 0, size},
                                {target.data + (last - from) * size, target.dtype, 0, -size}, 1, until - from);
                    }
                  }
                });
}

void number_runs(IntArrayRef ends, int64_t* owners, const int64_t* firsts, int64_t* numbers) {
  constexpr int64_t kShort = 4;
  parallel_runs(ends.empty() ? 0 : ends.back(), 2 * kGrainElements, [=](int64_t at, int64_t stop) {
    for (int64_t run = std::upper_bound(ends.begin(), ends.end(), at) - ends.begin(); at < stop; ++run) {
      const int64_t end = std::min(ends[run], stop);
      // Short runs all take the same branch, and what they write too much is overwritten by the next.
      if (end - at <= kShort && at + kShort <= stop) {
        std::fill_n(owners + at, kShort, run);
      } else {
        std::fill(owners + at, owners + end, run);
      }
      if (numbers != nullptr) std::iota(numbers + at, numbers + end, firsts[run] + at - (run > 0 ? ends[run - 1] : 0));
      at = end;
    }
  });
}

void end_longest_runs(const bool* differs, int64_t rows, int64_t gaps, int64_t* ends) {
  parallel_for(0, rows, ceil_div(2 * kGrainElements, gaps + 1), [=](int64_t first, int64_t last) {
    for (int64_t row = first; row < last; ++row) {
      int64_t run = 0, longest = 0, end = 0;
      for (int64_t i = 0; i < gaps; ++i) {
        run = (run + 1) & (static_cast<int64_t>(differs[row * gaps + i]) - 1);
        if (run > longest) longest = run, end = i + 1;
      }
      ends[row] = end;
    }
  });
}

void check_countable(int64_t number) { WICK_CHECK(number >= 0, "cannot count the negative number ", number); }

void tally(const Array& sums, const Array& points, ArrayRef<Bins> bins, const double* weights) {
  const int64_t size = sums.numel(), count = points.sizes[0];
  const bool are_cells = bins.empty() && points.dtype == kLong && points.strides[0] == 1;
  const auto for_each_cell = [&](int64_t begin, int64_t end, const auto& add) {
    int64_t found[kBlock];
    for (int64_t first = begin; first < end; first += kBlock) {
      const int64_t length = std::min<int64_t>(kBlock, end - first);
      if (!are_cells) find_cells(found, points, first, length, bins, size - 1);
      const int64_t* cells = are_cells ? points.as<int64_t>() + first : found;
#pragma GCC unroll 4
      for (int64_t i = 0; i < length; ++i) {
        if (cells[i] < 0) [[unlikely]]
          check_countable(cells[i]);
        add(cells[i], first + i);
      }
    }
  };
  // Weights are added in order, so that the sums do not depend on the threads.
  if (weights != nullptr)
    return for_each_cell(0, count,
                         [to = sums.as<double>(), weights](int64_t cell, int64_t i) { to[cell] += weights[i]; });
  const int64_t grain = std::max(kGrainElements, 4 * kWays * size);
  int64_t* const all = sums.as<int64_t>();
  if (count < grain) return for_each_cell(0, count, [all](int64_t cell, int64_t) { ++all[cell]; });
  std::mutex merging;
  parallel_for(0, count, grain, [&](int64_t begin, int64_t end) {
    std::vector<int64_t> own(static_cast<size_t>(kWays * size));
    for_each_cell(begin, end, [to = own.data()](int64_t cell, int64_t i) { ++to[cell * kWays + (i & (kWays - 1))]; });
    const std::scoped_lock lock(merging);
    for (int64_t i = 0; i < kWays * size; ++i) all[i / kWays] += own[i];
  });
}

}  // namespace wick::cpu
