// Arithmetic on sizes and strides.
#pragma once

#include <wick/base/small_vector.h>
#include <wick/core/options.h>
#include <wick/core/tensor_impl.h>

#include <optional>

namespace wick {

// Turns a negative dimension into its position. A tensor of no dimensions accepts 0 and -1, as in PyTorch.
inline int64_t wrap_dim(int64_t dim, int64_t dims) {
  const int64_t range = dims > 0 ? dims : 1;
  WICK_CHECK_INDEX(dim >= -range && dim < range, "dimension ", dim, " is out of range: expected ", -range, " to ",
                   range - 1);
  return dim < 0 ? dim + range : dim;
}

// Bit d is set for each dimension d in the list, which must not repeat any.
using DimSet = uint64_t;
DimSet dim_set(IntArrayRef list, int64_t dims);
constexpr bool contains(DimSet set, int64_t dim) { return ((set >> dim) & 1) != 0; }

[[noreturn]] void refuse_sizes(IntArrayRef sizes);

// The number of elements. Refuses too many dimensions, negative sizes, and sizes whose strides in bytes could overflow.
inline int64_t checked_numel(IntArrayRef sizes) {
  int64_t numel = 1, span = 16;  // The widest element.
  bool bad = sizes.size() > kMaxDim;
  for (const int64_t size : sizes) {
    bad |= size < 0 || __builtin_mul_overflow(span, size > 0 ? size : 1, &span);
    bad |= __builtin_mul_overflow(numel, size, &numel);
  }
  if (bad) [[unlikely]]
    refuse_sizes(sizes);
  return numel;
}

// How many elements of storage the geometry needs, from its offset on. Refuses negative strides and overflow.
int64_t checked_extent(IntArrayRef sizes, IntArrayRef strides);

DimVector contiguous_strides(IntArrayRef sizes);
DimVector strides_for(IntArrayRef sizes, MemoryFormat format);
// Dense strides for dimensions listed innermost first.
DimVector strides_in_order(IntArrayRef sizes, IntArrayRef order);

// These ignore dimensions of size 1.
bool has_format(IntArrayRef sizes, IntArrayRef strides, MemoryFormat format);
bool is_dense(IntArrayRef sizes, IntArrayRef strides);

// The format whose order of dimensions the strides follow, dense or not. Contiguous where it is ambiguous.
MemoryFormat likely_format(IntArrayRef sizes, IntArrayRef strides);

// The sizes with a -1 worked out, checked to hold `numel` elements.
DimVector infer_sizes(IntArrayRef sizes, int64_t numel);

// The strides under which the same elements, in the same order, have the new sizes; none if a copy is needed.
std::optional<DimVector> view_strides(IntArrayRef sizes, IntArrayRef strides, IntArrayRef new_sizes);

// Widens `sizes` to what it and `other` broadcast to.
void broadcast_into(DimVector& sizes, IntArrayRef other);
bool broadcasts_to(IntArrayRef sizes, IntArrayRef target);

}  // namespace wick
