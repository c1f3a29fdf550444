// What the linear algebra ops share: checks, and matrices laid out as LAPACK wants them.
#pragma once

#include <wick/ops/linalg_error.h>

#include "cpu/small_matrices.h"
#include "lapack/lapack.h"
#include "ops/support.h"

namespace wick::ops::linalg {

using Pair = std::tuple<Tensor, Tensor>;
using Triple = std::tuple<Tensor, Tensor, Tensor>;

void check_matrices(const Tensor& a);
void check_square(const Tensor& a);
void check_inexact(const Tensor& a);
// Matrices of a dtype that LAPACK has.
void check_factorable(const Tensor& a);
void check_factorable_square(const Tensor& a);
void check_same_dtype(const Tensor& a, const Tensor& b);
void check_finite(const Tensor& a);
// Throws for the first status that is not zero. The message is `before`, the status, then `after`.
void check_status(const Tensor& status, const char* before, const char* after);
inline void check_nonsingular(const Tensor& status) {
  check_status(status, "the matrix is singular: diagonal element ", " of its factor is zero");
}
inline void check_converged(const Tensor& status) {
  check_status(status, "the iteration failed to converge (LAPACK's status is ", ")");
}

inline IntArrayRef batch_of(const Tensor& a) { return a.sizes().slice(0, a.sizes().size() - 2); }
DimVector common_batch(const Tensor& a, const Tensor& b);
DimVector joined(IntArrayRef first, IntArrayRef second);

// Uninitialised, with the batch and the device of `like`.
Tensor new_vectors(const Tensor& like, int64_t length, ScalarType dtype);
// Zeros, one for each matrix.
Tensor new_status(const Tensor& like);
// These are column-major.
Tensor new_matrices(const Tensor& like, int64_t rows, int64_t columns, ScalarType dtype);
Tensor new_matrices(IntArrayRef batch, const Tensor& like);
inline Tensor new_matrices(const Tensor& like) { return new_matrices(batch_of(like), like); }
Tensor identities(const Tensor& like, int64_t rows, int64_t columns);
Tensor working_copy(const Tensor& a, IntArrayRef batch);
inline Tensor working_copy(const Tensor& a) { return working_copy(a, batch_of(a)); }
// For matrices that are only read.
inline Tensor column_major(const Tensor& a) { return a.mT().is_contiguous() ? a : working_copy(a); }
// Zeroes what lies outside one triangle of a square working copy.
void clear_other_triangle(const Tensor& copy, bool upper);

// For what these functions made, and contiguous vectors and statuses. An undefined tensor is a result not wanted.
lapack::Stack matrices_of(const Tensor& a);
lapack::Stack vectors_of(const Tensor& v);
lapack::Stack numbers_of(const Tensor& status);

using Method = cpu::MatrixMethod;
// Whether wick's own kernel is faster than LAPACK, for a result with the batch and the columns of `x`.
bool is_small(const Tensor& a, const Tensor& x);
inline bool is_small(const Tensor& a) { return is_small(a, a); }
// As cpu::factor_small. The tensors have any strides, and one that is undefined is left out.
bool run_small(Method method, std::initializer_list<Tensor> inputs, std::initializer_list<Tensor> results,
               cpu::MatrixOptions options = {});

inline lapack::Triangle triangle_of(bool upper) { return upper ? lapack::Triangle::upper : lapack::Triangle::lower; }
inline lapack::Side side_of(bool left) { return left ? lapack::Side::left : lapack::Side::right; }

inline Tensor adjoint_of(const Tensor& a) { return (a.is_complex() ? a.conj_physical() : a).mT(); }
inline Tensor diagonals_of(const Tensor& a) { return a.diagonal(0, -2, -1); }
// 16-bit floats as Float. Unlike `widened`, it leaves integers as they are.
inline Tensor wide(const Tensor& x) { return x.to(toOpMathType(x.scalar_type())); }
inline double epsilon_of(ScalarType dtype) { return toRealValueType(dtype) == kDouble ? 0x1p-52 : 0x1p-23; }

// Calls f with a null pointer to the type of the elements.
template <class F>
void with_element_type(const Tensor& a, const F& f) {
  if (a.dtype() == kFloat) return f(static_cast<float*>(nullptr));
  if (a.dtype() == kDouble) return f(static_cast<double*>(nullptr));
  if (a.dtype() == kComplexFloat) return f(static_cast<std::complex<float>*>(nullptr));
  f(static_cast<std::complex<double>*>(nullptr));
}

// The pivots of an LU factorisation, contiguous. They are refused if any names a row that is not there.
Tensor checked_pivots(const Tensor& lu, const Tensor& pivots);

// The LU factorisation of square matrices, as linalg_lu_factor_ex gives it.
struct Factors {
  Tensor lu, pivots;

  Tensor det() const;
  Pair slogdet() const;
  Tensor inverse() const;
};

// As linalg_solve_ex. The factors are undefined for small matrices, which are solved in one pass.
std::pair<Pair, Factors> solve_by_factors(const Tensor& a, const Tensor& given, bool left, bool check_errors);

}  // namespace wick::ops::linalg
