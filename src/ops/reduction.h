// What the reductions and the normalizations share: handing a tensor's slices to a kernel.
#pragma once

#include "iter/reduction_plan.h"
#include "iter/slices.h"
#include "ops/support.h"

namespace wick::ops {

// Fills the results that are given: contiguous tensors, with one element for each slice. The input has elements.
void run_reducer(const Tensor& self, DimSet dims, ReductionCall call, OptionalTensor first, OptionalTensor second = {});

// Both tensors are contiguous and have elements. The slices run along `dim`.
inline Slices slices_along(const Tensor& result, const Tensor& input, int64_t dim) {
  Slices slices = {array_of(result).data, array_of(input).data, input.scalar_type(), 1, 1, 1};
  for (int64_t d = 0; d < input.dim(); ++d)
    (d < dim ? slices.outer : d == dim ? slices.length : slices.inner) *= input.sizes()[d];
  return slices;
}

}  // namespace wick::ops
