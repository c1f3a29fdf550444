// Matrix products of floating and complex dtypes.
#pragma once

#include <wick/core/device.h>

#include "cuda/kernels/products.h"
#include "iter/product.h"

namespace wick::cuda {

// The result is contiguous: by rows, then batches, then groups. The others may have any strides.
void gemm(Device device, const Product& product);

inline MatrixGrid grid_of(const Matrices& of) {
  return {of.data, of.row_stride, of.column_stride, of.batch_stride, of.group_stride};
}

}  // namespace wick::cuda
