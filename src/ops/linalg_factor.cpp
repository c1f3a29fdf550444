// The LU, Cholesky, LDL and QR factorisations, and determinants.
#include <wick/base/parallel.h>

#include <limits>
#include <numeric>

#include "ops/linalg.h"

namespace wick::ops {

using namespace linalg;

namespace {

// The matrix P of A = PLU.
Tensor permutations(const Tensor& lu, const Tensor& pivots) {
  const int64_t m = lu.size(-2), k = pivots.size(-1);
  const Tensor rows = new_vectors(lu, m, kLong);
  const int* swaps = pivots.data_ptr<int>();
  for (int64_t start = 0; start < rows.numel(); start += m, swaps += k) {
    int64_t* const order = rows.data_ptr<int64_t>() + start;
    std::iota(order, order + m, int64_t{0});
    for (int64_t i = 0; i < k; ++i) std::swap(order[i], order[swaps[i] - 1]);
  }
  return lu.new_zeros(joined(batch_of(lu), {m, m})).scatter_(-2, rows.unsqueeze(-2), 1);
}

constexpr int64_t kDiagonalsPerTask = 1024;

// The diagonal of U, negated wherever rows were swapped.
template <class T>
void copy_signed_diagonals(T* to, const Tensor& lu, const Tensor& pivots) {
  const T* const factors = lu.data_ptr<T>();
  const int* const swaps = pivots.data_ptr<int>();
  const int64_t n = lu.size(-1);
  parallel_for(0, multiply_integers(batch_of(lu)), kDiagonalsPerTask, [&](int64_t first, int64_t last) {
    for (int64_t k = first * n; k < last * n;) {
      for (int64_t i = 0; i < n; ++i, ++k) to[k] = swaps[k] == i + 1 ? factors[k * n + i] : -factors[k * n + i];
    }
  });
}

// Numbers whose product is the determinant.
Tensor signed_diagonals(const Tensor& lu, const Tensor& pivots) {
  Tensor factors = new_vectors(lu, lu.size(-1), lu.scalar_type());
  with_element_type(lu, [&]<class T>(T*) { copy_signed_diagonals(factors.data_ptr<T>(), lu, pivots); });
  return factors;
}

Factors factors_of(const Tensor& a) {
  check_square(a);
  const auto [lu, pivots, status] = ops::linalg_lu_factor_ex(a, true, false);
  return {lu, pivots};
}

// In long double, whose range keeps a product that fits from overflowing on the way.
template <class T>
void multiply_rows(const Tensor& products, const Tensor& factors) {
  using Wide = std::conditional_t<is_complex_v<T>, std::complex<long double>, long double>;
  const T* const rows = factors.data_ptr<T>();
  T* const results = products.data_ptr<T>();
  const int64_t n = factors.size(-1);
  parallel_for(0, products.numel(), kDiagonalsPerTask, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      Wide product = 1;
      for (int64_t j = 0; j < n; ++j) product *= static_cast<Wide>(rows[i * n + j]);
      results[i] = static_cast<T>(product);
    }
  });
}

// The first `columns` columns of the product of the reflectors.
Tensor product_of_reflectors(const Tensor& reflectors, const Tensor& tau, int64_t columns) {
  if (tau.numel() == 0) return identities(reflectors, reflectors.size(-2), columns);
  Tensor q = new_matrices(reflectors, reflectors.size(-2), columns, reflectors.scalar_type());
  if (is_small(reflectors)) {
    run_small(Method::multiply_by_q, {reflectors, Tensor(), tau}, {q});
  } else {
    lapack::form_q(matrices_of(column_major(reflectors)), vectors_of(tau.contiguous()), matrices_of(q));
  }
  return q;
}

void check_reflectors(const Tensor& reflectors, const Tensor& tau) {
  check_factorable(reflectors);
  check_same_dtype(reflectors, tau);
  WICK_CHECK(tau.dim() == reflectors.dim() - 1 && tau.sizes().slice(0, tau.dim() - 1) == batch_of(reflectors) &&
                 tau.size(-1) <= std::min(reflectors.size(-2), reflectors.size(-1)),
             "tau of sizes ", tau.sizes(), " does not suit reflectors of sizes ", reflectors.sizes());
}

}  // namespace

Triple linalg_lu_factor_ex(const Tensor& A, bool pivot, bool check_errors) {
  check_factorable(A);
  WICK_CHECK_WITH(NotImplementedError, pivot, "there is no LU factorisation without pivoting");
  const Tensor lu = is_small(A) ? new_matrices(A) : working_copy(A), status = new_status(A);
  const Tensor pivots = new_vectors(A, std::min(A.size(-2), A.size(-1)), kInt);
  if (is_small(A)) {
    run_small(Method::factor_lu, {A}, {lu, pivots, status});
  } else if (A.numel() > 0) {
    lapack::factor_lu(matrices_of(lu), vectors_of(pivots), numbers_of(status));
  }
  if (check_errors) check_nonsingular(status);
  return {lu, pivots, status};
}

Pair linalg_lu_factor(const Tensor& A, bool pivot) {
  const auto [lu, pivots, status] = wick::linalg_lu_factor_ex(A, pivot, true);
  return {lu, pivots};
}

Triple _lu_with_info(const Tensor& self, bool pivot, bool) { return wick::linalg_lu_factor_ex(self, pivot, false); }

Triple lu_unpack(const Tensor& LU_data, const Tensor& LU_pivots, bool unpack_data, bool unpack_pivots) {
  check_matrices(LU_data);
  const Tensor p = unpack_pivots ? permutations(LU_data, checked_pivots(LU_data, LU_pivots)) : LU_data.new_empty({0});
  if (!unpack_data) return {p, LU_data.new_empty({0}), LU_data.new_empty({0})};
  const int64_t k = std::min(LU_data.size(-2), LU_data.size(-1));
  const Tensor l = LU_data.narrow(-1, 0, k).tril();
  diagonals_of(l).fill_(1);
  return {p, l, LU_data.narrow(-2, 0, k).triu()};
}

Triple linalg_lu(const Tensor& A, bool pivot) {
  const auto [lu, pivots, status] = wick::linalg_lu_factor_ex(A, pivot, false);
  return ops::lu_unpack(lu, pivots, true, true);
}

Tensor linalg::Factors::det() const {
  const Tensor factors = signed_diagonals(lu, pivots);
  Tensor result = lu.new_empty(batch_of(lu));
  with_element_type(lu, [&]<class T>(T*) { multiply_rows<T>(result, factors); });
  return result;
}

Pair linalg::Factors::slogdet() const {
  const Tensor factors = signed_diagonals(lu, pivots);
  return {factors.sgn().prod(-1), factors.abs().log_().sum(-1)};
}

Tensor linalg_det(const Tensor& A) { return factors_of(A).det(); }
Pair linalg_slogdet(const Tensor& A) { return factors_of(A).slogdet(); }

Tensor logdet(const Tensor& self) {
  const auto [sign, magnitude] = wick::linalg_slogdet(self);
  if (self.is_complex()) return wick::complex(magnitude, sign.angle());
  return magnitude.masked_fill(sign < 0, std::numeric_limits<double>::quiet_NaN());
}

Pair linalg_cholesky_ex(const Tensor& self, bool upper, bool check_errors) {
  check_factorable_square(self);
  const Tensor factor = is_small(self) ? new_matrices(self) : working_copy(self), status = new_status(self);
  if (is_small(self)) {
    run_small(Method::factor_cholesky, {upper ? self.mT() : self}, {upper ? factor.mT() : factor, status});
  } else if (self.numel() > 0) {
    clear_other_triangle(factor, upper);
    lapack::factor_cholesky(matrices_of(factor), triangle_of(upper), numbers_of(status));
  }
  if (check_errors) check_status(status, "the matrix is not positive definite: its leading minor of order ", " is not");
  return {factor, status};
}

Tensor linalg_cholesky(const Tensor& self, bool upper) {
  return std::get<0>(wick::linalg_cholesky_ex(self, upper, true));
}

Triple linalg_ldl_factor_ex(const Tensor& self, bool hermitian, bool check_errors) {
  check_factorable_square(self);
  const Tensor factors = working_copy(self), status = new_status(self);
  clear_other_triangle(factors, false);
  const Tensor pivots = new_vectors(self, self.size(-1), kInt);
  if (self.numel() > 0) lapack::factor_ldl(matrices_of(factors), hermitian, vectors_of(pivots), numbers_of(status));
  if (check_errors) check_nonsingular(status);
  return {factors, pivots, status};
}

Pair linalg_ldl_factor(const Tensor& self, bool hermitian) {
  const auto [factors, pivots, status] = ops::linalg_ldl_factor_ex(self, hermitian, true);
  return {factors, pivots};
}

Pair geqrf(const Tensor& self) {
  check_factorable(self);
  const Tensor factors = is_small(self) ? new_matrices(self) : working_copy(self);
  const Tensor tau = new_vectors(self, std::min(self.size(-2), self.size(-1)), self.scalar_type());
  if (is_small(self)) {
    run_small(Method::factor_qr, {self}, {factors, tau});
  } else if (self.numel() > 0) {
    lapack::factor_qr(matrices_of(factors), vectors_of(tau));
  }
  return {factors, tau};
}

Pair linalg_qr(const Tensor& A, std::string_view mode) {
  WICK_CHECK(mode == "reduced" || mode == "complete" || mode == "r",
             "the mode must be 'reduced', 'complete' or 'r', got '", mode, "'");
  check_factorable(A);
  const int64_t m = A.size(-2), n = A.size(-1), inner = mode == "complete" ? m : std::min(m, n);
  if (is_small(A)) {
    const Tensor q = mode == "r" ? Tensor() : new_matrices(A, m, inner, A.scalar_type());
    const Tensor r = new_matrices(A, inner, n, A.scalar_type());
    run_small(Method::split_qr, {A}, {r, q});
    return {q.defined() ? q : A.new_empty({0}), r};
  }
  const auto [factors, tau] = ops::geqrf(A);
  return {mode == "r" ? A.new_empty({0}) : product_of_reflectors(factors, tau, inner),
          factors.narrow(-2, 0, inner).triu()};
}

Tensor linalg_householder_product(const Tensor& input, const Tensor& tau) {
  check_reflectors(input, tau);
  WICK_CHECK(input.size(-2) >= input.size(-1), "needs no more columns than rows, got sizes ", input.sizes());
  return product_of_reflectors(input, tau, input.size(-1));
}

Tensor ormqr(const Tensor& self, const Tensor& input2, const Tensor& input3, bool left, bool transpose) {
  check_reflectors(self, input2);
  check_same_dtype(self, input3);
  WICK_CHECK(
      input3.dim() == self.dim() && batch_of(input3) == batch_of(self) && input3.size(left ? -2 : -1) == self.size(-2),
      "reflectors of sizes ", self.sizes(), " cannot multiply sizes ", input3.sizes(), " from the ",
      left ? "left" : "right");
  if (input2.numel() > 0 && is_small(self, input3)) {
    // CQ is the adjoint of Q^H C^H.
    Tensor product = new_matrices(input3);
    run_small(Method::multiply_by_q, {self, left ? input3 : adjoint_of(input3), input2},
              {left ? product : product.mT()}, {.transposed = transpose == left});
    return left || !product.is_complex() ? product : product.conj_physical_();
  }
  Tensor result = working_copy(input3);
  if (result.numel() == 0 || input2.numel() == 0) return result;
  lapack::multiply_by_q(matrices_of(working_copy(self)), vectors_of(input2.contiguous()), side_of(left), transpose,
                        matrices_of(result));
  return result;
}

}  // namespace wick::ops
