// Copying a plane into a buffer in which, whatever the stride and padding, the inputs that a tap gives to a row of
// outputs lie side by side. Kernels then need no bounds checks and no strided loads.
#pragma once

#include <wick/base/small_vector.h>

#include <algorithm>
#include <array>

#include "base/arithmetic.h"
#include "cpu/tile.h"
#include "iter/window.h"

namespace wick::cpu {

using Coordinates = std::array<int64_t, kAxes>;

// Vector loads may reach this many elements before and after a staged buffer.
inline constexpr int64_t kStagingMargin = 16;

// copy_tile for a tile of any size.
void copy_large_tile(const Tile& to, const Tile& from, int64_t rows, int64_t columns);

class Staging {
 public:
  // For a box of outputs of these sizes, whose corner is at first the image's.
  Staging(const Window& window, const Coordinates& outputs);

  int64_t size() const { return axes_[0].size() * steps_[0]; }
  // Tap t of the box's output (z, y, x) is at tap_offsets()[t] + z * step(0) + y * step(1) + x.
  int64_t step(int d) const { return steps_[d]; }
  IntArrayRef tap_offsets() const { return tap_offsets_; }

  void move_to(const Coordinates& corner);
  // Whether `stage` leaves out some of the buffer, where the caller puts the value of the padding.
  bool has_padding() const { return has_padding_; }
  // The plane's pixels are `pixel_step` elements apart. The buffer holds the dtype's type for arithmetic.
  void stage(void* buffer, std::byte* plane, ScalarType dtype, int64_t pixel_step = 1) const;

 private:
  // An axis is held as runs of inputs that are a stride apart: one for each tap, or one for each remainder of the
  // stride, whichever takes less room.
  struct Runs {
    Runs(const Axis& axis, int64_t outputs);
    int64_t size() const { return count * length; }
    int64_t position(const Axis& axis, int64_t tap) const;

    int64_t count, length;
    bool by_tap = false;
  };
  // Rows of inputs, in neighbouring runs of the width.
  struct Piece {
    int64_t to, from, rows, runs, columns;
  };

  Window window_;
  Runs axes_[kAxes];
  Coordinates steps_;
  SmallVector<int64_t, 64> tap_offsets_;
  SmallVector<Piece, 16> pieces_;
  bool has_padding_ = false;
};

}  // namespace wick::cpu
