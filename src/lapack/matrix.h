// Work on one matrix, which threads share in blocks if it is large. The blocks follow from the sizes alone, so results
// do not depend on the number of threads. Statuses are returned, and all else is as in lapack.h.
#pragma once

#include <algorithm>
#include <climits>

#include "core/host_memory.h"
#include "lapack/lapack.h"

namespace wick::lapack {

// Column-major.
struct Matrix {
  std::byte* data = nullptr;
  ScalarType dtype = kFloat;
  int rows = 0, columns = 0, stride = 1;

  std::byte* at(int64_t i, int64_t j) const { return data + (i + j * stride) * itemsize(); }
  Matrix block(int i, int j, int height, int width) const { return {at(i, j), dtype, height, width, stride}; }
  Matrix from(int i, int j) const { return block(i, j, rows - i, columns - j); }
  int64_t itemsize() const { return static_cast<int64_t>(elementSize(dtype)); }
};

inline Matrix matrix_at(const Stack& stack, int64_t index) {
  return {stack.data != nullptr ? stack.at(index) : nullptr, stack.dtype, stack.rows, stack.columns, stack.rows};
}

// A dense matrix with memory of its own, which starts uninitialised.
class Temporary : public Matrix {
 public:
  Temporary(ScalarType type, int height, int width)
      : Matrix{nullptr, type, height, width, height}, memory_(int64_t{height} * width * itemsize()) {
    data = memory_.data();
  }

 private:
  Scratch<std::byte> memory_;
};

inline int checked_length(double length) {
  WICK_CHECK(length <= INT_MAX, "the matrix is too large for LAPACK's 32-bit workspace");
  return std::max(static_cast<int>(length), 1);
}

template <class Choice>
char letter(Choice choice) {
  return static_cast<char>(choice);
}

// In blocked.cpp.

void set_to_identity(const Matrix& a);
int factor_lu(const Matrix& a, int* pivots);
int factor_cholesky(const Matrix& a, Triangle triangle);
void factor_qr(const Matrix& a, std::byte* tau);

void solve_lu(const Matrix& lu, const int* pivots, Form form, const Matrix& b);
void solve_ldl(const Matrix& factors, bool hermitian, const int* pivots, const Matrix& b);
void solve_triangular(const Matrix& a, Triangle triangle, Side side, Form form, bool unit_diagonal, const Matrix& b);
void invert_lu(const Matrix& lu, const int* pivots, const Matrix& inverse);
void invert_cholesky(const Matrix& factor, const Matrix& inverse);

// There is a reflector in each column. They may be written to meanwhile.
void form_q(const Matrix& reflectors, const std::byte* tau, const Matrix& q);
void multiply_by_q(const Matrix& reflectors, const std::byte* tau, Side side, bool adjoint, const Matrix& b);

// Least squares by QR, for no more columns than rows. It declines, and changes nothing, unless the columns are
// independent by a wide margin over `rcond`.
bool fit_by_qr(const Matrix& a, const Matrix& b, double rcond);

// In spectra.cpp. These are for dense, real matrices.

int symmetric_eigen(const Matrix& a, Triangle triangle, bool wants_vectors, std::byte* values);
// For no more columns than rows.
int real_svd(const Matrix& a, const Matrix& u, std::byte* values, const Matrix& vh);
int real_eigen(const Matrix& a, std::byte* values, std::byte* vectors);

}  // namespace wick::lapack
