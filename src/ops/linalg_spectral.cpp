// Eigenvalues and singular values, and what is built from them.
#include "ops/linalg.h"

namespace wick::ops {

using namespace linalg;

namespace {

// A few small matrices go to LAPACK, so that their vectors have its signs.
bool is_small_batch(const Tensor& a) {
  constexpr int64_t kFewest = 4;
  return is_small(a) && multiply_integers(batch_of(a)) >= kFewest;
}

// For the vectors, Jacobi's method does several times LAPACK's arithmetic, which the lanes make up for only so far.
bool suits_small_svd(const Tensor& a, bool wants_vectors) {
  const int64_t largest = wants_vectors && toRealValueType(a.scalar_type()) == kDouble ? 16 : cpu::kLargestSmallMatrix;
  return is_small_batch(a) && std::min(a.size(-2), a.size(-1)) <= largest;
}

Pair hermitian_eigen(const Tensor& a, std::string_view uplo, bool wants_vectors) {
  check_factorable_square(a);
  const bool upper = uplo == "U" || uplo == "u";
  WICK_CHECK(upper || uplo == "L" || uplo == "l", "UPLO must be 'L' or 'U', got '", uplo, "'");
  const Tensor values = new_vectors(a, a.size(-1), toRealValueType(a.scalar_type()));
  if (is_small_batch(a)) {
    const Tensor vectors = wants_vectors ? new_matrices(a) : Tensor();
    if (run_small(Method::hermitian_eigen, {a}, {values, vectors}, {.upper = upper})) return {values, vectors};
  }
  const Tensor vectors = working_copy(a), status = new_status(a);
  clear_other_triangle(vectors, upper);
  check_finite(vectors);
  if (a.numel() > 0) {
    lapack::hermitian_eigen(matrices_of(vectors), triangle_of(upper), wants_vectors, vectors_of(values),
                            numbers_of(status));
  }
  check_converged(status);
  return {values, vectors};
}

Pair eigen(const Tensor& a, bool wants_vectors) {
  check_factorable_square(a);
  check_finite(a);
  const int64_t n = a.size(-1);
  const ScalarType dtype = toComplexType(a.scalar_type());
  const Tensor values = new_vectors(a, n, dtype), status = new_status(a);
  const Tensor vectors = wants_vectors ? new_matrices(a, n, n, dtype) : Tensor();
  if (a.numel() > 0) {
    lapack::eigen(matrices_of(working_copy(a)), vectors_of(values), matrices_of(vectors), numbers_of(status));
  }
  check_converged(status);
  return {values, vectors};
}

// Fills the singular vectors, unless they are undefined.
Tensor singular_values(const Tensor& a, const Tensor& u, const Tensor& vh, std::optional<std::string_view> driver) {
  WICK_CHECK(!driver, "the choice of a driver is for cuSOLVER, which wick does not use");
  Tensor values = new_vectors(a, std::min(a.size(-2), a.size(-1)), toRealValueType(a.scalar_type()));
  if (a.numel() == 0 || (suits_small_svd(a, u.defined()) && run_small(Method::svd, {a}, {values, u, vh})))
    return values;
  if (a.size(-2) < a.size(-1) && a.size(-2) >= lapack::kFewestCondensed) {
    if (!u.defined()) return singular_values(a.mT(), u, vh, driver);
    const Tensor turned_u = new_matrices(vh.mT()), turned_vh = new_matrices(u);
    values = singular_values(a.mT(), turned_u, turned_vh, driver);
    u.copy_(turned_vh.mT()), vh.copy_(turned_u.mT());
    return values;
  }
  check_finite(a);
  const Tensor status = new_status(a);
  lapack::svd(matrices_of(working_copy(a)), matrices_of(u), vectors_of(values), matrices_of(vh), numbers_of(status));
  check_converged(status);
  return values;
}

// Which of the singular values or eigenvalues of `a` are told apart from zero.
Tensor significant(const Tensor& values, const Tensor& a, OptionalTensor atol, OptionalTensor rtol) {
  WICK_CHECK(!(atol && atol->is_complex()) && !(rtol && rtol->is_complex()), "a tolerance cannot be complex");
  const TensorOptions exact = values.options().dtype(kDouble);
  const Tensor absolute = atol ? atol->to(kDouble) : wick::zeros({}, exact);
  const double usual = epsilon_of(a.scalar_type()) * static_cast<double>(std::max(a.size(-2), a.size(-1)));
  const Tensor relative = rtol ? *rtol : wick::full_like(absolute, usual).masked_fill_(absolute > 0, 0);
  const Tensor magnitudes = values.abs().to(kDouble);
  if (values.size(-1) == 0) return magnitudes > 0;
  return magnitudes > wick::maximum(absolute.unsqueeze(-1), relative.unsqueeze(-1) * magnitudes.amax(-1, true));
}

Tensor as_tensor(std::optional<double> tolerance) {
  return tolerance ? wick::scalar_tensor(*tolerance, kDouble) : Tensor();
}

// left * diag(weights) * right^H
Tensor recombined(const Tensor& left, const Tensor& weights, const Tensor& right) {
  return (left * weights.unsqueeze(-2)).matmul(adjoint_of(right));
}

Tensor hermitian_part(const Tensor& a) { return (a * 0.5).add_(adjoint_of(a), 0.5); }

}  // namespace

Pair linalg_eigh(const Tensor& self, std::string_view UPLO) { return hermitian_eigen(self, UPLO, true); }
Tensor linalg_eigvalsh(const Tensor& self, std::string_view UPLO) {
  return std::get<0>(hermitian_eigen(self, UPLO, false));
}
Pair linalg_eig(const Tensor& self) { return eigen(self, true); }
Tensor linalg_eigvals(const Tensor& self) { return std::get<0>(eigen(self, false)); }

Triple linalg_svd(const Tensor& A, bool full_matrices, std::optional<std::string_view> driver) {
  check_factorable(A);
  const int64_t m = A.size(-2), n = A.size(-1), k = std::min(m, n);
  const auto basis = [&](int64_t rows, int64_t columns) {
    return k == 0 ? identities(A, rows, columns) : new_matrices(A, rows, columns, A.scalar_type());
  };
  const Tensor u = basis(m, full_matrices ? m : k), vh = basis(full_matrices ? n : k, n);
  return {u, singular_values(A, u, vh, driver), vh};
}

Tensor linalg_svdvals(const Tensor& A, std::optional<std::string_view> driver) {
  check_factorable(A);
  return singular_values(A, {}, {}, driver);
}

Triple svd(const Tensor& self, bool some, bool compute_uv) {
  if (compute_uv) {
    const auto [u, values, vh] = wick::linalg_svd(self, !some, std::nullopt);
    return {u, values, adjoint_of(vh)};
  }
  const Tensor values = wick::linalg_svdvals(self, std::nullopt);
  const auto blank = [&](int64_t n) { return self.new_zeros(joined(batch_of(self), {n, n})); };
  return {blank(self.size(-2)), values, blank(self.size(-1))};
}

Tensor linalg_matrix_rank(const Tensor& input, OptionalTensor atol, OptionalTensor rtol, bool hermitian) {
  const Tensor values = hermitian ? ops::linalg_eigvalsh(input, "L") : ops::linalg_svdvals(input, std::nullopt);
  return significant(values, input, atol, rtol).sum(-1);
}
Tensor linalg_matrix_rank(const Tensor& self, std::optional<double> atol, std::optional<double> rtol, bool hermitian) {
  return ops::linalg_matrix_rank(self, as_tensor(atol), as_tensor(rtol), hermitian);
}
Tensor linalg_matrix_rank(const Tensor& self, double tol, bool hermitian) {
  return ops::linalg_matrix_rank(self, as_tensor(tol), as_tensor(0), hermitian);
}
Tensor linalg_matrix_rank(const Tensor& input, const Tensor& tol, bool hermitian) {
  return ops::linalg_matrix_rank(input, tol, as_tensor(0), hermitian);
}

Tensor linalg_pinv(const Tensor& self, OptionalTensor atol, OptionalTensor rtol, bool hermitian) {
  const auto inverted = [&](const Tensor& values) {
    return wick::where(significant(values, self, atol, rtol), values.reciprocal(), 0);
  };
  if (hermitian) {
    const auto [values, vectors] = ops::linalg_eigh(self, "L");
    return recombined(vectors, inverted(values), vectors);
  }
  const auto [u, values, v] = ops::svd(self, true, true);
  return recombined(v, inverted(values), u);
}
Tensor linalg_pinv(const Tensor& self, std::optional<double> atol, std::optional<double> rtol, bool hermitian) {
  return wick::linalg_pinv(self, as_tensor(atol), as_tensor(rtol), hermitian);
}
Tensor linalg_pinv(const Tensor& self, double rcond, bool hermitian) {
  return wick::linalg_pinv(self, OptionalTensor(), as_tensor(rcond), hermitian);
}
Tensor linalg_pinv(const Tensor& self, const Tensor& rcond, bool hermitian) {
  return wick::linalg_pinv(self, OptionalTensor(), rcond, hermitian);
}
Tensor pinverse(const Tensor& self, double rcond) { return ops::linalg_pinv(self, rcond, false); }

Pair linalg_polar(const Tensor& A) {
  check_matrices(A);
  WICK_CHECK(A.size(-2) >= A.size(-1), "needs no more columns than rows, got sizes ", A.sizes());
  const auto [u, values, v] = ops::svd(A, true, true);
  return {u.matmul(adjoint_of(v)), hermitian_part(recombined(v, values, v))};
}

Tensor linalg_matrix_sqrth(const Tensor& self) {
  const auto [values, vectors] = ops::linalg_eigh(self, "L");
  // Rounding can leave an eigenvalue that is zero just below it.
  WICK_CHECK_WITH(LinAlgError, !(significant(values, self, {}, {}) & (values < 0)).any().item<bool>(),
                  "the matrix has a negative eigenvalue");
  return hermitian_part(recombined(vectors, values.clamp_min(0).sqrt_(), vectors));
}

}  // namespace wick::ops
