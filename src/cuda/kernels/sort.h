// The arguments of the kernels that sort and search.
#pragma once

#include "cuda/kernels/integers.h"

namespace wick::cuda {

constexpr int kRadixThreads = 256, kDigits = 256, kRadixSteps = 8, kRadixTile = kRadixThreads * kRadixSteps;
constexpr int kSelectThreads = 256, kSelectSteps = 16, kSelectTile = kSelectThreads * kSelectSteps;

// Rows of keys, each with its position in the row of the source.
struct KeyRows {
  void* keys;
  uint32_t* positions;
  int64_t length;
};

// One stage of a sort. Without `in.keys` it reads the source; without `out.keys` it writes the results.
struct SortArguments {
  const void* source;
  int64_t rows, source_length;
  bool descending, nan_wins;
  int64_t first, count;
  void* values;
  int64_t* positions;

  KeyRows in, out;
  int64_t tiles;     // In a row.
  int tile_bits;     // For the bitonic sort: a row is padded to 2 to this power.
  int block_length;  // And a block sorts this many keys, of one or more rows.
  int shift;         // For the radix sort: where the digit is.
  uint32_t* counts;  // For each row, digit and tile.
  uint32_t* totals;  // For each row and digit.
};

struct SearchArguments {
  const void *sorted, *queries;
  int64_t* places;
  int64_t numel, length, queries_per_row;
  bool right;
};

}  // namespace wick::cuda
