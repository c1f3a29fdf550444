// Moving tiles. Elements are moved as unsigned integers of their size.
#include "cpu/tile.h"

#include <algorithm>
#include <utility>

#include "cpu/cast.h"
#include "cpu/copy_bytes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/tile.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wick::cpu::HWY_NAMESPACE {
namespace {

template <class T>
WICK_FN T* at(const Tile& tile, int64_t row, int64_t column) {
  return reinterpret_cast<T*>(tile.data + row * tile.row_bytes + column * tile.column_bytes);
}

template <size_t kBytes>
void move_one_by_one(Tile to, Tile from, int64_t rows, int64_t columns) {
  if (columns < 8 && rows > columns) {
    std::swap(rows, columns);
    for (Tile* tile : {&to, &from}) std::swap(tile->row_bytes, tile->column_bytes);
  }
  for (int64_t row = 0; row < rows; ++row) {
    HWY_UNROLL(4)
    for (int64_t column = 0; column < columns; ++column) {
      std::memcpy(at<std::byte>(to, row, column), at<std::byte>(from, row, column), kBytes);
    }
  }
}

// A row of `to` is contiguous and at least one vector long; `load(row, column)` gives the vector that belongs there.
template <class T, class Load>
WICK_FN void move_rows(const Tile to, int64_t rows, int64_t columns, Load load) {
  const int64_t last = columns - Pack<T>::kLanes;
  for (int64_t row = 0; row < rows; ++row) {
    T* out = at<T>(to, row, 0);
    // The first and last vectors overlap their neighbours, so that all between are stored aligned.
    load(row, 0).store(out);
    HWY_UNROLL(2)
    for (int64_t column = Pack<T>::kLanes - reinterpret_cast<uintptr_t>(out) % sizeof(Pack<T>) / sizeof(T);
         column < last; column += Pack<T>::kLanes) {
      load(row, column).store(out + column);
    }
    load(row, last).store(out + last);
  }
}

// Rows of less than a vector, contiguous or repeating one element. Only with AVX-512 are masked stores quick.
template <class T>
void move_short_rows(const Tile to, const Tile from, int64_t rows, int64_t columns) {
  const typename Pack<T>::Tag tag;
  const auto present = hn::FirstN(tag, static_cast<size_t>(columns));
  for (int64_t row = 0; row < rows; ++row) {
    const T* first = at<T>(from, row, 0);
    T repeated;
    std::memcpy(&repeated, first, sizeof repeated);
    hn::BlendedStore(from.column_bytes == 0 ? hn::Set(tag, repeated) : hn::MaskedLoad(present, tag, first), present,
                     tag, at<T>(to, row, 0));
  }
}

template <class T>
void interleave_as(std::byte* target, const std::byte* const* sources, int64_t ways, int64_t count) {
  const typename Pack<T>::Tag tag;
  auto* to = reinterpret_cast<T*>(target);
  const T* from[4] = {};
  for (int64_t way = 0; way < ways; ++way) from[way] = reinterpret_cast<const T*>(sources[way]);
  int64_t i = 0;
  const auto load = [&](int way) HWY_ATTR { return hn::LoadU(tag, from[way] + i); };
  for (; i + Pack<T>::kLanes <= count; i += Pack<T>::kLanes) {
    if (ways == 2) hn::StoreInterleaved2(load(0), load(1), tag, to + 2 * i);
    if (ways == 3) hn::StoreInterleaved3(load(0), load(1), load(2), tag, to + 3 * i);
    if (ways == 4) hn::StoreInterleaved4(load(0), load(1), load(2), load(3), tag, to + 4 * i);
  }
  for (; i < count; ++i) {
    for (int64_t way = 0; way < ways; ++way) std::memcpy(to + ways * i + way, from[way] + i, sizeof(T));
  }
}

// The inverse, for at least one vector of columns.
template <class T>
void deinterleave(const Tile to, const T* from, int64_t ways, int64_t columns) {
  const typename Pack<T>::Tag tag;
  for (int64_t next = 0; next < columns; next += Pack<T>::kLanes) {
    const int64_t i = std::min(next, columns - Pack<T>::kLanes);
    Pack<T> a = 0, b = 0, c = 0, d = 0;
    if (ways == 2) hn::LoadInterleaved2(tag, from + 2 * i, a.raw, b.raw);
    if (ways == 3) hn::LoadInterleaved3(tag, from + 3 * i, a.raw, b.raw, c.raw);
    if (ways == 4) hn::LoadInterleaved4(tag, from + 4 * i, a.raw, b.raw, c.raw, d.raw);
    a.store(at<T>(to, 0, 0) + i);
    b.store(at<T>(to, 1, 0) + i);
    if (ways > 2) c.store(at<T>(to, 2, 0) + i);
    if (ways > 3) d.store(at<T>(to, 3, 0) + i);
  }
}

// Transposes kSquares squares of 16 bytes a side at once, so no shuffle crosses 128 bits.
template <class T, int64_t kSquares = sizeof(Pack<T>) / 16>
struct Transposer {
  static constexpr int64_t kSide = 16 / sizeof(T), kColumns = kSquares * kSide;
  using Tag = hn::CappedTag<T, kColumns>;

  // The same line of each square.
  WICK_FN static hn::Vec<Tag> load(const std::byte* from, int64_t from_step) {
    using Half = Transposer<T, kSquares / 2>;
    if constexpr (kSquares == 1) {
      return hn::LoadU(Tag(), reinterpret_cast<const T*>(from));
    } else {
      return hn::Combine(Tag(), Half::load(from + Half::kColumns * from_step, from_step), Half::load(from, from_step));
    }
  }

  WICK_FN static void block(std::byte* to, int64_t to_step, const std::byte* from, int64_t from_step) {
    const Tag tag;
    hn::Vec<Tag> lines[kSide], mixed[kSide];
    HWY_UNROLL(16)
    for (int64_t i = 0; i < kSide; ++i) lines[i] = load(from + i * from_step, from_step);
    HWY_UNROLL(4)
    for (int64_t round = 1; round < kSide; round *= 2) {
      HWY_UNROLL(8)
      for (int64_t i = 0; i < kSide / 2; ++i) {
        mixed[2 * i] = hn::InterleaveLower(tag, lines[i], lines[kSide / 2 + i]);
        mixed[2 * i + 1] = hn::InterleaveUpper(tag, lines[i], lines[kSide / 2 + i]);
      }
      HWY_UNROLL(16)
      for (int64_t i = 0; i < kSide; ++i) lines[i] = mixed[i];
    }
    HWY_UNROLL(16)
    for (int64_t i = 0; i < kSide; ++i) hn::StoreU(lines[i], tag, reinterpret_cast<T*>(to + i * to_step));
  }

  // The last block in each direction overlaps the one before it.
  static void run(const Tile to, const Tile from, int64_t rows, int64_t columns) {
    if constexpr (kSquares > 1) {
      if (columns < kColumns) return Transposer<T, kSquares / 2>::run(to, from, rows, columns);
    }
    // Lines that lie far apart evict each other, so if the target is a small buffer, they are read to the end at once.
    if (std::abs(from.column_bytes) > to.row_bytes && to.row_bytes > 0 && rows * to.row_bytes <= 32768) {
      for (int64_t next_column = 0; next_column < columns; next_column += kColumns) {
        const int64_t column = std::min(next_column, columns - kColumns);
        for (int64_t next_row = 0; next_row < rows; next_row += kSide) {
          const int64_t row = std::min(next_row, rows - kSide);
          block(at<std::byte>(to, row, column), to.row_bytes, at<std::byte>(from, row, column), from.column_bytes);
        }
      }
      return;
    }
    for (int64_t next_row = 0; next_row < rows; next_row += kSide) {
      const int64_t row = std::min(next_row, rows - kSide);
      for (int64_t next_column = 0; next_column < columns; next_column += kColumns) {
        const int64_t column = std::min(next_column, columns - kColumns);
        block(at<std::byte>(to, row, column), to.row_bytes, at<std::byte>(from, row, column), from.column_bytes);
      }
    }
  }
};

// Returns false if no vector code suits the strides.
template <class T>
bool move_vectors(const Tile to, const Tile from, int64_t rows, int64_t columns) {
  constexpr int64_t kBytes = sizeof(T), kLanes = Pack<T>::kLanes;
  const typename Pack<T>::Tag tag;
  if (to.column_bytes != kBytes) return false;
  if (columns >= 2 && columns <= 4 && rows >= kLanes && from.row_bytes == kBytes && to.row_bytes == columns * kBytes) {
    const std::byte* sources[4] = {};
    for (int64_t column = 0; column < columns; ++column) sources[column] = at<std::byte>(from, 0, column);
    interleave_as<T>(to.data, sources, columns, rows);
  } else if (HWY_TARGET == HWY_AVX3 && columns < kLanes && (from.column_bytes == kBytes || from.column_bytes == 0)) {
    move_short_rows<T>(to, from, rows, columns);
  } else if (from.column_bytes == kBytes && columns * kBytes >= 16 && (columns < kLanes || columns * kBytes > 1024)) {
    for (int64_t row = 0; row < rows; ++row) copy_bytes(at<T>(to, row, 0), at<T>(from, row, 0), columns * kBytes);
  } else if (from.row_bytes == kBytes && std::abs(from.column_bytes) > kBytes && rows >= Transposer<T>::kSide &&
             columns >= Transposer<T>::kSide) {
    Transposer<T>::run(to, from, rows, columns);
  } else if (columns < kLanes) {
    return false;
  } else if (from.column_bytes == kBytes) {
    move_rows<T>(to, rows, columns,
                 [&](int64_t row, int64_t column) HWY_ATTR { return Pack<T>::load(at<T>(from, row, 0) + column); });
  } else if (from.column_bytes == 0) {
    move_rows<T>(to, rows, columns, [&](int64_t row, int64_t) HWY_ATTR {
      T value;
      std::memcpy(&value, at<T>(from, row, 0), sizeof value);
      return Pack<T>(value);
    });
  } else if (from.column_bytes == -kBytes) {
    move_rows<T>(to, rows, columns, [&](int64_t row, int64_t column) HWY_ATTR {
      return Pack<T>(hn::Reverse(tag, hn::LoadU(tag, at<T>(from, row, 0) - column - (kLanes - 1))));
    });
  } else if (rows >= 2 && rows <= 4 && from.row_bytes == kBytes && from.column_bytes == rows * kBytes) {
    deinterleave(to, at<T>(from, 0, 0), rows, columns);
  } else if (from.column_bytes == 2 * kBytes) {
    move_rows<T>(to, rows, columns, [&](int64_t row, int64_t column) HWY_ATTR {
      // The second load starts one early, so that it ends on the last element wanted.
      const T* first = at<T>(from, row, 0) + 2 * column;
      return Pack<T>(hn::ConcatEven(tag, hn::DupOdd(hn::LoadU(tag, first + kLanes - 1)), hn::LoadU(tag, first)));
    });
  } else {
    return false;
  }
  return true;
}

template <class T>
void move_as(const Tile& to, const Tile& from, int64_t rows, int64_t columns) {
  if (!move_vectors<T>(to, from, rows, columns)) move_one_by_one<sizeof(T)>(to, from, rows, columns);
}

void move_tile(const Tile& to, const Tile& from, int64_t rows, int64_t columns) {
  switch (elementSize(to.dtype)) {
    case 1: return move_as<uint8_t>(to, from, rows, columns);
    case 2: return move_as<uint16_t>(to, from, rows, columns);
    case 4: return move_as<uint32_t>(to, from, rows, columns);
    case 8: return move_as<uint64_t>(to, from, rows, columns);
    default: return move_one_by_one<kMaxItemsize>(to, from, rows, columns);
  }
}

void interleave_any(std::byte* to, const std::byte* const* sources, int64_t ways, int64_t count, int64_t itemsize) {
  switch (itemsize) {
    case 1: return interleave_as<uint8_t>(to, sources, ways, count);
    case 2: return interleave_as<uint16_t>(to, sources, ways, count);
    case 4: return interleave_as<uint32_t>(to, sources, ways, count);
    default: return interleave_as<uint64_t>(to, sources, ways, count);
  }
}

}  // namespace
}  // namespace wick::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wick::cpu {
namespace {

bool has_contiguous_rows(const Tile& tile) {
  return tile.column_bytes == static_cast<int64_t>(elementSize(tile.dtype));
}
bool is_dense(const Tile& tile, int64_t rows, int64_t columns) {
  return has_contiguous_rows(tile) && (rows == 1 || tile.row_bytes == columns * tile.column_bytes);
}

}  // namespace

void copy_tile(const Tile& to, const Tile& from, int64_t rows, int64_t columns) {
  if (to.dtype == from.dtype) return WICK_BEST(move_tile)(to, from, rows, columns);

  const CastLoop cast = cast_loop(to.dtype, from.dtype);
  if (has_contiguous_rows(to) && has_contiguous_rows(from) && (columns >= 32 || rows * columns > kTileElements)) {
    for (int64_t row = 0; row < rows; ++row)
      cast(to.data + row * to.row_bytes, from.data + row * from.row_bytes, columns);
    return;
  }
  alignas(64) std::byte gathered[kTileElements * kMaxItemsize], converted[kTileElements * kMaxItemsize];
  const Tile source = is_dense(from, rows, columns) ? from : Tile::dense(gathered, from.dtype, columns);
  const Tile result = is_dense(to, rows, columns) ? to : Tile::dense(converted, to.dtype, columns);
  if (source.data != from.data) copy_tile(source, from, rows, columns);
  cast(result.data, source.data, rows * columns);
  if (result.data != to.data) copy_tile(to, result, rows, columns);
}

void interleave(std::byte* to, const std::byte* const* sources, int64_t ways, int64_t count, int64_t itemsize) {
  WICK_BEST(interleave_any)(to, sources, ways, count, itemsize);
}

}  // namespace wick::cpu
#endif
