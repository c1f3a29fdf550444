// Linear systems, inverses and least squares.
#include <wick/base/parallel.h>

#include <algorithm>

#include "ops/linalg.h"

namespace wick::ops {

using namespace linalg;

namespace {

// For AX = B, or XA = B.
void check_system(const Tensor& a, const Tensor& b, bool left) {
  check_factorable_square(a);
  check_matrices(b);
  check_same_dtype(a, b);
  WICK_CHECK(b.size(left ? -2 : -1) == a.size(-1), "cannot solve ", left ? "AX = B" : "XA = B", " for A of sizes ",
             a.sizes(), " and B of sizes ", b.sizes());
}

bool holds_vectors(const Tensor& b, const Tensor& a) {
  return b.dim() == 1 || b.sizes() == a.sizes().slice(0, a.sizes().size() - 1);
}

// The batch to which the coefficients of a system have to be broadcast. A lone matrix is shared instead.
IntArrayRef batch_for(const Tensor& a, const Tensor& solution) {
  return multiply_integers(batch_of(a)) == 1 ? batch_of(a) : batch_of(solution);
}

Tensor coefficients_for(const Tensor& a, const Tensor& solution) {
  const IntArrayRef batch = batch_for(a, solution);
  return batch == batch_of(a) ? column_major(a) : working_copy(a, batch);
}

Tensor pivots_for(const Tensor& a, const Tensor& pivots, const Tensor& solution) {
  return pivots.expand(joined(batch_for(a, solution), a.size(-1))).contiguous();
}

Tensor in_form(const Tensor& a, lapack::Form form) {
  return form == lapack::Form::plain ? a : form == lapack::Form::transposed ? a.mT() : adjoint_of(a);
}

// Against one vector, each element is used once, and moving a larger matrix to the lanes would be most of the work.
bool suits_substitution(const Tensor& a, const Tensor& x) {
  return is_small(a, x) && (x.size(-1) > 1 || a.size(-1) <= 16);
}

// Room for the solution. For LAPACK, it starts as the right-hand side.
Tensor new_solution(const Tensor& a, const Tensor& b) {
  Tensor x = new_matrices(common_batch(a, b), b);
  if (!suits_substitution(a, x)) copy_elements(x.device(), array_of(x), array_of(b));
  return x;
}

Tensor solve_with_lu(const Tensor& lu, const Tensor& pivots, const Tensor& b, lapack::Form form) {
  Tensor x = new_solution(lu, b);
  if (suits_substitution(lu, x)) {
    run_small(Method::solve_lu, {in_form(lu, form), b, pivots}, {x}, {.transposed = form != lapack::Form::plain});
  } else if (x.numel() > 0) {
    lapack::solve_lu(matrices_of(coefficients_for(lu, x)), vectors_of(pivots_for(lu, pivots, x)), form, matrices_of(x));
  }
  return x;
}

Tensor solve_with_triangle(const Tensor& a, const Tensor& b, bool upper, bool left, lapack::Form form, bool unit) {
  check_system(a, b, left);
  if (form != lapack::Form::adjoint && a.is_contiguous() && !a.mT().is_contiguous()) {
    const lapack::Form other = form == lapack::Form::plain ? lapack::Form::transposed : lapack::Form::plain;
    return solve_with_triangle(a.mT(), b, !upper, left, other, unit);
  }
  Tensor x = new_solution(a, b);
  if (suits_substitution(a, x)) {
    // XA = B is A^T X^T = B^T.
    const auto sided = [&](const Tensor& matrix) { return left ? matrix : matrix.mT(); };
    run_small(Method::solve_triangular, {sided(in_form(a, form)), sided(b)}, {sided(x)},
              {.upper = upper == (left == (form == lapack::Form::plain)), .unit_diagonal = unit});
  } else if (x.numel() > 0) {
    lapack::solve_triangular(matrices_of(coefficients_for(a, x)), triangle_of(upper), side_of(left), form, unit,
                             matrices_of(x));
  }
  return x;
}

// Factors and solves in one pass over `a`. An undefined `b` is the identity.
Pair solve_small(const Tensor& a, const Tensor& b, bool check_errors) {
  const Tensor x = new_matrices(b.defined() ? b : a), status = new_status(a);
  run_small(Method::solve, {a, b}, {x, status});
  if (check_errors) check_nonsingular(status);
  return {x, status};
}

// Makes Hermitian matrices of the lower triangles of a working copy.
template <class T>
void mirror(const Tensor& copy) {
  constexpr int64_t kStrip = 16, kElementsPerTask = 16384;  // A strip of columns uses up the cache lines that it reads.
  const int64_t n = copy.size(-1), strips = (n + kStrip - 1) / kStrip;
  T* const matrices = copy.data_ptr<T>();
  parallel_for(0, copy.numel() / (n * n) * strips, kElementsPerTask / (kStrip * n) + 1,
               [&](int64_t first, int64_t last) {
                 for (int64_t task = first; task < last; ++task) {
                   T* const a = matrices + task / strips * n * n;
                   const int64_t begin = task % strips * kStrip, end = std::min(begin + kStrip, n);
                   for (int64_t i = 0; i < end; ++i) {
                     for (int64_t j = std::max(begin, i + 1); j < end; ++j) a[i + j * n] = a[j + i * n];
                     if constexpr (is_complex_v<T>) {
                       for (int64_t j = std::max(begin, i + 1); j < end; ++j) a[i + j * n] = std::conj(a[i + j * n]);
                       if (i >= begin) a[i + i * n].imag(0);
                     }
                   }
                 }
               });
}

// A pivot is a row, or is negated and repeated for a block of two rows.
Tensor checked_ldl_pivots(const Tensor& factors, const Tensor& pivots) {
  const int64_t n = factors.size(-1);
  WICK_CHECK(
      isIntegralType(pivots.scalar_type(), false) && pivots.sizes() == factors.sizes().slice(0, factors.dim() - 1),
      "factors of sizes ", factors.sizes(), " cannot have pivots of dtype ", pivots.scalar_type(), " and sizes ",
      pivots.sizes());
  const Tensor dense = pivots.to(kLong).contiguous();
  const int64_t* const rows = dense.data_ptr<int64_t>();
  for (int64_t i = 0; i < dense.numel(); i += rows[i] < 0 ? 2 : 1) {
    WICK_CHECK(rows[i] != 0 && rows[i] >= -n && rows[i] <= n, "the pivot ", rows[i], " is not a row from 1 to ", n);
    WICK_CHECK(rows[i] > 0 || ((i + 1) % n != 0 && rows[i + 1] == rows[i]), "the pivot ", rows[i],
               " is not one of a pair");
  }
  return dense.to(kInt);
}

lapack::Driver driver_named(std::string_view name) {
  if (name == "gels") return lapack::Driver::gels;
  if (name == "gelsy") return lapack::Driver::gelsy;
  if (name == "gelsd") return lapack::Driver::gelsd;
  WICK_CHECK(name == "gelss", "the driver must be 'gels', 'gelsy', 'gelsd' or 'gelss', got '", name, "'");
  return lapack::Driver::gelss;
}

// What was found for each broadcast copy of a matrix, once for each matrix.
Tensor unbroadcast(Tensor found, IntArrayRef batch) {
  for (int64_t d = 0; d < static_cast<int64_t>(batch.size()); ++d) {
    if (found.size(d) > batch[d]) found = found.narrow(d, 0, 1);
  }
  return found;
}

}  // namespace

Tensor linalg_lu_solve(const Tensor& LU, const Tensor& pivots, const Tensor& B, bool left, bool adjoint) {
  check_system(LU, B, left);
  const Tensor rows = checked_pivots(LU, pivots);
  if (left) return solve_with_lu(LU, rows, B, adjoint ? lapack::Form::adjoint : lapack::Form::plain);
  if (adjoint) return adjoint_of(solve_with_lu(LU, rows, adjoint_of(B), lapack::Form::plain));
  return solve_with_lu(LU, rows, B.mT(), lapack::Form::transposed).mT();
}

Tensor lu_solve(const Tensor& self, const Tensor& LU_data, const Tensor& LU_pivots) {
  return wick::linalg_lu_solve(LU_data, LU_pivots, self, true, false);
}

std::pair<Pair, Factors> linalg::solve_by_factors(const Tensor& a, const Tensor& given, bool left, bool check_errors) {
  check_square(a);
  const bool vectors = holds_vectors(given, a);
  WICK_CHECK(left || !vectors, "cannot solve XA = B for a vector B; make it a row");
  const Tensor b = vectors ? given.unsqueeze(-1) : given;
  check_system(a, b, left);
  if (left && batch_of(a) == batch_of(b) && is_small(a, b)) {
    const auto [x, status] = solve_small(a, b, check_errors);
    return {Pair(vectors ? x.squeeze(-1) : x, status), Factors()};
  }
  const auto [lu, pivots, status] = ops::linalg_lu_factor_ex(a, true, check_errors);
  const Tensor x = ops::linalg_lu_solve(lu, pivots, b, left, false);
  return {Pair(vectors ? x.squeeze(-1) : x, status), Factors{lu, pivots}};
}

Pair linalg_solve_ex(const Tensor& A, const Tensor& B, bool left, bool check_errors) {
  return solve_by_factors(A, B, left, check_errors).first;
}

Tensor linalg_solve(const Tensor& A, const Tensor& B, bool left) {
  return std::get<0>(wick::linalg_solve_ex(A, B, left, true));
}

Tensor linalg::Factors::inverse() const {
  Tensor result = new_matrices(lu);
  if (is_small(lu)) {
    run_small(Method::solve_lu, {lu, Tensor(), pivots}, {result});
  } else if (lu.numel() > 0) {
    lapack::invert_lu(matrices_of(lu), vectors_of(pivots), matrices_of(result));
  }
  return result;
}

Pair linalg_inv_ex(const Tensor& A, bool check_errors) {
  check_factorable_square(A);
  if (is_small(A)) return solve_small(A, Tensor(), check_errors);
  const auto [lu, pivots, status] = ops::linalg_lu_factor_ex(A, true, check_errors);
  return {Factors{lu, pivots}.inverse(), status};
}

Tensor linalg_inv(const Tensor& A) { return std::get<0>(wick::linalg_inv_ex(A, true)); }

Tensor linalg_solve_triangular(const Tensor& self, const Tensor& B, bool upper, bool left, bool unitriangular) {
  return solve_with_triangle(self, B, upper, left, lapack::Form::plain, unitriangular);
}

Pair triangular_solve(const Tensor& self, const Tensor& A, bool upper, bool transpose, bool unitriangular) {
  const lapack::Form form = transpose ? lapack::Form::transposed : lapack::Form::plain;
  const Tensor x = solve_with_triangle(A, self, upper, true, form, unitriangular);
  return {x, working_copy(A, batch_of(x))};
}

Tensor cholesky_solve(const Tensor& self, const Tensor& input2, bool upper) {
  check_system(input2, self, true);
  Tensor x = new_solution(input2, self);
  if (suits_substitution(input2, x)) {
    run_small(Method::solve_cholesky, {upper ? adjoint_of(input2) : input2, self}, {x});
  } else if (x.numel() > 0) {
    lapack::solve_cholesky(matrices_of(coefficients_for(input2, x)), triangle_of(upper), matrices_of(x));
  }
  return x;
}

Tensor cholesky_inverse(const Tensor& self, bool upper) {
  check_factorable_square(self);
  const Tensor lower = upper ? adjoint_of(self) : self, status = new_status(self);
  Tensor inverse = new_matrices(self);
  if (is_small(self)) {
    run_small(Method::invert_cholesky, {lower}, {inverse, status});
  } else if (self.numel() > 0) {
    lapack::invert_cholesky(matrices_of(column_major(lower)), matrices_of(inverse), numbers_of(status));
    with_element_type(inverse, [&]<class T>(T*) { mirror<T>(inverse); });
  }
  check_nonsingular(status);
  return inverse;
}

Tensor linalg_ldl_solve(const Tensor& LD, const Tensor& pivots, const Tensor& B, bool hermitian) {
  check_system(LD, B, true);
  const Tensor rows = checked_ldl_pivots(LD, pivots);
  Tensor x = working_copy(B, common_batch(LD, B));
  if (x.numel() == 0) return x;
  lapack::solve_ldl(matrices_of(coefficients_for(LD, x)), hermitian, vectors_of(pivots_for(LD, rows, x)),
                    matrices_of(x));
  return x;
}

Tensor linalg_tensorinv(const Tensor& self, int64_t ind) {
  WICK_CHECK(ind > 0 && ind <= self.dim(), "ind must be from 1 to ", self.dim(), ", got ", ind);
  const IntArrayRef first = self.sizes().slice(0, ind), last = self.sizes().slice(ind);
  const int64_t n = multiply_integers(first);
  WICK_CHECK(n == multiply_integers(last), "sizes ", first, " and ", last, " do not make a square matrix");
  return ops::linalg_inv(self.reshape({n, n})).reshape(joined(last, first));
}

Tensor linalg_tensorsolve(const Tensor& self, const Tensor& other, OptionalIntArrayRef dims) {
  DimVector last_places;
  for (int64_t left = dims ? static_cast<int64_t>(dims->size()) : 0; left > 0; --left) last_places.push_back(-left);
  const Tensor a = last_places.empty() ? self : self.movedim(*dims, last_places);
  const int64_t n = other.numel();
  WICK_CHECK(a.dim() >= other.dim() && multiply_integers(a.sizes().slice(other.dim())) == n &&
                 multiply_integers(a.sizes().slice(0, other.dim())) == n,
             "sizes ", a.sizes(), " and ", other.sizes(), " do not make a square system");
  return ops::linalg_solve(a.reshape({n, n}), other.reshape({n}), true).reshape(a.sizes().slice(other.dim()));
}

std::tuple<Tensor, Tensor, Tensor, Tensor> linalg_lstsq(const Tensor& self, const Tensor& b,
                                                        std::optional<double> rcond,
                                                        std::optional<std::string_view> driver) {
  check_factorable(self);
  check_same_dtype(self, b);
  const lapack::Driver method = driver_named(driver.value_or("gelsy"));
  const bool vectors = holds_vectors(b, self);
  const Tensor targets = vectors ? b.unsqueeze(-1) : b;
  WICK_CHECK(targets.dim() == self.dim() && targets.size(-2) == self.size(-2), "cannot fit a matrix of sizes ",
             self.sizes(), " to sizes ", b.sizes());
  check_finite(self);
  const int64_t m = self.size(-2), n = self.size(-1), count = targets.size(-1);
  const ScalarType dtype = self.scalar_type(), real = toRealValueType(dtype);

  // With no right-hand side LAPACK would not find the rank, so there is at least one column.
  const Tensor a = working_copy(self, common_batch(self, targets));
  const Tensor room = new_matrices(a, std::max(m, n), std::max<int64_t>(count, 1), dtype).zero_();
  const Tensor x = room.narrow(-1, 0, count);
  x.narrow(-2, 0, m).copy_(targets);
  const Tensor ranks = new_status(a), status = new_status(a), singular_values = new_vectors(a, std::min(m, n), real);
  if (a.numel() > 0) {
    lapack::least_squares(method, matrices_of(a), matrices_of(room),
                          rcond.value_or(epsilon_of(dtype) * static_cast<double>(std::max(m, n))), numbers_of(ranks),
                          vectors_of(singular_values), numbers_of(status));
  }
  const bool has_rank = method != lapack::Driver::gels, has_values = has_rank && method != lapack::Driver::gelsy;
  has_rank ? check_converged(status) : check_nonsingular(status);

  const bool has_residuals = m > n && (!has_rank || (has_values && (ranks == n).all().item<bool>()));
  const Tensor solution = x.narrow(-2, 0, n);
  return {vectors ? solution.squeeze(-1) : solution,
          has_residuals ? x.narrow(-2, n, m - n).abs().square_().sum(-2) : wick::empty({0}, real),
          has_rank ? unbroadcast(ranks, batch_of(self)).to(kLong) : wick::empty({0}, kLong),
          has_values ? unbroadcast(singular_values, batch_of(self)) : wick::empty({0}, real)};
}

}  // namespace wick::ops
