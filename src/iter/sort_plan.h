// What a back end is asked to order or to search. All arrays are contiguous, and hold rows of equal length.
#pragma once

#include <wick/base/scalar_type.h>

#include <cstddef>

namespace wick {

// Asks for the elements that a stable sort of each row would put at `first` and after, `count` of them.
// NaN ranks above every number, and -0 ties with 0. Unless `count` is 1, `first` is 0.
struct SortPlan {
  const std::byte* source;
  ScalarType dtype;
  int64_t rows, length;
  bool descending;
  int64_t first, count;
  bool nan_wins;  // For a median: a row with NaN gives its first NaN instead.
  std::byte* values;
  int64_t* positions;
};

// Asks how many elements of its sorted row are below each query; or, if `right`, not above it. NaN goes to the end.
struct SearchPlan {
  const std::byte *sorted, *queries;
  ScalarType dtype;
  int64_t rows, length, queries_per_row;
  bool right;
  int64_t* places;
};

}  // namespace wick
