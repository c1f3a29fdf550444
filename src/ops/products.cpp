// Products of matrices and vectors. All are matmul with an addend; they differ in what they accept.
#include <algorithm>

#include "cpu/gemm.h"
#include "cuda/gemm.h"
#include "iter/loop_plan.h"
#include "ops/support.h"

namespace wick::ops {
namespace {

// beta * addend + alpha * product.
struct Blend {
  const Tensor* addend = nullptr;
  Scalar beta = 1;
  Scalar alpha = 1;
};

// A tensor as a stack of matrices: its last dimensions are taken off as the columns and the rows, where it has them.
struct Stack {
  [[gnu::always_inline]] Stack(const Tensor& tensor, int64_t dims, bool has_rows, bool has_columns)
      : whole(array_of(tensor)), batch_dims(static_cast<size_t>(dims)) {
    const auto take = [&](int64_t& size, int64_t& stride) {
      size = whole.sizes[--batch_dims];
      stride = size == 1 ? 0 : whole.strides[batch_dims];
    };
    if (has_columns && batch_dims > 0) take(columns, column_stride);
    if (has_rows && batch_dims > 0) take(rows, row_stride);
  }

  void transpose() {
    std::swap(rows, columns);
    std::swap(row_stride, column_stride);
  }

  Array batch() const {
    return {whole.data, whole.dtype, {whole.sizes.data(), batch_dims}, {whole.strides.data(), batch_dims}};
  }
  Matrices matrices() const { return {whole.data, whole.dtype, row_stride, column_stride, 0, 0}; }

  Array whole;
  size_t batch_dims;
  int64_t rows = 1, columns = 1, row_stride = 0, column_stride = 0;
};

// Runs a product over the batch dimensions of its result, a, b and addend, if there is one.
void multiply_stacks(Device device, Product& product, ArrayRef<Array> batches) {
  LoopPlan plan(batches[0].sizes, batches, LoopPlan::Order::by_index);
  Matrices* const operands[] = {&product.result, &product.a, &product.b, &product.addend};
  const auto stride = [&](int dim, int k) { return plan.stride_bytes[dim][k] / product.result.itemsize(); };
  int dim = 0;

  // Matrices that meet the same b, and whose rows follow on evenly, are one taller matrix.
  bool stacks_rows = stride(0, 2) == 0;
  for (int k = 0; k < plan.operands; ++k) {
    stacks_rows &= k == 2 || product.rows == 1 || stride(0, k) == product.rows * operands[k]->row_stride;
  }
  if (stacks_rows) {
    for (int k = 0; k < plan.operands; ++k) {
      if (k != 2 && product.rows == 1) operands[k]->row_stride = stride(0, k);
    }
    product.rows *= plan.sizes[dim++];
  }
  for (auto [count, member] :
       {std::pair(&product.batches, &Matrices::batch_stride), std::pair(&product.groups, &Matrices::group_stride)}) {
    if (dim == plan.dim) break;
    for (int k = 0; k < plan.operands; ++k) operands[k]->*member = stride(dim, k);
    *count = plan.sizes[dim++];
  }
  Cursor cursor(plan, dim, 0);
  for (int64_t left = multiply_integers(IntArrayRef(plan.sizes + dim, plan.sizes + plan.dim)); left > 0; --left) {
    for (int k = 0; k < plan.operands; ++k) operands[k]->data = cursor[k];
    WICK_RUN(device, gemm, product);
    cursor.advance();
  }
}

void check_blend(const Blend& blend, IntArrayRef sizes, ScalarType dtype) {
  const Tensor& addend = *blend.addend;
  WICK_CHECK_WITH(TypeError, addend.scalar_type() == dtype, "cannot add a tensor of dtype ", addend.scalar_type(),
                  " to a product of dtype ", dtype);
  WICK_CHECK(broadcasts_to(addend.sizes(), sizes), "cannot add a tensor of sizes ", addend.sizes(),
             " to a product of sizes ", sizes);
  for (const Scalar* factor : {&blend.beta, &blend.alpha}) {
    // Integer products truncate their factors, as PyTorch's do.
    if (!factor->isIntegral(true)) factor->check_fits(isIntegralType(dtype, false) ? kLong : toOpMathType(dtype));
  }
}

// For a product with no terms, or one that is scaled by zero.
void fill_with_addend(const Tensor& result, const Blend& blend) {
  if (blend.addend == nullptr || blend.beta.equal(0)) {
    result.zero_();
  } else {
    result.copy_(blend.beta.equal(1) ? *blend.addend : *blend.addend * blend.beta);
  }
}

// Neither factor is a scalar. A vector is a row on the left and a column on the right, and leaves no dimension.
// It is inlined so that mm has a copy of its own, in which most of this folds away.
[[gnu::always_inline]] inline Tensor multiply_ranks(const Tensor& left, int64_t left_dims, const Tensor& right,
                                                    int64_t right_dims, const Blend& blend, bool transposes_right) {
  const ScalarType dtype = left.scalar_type();
  WICK_CHECK_WITH(TypeError, dtype == right.scalar_type(), "cannot multiply tensors of dtypes ", dtype, " and ",
                  right.scalar_type(), "; convert one of them");
  WICK_CHECK_WITH(TypeError, dtype != kBool, "cannot multiply matrices of dtype ", dtype);
  const Device device = left.device();
  WICK_CHECK_WITH(NotImplementedError, device.is_cpu() || !isIntegralType(dtype, false),
                  "cannot multiply matrices of dtype ", dtype, " on ", device,
                  "; convert them to a floating dtype, or move them to the CPU");
  const bool has_rows = left_dims > 1, has_columns = right_dims > 1;
  const Stack a(left, left_dims, has_rows, true);
  Stack b(right, right_dims, true, has_columns);
  if (transposes_right && has_columns) b.transpose();
  WICK_CHECK(a.columns == b.rows, "cannot multiply sizes ", left.sizes(), " and ", right.sizes(),
             transposes_right ? " transposed" : "", ", as ", a.columns, " and ", b.rows, " differ");

  int64_t dims[kMaxDim], *end = dims;
  if (a.batch_dims + b.batch_dims > 0) {
    DimVector batch(a.batch().sizes);
    broadcast_into(batch, b.batch().sizes);
    end = std::copy(batch.begin(), batch.end(), dims);
  }
  if (has_rows) *end++ = a.rows;
  if (has_columns) *end++ = b.columns;
  const IntArrayRef sizes(dims, end);
  if (blend.addend != nullptr) check_blend(blend, sizes, dtype);

  Tensor result = new_tensor(sizes, dtype, device);
  if (result.numel() == 0) return result;
  if (a.columns == 0 || blend.alpha.equal(0)) {
    fill_with_addend(result, blend);
    return result;
  }

  const bool adds = blend.addend != nullptr && !blend.beta.equal(0);
  const Stack addend(adds ? *blend.addend : left, adds ? blend.addend->dim() : 0, has_rows, has_columns);
  const Array out = array_of(result);
  Product product{
      a.rows,       b.columns,    a.columns,         1,           1,         {out.data, dtype, b.columns, 1, 0, 0},
      a.matrices(), b.matrices(), addend.matrices(), blend.alpha, blend.beta};
  if (!adds) product.addend.data = nullptr;
  if (a.batch_dims + b.batch_dims == 0) {
    WICK_RUN(device, gemm, product);
  } else {
    const Array batches[] = {Stack(result, result.dim(), has_rows, has_columns).batch(), a.batch(), b.batch(),
                             addend.batch()};
    multiply_stacks(device, product, ArrayRef<Array>(batches, adds ? 4 : 3));
  }
  return result;
}

Tensor multiply(const Tensor& left, const Tensor& right, const Blend& blend = {}, bool transposes_right = false) {
  return multiply_ranks(left, left.dim(), right, right.dim(), blend, transposes_right);
}

// Short matrices that share a wide right factor are worth a copy that makes them one, as that is then read only once.
Tensor multiply_any_rank(const Tensor& left, const Tensor& right, const Blend& blend, bool transposes_right) {
  WICK_CHECK(left.dim() > 0 && right.dim() > 0, "needs tensors of at least 1 dimension, got sizes ", left.sizes(),
             " and ", right.sizes());
  if (left.dim() > 2 && right.dim() == 2 && !left.is_contiguous() && left.size(-2) < 128 &&
      right.size(transposes_right ? 0 : 1) > left.size(-2)) {
    return multiply(left.contiguous(), right, blend, transposes_right);
  }
  return multiply(left, right, blend, transposes_right);
}

void check_dims(const Tensor& left, int64_t left_dims, const Tensor& right, int64_t right_dims) {
  WICK_CHECK(left.dim() == left_dims && right.dim() == right_dims, "needs tensors of ", left_dims, " and ", right_dims,
             " dimensions, got sizes ", left.sizes(), " and ", right.sizes());
}

void check_batches(const Tensor& left, const Tensor& right) {
  check_dims(left, 3, right, 3);
  WICK_CHECK(left.size(0) == right.size(0) && left.size(2) == right.size(1), "cannot multiply batches of sizes ",
             left.sizes(), " and ", right.sizes());
}

}  // namespace

Tensor mm(const Tensor& self, const Tensor& mat2) {
  check_dims(self, 2, mat2, 2);
  return multiply_ranks(self, 2, mat2, 2, {}, false);
}

Tensor addmm(const Tensor& self, const Tensor& mat1, const Tensor& mat2, const Scalar& beta, const Scalar& alpha) {
  check_dims(mat1, 2, mat2, 2);
  return multiply(mat1, mat2, {&self, beta, alpha});
}

Tensor bmm(const Tensor& self, const Tensor& mat2) {
  check_batches(self, mat2);
  return ops::multiply(self, mat2);
}

Tensor baddbmm(const Tensor& self, const Tensor& batch1, const Tensor& batch2, const Scalar& beta,
               const Scalar& alpha) {
  check_batches(batch1, batch2);
  return multiply(batch1, batch2, {&self, beta, alpha});
}

// The sum over the batch is part of one deeper product.
Tensor addbmm(const Tensor& self, const Tensor& batch1, const Tensor& batch2, const Scalar& beta, const Scalar& alpha) {
  check_batches(batch1, batch2);
  return self.addmm(batch1.transpose(0, 1).flatten(1), batch2.flatten(0, 1), beta, alpha);
}

Tensor mv(const Tensor& self, const Tensor& vec) {
  check_dims(self, 2, vec, 1);
  return ops::multiply(self, vec);
}

Tensor addmv(const Tensor& self, const Tensor& mat, const Tensor& vec, const Scalar& beta, const Scalar& alpha) {
  check_dims(mat, 2, vec, 1);
  return multiply(mat, vec, {&self, beta, alpha});
}

Tensor dot(const Tensor& self, const Tensor& tensor) {
  check_dims(self, 1, tensor, 1);
  return ops::multiply(self, tensor);
}

Tensor vdot(const Tensor& self, const Tensor& other) { return self.conj().dot(other); }

Tensor inner(const Tensor& self, const Tensor& other) {
  if (self.dim() == 0 || other.dim() == 0) return self * other;
  WICK_CHECK(self.size(-1) == other.size(-1), "the last dimensions of sizes ", self.sizes(), " and ", other.sizes(),
             " differ");
  if (other.dim() <= 2) return wick::linear(self, other);
  DimVector sizes(self.sizes().begin(), self.sizes().end() - 1);
  sizes.append(other.sizes().begin(), other.sizes().end() - 1);
  return wick::linear(self, other.flatten(0, -2)).view(sizes);
}

Tensor outer(const Tensor& self, const Tensor& vec2) {
  check_dims(self, 1, vec2, 1);
  return self.unsqueeze(1) * vec2;
}

Tensor matmul(const Tensor& self, const Tensor& other) { return multiply_any_rank(self, other, {}, false); }

Tensor linear(const Tensor& input, const Tensor& weight, OptionalTensor bias) {
  WICK_CHECK(weight.dim() <= 2, "needs a weight of 1 or 2 dimensions, got sizes ", weight.sizes());
  return multiply_any_rank(input, weight, {bias ? &*bias : nullptr}, true);
}

}  // namespace wick::ops
