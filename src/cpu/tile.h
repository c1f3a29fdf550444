// Two-dimensional blocks of elements, the unit in which strided data moves to and from kernels' buffers.
#pragma once

#include <wick/base/scalar_type.h>

#include <cstddef>

namespace wick::cpu {

// A buffer of this many elements fits in the first-level cache beside a few others.
inline constexpr int64_t kTileElements = 2048;
inline constexpr int64_t kMaxItemsize = 16;

struct Tile {
  std::byte* data;
  ScalarType dtype;
  int64_t row_bytes;     // From one row to the next.
  int64_t column_bytes;  // From one element of a row to the next.

  static Tile dense(void* data, ScalarType dtype, int64_t columns) {
    const auto itemsize = static_cast<int64_t>(elementSize(dtype));
    return {static_cast<std::byte*>(data), dtype, columns * itemsize, itemsize};
  }
};

// Copies and converts, for any strides. Transposing, interleaving, reversing and repeating have vector code.
// Where the dtypes differ and a row of either is not contiguous, the tile holds at most kTileElements.
void copy_tile(const Tile& to, const Tile& from, int64_t rows, int64_t columns);

// Writes element 0 of each source, then element 1 of each, and so on. For 2 to 4 sources of 1, 2, 4 or 8 bytes an
// element.
void interleave(std::byte* to, const std::byte* const* sources, int64_t ways, int64_t count, int64_t itemsize);

}  // namespace wick::cpu
