// LU, Cholesky and triangular solves for small real matrices, with LAPACK's pivots and statuses.
//
// OpenBLAS takes a lock that all threads share on each of these calls, which costs far more than the arithmetic.
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "lapack/lapack.h"

namespace wick::lapack::small {

inline constexpr int kLargest = 16;

// A square matrix. Size is int, or a constant for the commonest sizes, whose loops then unroll.
template <class T, class Size>
struct Square {
  using Element = T;

  T* data;
  Size n;
  int row_step = 1, column_step = n;

  T& operator()(int i, int j) const { return data[i * row_step + j * column_step]; }
  Square transposed(bool whether = true) const { return whether ? Square{data, n, column_step, row_step} : *this; }
};

// Calls f(matrix) if the matrix is small, real and square, and tells whether it did.
template <class F>
bool try_with(const Stack& a, int64_t index, const F& f) {
  if (a.rows != a.columns || a.rows > kLargest || isComplexType(a.dtype)) return false;
  const auto sized = [&]<class T>(T* data) {
    const auto call = [&]<class Size>(Size n) { f(Square<T, Size>{data, n}); };
    if (a.rows == 3) return call(std::integral_constant<int, 3>());
    if (a.rows == 4) return call(std::integral_constant<int, 4>());
    call(a.rows);
  };
  a.dtype == kFloat ? sized(a.at<float>(index)) : sized(a.at<double>(index));
  return true;
}

template <class Matrix>
int factor_lu(const Matrix a, int* pivots) {
  int status = 0;
  for (int k = 0; k < a.n; ++k) {
    int best = k;
    auto largest = std::abs(a(k, k));
    for (int i = k + 1; i < a.n; ++i) {
      best = std::abs(a(i, k)) > largest ? i : best;
      largest = std::max(largest, std::abs(a(i, k)));
    }
    pivots[k] = best + 1;
    for (int j = 0; j < a.n; ++j) std::swap(a(k, j), a(best, j));
    const auto pivot = a(k, k);
    if (pivot == 0 && status == 0) status = k + 1;
    for (int i = k + 1; pivot != 0 && i < a.n; ++i) a(i, k) /= pivot;
    for (int j = k + 1; j < a.n; ++j) {
      const auto factor = a(k, j);
      for (int i = k + 1; i < a.n; ++i) a(i, j) -= a(i, k) * factor;
    }
  }
  return status;
}

// Of the lower triangle.
template <class Matrix>
int factor_cholesky(const Matrix a) {
  for (int j = 0; j < a.n; ++j) {
    for (int i = j; i < a.n; ++i) {
      auto rest = a(i, j);
      for (int k = 0; k < j; ++k) rest -= a(i, k) * a(j, k);
      if (i == j && !(rest > 0)) {
        a(j, j) = rest;
        return j + 1;
      }
      a(i, j) = i == j ? std::sqrt(rest) : rest / a(j, j);
    }
  }
  return 0;
}

// The solvers overwrite the columns at `b`. They go row by row, so that the columns' divisions overlap.
template <Triangle kTriangle, class Matrix, class T>
void substitute(const Matrix a, bool unit_diagonal, T* b, int columns) {
  constexpr bool kLower = kTriangle == Triangle::lower;
  for (int step = 0; step < a.n; ++step) {
    const int i = kLower ? step : a.n - 1 - step;
    for (T* x = b; x < b + columns * a.n; x += a.n) {
      T rest = x[i];
      for (int k = kLower ? 0 : i + 1; k < (kLower ? i : a.n); ++k) rest -= a(i, k) * x[k];
      x[i] = unit_diagonal ? rest : rest / a(i, i);
    }
  }
}

template <class Matrix, class T>
void solve_lu(const Matrix lu, const int* pivots, bool transposed, T* b, int columns) {
  const auto swap_rows = [&](int k) {
    for (T* x = b; x < b + columns * lu.n; x += lu.n) std::swap(x[k], x[pivots[k] - 1]);
  };
  for (int k = 0; !transposed && k < lu.n; ++k) swap_rows(k);
  substitute<Triangle::lower>(lu.transposed(transposed), !transposed, b, columns);
  substitute<Triangle::upper>(lu.transposed(transposed), transposed, b, columns);
  for (int k = lu.n - 1; transposed && k >= 0; --k) swap_rows(k);
}

}  // namespace wick::lapack::small
