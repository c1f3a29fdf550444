// Ordering and merging the dimensions of a reduction.
#include "iter/reduction_plan.h"

#include <utility>

namespace wick {
namespace {

using Axis = ReductionPlan::Axis;

void simplify(ReductionPlan::Axes& axes, bool may_reorder) {
  if (axes.empty()) axes.push_back({1, 1, 1});
  if (axes.size() == 1) return;
  for (size_t next = 1; may_reorder && next < axes.size(); ++next) {
    for (size_t i = next; i > 0 && axes[i].lies_inside(axes[i - 1]); --i) std::swap(axes[i], axes[i - 1]);
  }
  size_t last = 0;
  for (size_t next = 1; next < axes.size(); ++next) {
    Axis& inner = axes[last];
    const Axis& outer = axes[next];
    if (outer.stride == inner.stride * inner.size && outer.result_stride == inner.result_stride * inner.size) {
      inner.size *= outer.size;
    } else {
      axes[++last] = outer;
    }
  }
  axes.resize(last + 1);
}

}  // namespace

ReductionPlan::ReductionPlan(const Array& input, DimSet dims, bool in_index_order)
    : data(input.data), dtype(input.dtype) {
  for (int64_t d = input.dim(); d-- > 0;) {
    const int64_t size = input.sizes[d];
    if (size == 1) continue;
    if (contains(dims, d)) {
      reduced.push_back({size, input.strides[d], 0});
      length *= size;
    } else {
      kept.push_back({size, input.strides[d], outputs});
      outputs *= size;
    }
  }
  simplify(kept, true);
  simplify(reduced, !in_index_order);
}

}  // namespace wick
