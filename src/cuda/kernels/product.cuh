// Small products, with a thread for each element of the result.
#pragma once

#include "cuda/kernels/matrix.cuh"

namespace wick::cuda {

template <class Stored, class Index>
void multiply(const ProductArguments<OpMath<Stored>>& p) {
  using T = OpMath<Stored>;
  const auto rows = static_cast<Index>(p.rows), columns = static_cast<Index>(p.columns),
             batches = static_cast<Index>(p.batches);
  for_each_index(static_cast<Index>(p.count), [&](Index i) {
    const Index line = i / columns, column = i % columns, matrix = line / rows, row = line % rows;
    const Index group = matrix / batches, batch = matrix % batches;
    const Stored* a = element_of<Stored>(p.a, batch, group, row, 0);
    const Stored* b = element_of<Stored>(p.b, batch, group, 0, column);
    T sum = 0;
#pragma unroll 8
    for (int k = 0; k < p.depth; ++k)
      sum = fma(convert<T>(a[k * p.a.column_stride]), convert<T>(b[k * p.b.row_stride]), sum);
    sum *= p.alpha;
    if (p.addend.data != nullptr)
      sum = fma(convert<T>(*element_of<Stored>(p.addend, batch, group, row, column)), p.beta, sum);
    *element_of<Stored>(p.result, batch, group, row, column) = convert<Stored>(sum);
  });
}

}  // namespace wick::cuda
