// Choosing the shape of tiles.
#include "cpu/tiling.h"

#include <cstdlib>

namespace wick::cpu {
namespace {

constexpr int64_t kTransposedColumns = 64;

// The dimension along which some operand's elements lie closer together than along dimension 0; or 0.
int transposed_dim(const LoopPlan& plan) {
  for (int k = 0; k < plan.operands; ++k) {
    int closest = 0;
    for (int d = 1; d < plan.dim; ++d) {
      const int64_t stride = std::abs(plan.stride_bytes[d][k]);
      if (stride != 0 && stride < std::abs(plan.stride_bytes[closest][k])) closest = d;
    }
    if (closest != 0) return closest;
  }
  return 0;
}

// The length of nearly equal pieces of at most `limit`, kept to whole vectors.
int64_t piece_length(int64_t length, int64_t limit) {
  if (length <= limit) return length;
  return limit < 32 ? limit : std::min(round_up(ceil_div(length, ceil_div(length, limit)), 32), limit / 32 * 32);
}

}  // namespace

Tiling::Tiling(LoopPlan& plan, bool buffered) : plan_(plan) {
  if (plan.dim == 1) {
    plan.sizes[plan.dim++] = 1;
    std::fill_n(plan.stride_bytes[1], plan.operands, 0);
  }
  columns_ = plan.sizes[0];
  rows_ = plan.sizes[1];
  if (plan.dim == 2 && plan.numel <= kTileElements) return;

  const int transposed = transposed_dim(plan);
  if (transposed != 0) plan.swap_dims(1, transposed);
  if (plan.sizes[0] * plan.sizes[1] < 64) {
    // Tiles so small would be all overhead.
    plan.swap_dims(1, static_cast<int>(std::max_element(plan.sizes + 1, plan.sizes + plan.dim) - plan.sizes));
  }
  const int64_t limit = buffered ? kTileElements : std::clamp(plan.numel / 16, kTileElements, 4 * kTileElements);
  rows_ = piece_length(plan.sizes[1], limit / std::min(columns_, transposed != 0 ? kTransposedColumns : limit));
  columns_ = piece_length(plan.sizes[0], limit / rows_);
  across_ = ceil_div(plan.sizes[0], columns_);
  down_ = ceil_div(plan.sizes[1], rows_);
  count_ = across_ * down_ * (plan.numel / (plan.sizes[0] * plan.sizes[1]));
}

}  // namespace wick::cpu
