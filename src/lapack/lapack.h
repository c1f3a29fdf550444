// Factorisations of batches of matrices, and solving with them. Threads share a batch, or the blocks of a lone matrix.
//
// The dtypes are Float, Double and their complex forms; pivots, ranks and statuses are Int. A status is LAPACK's
// `info`: zero, or the position (from 1) at which the method broke down.
#pragma once

#include <wick/base/scalar_type.h>

#include <cstddef>

namespace wick::lapack {

// Dense column-major matrices, one after another. Vectors have one column.
struct Stack {
  std::byte* data = nullptr;  // Null for a result that is not wanted.
  ScalarType dtype = kFloat;
  int rows = 1, columns = 1;
  int64_t count = 1;

  // A lone matrix serves a whole batch.
  template <class T = std::byte>
  T* at(int64_t index) const {
    return reinterpret_cast<T*>(data + (count == 1 ? 0 : index) * rows * columns * elementSize(dtype));
  }
};

enum class Triangle : char { lower = 'L', upper = 'U' };
enum class Side : char { left = 'L', right = 'R' };
enum class Form : char { plain = 'N', transposed = 'T', adjoint = 'C' };

// These overwrite `a` with its factors.
void factor_lu(const Stack& a, const Stack& pivots, const Stack& status);
void factor_cholesky(const Stack& a, Triangle triangle, const Stack& status);
void factor_ldl(const Stack& a, bool hermitian, const Stack& pivots, const Stack& status);
void factor_qr(const Stack& a, const Stack& tau);

// These overwrite `b` with the solution. They trust the pivots.
void solve_lu(const Stack& lu, const Stack& pivots, Form form, const Stack& b);
void solve_cholesky(const Stack& factor, Triangle triangle, const Stack& b);
void solve_ldl(const Stack& factors, bool hermitian, const Stack& pivots, const Stack& b);
void solve_triangular(const Stack& a, Triangle triangle, Side side, Form form, bool unit_diagonal, const Stack& b);

void invert_lu(const Stack& lu, const Stack& pivots, const Stack& inverse);
// Reads and writes lower triangles.
void invert_cholesky(const Stack& factor, const Stack& inverse, const Stack& status);

// Find the first columns of the product Q of the reflectors, and overwrite `b` with its product with Q.
void form_q(const Stack& reflectors, const Stack& tau, const Stack& q);
void multiply_by_q(const Stack& reflectors, const Stack& tau, Side side, bool adjoint, const Stack& b);

// The rest destroy `a`, and iterate: their input must be finite.

// A real matrix with fewer rows or columns is left to LAPACK's drivers, and its vectors have their signs.
inline constexpr int kFewestCondensed = 26;

// With `wants_vectors`, they replace `a`.
void hermitian_eigen(const Stack& a, Triangle triangle, bool wants_vectors, const Stack& values, const Stack& status);
// The results are complex.
void eigen(const Stack& a, const Stack& values, const Stack& vectors, const Stack& status);
// The sizes of `u` and `vh` choose between the full and the reduced form. A tall matrix is faster than its transpose.
void svd(const Stack& a, const Stack& u, const Stack& values, const Stack& vh, const Stack& status);

enum class Driver : uint8_t { gels, gelsy, gelsd, gelss };
// `b` has room for both the right-hand sides and the solutions.
void least_squares(Driver driver, const Stack& a, const Stack& b, double rcond, const Stack& ranks,
                   const Stack& singular_values, const Stack& status);

}  // namespace wick::lapack
