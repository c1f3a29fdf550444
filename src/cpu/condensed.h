// Reflecting one real matrix to the condensed forms from which its spectrum is found.
//
// Matrices are dense and column-major, and all arrays are Float or all are Double. What a function finds is in a unit,
// a power of two, which it returns. That is NaN if it failed, as it does for an element that is not finite.
#pragma once

#include <wick/base/scalar_type.h>

namespace wick::cpu {

struct Band {
  void* diagonal;
  void* beside;
};

// As LAPACK keeps them: each vector in a column, below the 1 that it starts with.
struct Reflectors {
  void* vectors;
  void* tau;
};

// Reads one triangle of a symmetric matrix. The reflectors take an n x n matrix, and start below its diagonal.
double tridiagonalize(ScalarType dtype, const void* a, int64_t n, bool upper, const Band& band, const Reflectors& q);

// For m >= n. The left reflectors take an m x n matrix, which may be `a`, and start on its diagonal. The right ones are
// as for tridiagonalize.
double bidiagonalize(ScalarType dtype, const void* a, int64_t m, int64_t n, const Band& band, const Reflectors& left,
                     const Reflectors& right);

// Unless it fails, replaces `a` by the T of A = Z T Z^T, which is upper triangular but for 2x2 blocks on its diagonal.
// If `z` is null, only that diagonal and those blocks are found.
double real_schur(ScalarType dtype, void* a, int64_t n, void* z);

}  // namespace wick::cpu
