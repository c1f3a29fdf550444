// Reaching the elements of a MatrixGrid.
#pragma once

#include "cuda/kernels/kernel.cuh"
#include "cuda/kernels/products.h"

namespace wick::cuda {

template <class T>
T* element_of(const MatrixGrid& grid, int64_t batch, int64_t group, int64_t row, int64_t column) {
  return static_cast<T*>(grid.data) + batch * grid.batch_stride + group * grid.group_stride + row * grid.row_stride +
         column * grid.column_stride;
}

}  // namespace wick::cuda
