// Laying out a staged plane, and filling it.
#include "cpu/staging.h"

namespace wick::cpu {

void copy_large_tile(const Tile& to, const Tile& from, int64_t rows, int64_t columns) {
  if (to.dtype == from.dtype || rows * columns <= kTileElements) return copy_tile(to, from, rows, columns);
  const int64_t width = std::min(columns, kTileElements), height = kTileElements / width;
  for (int64_t row = 0; row < rows; row += height) {
    for (int64_t column = 0; column < columns; column += width) {
      const auto part = [&](Tile tile) {
        tile.data += row * tile.row_bytes + column * tile.column_bytes;
        return tile;
      };
      copy_tile(part(to), part(from), std::min(height, rows - row), std::min(width, columns - column));
    }
  }
}

Staging::Runs::Runs(const Axis& axis, int64_t outputs)
    : count(std::min(axis.stride, axis.extent())), length(outputs + (axis.extent() - 1) / axis.stride) {
  if (axis.kernel * outputs > size()) return;
  by_tap = true;
  count = axis.kernel;
  length = outputs;
}

int64_t Staging::Runs::position(const Axis& axis, int64_t tap) const {
  const int64_t reach = tap * axis.dilation;
  return by_tap ? tap * length : reach % axis.stride * length + reach / axis.stride;
}

Staging::Staging(const Window& window, const Coordinates& outputs)
    : window_(window),
      axes_{{window.depth(), outputs[0]}, {window.height(), outputs[1]}, {window.width(), outputs[2]}},
      steps_{checked_mul(axes_[1].size(), axes_[2].size()), axes_[2].size(), 1} {
  checked_mul(checked_mul(axes_[0].size(), steps_[0]), kMaxItemsize);
  for (int64_t z = 0; z < window.depth().kernel; ++z) {
    for (int64_t y = 0; y < window.height().kernel; ++y) {
      const int64_t row =
          axes_[0].position(window.depth(), z) * steps_[0] + axes_[1].position(window.height(), y) * steps_[1];
      for (int64_t x = 0; x < window.width().kernel; ++x) {
        tap_offsets_.push_back(row + axes_[2].position(window.width(), x));
      }
    }
  }
  move_to({});
}

void Staging::move_to(const Coordinates& corner) {
  // The part that lies within the input, of one run or of several alike.
  struct Part {
    int64_t to, from, size, runs;
  };
  SmallVector<Part, 16> parts[kAxes];
  has_padding_ = false;
  for (int d = 0; d < kAxes; ++d) {
    const Axis& axis = window_.axes[d];
    const Runs& runs = axes_[d];
    for (int64_t run = 0; run < runs.count; ++run) {
      const int64_t first = axis.source(corner[d]) + run * (runs.by_tap ? axis.dilation : 1);
      const Span inside = steps_within(first, axis.stride, runs.length, axis.input);
      has_padding_ |= inside.size() < runs.length;
      if (inside.size() == 0) continue;
      const Part part{run * runs.length + inside.begin, first + inside.begin * axis.stride, inside.size(), 1};
      Part* last = d == kAxes - 1 && !parts[d].empty() ? &parts[d].back() : nullptr;
      if (last != nullptr && last->size == part.size && last->to + last->runs * runs.length == part.to) {
        ++last->runs;
      } else {
        parts[d].push_back(part);
      }
    }
  }
  pieces_.clear();
  for (const Part& z : parts[0]) {
    for (int64_t slice = 0; slice < z.size; ++slice) {
      for (const Part& y : parts[1]) {
        for (const Part& x : parts[2]) {
          pieces_.push_back({(z.to + slice) * steps_[0] + y.to * steps_[1] + x.to,
                             window_.input_pixel(z.from + slice * window_.depth().stride, y.from, x.from), y.size,
                             x.runs, x.size});
        }
      }
    }
  }
}

void Staging::stage(void* buffer, std::byte* plane, ScalarType dtype, int64_t pixel_step) const {
  struct Step {
    int64_t to_bytes, from_bytes;
  };
  const Axis &height = window_.height(), &width = window_.width();
  const ScalarType staged = toOpMathType(dtype);
  const auto itemsize = static_cast<int64_t>(elementSize(staged));
  const int64_t pixel_bytes = pixel_step * static_cast<int64_t>(elementSize(dtype));
  const Step row{steps_[1] * itemsize, std::min(height.stride, height.input) * width.input * pixel_bytes};
  const Step run{axes_[2].length * itemsize, (axes_[2].by_tap ? width.dilation : 1) * pixel_bytes};
  const int64_t column_bytes = std::min(width.stride, width.input) * pixel_bytes;
  for (const Piece& piece : pieces_) {
    // Parting a row into many runs is a transposition, for which there is vector code.
    const bool by_row = piece.runs > 3;
    const Step outer = by_row ? row : run, inner = by_row ? run : row;
    Tile to{static_cast<std::byte*>(buffer) + piece.to * itemsize, staged, inner.to_bytes, itemsize};
    Tile from{plane + piece.from * pixel_bytes, dtype, inner.from_bytes, column_bytes};
    for (int64_t left = by_row ? piece.rows : piece.runs; left > 0;
         --left, to.data += outer.to_bytes, from.data += outer.from_bytes) {
      copy_large_tile(to, from, by_row ? piece.runs : piece.rows, piece.columns);
    }
  }
}

}  // namespace wick::cpu
