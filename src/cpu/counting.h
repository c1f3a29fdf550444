// Counting: writing sequences of numbers, and tallying numbers in bins.
#pragma once

#include <array>
#include <cmath>

#include "iter/array.h"

namespace wick::cpu {

// Element i is start + i * step in the first half of the way to `last`, and end - (last - i) * step from there on.
struct Sequence {
  enum class Curve : uint8_t { line, power_of_two, cosine };

  double start = 0, step = 1;
  double end = 0, last = INFINITY;
  Curve curve = Curve::line;              // What is then made of that number.
  std::array<double, 3> cosine_powers{};  // The factors of 1, the cosine and its square.
  bool is_symmetric = false;              // Past half way, element i repeats element last - i.
};

// Computes in double, and converts to the dtype of the contiguous target.
void tabulate(const Array& target, const Sequence& sequence);

// Run i ends before element ends[i]. Writes the run that each element is in and, unless `numbers` is null, its place
// in that run plus firsts[i].
void number_runs(IntArrayRef ends, int64_t* owners, const int64_t* firsts = nullptr, int64_t* numbers = nullptr);

// For rows of `gaps` + 1 elements, given where neighbours differ: the last place in the first of the longest runs.
void end_longest_runs(const bool* differs, int64_t rows, int64_t gaps, int64_t* ends);

// The bins along one coordinate. The last one includes its upper edge.
struct Bins {
  int64_t count;
  double low, high;
  const double* edges;  // If null, the bins are even, and this is the only coordinate.
};

// Refuses a negative number, as tally does a negative cell.
void check_countable(int64_t number);

// Adds each point's weight to the double at its cell, or without weights, 1 to the int64 there. `sums` is a vector with
// one more cell, for the points outside. The points are [count, coordinates], or without bins, a vector of cells.
void tally(const Array& sums, const Array& points, ArrayRef<Bins> bins, const double* weights);

}  // namespace wick::cpu
