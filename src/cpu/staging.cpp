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
  // The part of a run that lies within the input.
  struct Part {
    int64_t to, from, size;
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
      parts[d].push_back({run * runs.length + inside.begin, first + inside.begin * axis.stride, inside.size()});
    }
  }
  rectangles_.clear();
  for (const Part& z : parts[0]) {
    for (int64_t slice = 0; slice < z.size; ++slice) {
      for (const Part& y : parts[1]) {
        for (const Part& x : parts[2]) {
          rectangles_.push_back({(z.to + slice) * steps_[0] + y.to * steps_[1] + x.to,
                                 window_.input_pixel(z.from + slice * window_.depth().stride, y.from, x.from), y.size,
                                 x.size});
        }
      }
    }
  }
}

void Staging::stage(void* buffer, std::byte* plane, ScalarType dtype, int64_t pixel_step) const {
  const Tile whole = Tile::dense(buffer, toOpMathType(dtype), steps_[1]);
  const int64_t pixel_bytes = pixel_step * static_cast<int64_t>(elementSize(dtype));
  const int64_t row_bytes =
      std::min(window_.height().stride, window_.height().input) * window_.width().input * pixel_bytes;
  const int64_t column_bytes = std::min(window_.width().stride, window_.width().input) * pixel_bytes;
  for (const Rectangle& each : rectangles_) {
    copy_large_tile({whole.data + each.to * whole.column_bytes, whole.dtype, whole.row_bytes, whole.column_bytes},
                    {plane + each.from * pixel_bytes, dtype, row_bytes, column_bytes}, each.rows, each.columns);
  }
}

}  // namespace wick::cpu
