// Operands in, a loop nest out: broadcast, ordered for the memory, with as few dimensions as can be.
#pragma once

#include <wick/base/small_vector.h>
#include <wick/core/tensor_impl.h>

#include "iter/array.h"

namespace wick {

inline constexpr int kMaxOperands = 6;

// Dimension 0 is the innermost. There is always at least one, and none has size 1 unless it is the only one.
struct LoopPlan {
  enum class Order : uint8_t {
    by_memory,  // Follows the operands' strides; the first operand has the most say.
    by_index,   // Visits the elements in row-major order.
  };

  // Each operand broadcasts to `sizes`.
  LoopPlan(IntArrayRef sizes, ArrayRef<Array> arrays, Order order = Order::by_memory);

  void swap_dims(int a, int b);

  int operands;
  int dim;
  int64_t numel;
  std::byte* data[kMaxOperands];
  ScalarType dtypes[kMaxOperands];
  int64_t sizes[kMaxDim];
  int64_t stride_bytes[kMaxDim][kMaxOperands];
};

// The dimensions of `sizes`, innermost first, as the operands lie in memory. The first operand with an opinion wins,
// and one that is broadcast has none. A pointwise result is laid out in this order.
DimVector memory_order(IntArrayRef sizes, ArrayRef<Array> arrays);

// Steps through the dimensions of a plan from `first_dim` up, like an odometer, keeping each operand's address.
class Cursor {
 public:
  Cursor(const LoopPlan& plan, int first_dim, int64_t position) : plan_(plan), first_dim_(first_dim) {
    for (int k = 0; k < plan.operands; ++k) data_[k] = plan.data[k];
    for (int d = first_dim; d < plan.dim; ++d) {
      index_[d] = 0;
      if (position == 0) continue;
      move(d, position % plan.sizes[d]);
      position /= plan.sizes[d];
    }
  }

  std::byte* operator[](int operand) const { return data_[operand]; }

  void advance() {
    for (int d = first_dim_; d < plan_.dim; ++d) {
      if (index_[d] + 1 < plan_.sizes[d]) return move(d, 1);
      move(d, -index_[d]);
    }
  }

 private:
  void move(int dim, int64_t steps) {
    index_[dim] += steps;
    for (int k = 0; k < plan_.operands; ++k) data_[k] += steps * plan_.stride_bytes[dim][k];
  }

  const LoopPlan& plan_;
  int first_dim_;
  std::byte* data_[kMaxOperands];
  int64_t index_[kMaxDim];
};

}  // namespace wick
