// Choosing between our own kernel and cuBLASLt, and bringing operands to a form that the latter can read.
#include "cuda/gemm.h"

#include <algorithm>

#include "cuda/copy.h"
#include "cuda/cublas.h"
#include "cuda/launch.h"
#include "cuda/memory.h"

namespace wick::cuda {
namespace {

constexpr int64_t kMaxBatchesAtOnce =
    32768;  // Many of cuBLASLt's kernels give each a place in a 16-bit grid dimension.

// There a launch of ours costs less than a call of cuBLASLt, or its tiles would be mostly empty.
bool is_small(const Product& p) {
  const int64_t elements = p.rows * p.columns;
  if (isComplexType(p.result.dtype) || p.depth > 32) return false;
  return elements * p.batches * p.groups <= 16384 || (elements <= 256 && p.depth <= 16);
}

template <class T>
void multiply_small(Device device, const Product& p) {
  const int64_t count = p.rows * p.columns * p.batches * p.groups;
  launch(device, {"product.cuh", "multiply"}, {p.result.dtype, count <= INT32_MAX ? "uint32_t" : "uint64_t"},
         grid_for(count, 128),
         ProductArguments<T>{grid_of(p.result), grid_of(p.a), grid_of(p.b), grid_of(p.addend), p.rows, p.columns,
                             p.batches, count, static_cast<int>(p.depth), p.alpha.cast<T>(), p.beta.cast<T>()});
}

void copy_matrices(Device device, const Matrices& to, const Matrices& from, IntArrayRef sizes) {
  LoopPlan plan = plan_copy(to, from, sizes);
  copy(device, plan);
}

// The one stride from matrix to matrix, if batches and groups have one.
std::optional<int64_t> matrix_stride(const Product& p, const Matrices& of) {
  if (p.groups == 1) return p.batches == 1 ? 0 : of.batch_stride;
  if (p.batches == 1) return of.group_stride;
  return of.group_stride == p.batches * of.batch_stride ? std::optional(of.batch_stride) : std::nullopt;
}

// BLAS reads by columns, and so sees matrices with contiguous rows as their transposes, which is how it needs them.
std::optional<BlasOperand> as_operand(const Product& p, const Matrices& of, int64_t rows, int64_t columns) {
  const std::optional<int64_t> stride = matrix_stride(p, of);
  if (!stride) return std::nullopt;
  if ((columns == 1 || of.column_stride == 1) && (rows == 1 || of.row_stride >= columns)) {
    return BlasOperand{of.data, {false, rows == 1 ? columns : of.row_stride, *stride}};
  }
  if ((rows == 1 || of.row_stride == 1) && (columns == 1 || of.column_stride >= rows)) {
    return BlasOperand{of.data, {true, columns == 1 ? rows : of.column_stride, *stride}};
  }
  return std::nullopt;
}

// An operand where it lies, or else a dense copy.
class Factor {
 public:
  Factor(Device device, const Product& p, const Matrices& of, int64_t rows, int64_t columns)
      : operand_(as_operand(p, of, rows, columns)) {
    if (operand_) return;
    const int64_t elements = rows * columns, count = matrix_stride(p, of) == 0 ? 1 : p.batches * p.groups;
    copy_.emplace(device, checked_mul(checked_mul(count, elements), of.itemsize()));
    const Matrices dense{copy_->data(), of.dtype, columns, 1, elements, p.batches * elements};
    copy_matrices(device, dense, of, {count == 1 ? 1 : p.groups, count == 1 ? 1 : p.batches, rows, columns});
    operand_ = {dense.data, {false, columns, count == 1 ? 0 : elements}};
  }

  const BlasOperand& operand() const { return *operand_; }

 private:
  std::optional<BlasOperand> operand_;
  std::optional<DeviceScratch<std::byte>> copy_;
};

// How cuBLASLt can read the addend where it lies, if at all.
BlasAddend addend_form(const Product& p) {
  const Matrices& addend = p.addend;
  if (addend.data == nullptr) return BlasAddend::none;
  if (as_operand(p, addend, p.rows, p.columns).value_or(BlasOperand()).layout ==
      as_operand(p, p.result, p.rows, p.columns).value().layout) {
    return BlasAddend::matrices;
  }
  const bool is_bias = addend.row_stride == 0 && addend.column_stride == 1 && matrix_stride(p, addend) == 0;
  return is_bias && p.beta.equal(1) && !isComplexType(addend.dtype) ? BlasAddend::bias : BlasAddend::in_result;
}

}  // namespace

void gemm(Device device, const Product& p) {
  const ScalarType dtype = p.result.dtype;
  if (is_small(p)) return dtype == kDouble ? multiply_small<double>(device, p) : multiply_small<float>(device, p);

  const Factor a(device, p, p.a, p.rows, p.depth), b(device, p, p.b, p.depth, p.columns);
  const BlasAddend form = addend_form(p);
  const int64_t matrices = p.batches * p.groups, elements = p.rows * p.columns;
  const auto multiply = [&](BlasAddend addend_is) {
    if (addend_is == BlasAddend::in_result)
      copy_matrices(device, p.result, p.addend, {p.groups, p.batches, p.rows, p.columns});
    for (int64_t first = 0; first < matrices; first += kMaxBatchesAtOnce) {
      const auto from_first = [&](const BlasOperand& of) {
        return BlasOperand{of.data + first * of.layout.batch_stride * p.result.itemsize(), of.layout};
      };
      const Matrices addend = p.addend.moved(addend_is == BlasAddend::matrices ? first * elements : 0);
      // The transposed product, b^T * a^T, lies by columns as ours lies by rows.
      const BlasProduct transposed{dtype,
                                   p.columns,
                                   p.rows,
                                   p.depth,
                                   std::min(kMaxBatchesAtOnce, matrices - first),
                                   from_first(b.operand()),
                                   from_first(a.operand()),
                                   p.result.moved(first * elements).data,
                                   addend_is,
                                   addend.data,
                                   p.alpha,
                                   p.beta};
      if (!try_cublas(device, transposed)) return false;
    }
    return true;
  };
  WICK_CHECK(multiply(form) || (form != BlasAddend::none && multiply(BlasAddend::in_result)),
             "cuBLASLt cannot multiply ", p.rows, " x ", p.depth, " by ", p.depth, " x ", p.columns,
             " elements of dtype ", dtype);
}

}  // namespace wick::cuda
