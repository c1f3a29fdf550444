// The spectrum of one real matrix: wick's kernels condense it, and LAPACK goes on from there.
#include <wick/base/parallel.h>

#include <atomic>
#include <bit>
#include <cmath>
#include <numeric>

#include "cpu/condensed.h"
#include "lapack/matrix.h"
#include "lapack/routine.h"

namespace wick::lapack {
namespace {

// For a larger matrix, LAPACK's many shifts at a time make up for its overheads.
constexpr int64_t kMostOwnSchurBytes = 4 << 20;

void scale_by(double unit, ScalarType dtype, std::byte* values, int count) {
  const auto scale = [&]<class T>(T* x) {
    for (int i = 0; i < count; ++i) x[i] = static_cast<T>(x[i] * unit);
  };
  dtype == kFloat ? scale(reinterpret_cast<float*>(values)) : scale(reinterpret_cast<double*>(values));
}

// Reflectors that start below the diagonal leave out the first row or column of what they multiply.
Matrix below_diagonal(const Matrix& reflectors) {
  return reflectors.block(1, 0, reflectors.rows - 1, reflectors.columns - 1);
}

template <class T>
void rotate(T* x, T* y, int64_t count, int64_t step, T cosine, T sine) {
  for (int64_t i = 0; i < count * step; i += step) {
    const T first = x[i], second = y[i];
    x[i] = cosine * first + sine * second;
    y[i] = cosine * second - sine * first;
  }
}

// Reads the eigenvalues from a Schur form, and turns each of its 2x2 blocks to the standard form.
template <class T>
void standardize(T* t, T* z, int64_t n, T* re, T* im) {
  static const Routine lanv2 = Routine::real("lanv2");
  for (int64_t j = 0; j < n; ++j) {
    T* const corner = t + j * (n + 1);
    re[j] = *corner, im[j] = 0;
    if (j + 1 == n || corner[1] == 0) continue;
    T cosine = 1, sine = 0;
    lanv2(dtype_of<T>, corner, corner + n, corner + 1, corner + n + 1, re + j, im + j, re + j + 1, im + j + 1, &cosine,
          &sine);
    if (z != nullptr) {
      if (j + 2 < n) rotate(corner + 2 * n, corner + 2 * n + 1, n - j - 2, n, cosine, sine);
      rotate(t + j * n, t + (j + 1) * n, j, 1, cosine, sine);
      rotate(z + j * n, z + (j + 1) * n, n, 1, cosine, sine);
    }
    ++j;
  }
}

// As LAPACK leaves an eigenvector: of length 1, with its largest element real.
template <class T>
void normalize(std::complex<T>* v, int64_t n) {
  T largest = 0, most = 0, sum = 0;
  for (int64_t i = 0; i < n; ++i) largest = std::max({largest, std::abs(v[i].real()), std::abs(v[i].imag())});
  int64_t place = 0;
  for (int64_t i = 0; i < n; ++i) {
    const T square = std::norm(v[i] *= 1 / largest);
    sum += square;
    if (square > most) most = square, place = i;
  }
  const std::complex<T> turn = std::conj(v[place]) / std::copysign(std::sqrt(most * sum), v[place].real());
  for (int64_t i = 0; i < n; ++i) v[i] *= turn;
  v[place].imag(0);
}

template <class T>
int real_eigen_as(T* a, int n, std::complex<T>* values, std::complex<T>* vectors) {
  static const Routine gebal("gebal"), gebak("gebak"), trevc("trevc"), geev("geev");
  constexpr ScalarType kDtype = dtype_of<T>;
  const bool wants_vectors = vectors != nullptr;
  const Scratch<T> memory(int64_t{n} * (wants_vectors ? int64_t{n} + 6 : 6));
  T *const re = memory.data(), *const im = re + n, *const scales = im + n, *const work = scales + n;
  T* const columns = wants_vectors ? work + 3 * int64_t{n} : nullptr;
  int low = 0, high = 0, found = 0, status = 0;
  gebal(kDtype, 'B', n, a, n, &low, &high, scales, &status);
  double unit =
      int64_t{n} * n <= kMostOwnSchurBytes / int64_t{sizeof(T)} ? cpu::real_schur(kDtype, a, n, columns) : NAN;
  if (std::isnan(unit)) {
    const auto call = [&](T* room, int length) {
      geev(kDtype, 'N', wants_vectors ? 'V' : 'N', n, a, n, re, im, work, 1, wants_vectors ? columns : work, n, room,
           length, &status);
    };
    call(work, -1);
    const int length = checked_length(*work * (1 + 0x1p-23));
    call(Scratch<T>(length).data(), length);
    if (status != 0) return status;
    unit = 1;
  } else {
    standardize(a, columns, n, re, im);
    if (wants_vectors) trevc(kDtype, 'R', 'B', &found, n, a, n, work, 1, columns, n, n, &found, work, &status);
  }
  for (int64_t j = 0; j < n; ++j) values[j] = {static_cast<T>(re[j] * unit), static_cast<T>(im[j] * unit)};
  if (!wants_vectors) return 0;

  gebak(kDtype, 'B', 'R', n, low, high, scales, n, columns, n, &status);
  // A conjugate pair of vectors comes as two columns, the real and the imaginary part.
  for (int64_t j = 0; j < n; ++j) {
    const bool is_pair = im[j] != 0 && j + 1 < n;
    for (int64_t i = j * n; i < (j + 1) * n; ++i) vectors[i] = {columns[i], is_pair ? columns[i + n] : 0};
    normalize(vectors + j * n, n);
    if (!is_pair) continue;
    for (int64_t i = j * n; i < (j + 1) * n; ++i) vectors[i + n] = std::conj(vectors[i]);
    ++j;
  }
  return 0;
}

// The eigenvalues and eigenvectors of a symmetric tridiagonal matrix.
int divide_and_conquer(void* diagonal, void* beside, const Matrix& vectors) {
  static const Routine stedc = Routine::real("stedc");
  const int n = vectors.rows;
  const Temporary work(vectors.dtype, checked_length((n + 4.0) * n + 1), 1), integers(kInt, 5 * n + 3, 1);
  int status = 0;
  stedc(vectors.dtype, 'I', n, diagonal, beside, vectors.data, vectors.stride, work.data, work.rows, integers.data,
        integers.rows, &status);
  return status;
}

// The same, with the first divisions made here so that threads can share the parts. `beside` has room for n numbers.
template <class T>
int divide_among_threads(T* diagonal, T* beside, const Matrix& vectors) {
  constexpr int kFewestDivided = 64, kUsualPart = 128;
  static const Routine laed1 = Routine::real("laed1");
  const int n = vectors.rows;
  T largest = std::abs(diagonal[n - 1]);
  bool falls_apart = false;  // LAPACK would take each piece at its own scale.
  for (int i = 0; i + 1 < n; ++i) {
    largest = std::max({largest, std::abs(diagonal[i]), std::abs(beside[i])});
    falls_apart |=
        std::abs(beside[i]) <= std::numeric_limits<T>::epsilon() * std::sqrt(std::abs(diagonal[i] * diagonal[i + 1]));
  }
  if (n < kFewestDivided || falls_apart) return divide_and_conquer(diagonal, beside, vectors);

  // A merge takes its matrix to be of about size 1.
  for (int i = 0; i < n; ++i) diagonal[i] /= largest;
  for (int i = 0; i + 1 < n; ++i) beside[i] /= largest;
  const auto parts = static_cast<int>(std::bit_floor(static_cast<unsigned>(std::max(n / kUsualPart, 2))));
  const auto cut = [&](int64_t part) { return static_cast<int>(part * n / parts); };
  for (int part = 1; part < parts; ++part) {
    const int i = cut(part) - 1;
    diagonal[i] -= std::abs(beside[i]), diagonal[i + 1] -= std::abs(beside[i]);
  }
  const Temporary unsorted(vectors.dtype, n, n);
  std::fill(unsorted.data, unsorted.at(0, n), std::byte{0});
  const Scratch<int> order(n);
  std::atomic<int> status = 0;
  for (int span = 1; span <= parts && status == 0; span *= 2) {
    parallel_for(0, parts / span, 1, [&](int64_t first, int64_t last) {
      for (int64_t part = first * span; part < last * span; part += span) {
        const int start = cut(part), middle = cut(part + span / 2), size = cut(part + span) - start;
        int found = 0;
        if (span == 1) {
          found = divide_and_conquer(diagonal + start, beside + start, unsorted.block(start, start, size, size));
          std::iota(&order[start], &order[start] + size, 1);
        } else {
          const Temporary work(vectors.dtype, size, size + 4), integers(kInt, size, 4);
          laed1(vectors.dtype, size, diagonal + start, unsorted.at(start, start), n, &order[start], beside + middle - 1,
                middle - start, work.data, integers.data, &found);
        }
        if (found != 0) status = 1;
      }
    });
  }
  if (status != 0) return status;
  std::copy_n(diagonal, n, beside);
  for (int j = 0; j < n; ++j) {
    diagonal[j] = beside[order[j] - 1] * largest;
    std::copy(unsorted.at(0, order[j] - 1), unsorted.at(0, order[j]), vectors.at(0, j));
  }
  return 0;
}

// The singular values, and the vectors in the first rows and columns of `u`, whose other elements are the identity's.
int svd_into_identity(const Matrix& a, const Matrix& u, std::byte* values, const Matrix& vh) {
  static const Routine bdsdc = Routine::real("bdsdc"), lacpy("lacpy");
  const int n = a.columns;
  const bool wants_vectors = u.data != nullptr;
  const Temporary square(a.dtype, n, n), vectors(a.dtype, n, 3);
  std::byte *const beside = vectors.data, *const left_tau = vectors.at(0, 1), *const right_tau = vectors.at(0, 2);
  int status = 0;
  if (a.rows / 2 >= n) {  // QR shortens a tall matrix at less cost.
    factor_qr(a, left_tau);
    set_to_identity(square);
    lacpy(a.dtype, 'U', n, n, a.data, a.stride, square.data, n);
    status = svd_into_identity(square, wants_vectors ? u.block(0, 0, n, n) : u, values, vh);
  } else {
    const double unit =
        cpu::bidiagonalize(a.dtype, a.data, a.rows, n, {values, beside}, {a.data, left_tau}, {square.data, right_tau});
    if (std::isnan(unit)) return 1;
    const Temporary work(a.dtype, checked_length(wants_vectors ? (3.0 * n + 4) * n : 6.0 * n), 1), integers(kInt, n, 8);
    bdsdc(a.dtype, 'U', wants_vectors ? 'I' : 'N', n, values, beside, u.data, u.stride, vh.data, vh.stride, work.data,
          integers.data, work.data, integers.data, &status);
    scale_by(unit, a.dtype, values, n);
    if (wants_vectors) multiply_by_q(below_diagonal(square), right_tau, Side::right, true, vh.from(0, 1));
  }
  if (wants_vectors && status == 0) multiply_by_q(a, left_tau, Side::left, false, u);
  return status;
}

}  // namespace

int symmetric_eigen(const Matrix& a, Triangle triangle, bool wants_vectors, std::byte* values) {
  static const Routine sterf = Routine::real("sterf");
  const int n = a.rows;
  const Temporary reflectors(a.dtype, n, n), beside(a.dtype, n, 1), tau(a.dtype, n, 1);
  const double unit = cpu::tridiagonalize(a.dtype, a.data, n, triangle == Triangle::upper, {values, beside.data},
                                          {reflectors.data, tau.data});
  int status = 0;
  if (wants_vectors) {
    const auto run = [&]<class T>(T* diagonal) {
      return divide_among_threads(diagonal, reinterpret_cast<T*>(beside.data), a);
    };
    status = a.dtype == kFloat ? run(reinterpret_cast<float*>(values)) : run(reinterpret_cast<double*>(values));
    multiply_by_q(below_diagonal(reflectors), tau.data, Side::left, false, a.from(1, 0));
  } else {
    sterf(a.dtype, n, values, beside.data, &status);
  }
  scale_by(unit, a.dtype, values, n);
  return status;
}

int real_svd(const Matrix& a, const Matrix& u, std::byte* values, const Matrix& vh) {
  if (u.data != nullptr) set_to_identity(u);
  return svd_into_identity(a, u, values, vh);
}

int real_eigen(const Matrix& a, std::byte* values, std::byte* vectors) {
  const auto run = [&]<class T>(T* matrix) {
    return real_eigen_as(matrix, a.rows, reinterpret_cast<std::complex<T>*>(values),
                         reinterpret_cast<std::complex<T>*>(vectors));
  };
  return a.dtype == kFloat ? run(reinterpret_cast<float*>(a.data)) : run(reinterpret_cast<double*>(a.data));
}

}  // namespace wick::lapack
