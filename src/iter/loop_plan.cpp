// Ordering and merging the dimensions of a loop.
#include "iter/loop_plan.h"

#include <cstdlib>
#include <utility>

namespace wick {
namespace {

// The array's stride along a dimension of `sizes`, to which it broadcasts.
int64_t stride_along(const Array& array, IntArrayRef sizes, int64_t dim) {
  const int64_t own = dim - (static_cast<int64_t>(sizes.size()) - array.dim());
  return own < 0 || array.sizes[own] != sizes[dim] ? 0 : array.strides[own];
}

// Positive if dimension `a` belongs outside `b`, negative if inside, and 0 if no operand says.
int compare_dims(IntArrayRef sizes, ArrayRef<Array> arrays, int64_t a, int64_t b) {
  for (const Array& array : arrays) {
    const int64_t first = std::abs(stride_along(array, sizes, a)), second = std::abs(stride_along(array, sizes, b));
    if (first == 0 || second == 0) continue;
    if (first != second) return first > second ? 1 : -1;
    if (sizes[a] > sizes[b]) return 1;
  }
  return 0;
}

// An insertion sort, since the comparison can abstain: it looks past such a pair to the next.
void sort_dims(int64_t* dims, int count, IntArrayRef sizes, ArrayRef<Array> arrays) {
  for (int next = 1; next < count; ++next) {
    for (int moving = next, inner = next - 1; inner >= 0; --inner) {
      const int verdict = compare_dims(sizes, arrays, dims[inner], dims[moving]);
      if (verdict < 0) break;
      if (verdict > 0) std::swap(dims[inner], dims[std::exchange(moving, inner)]);
    }
  }
}

}  // namespace

DimVector memory_order(IntArrayRef sizes, ArrayRef<Array> arrays) {
  DimVector order;
  for (size_t d = sizes.size(); d-- > 0;) order.push_back(static_cast<int64_t>(d));
  sort_dims(order.data(), static_cast<int>(order.size()), sizes, arrays);
  return order;
}

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): only the dimensions in use are written.
LoopPlan::LoopPlan(IntArrayRef full_sizes, ArrayRef<Array> arrays, Order order)
    : operands(static_cast<int>(arrays.size())), dim(0), numel(1) {
  int64_t dims[kMaxDim];
  int count = 0;
  for (size_t d = full_sizes.size(); d-- > 0;) {
    numel *= full_sizes[d];
    if (full_sizes[d] != 1) dims[count++] = static_cast<int64_t>(d);
  }
  if (order == Order::by_memory) sort_dims(dims, count, full_sizes, arrays);

  int64_t itemsizes[kMaxOperands];
  for (int k = 0; k < operands; ++k) {
    data[k] = arrays[k].data;
    dtypes[k] = arrays[k].dtype;
    stride_bytes[0][k] = itemsizes[k] = arrays[k].itemsize();
  }
  sizes[0] = 1;
  for (int i = 0; i < count; ++i) {
    bool continues_previous = dim > 0;
    for (int k = 0; k < operands; ++k) {
      stride_bytes[dim][k] = stride_along(arrays[k], full_sizes, dims[i]) * itemsizes[k];
      continues_previous = continues_previous && stride_bytes[dim][k] == stride_bytes[dim - 1][k] * sizes[dim - 1];
    }
    if (continues_previous) {
      sizes[dim - 1] *= full_sizes[dims[i]];
    } else {
      sizes[dim++] = full_sizes[dims[i]];
    }
  }
  if (dim == 0) dim = 1;
}

void LoopPlan::swap_dims(int a, int b) {
  std::swap(sizes[a], sizes[b]);
  for (int k = 0; k < operands; ++k) std::swap(stride_bytes[a][k], stride_bytes[b][k]);
}

}  // namespace wick
