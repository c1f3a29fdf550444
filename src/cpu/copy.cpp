// Copying, filling, joining and padding.
#include "cpu/copy.h"

#include <bit>
#include <cstring>

#include "cpu/cast.h"
#include "cpu/copy_bytes.h"
#include "cpu/streaming.h"
#include "cpu/tiling.h"

namespace wick::cpu {
namespace {

constexpr int64_t kGrainBytes = 32 << 10;
constexpr int64_t kRunGrainBytes = 128 << 10;  // Read and written, where all is contiguous.

// One element, ready to be repeated.
class Filler {
 public:
  Filler(const Scalar& value, ScalarType dtype) : dtype_(dtype), itemsize_(static_cast<int64_t>(elementSize(dtype))) {
    value.store(words_, dtype);
  }

  Array array() const { return {element(), dtype_, {}, {}}; }

  void fill(std::byte* to, int64_t nbytes) const {
    if ((words_[0] | words_[1]) == 0) {
      std::memset(to, 0, static_cast<size_t>(nbytes));
    } else {
      copy_tile({to, dtype_, 0, itemsize_}, {element(), dtype_, 0, 0}, 1,
                nbytes >> std::countr_zero(static_cast<uint64_t>(itemsize_)));
    }
  }

 private:
  std::byte* element() const { return reinterpret_cast<std::byte*>(const_cast<uint64_t*>(words_)); }

  uint64_t words_[2] = {};
  ScalarType dtype_;
  int64_t itemsize_;
};

bool is_one_run(const LoopPlan& plan, int operand) {
  return plan.dim == 1 && plan.stride_bytes[0][operand] == static_cast<int64_t>(elementSize(plan.dtypes[operand]));
}

void concatenate_rows(std::byte* to, ArrayRef<Piece> pieces, int64_t row_bytes, int64_t first, int64_t last) {
  const int64_t width = pieces[0].row_bytes;
  const bool alike =
      std::all_of(pieces.begin(), pieces.end(), [&](const Piece& piece) { return piece.row_bytes == width; });
  if (alike && pieces.size() >= 2 && pieces.size() <= 4 && width <= 8 &&
      std::has_single_bit(static_cast<uint64_t>(width))) {
    const std::byte* sources[4] = {};
    for (size_t i = 0; i < pieces.size(); ++i) sources[i] = pieces[i].data + first * width;
    return interleave(to + first * row_bytes, sources, static_cast<int64_t>(pieces.size()), last - first, width);
  }
  // A band of rows stays in the cache while each piece adds its columns.
  const int64_t band = std::max<int64_t>(kTileElements * 4 / row_bytes, 1);
  for (int64_t row = first; row < last; row += band) {
    std::byte* out = to + row * row_bytes;
    for (const Piece& piece : pieces) {
      const ScalarType unit = piece.row_bytes % 8 == 0 ? kLong : piece.row_bytes % 4 == 0 ? kInt : kByte;
      const auto unit_bytes = static_cast<int64_t>(elementSize(unit));
      auto* in = const_cast<std::byte*>(piece.data) + row * piece.row_bytes;
      copy_tile({out, unit, row_bytes, unit_bytes}, {in, unit, piece.row_bytes, unit_bytes}, std::min(band, last - row),
                piece.row_bytes / unit_bytes);
      out += piece.row_bytes;
    }
  }
}

}  // namespace

void copy_contiguous(void* to, ScalarType to_dtype, const void* from, ScalarType from_dtype, int64_t count) {
  const CastLoop cast = cast_loop(to_dtype, from_dtype);
  const auto to_bytes = static_cast<int64_t>(elementSize(to_dtype)),
             from_bytes = static_cast<int64_t>(elementSize(from_dtype));
  const bool streams = outgrows_cache(count * to_bytes);
  parallel_runs(count, kRunGrainBytes / (to_bytes + from_bytes), [=](int64_t begin, int64_t end) {
    const auto write = [&](std::byte* target, int64_t first, int64_t length) {
      cast(target, static_cast<const std::byte*>(from) + first * from_bytes, length);
    };
    auto* out = static_cast<std::byte*>(to);
    const auto* ready = to_dtype == from_dtype ? static_cast<const std::byte*>(from) : nullptr;
    streams ? write_streamed(out, to_bytes, begin, end, write, ready)
            : write(out + begin * to_bytes, begin, end - begin);
  });
}

void copy(LoopPlan& plan) {
  if (is_one_run(plan, 0) && is_one_run(plan, 1))
    return copy_contiguous(plan.data[0], plan.dtypes[0], plan.data[1], plan.dtypes[1], plan.numel);
  const Tiling tiling(plan, plan.dtypes[0] != plan.dtypes[1]);
  tiling.share([&](int64_t first, int64_t last) {
    tiling.for_each(first, last, [](const Tile* tiles, int64_t rows, int64_t columns) {
      copy_tile(tiles[0], tiles[1], rows, columns);
    });
  });
}

void fill(const Array& target, const Scalar& value) {
  const Filler filler(value, target.dtype);
  int64_t count = 1;
  bool contiguous = true;
  for (size_t d = target.sizes.size(); d-- > 0; count *= target.sizes[d]) contiguous &= target.strides[d] == count;
  const auto fill_run = [&](int64_t nbytes) {
    parallel_runs(nbytes, kRunGrainBytes,
                  [&](int64_t begin, int64_t end) { filler.fill(target.data + begin, end - begin); });
  };
  if (contiguous) return fill_run(count * target.itemsize());
  // Where the target is broadcast, one write is enough, and threads must not race to repeat it.
  DimVector sizes(target.sizes);
  for (size_t d = 0; d < sizes.size(); ++d) sizes[d] = target.strides[d] == 0 ? 1 : sizes[d];
  LoopPlan plan(sizes, {{target.data, target.dtype, sizes, target.strides}, filler.array()});
  is_one_run(plan, 0) ? fill_run(plan.numel * target.itemsize()) : copy(plan);
}

void iota(const Array& target, int64_t start, int64_t step) {
  const auto write = [&](auto* out) {
    parallel_runs(target.numel(), kGrainElements, [=](int64_t begin, int64_t end) {
      // Unsigned, since a sum may wrap on the way to one that fits. Local, so that the loop is vectorised.
      const auto gap = static_cast<uint64_t>(step);
      uint64_t value = start + begin * gap;
      for (auto *to = out + begin, *last = out + end; to != last; ++to, value += gap) *to = static_cast<int64_t>(value);
    });
  };
  target.dtype == kLong ? write(target.as<int64_t>()) : write(target.as<double>());
}

void concatenate(std::byte* to, ArrayRef<Piece> pieces, int64_t rows) {
  int64_t row_bytes = 0;
  for (const Piece& piece : pieces) row_bytes += piece.row_bytes;
  if (row_bytes < kGrainBytes && rows > 1) {
    parallel_for(0, rows, kGrainBytes / row_bytes,
                 [&](int64_t first, int64_t last) { concatenate_rows(to, pieces, row_bytes, first, last); });
    return;
  }
  // Rows are long, so threads take runs of the result's bytes, wherever those start and end.
  parallel_runs(rows * row_bytes, kGrainBytes, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin == 0 ? 0 : begin / row_bytes, at = row * row_bytes; at < end; ++row) {
      for (const Piece& piece : pieces) {
        const int64_t first = std::max(at, begin), last = std::min(at + piece.row_bytes, end);
        if (first < last) copy_bytes(to + first, piece.data + row * piece.row_bytes + (first - at), last - first);
        at += piece.row_bytes;
      }
    }
  });
}

void copy_triangles(std::byte* to, const Array& source, int64_t diagonal, bool upper) {
  const int64_t rows = source.sizes.end()[-2], columns = source.sizes.back(), itemsize = source.itemsize();
  const int64_t row_bytes = columns * itemsize;
  parallel_for(0, source.numel() / columns, ceil_div(kGrainBytes, row_bytes), [&](int64_t first, int64_t last) {
    for (int64_t i = first, row = first % rows; i < last; ++i, row = row + 1 == rows ? 0 : row + 1) {
      const int64_t left = std::clamp<int64_t>(row + diagonal + (upper ? 0 : 1), 0, columns) * itemsize;
      const int64_t start = i * row_bytes, kept = upper ? row_bytes - left : left, skipped = upper ? left : 0;
      std::memcpy(to + start + skipped, source.data + start + skipped, static_cast<size_t>(kept));
      std::memset(to + start + (upper ? 0 : left), 0, static_cast<size_t>(row_bytes - kept));
    }
  });
}

void pad(const Array& whole, const Array& interior, const Array& source, const Scalar& value) {
  LoopPlan plan(interior.sizes, {interior, source});
  // A slab is the part of `whole` from one matrix of the interior to the next. It is filled, then overwritten while it
  // is still in the cache. Where slabs are too large for that, two passes share the work better.
  if (plan.dim < 3 || plan.stride_bytes[2][0] > 8 * kGrainBytes) {
    fill(whole, value);
    return copy(plan);
  }
  const Filler filler(value, whole.dtype);
  const int64_t slabs = plan.numel / (plan.sizes[0] * plan.sizes[1]);
  parallel_for(0, slabs, kGrainBytes / plan.stride_bytes[2][0], [&](int64_t first, int64_t last) {
    Cursor corner(plan, 2, first);
    for (int64_t slab = first; slab < last; ++slab) {
      const Tile to{corner[0], whole.dtype, plan.stride_bytes[1][0], plan.stride_bytes[0][0]};
      const Tile from{corner[1], whole.dtype, plan.stride_bytes[1][1], plan.stride_bytes[0][1]};
      corner.advance();
      std::byte* begin = slab == 0 ? whole.data : to.data;
      filler.fill(begin, (slab + 1 == slabs ? whole.data + whole.numel() * whole.itemsize() : corner[0]) - begin);
      copy_tile(to, from, plan.sizes[1], plan.sizes[0]);
    }
  });
}

}  // namespace wick::cpu
