// Simplifying an index plan.
#include "iter/index_plan.h"

#include <algorithm>

namespace wick {

void IndexPlan::widen_rows() {
  const auto itemsize = static_cast<int64_t>(elementSize(loop.dtypes[kPlain]));
  int64_t* inner = loop.stride_bytes[0];
  if (!only_moves() || inner[kIndex] != 0 || inner[kPlain] != itemsize || inner[kIndexed] != itemsize) return;
  int64_t alignments = 16 | dim.stride * itemsize | loop.sizes[0] * itemsize;
  for (const int k : {kPlain, kIndexed}) {
    alignments |= reinterpret_cast<int64_t>(loop.data[k]);
    for (int d = 1; d < loop.dim; ++d) alignments |= loop.stride_bytes[d][k];
  }
  const int64_t unit = alignments & -alignments;
  if (unit <= itemsize) return;
  for (int64_t* count : {&loop.sizes[0], &loop.numel, &dim.stride}) *count /= unit / itemsize;
  loop.dtypes[kPlain] = loop.dtypes[kIndexed] = unit == 2   ? kShort
                                                : unit == 4 ? kInt
                                                : unit == 8 ? kLong
                                                            : kComplexDouble;
  inner[kPlain] = inner[kIndexed] = unit;
  if (loop.sizes[0] > 1 || loop.dim == 1) return;
  for (int d = 1; d < loop.dim; ++d) loop.swap_dims(d - 1, d);
  --loop.dim;
}

}  // namespace wick
