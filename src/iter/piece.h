// One of the inputs of a concatenation.
#pragma once

#include <cstddef>
#include <cstdint>

namespace wick {

// Row r of the result is row r of each piece, one after another. All are contiguous.
struct Piece {
  const std::byte* data;
  int64_t row_bytes;
};

}  // namespace wick
