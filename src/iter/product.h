// What a back end needs to multiply matrices.
#pragma once

#include <wick/base/scalar.h>
#include <wick/base/scalar_type.h>

#include <cstddef>

#include "iter/loop_plan.h"

namespace wick {

// A grid of equally shaped matrices. Strides count elements, and 0 repeats.
struct Matrices {
  std::byte* data = nullptr;
  ScalarType dtype = kFloat;
  int64_t row_stride = 0;
  int64_t column_stride = 0;
  int64_t batch_stride = 0;
  int64_t group_stride = 0;

  int64_t itemsize() const { return static_cast<int64_t>(elementSize(dtype)); }
  Matrices transposed() const { return {data, dtype, column_stride, row_stride, batch_stride, group_stride}; }

  // The same grid from another element on, or from another matrix on. An absent operand stays absent.
  Matrices at(int64_t row, int64_t column) const { return moved(row * row_stride + column * column_stride); }
  Matrices matrix(int64_t batch, int64_t group) const { return moved(batch * batch_stride + group * group_stride); }
  Matrices moved(int64_t elements) const {
    Matrices result = *this;
    if (data != nullptr) result.data += elements * itemsize();
    return result;
  }
};

// For a back end's `copy`. The sizes are the groups, batches, rows and columns.
inline LoopPlan plan_copy(const Matrices& to, const Matrices& from, IntArrayRef sizes) {
  const int64_t to_strides[] = {to.group_stride, to.batch_stride, to.row_stride, to.column_stride};
  const int64_t from_strides[] = {from.group_stride, from.batch_stride, from.row_stride, from.column_stride};
  return {sizes, {{to.data, to.dtype, sizes, to_strides}, {from.data, from.dtype, sizes, from_strides}}};
}

// result = alpha * a * b + beta * addend, for each of `groups` matrices in each of `batches`.
// All four have one dtype, but the CPU lets float, half and bfloat16 mix, as it computes them all in float.
struct Product {
  int64_t rows = 0;     // Of a and the result.
  int64_t columns = 0;  // Of b and the result.
  int64_t depth = 0;    // The columns of a, and the rows of b.
  int64_t batches = 1;
  int64_t groups = 1;

  Matrices result{};
  Matrices a{};
  Matrices b{};
  // Absent if its data is null. A bias has a stride of 0. It may be the result itself; nothing else overlaps that.
  Matrices addend{};
  Scalar alpha = 1;
  Scalar beta = 1;

  // The same sums, as b^T * a^T.
  Product transposed() const {
    return {
        columns, rows, depth, batches, groups, result.transposed(), b.transposed(), a.transposed(), addend.transposed(),
        alpha,   beta};
  }
  // One product of the grid.
  Product matrix(int64_t batch, int64_t group) const {
    return {rows,
            columns,
            depth,
            1,
            1,
            result.matrix(batch, group),
            a.matrix(batch, group),
            b.matrix(batch, group),
            addend.matrix(batch, group),
            alpha,
            beta};
  }
};

}  // namespace wick
