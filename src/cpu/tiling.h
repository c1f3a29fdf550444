// Cutting a loop plan into tiles, and sharing them among threads.
#pragma once

#include <wick/base/parallel.h>

#include <algorithm>

#include "base/arithmetic.h"
#include "cpu/tile.h"
#include "iter/loop_plan.h"

namespace wick::cpu {

// Fewer elements than this cost less to do than to hand to another thread.
inline constexpr int64_t kGrainElements = 4096;

// A parallel_for over consecutive elements, cut only between cache lines.
template <class Work>
void parallel_runs(int64_t count, int64_t grain, const Work& work) {
  constexpr int64_t kUnit = 64;
  parallel_for(0, ceil_div(count, kUnit), grain / kUnit,
               [work, count](int64_t first, int64_t last) { work(first * kUnit, std::min(last * kUnit, count)); });
}

// Columns run along the plan's dimension 0 and rows along dimension 1.
class Tiling {
 public:
  // Reorders the plan so that, where an operand is transposed, tiles are squarish and its elements lie along their
  // columns.
  // Tiles may be larger than kTileElements if no buffer has to hold them.
  Tiling(LoopPlan& plan, bool buffered);

  int64_t rows() const { return rows_; }
  int64_t columns() const { return columns_; }

  // Calls work(first, last) on ranges of tile numbers.
  template <class Work>
  void share(const Work& work) const {
    if (plan_.numel < 2 * kGrainElements) return work(0, count_);
    parallel_for(0, count_, ceil_div(kGrainElements, rows_ * columns_), work);
  }

  // Calls visit(tiles, rows, columns), with one Tile for each operand.
  template <class Visit>
  void for_each(int64_t first, int64_t last, Visit&& visit) const {
    int64_t row = 0, column = 0, outer = 0;
    if (first > 0) {
      column = first % across_ * columns_;
      row = first / across_ % down_ * rows_;
      outer = first / across_ / down_;
    }
    Cursor corner(plan_, 2, outer);
    Tile tiles[kMaxOperands];
    for (int64_t number = first; number < last; ++number) {
      for (int k = 0; k < plan_.operands; ++k) {
        const int64_t row_bytes = plan_.stride_bytes[1][k], column_bytes = plan_.stride_bytes[0][k];
        tiles[k] = {corner[k] + row * row_bytes + column * column_bytes, plan_.dtypes[k], row_bytes, column_bytes};
      }
      visit(tiles, std::min(rows_, plan_.sizes[1] - row), std::min(columns_, plan_.sizes[0] - column));
      if ((column += columns_) < plan_.sizes[0]) continue;
      column = 0;
      if ((row += rows_) < plan_.sizes[1]) continue;
      row = 0;
      corner.advance();
    }
  }

 private:
  const LoopPlan& plan_;
  int64_t rows_, columns_;
  int64_t across_ = 1, down_ = 1, count_ = 1;
};

}  // namespace wick::cpu
