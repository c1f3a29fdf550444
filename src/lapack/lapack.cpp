// LAPACK's routines over batches, with their workspaces.
#include "lapack/lapack.h"

#include <wick/base/parallel.h>
#include <wick/base/scalar.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>

#include "lapack/matrix.h"
#include "lapack/routine.h"

namespace wick::lapack {
namespace {

// Serves calls of one routine at one size. Asking how much it wants can take longer than a small factorisation.
class Workspace {
 public:
  // Calls f(work, length); the first time, also with a length of -1, which asks.
  template <class F>
  void lend(ScalarType dtype, const F& f) {
    if (!memory_) {
      std::complex<double> answer;
      f(&answer, -1);
      // A float may have rounded the length down.
      length_ = checked_length(Scalar::load(&answer, dtype).cast<double>() * (1 + 0x1p-23));
      memory_.emplace(length_ * static_cast<int64_t>(elementSize(dtype)));
    }
    f(memory_->data(), length_);
  }

 private:
  std::optional<Scratch<std::byte>> memory_;
  int length_ = 0;
};

// Calls f(i), or f(i, workspace), for each matrix of the stack that is written.
template <class F>
void for_each(const Stack& written, const F& f) {
  constexpr int64_t kElementsPerTask = 512;
  const int64_t grain = kElementsPerTask / (int64_t{written.rows} * written.columns + 8) + 1;
  parallel_for(0, written.count, grain, [&](int64_t first, int64_t last) {
    if constexpr (std::is_invocable_v<F, int64_t>) {
      for (int64_t i = first; i < last; ++i) f(i);
    } else {
      Workspace workspace;
      for (int64_t i = first; i < last; ++i) f(i, workspace);
    }
  });
}

// A complex routine takes an array of real workspace where its real twin takes none.
Scratch<double> real_workspace(ScalarType dtype, double length) {
  return Scratch<double>(isComplexType(dtype) ? checked_length(length) : 1);
}

// The position, from 1, of the first element of the diagonal that is bad; or 0.
template <class IsBad>
int find_on_diagonal(const Matrix& a, const IsBad& is_bad) {
  for (int j = 0; j < a.rows; ++j) {
    if (is_bad(Scalar::load(a.at(j, j), a.dtype))) return j + 1;
  }
  return 0;
}

bool suits_condensing(const Stack& a) {
  return !isComplexType(a.dtype) && a.rows >= a.columns && a.columns >= kFewestCondensed;
}

Matrix reflectors_at(const Stack& reflectors, const Stack& tau, int64_t index) {
  return matrix_at(reflectors, index).block(0, 0, reflectors.rows, tau.rows);
}

}  // namespace

void factor_lu(const Stack& a, const Stack& pivots, const Stack& status) {
  for_each(a, [&](int64_t i) { *status.at<int>(i) = factor_lu(matrix_at(a, i), pivots.at<int>(i)); });
}

void factor_cholesky(const Stack& a, Triangle triangle, const Stack& status) {
  for_each(a, [&](int64_t i) {
    int& info = *status.at<int>(i) = factor_cholesky(matrix_at(a, i), triangle);
    // OpenBLAS takes NaN for a positive number.
    if (info == 0)
      info = find_on_diagonal(matrix_at(a, i), [](const Scalar& x) { return std::isnan(x.cast<double>()); });
  });
}

void factor_ldl(const Stack& a, bool hermitian, const Stack& pivots, const Stack& status) {
  static const Routine sytrf("sytrf"), hetrf("sytrf", "hetrf");
  for_each(a, [&](int64_t i, Workspace& workspace) {
    workspace.lend(a.dtype, [&](void* work, int length) {
      (hermitian ? hetrf : sytrf)(a.dtype, 'L', a.rows, a.at(i), a.rows, pivots.at(i), work, length, status.at(i));
    });
  });
}

void factor_qr(const Stack& a, const Stack& tau) {
  for_each(a, [&](int64_t i) { factor_qr(matrix_at(a, i), tau.at(i)); });
}

void solve_lu(const Stack& lu, const Stack& pivots, Form form, const Stack& b) {
  for_each(b, [&](int64_t i) { solve_lu(matrix_at(lu, i), pivots.at<int>(i), form, matrix_at(b, i)); });
}

void solve_cholesky(const Stack& factor, Triangle triangle, const Stack& b) {
  const bool lower = triangle == Triangle::lower;
  solve_triangular(factor, triangle, Side::left, lower ? Form::plain : Form::adjoint, false, b);
  solve_triangular(factor, triangle, Side::left, lower ? Form::adjoint : Form::plain, false, b);
}

void solve_ldl(const Stack& factors, bool hermitian, const Stack& pivots, const Stack& b) {
  for_each(b, [&](int64_t i) { solve_ldl(matrix_at(factors, i), hermitian, pivots.at<int>(i), matrix_at(b, i)); });
}

void solve_triangular(const Stack& a, Triangle triangle, Side side, Form form, bool unit_diagonal, const Stack& b) {
  for_each(b,
           [&](int64_t i) { solve_triangular(matrix_at(a, i), triangle, side, form, unit_diagonal, matrix_at(b, i)); });
}

void invert_lu(const Stack& lu, const Stack& pivots, const Stack& inverse) {
  for_each(inverse, [&](int64_t i) { invert_lu(matrix_at(lu, i), pivots.at<int>(i), matrix_at(inverse, i)); });
}

void invert_cholesky(const Stack& factor, const Stack& inverse, const Stack& status) {
  for_each(inverse, [&](int64_t i) {
    *status.at<int>(i) = find_on_diagonal(matrix_at(factor, i), [](const Scalar& x) { return x.equal(0); });
    invert_cholesky(matrix_at(factor, i), matrix_at(inverse, i));
  });
}

void form_q(const Stack& reflectors, const Stack& tau, const Stack& q) {
  for_each(q, [&](int64_t i) { form_q(reflectors_at(reflectors, tau, i), tau.at(i), matrix_at(q, i)); });
}

void multiply_by_q(const Stack& reflectors, const Stack& tau, Side side, bool adjoint, const Stack& b) {
  for_each(b, [&](int64_t i) {
    multiply_by_q(reflectors_at(reflectors, tau, i), tau.at(i), side, adjoint, matrix_at(b, i));
  });
}

void hermitian_eigen(const Stack& a, Triangle triangle, bool wants_vectors, const Stack& values, const Stack& status) {
  if (suits_condensing(a)) {
    return for_each(a, [&](int64_t i) {
      *status.at<int>(i) = symmetric_eigen(matrix_at(a, i), triangle, wants_vectors, values.at(i));
    });
  }
  static const Routine syevd("syevd", "heevd");
  const int n = a.rows, integer_length = checked_length(5.0 * n + 3);
  const int real_length = checked_length(wants_vectors ? (2.0 * n + 6) * n + 1 : n);
  const char job = wants_vectors ? 'V' : 'N';
  for_each(a, [&](int64_t i, Workspace& workspace) {
    const Scratch<int> integers(integer_length);
    const Scratch<double> reals = real_workspace(a.dtype, real_length);
    workspace.lend(a.dtype, [&](void* work, int length) {
      const auto call = [&](const auto&... rest) {
        syevd(a.dtype, job, letter(triangle), n, a.at(i), n, values.at(i), work, length, rest..., integers.data(),
              integer_length, status.at(i));
      };
      isComplexType(a.dtype) ? call(reals.data(), real_length) : call();
    });
  });
}

void eigen(const Stack& a, const Stack& values, const Stack& vectors, const Stack& status) {
  if (!isComplexType(a.dtype)) {
    return for_each(a, [&](int64_t i) {
      *status.at<int>(i) = real_eigen(matrix_at(a, i), values.at(i), matrix_at(vectors, i).data);
    });
  }
  static const Routine geev("geev");
  const int n = a.rows;
  for_each(a, [&](int64_t i, Workspace& workspace) {
    const Scratch<double> reals = real_workspace(a.dtype, 2.0 * n);
    workspace.lend(a.dtype, [&](void* work, int length) {
      geev(a.dtype, 'N', vectors.data != nullptr ? 'V' : 'N', n, a.at(i), n, values.at(i), vectors.at(i), 1,
           vectors.at(i), n, work, length, reals.data(), status.at(i));
    });
  });
}

void svd(const Stack& a, const Stack& u, const Stack& values, const Stack& vh, const Stack& status) {
  if (suits_condensing(a)) {
    return for_each(a, [&](int64_t i) {
      *status.at<int>(i) = real_svd(matrix_at(a, i), matrix_at(u, i), values.at(i), matrix_at(vh, i));
    });
  }
  static const Routine gesdd("gesdd");
  const int m = a.rows, n = a.columns;
  const double k = std::min(m, n);
  const char job = u.data == nullptr ? 'N' : u.columns == m && vh.rows == n ? 'A' : 'S';
  const int real_length =
      checked_length(job == 'N' ? 7 * k : k * std::max(5 * k + 7, 2.0 * std::max(m, n) + 2 * k + 1));
  for_each(a, [&](int64_t i, Workspace& workspace) {
    const Scratch<int> integers(checked_length(8 * k));
    const Scratch<double> reals = real_workspace(a.dtype, real_length);
    workspace.lend(a.dtype, [&](void* work, int length) {
      const auto call = [&](const auto&... rest) {
        gesdd(a.dtype, job, m, n, a.at(i), m, values.at(i), u.at(i), u.rows, vh.at(i), vh.rows, work, length, rest...,
              integers.data(), status.at(i));
      };
      isComplexType(a.dtype) ? call(reals.data()) : call();
    });
  });
}

void least_squares(Driver driver, const Stack& a, const Stack& b, double rcond, const Stack& ranks,
                   const Stack& singular_values, const Stack& status) {
  static const Routine gels("gels"), gelsy("gelsy"), gelsd("gelsd"), gelss("gelss");
  const int m = a.rows, n = a.columns;
  double threshold = 0;
  Scalar(rcond).store(&threshold, toRealValueType(a.dtype));
  // Enough for gelsd, which wants the most. Its tree has fewer than `levels` levels, and leaves of 25 rows.
  const double k = std::min(m, n), levels = static_cast<double>(std::bit_width(static_cast<unsigned>(k)));
  const int integer_length = checked_length((3 * levels + 11) * k + n);
  const double real_length = (8 * levels + 60) * k + (n + 77.0) * (b.columns + 2.0) + 26 * 26;
  const bool tries_qr = driver <= Driver::gelsy && m >= n && n >= kFewestCondensed;
  for_each(a, [&](int64_t i, Workspace& workspace) {
    if (tries_qr && fit_by_qr(matrix_at(a, i), matrix_at(b, i), driver == Driver::gels ? 0 : rcond)) {
      *ranks.at<int>(i) = n;
      return;
    }
    const Scratch<int> integers(integer_length);
    const Scratch<double> reals = real_workspace(a.dtype, real_length);
    workspace.lend(a.dtype, [&](void* work, int length) {
      if (driver == Driver::gels) {
        return gels(a.dtype, 'N', m, n, b.columns, a.at(i), m, b.at(i), b.rows, work, length, status.at(i));
      }
      std::fill_n(integers.data(), n, 0);  // For gelsy, every column may be moved.
      const Routine& routine = driver == Driver::gelsy ? gelsy : driver == Driver::gelsd ? gelsd : gelss;
      void* const by_product = driver == Driver::gelsy ? static_cast<void*>(integers.data()) : singular_values.at(i);
      const auto call = [&](const auto&... rest) {
        routine(a.dtype, m, n, b.columns, a.at(i), m, b.at(i), b.rows, by_product, &threshold, ranks.at(i), work,
                length, rest..., status.at(i));
      };
      if (driver == Driver::gelsd) {
        isComplexType(a.dtype) ? call(reals.data(), integers.data()) : call(integers.data());
      } else {
        isComplexType(a.dtype) ? call(reals.data()) : call();
      }
    });
  });
}

}  // namespace wick::lapack
