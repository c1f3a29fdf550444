// Factorising and solving in blocks, each of which is a few products and calls of LAPACK on one thread.
#include <wick/base/parallel.h>
#include <wick/base/scalar.h>

#include <atomic>
#include <cmath>
#include <cstring>
#include <thread>

#include "base/arithmetic.h"
#include "cpu/gemm.h"
#include "lapack/matrix.h"
#include "lapack/routine.h"

namespace wick::lapack {
namespace {

// In multiplications. Less is not worth sharing.
constexpr double kLeastSharedWork = 1 << 18;

// Room for a number of any dtype. A routine that wants only the real part finds it first.
std::complex<double> number(double value, ScalarType dtype) {
  std::complex<double> room;
  Scalar(value).store(&room, dtype);
  return room;
}

void copy(const Matrix& to, const Matrix& from) {
  for (int j = 0; j < from.columns; ++j)
    std::memcpy(to.at(0, j), from.at(0, j), static_cast<size_t>(from.rows * from.itemsize()));
}

// The factors are given as they are stored. wick's own product cannot conjugate them.
void subtract_product(const Matrix& c, const Matrix& a, Form form_of_a, const Matrix& b, Form form_of_b) {
  static const Routine gemm("gemm");
  const int depth = form_of_a == Form::plain ? a.columns : a.rows;
  if (isComplexType(c.dtype)) {
    const std::complex<double> minus_one = number(-1, c.dtype), one = number(1, c.dtype);
    return gemm(c.dtype, letter(form_of_a), letter(form_of_b), c.rows, c.columns, depth, &minus_one, a.data, a.stride,
                b.data, b.stride, &one, c.data, c.stride);
  }
  const auto turned = [](const Matrix& of, Form form) {
    const Matrices transpose{of.data, of.dtype, of.stride, 1};
    return form == Form::plain ? transpose : transpose.transposed();
  };
  const Matrices result = turned(c, Form::plain);
  cpu::gemm_serial({c.columns, c.rows, depth, 1, 1, result, turned(b, form_of_b), turned(a, form_of_a), result, -1});
}

// A large triangle is two smaller ones and a product, which runs faster than the BLAS's substitution.
void substitute(const Matrix& a, Triangle triangle, Side side, Form form, bool unit_diagonal, const Matrix& b) {
  constexpr int kLargestLeaf = 64, kUnit = 16;
  static const Routine trsm("trsm"), trsv("trsv");
  const bool left = side == Side::left, lower = triangle == Triangle::lower;
  const int n = left ? b.rows : b.columns, vectors = left ? b.columns : b.rows;
  const char diagonal = unit_diagonal ? 'U' : 'N';
  if (left && vectors == 1)
    return trsv(b.dtype, letter(triangle), letter(form), diagonal, n, a.data, a.stride, b.data, 1);
  if (n <= kLargestLeaf || vectors < kUnit) {
    const std::complex<double> one = number(1, b.dtype);
    return trsm(b.dtype, letter(side), letter(triangle), letter(form), diagonal, b.rows, b.columns, &one, a.data,
                a.stride, b.data, b.stride);
  }
  const int half = static_cast<int>(round_up(n / 2, kUnit));
  const Matrix triangles[] = {a, a.from(half, half)};
  const Matrix parts[] = {left ? b.block(0, 0, half, vectors) : b.block(0, 0, vectors, half),
                          left ? b.from(half, 0) : b.from(0, half)};
  const Matrix between = lower ? a.block(half, 0, n - half, half) : a.block(0, half, half, n - half);
  const int first = (lower == (form == Form::plain)) == left ? 0 : 1, second = 1 - first;
  substitute(triangles[first], triangle, side, form, unit_diagonal, parts[first]);
  left ? subtract_product(parts[second], between, form, parts[first], Form::plain)
       : subtract_product(parts[second], parts[first], Form::plain, between, form);
  substitute(triangles[second], triangle, side, form, unit_diagonal, parts[second]);
}

// The pivots count from 1.
void swap_rows(const Matrix& a, const int* pivots, int begin, int end, bool backwards = false) {
  static const Routine laswp("laswp");
  laswp(a.dtype, a.columns, a.data, a.stride, begin + 1, end, pivots, backwards ? -1 : 1);
}

char form_of_q(bool adjoint, ScalarType dtype) {
  return letter(!adjoint ? Form::plain : isComplexType(dtype) ? Form::adjoint : Form::transposed);
}

// Finds the triangle that joins the reflectors in the columns of `v`.
void join(const Matrix& v, const std::byte* tau, const Matrix& t) {
  static const Routine larft("larft");
  larft(v.dtype, 'F', 'C', v.rows, v.columns, v.data, v.stride, tau, t.data, t.stride);
}

// Applies the reflectors in the columns of `v` at once, given the triangle `t` that joins them. `work` has as many
// elements as there are reflectors, for each vector of `b`.
void reflect(const Matrix& v, const Matrix& t, Side side, bool adjoint, const Matrix& b, std::byte* work) {
  static const Routine larfb("larfb");
  larfb(b.dtype, letter(side), form_of_q(adjoint, b.dtype), 'F', 'C', b.rows, b.columns, v.columns, v.data, v.stride,
        t.data, t.stride, b.data, b.stride, work, side == Side::left ? b.columns : b.rows);
}

// A length, cut into blocks of one width but for the last.
struct Blocks {
  int length, width;

  int count() const { return static_cast<int>(ceil_div(length, width)); }
  int start(int block) const { return block * width; }
  int size(int block) const { return std::min(width, length - start(block)); }
};

// Wider panels make quicker products, but fewer tasks and more work outside the products.
Blocks panels_of(int length) { return {length, length < 512 ? 32 : length < 2048 ? 64 : 128}; }

// Calls f(0), f(1) and so on. They start in that order, so each may wait for those before it.
template <class F>
void in_turn(int count, double work, const F& f) {
  std::atomic<int> next = 0;
  parallel_for(0, count, work < kLeastSharedWork ? count : 1, [&](int64_t, int64_t) {
    for (int task = next++; task < count; task = next++) f(task);
  });
}

// A task takes one block of columns through the updates by each panel on its left, and then factorises it if it is a
// panel itself. Only its last updates can have to wait, so the threads never meet at a barrier. If one throws,
// the others stop waiting for it.
template <class Update, class Factor>
void factor_by_panels(const Matrix& a, const Blocks& panels, const Update& update, const Factor& factor) {
  constexpr int kMostYields = 400;  // Before a thread sleeps, which frees its core for the one that it waits for.
  const Blocks blocks{a.columns, panels.width};
  std::atomic<int> finished = 0;
  const auto run = [&](int j) {
    const Matrix block = a.block(0, blocks.start(j), a.rows, blocks.size(j));
    for (int k = 0; k < std::min(j, panels.count()); ++k) {
      for (int yields = 0; finished == k; ++yields) yields < kMostYields ? std::this_thread::yield() : finished.wait(k);
      if (finished < 0) return;
      update(k, blocks.start(j), block);
    }
    if (j >= panels.count()) return;
    factor(j, block.from(panels.start(j), 0));
    ++finished;
  };
  in_turn(blocks.count(), 1.0 * a.rows * a.columns * panels.length / 3, [&](int j) {
    try {
      run(j);
    } catch (...) {
      finished = INT_MIN;
      finished.notify_all();
      throw;
    }
    finished.notify_all();
  });
}

// Calls f(first, part) on blocks of the vectors of `b`: its columns if it is multiplied from the left, else its rows.
template <class F>
void for_vectors(const Matrix& b, Side side, const F& f, bool from_the_last = false) {
  constexpr int kUsualWidth = 128, kLeastWidth = 16;
  const bool left = side == Side::left;
  const int count = left ? b.columns : b.rows;
  const double length = left ? b.rows : b.columns, work = length * length * count;
  if (work < kLeastSharedWork || count <= kLeastWidth) return f(0, b);
  const int64_t parts = round_up(ceil_div(count, kUsualWidth), 2);
  const Blocks blocks{count, static_cast<int>(round_up(ceil_div(count, parts), kLeastWidth / 2))};
  in_turn(blocks.count(), work, [&](int task) {
    const int j = from_the_last ? blocks.count() - 1 - task : task, first = blocks.start(j), size = blocks.size(j);
    f(first, left ? b.block(0, first, b.rows, size) : b.block(first, 0, size, b.columns));
  });
}

// If `b` is the identity, each panel finds nothing to do in the columns before it.
void reflect_by_panels(const Matrix& reflectors, const std::byte* tau, Side side, bool adjoint, const Matrix& b,
                       bool is_identity) {
  const bool left = side == Side::left;
  const Blocks panels = panels_of(reflectors.columns);
  const Temporary joints(b.dtype, panels.width, panels.length);
  const auto panel = [&](int k) {
    return reflectors.block(panels.start(k), panels.start(k), reflectors.rows - panels.start(k), panels.size(k));
  };
  in_turn(panels.count(), 1.0 * reflectors.rows * panels.length * panels.width,
          [&](int k) { join(panel(k), tau + panels.start(k) * b.itemsize(), joints.from(0, panels.start(k))); });
  const auto reflect_part = [&](int first, const Matrix& part) {
    const Temporary work(b.dtype, left ? part.columns : part.rows, panels.width);
    for (int step = 0; step < panels.count(); ++step) {
      const int k = left == adjoint ? step : panels.count() - 1 - step, start = panels.start(k);
      const int skipped = is_identity ? std::max(start - first, 0) : 0;
      if (skipped >= part.columns) continue;
      reflect(panel(k), joints.from(0, start), side, adjoint, left ? part.from(start, skipped) : part.from(0, start),
              work.data);
    }
  };
  for_vectors(b, side, reflect_part, true);
}

// Fewer reflectors or vectors than this do not repay joining the reflectors.
constexpr int kFewestToJoin = 24;

}  // namespace

void set_to_identity(const Matrix& a) {
  static const Routine laset("laset");
  const std::complex<double> zero, one = number(1, a.dtype);
  laset(a.dtype, 'A', a.rows, a.columns, &zero, &one, a.data, a.stride);
}

int factor_lu(const Matrix& a, int* pivots) {
  constexpr int kFewestBlocked = 192;
  static const Routine getrf("getrf");
  const Blocks panels = panels_of(std::min(a.rows, a.columns));
  int status = 0;
  if (panels.length < kFewestBlocked) {
    getrf(a.dtype, a.rows, a.columns, a.data, a.stride, pivots, &status);
    return status;
  }
  const auto update = [&](int k, int, const Matrix& block) {
    const int start = panels.start(k), size = panels.size(k), end = start + size;
    const Matrix top = block.block(start, 0, size, block.columns);
    swap_rows(block, pivots, start, end);
    substitute(a.from(start, start), Triangle::lower, Side::left, Form::plain, true, top);
    if (end < a.rows)
      subtract_product(block.from(end, 0), a.block(end, start, a.rows - end, size), Form::plain, top, Form::plain);
  };
  factor_by_panels(a, panels, update, [&](int k, const Matrix& panel) {
    const int start = panels.start(k);
    int found = 0;
    getrf(a.dtype, panel.rows, panel.columns, panel.data, panel.stride, pivots + start, &found);
    for (int i = 0; i < panels.size(k); ++i) pivots[start + i] += start;
    if (status == 0 && found != 0) status = start + found;
  });
  in_turn(panels.count() - 1, kLeastSharedWork, [&](int k) {
    swap_rows(a.block(0, panels.start(k), a.rows, panels.width), pivots, panels.start(k + 1), panels.length);
  });
  return status;
}

int factor_cholesky(const Matrix& a, Triangle triangle) {
  constexpr int kFewestBlocked = 320;
  static const Routine potrf("potrf"), herk("syrk", "herk");
  const Blocks panels = panels_of(a.rows);
  int status = 0;
  if (a.rows < kFewestBlocked) {
    potrf(a.dtype, letter(triangle), a.rows, a.data, a.stride, &status);
    return status;
  }
  const bool lower = triangle == Triangle::lower;
  const auto part = [&](int i, int j, int rows, int columns) {
    return lower ? a.block(i, j, rows, columns) : a.block(j, i, columns, rows);
  };
  const std::complex<double> minus_one = number(-1, a.dtype), one = number(1, a.dtype);
  std::atomic<int> sound_panels = panels.count();
  const auto update = [&](int k, int start, const Matrix& block) {
    if (k >= sound_panels) return;
    const int size = block.columns, end = start + size, depth = panels.size(k);
    const Matrix top = part(start, panels.start(k), size, depth);
    herk(a.dtype, letter(triangle), lower ? 'N' : 'C', size, depth, &minus_one, top.data, a.stride, &one,
         a.at(start, start), a.stride);
    if (end == a.rows) return;
    const Matrix rest = part(end, panels.start(k), a.rows - end, depth), target = part(end, start, a.rows - end, size);
    lower ? subtract_product(target, rest, Form::plain, top, Form::adjoint)
          : subtract_product(target, top, Form::adjoint, rest, Form::plain);
  };
  factor_by_panels(a, panels, update, [&](int k, const Matrix& panel) {
    if (status != 0) return;
    const int start = panels.start(k), end = start + panel.columns;
    potrf(a.dtype, letter(triangle), panel.columns, panel.data, panel.stride, &status);
    if (status != 0) {
      status += start, sound_panels = k;
    } else if (end < a.rows) {
      substitute(panel, triangle, lower ? Side::right : Side::left, Form::adjoint, false,
                 part(end, start, a.rows - end, panel.columns));
    }
  });
  return status;
}

void factor_qr(const Matrix& a, std::byte* tau) {
  constexpr int kMostUnblockedBytes = 48 << 10, kStrip = 16;
  static const Routine geqr2("geqr2");
  const Blocks panels = panels_of(std::min(a.rows, a.columns));
  const Temporary work(a.dtype, panels.width, a.columns);
  int info = 0;
  if (int64_t{a.rows} * a.columns <= kMostUnblockedBytes / a.itemsize())
    return geqr2(a.dtype, a.rows, a.columns, a.data, a.stride, tau, work.data, &info);
  const Temporary joints(a.dtype, panels.width, panels.length);
  const auto update = [&](int k, int first, const Matrix& block) {
    const int start = panels.start(k);
    reflect(a.block(start, start, a.rows - start, panels.size(k)), joints.from(0, start), Side::left, true,
            block.from(start, 0), work.at(0, first));
  };
  factor_by_panels(a, panels, update, [&](int k, const Matrix& panel) {
    const int start = panels.start(k), size = panels.size(k);
    const Matrix t = joints.from(0, start);
    for (int j = 0; j < size; j += kStrip) {
      const Matrix strip = panel.block(j, j, panel.rows - j, std::min(kStrip, size - j));
      geqr2(a.dtype, strip.rows, strip.columns, strip.data, strip.stride, tau + (start + j) * a.itemsize(),
            work.at(0, start), &info);
      if (j + strip.columns == panel.columns) break;
      join(strip, tau + (start + j) * a.itemsize(), t);
      reflect(strip, t, Side::left, true, panel.from(j, j + strip.columns), work.at(0, start));
    }
    if (start + panel.columns < a.columns) join(panel.block(0, 0, panel.rows, size), tau + start * a.itemsize(), t);
  });
}

void solve_lu(const Matrix& lu, const int* pivots, Form form, const Matrix& b) {
  const bool plain = form == Form::plain;
  for_vectors(b, Side::left, [&](int, const Matrix& part) {
    if (plain) swap_rows(part, pivots, 0, b.rows);
    for (const bool lower : {plain, !plain})
      substitute(lu, lower ? Triangle::lower : Triangle::upper, Side::left, form, lower, part);
    if (!plain) swap_rows(part, pivots, 0, b.rows, true);
  });
}

void solve_ldl(const Matrix& factors, bool hermitian, const int* pivots, const Matrix& b) {
  static const Routine sytrs("sytrs"), hetrs("sytrs", "hetrs"), sytrs2("sytrs2"), hetrs2("sytrs2", "hetrs2");
  const int n = b.rows;
  for_vectors(b, Side::left, [&](int, const Matrix& part) {
    int info = 0;
    if (std::min(n, 2 * part.columns) < 16) {
      return (hermitian ? hetrs : sytrs)(b.dtype, 'L', n, part.columns, factors.data, factors.stride, pivots, part.data,
                                         part.stride, &info);
    }
    // The form that solves with whole triangles rearranges the factors meanwhile.
    const Temporary own(b.dtype, n, n + 1);
    copy(own, factors);
    (hermitian ? hetrs2 : sytrs2)(b.dtype, 'L', n, part.columns, own.data, own.stride, pivots, part.data, part.stride,
                                  own.at(0, n), &info);
  });
}

void solve_triangular(const Matrix& a, Triangle triangle, Side side, Form form, bool unit_diagonal, const Matrix& b) {
  for_vectors(b, side, [&](int, const Matrix& part) { substitute(a, triangle, side, form, unit_diagonal, part); });
}

// The inverse of L is zero above its diagonal, which spares a third of the work.
void invert_lu(const Matrix& lu, const int* pivots, const Matrix& inverse) {
  for_vectors(inverse, Side::left, [&](int first, const Matrix& part) {
    std::memset(part.data, 0, static_cast<size_t>(part.at(0, part.columns) - part.data));
    set_to_identity(part.block(first, 0, part.columns, part.columns));
    substitute(lu.from(first, first), Triangle::lower, Side::left, Form::plain, true, part.from(first, 0));
    substitute(lu, Triangle::upper, Side::left, Form::plain, false, part);
  });
  for (int j = lu.rows; j-- > 0;) {
    if (pivots[j] != j + 1) std::swap_ranges(inverse.at(0, j), inverse.at(lu.rows, j), inverse.at(0, pivots[j] - 1));
  }
}

// From the diagonal down, a column of the inverse depends only on the part of the factor from there on.
void invert_cholesky(const Matrix& factor, const Matrix& inverse) {
  const Blocks blocks{factor.rows, panels_of(factor.rows).width * (factor.rows < 192 ? 1 : 2)};
  in_turn(blocks.count(), std::pow(factor.rows, 3) / 2, [&](int j) {
    const int first = blocks.start(j);
    const Matrix part = inverse.block(first, first, factor.rows - first, blocks.size(j));
    set_to_identity(part);
    for (const Form form : {Form::plain, Form::adjoint})
      substitute(factor.from(first, first), Triangle::lower, Side::left, form, false, part);
  });
}

void form_q(const Matrix& reflectors, const std::byte* tau, const Matrix& q) {
  static const Routine org2r("org2r", "ung2r");
  if (reflectors.columns >= kFewestToJoin && q.rows >= 2 * kFewestToJoin) {
    set_to_identity(q);
    return reflect_by_panels(reflectors, tau, Side::left, false, q, true);
  }
  const Temporary work(q.dtype, q.columns, 1);
  int info = 0;
  copy(q, reflectors);
  org2r(q.dtype, q.rows, q.columns, reflectors.columns, q.data, q.stride, tau, work.data, &info);
}

void multiply_by_q(const Matrix& reflectors, const std::byte* tau, Side side, bool adjoint, const Matrix& b) {
  static const Routine orm2r("orm2r", "unm2r");
  const int vectors = side == Side::left ? b.columns : b.rows;
  if (std::min(reflectors.columns, 3 * vectors) >= kFewestToJoin)
    return reflect_by_panels(reflectors, tau, side, adjoint, b, false);
  const Temporary work(b.dtype, vectors, 1);
  int info = 0;
  orm2r(b.dtype, letter(side), form_of_q(adjoint, b.dtype), b.rows, b.columns, reflectors.columns, reflectors.data,
        reflectors.stride, tau, b.data, b.stride, work.data, &info);
}

bool fit_by_qr(const Matrix& a, const Matrix& b, double rcond) {
  constexpr double kMargin = 8;  // The estimates below may be a few times too hopeful.
  static const Routine trcon("trcon");
  const int n = a.columns;
  const ScalarType real = toRealValueType(a.dtype);
  const Temporary factors(a.dtype, a.rows, n), tau(a.dtype, n, 1);
  copy(factors, a);
  factor_qr(factors, tau.data);
  // The condition in the 2-norm is at most the geometric mean of those in these two norms.
  double reciprocals[2] = {};
  in_turn(2, 16.0 * n * n, [&](int norm) {
    const Temporary work(a.dtype, n, 4);
    double found = 0;
    int info = 0;
    trcon(a.dtype, norm == 0 ? '1' : 'I', 'U', 'N', n, factors.data, factors.stride, &found, work.data, work.at(0, 3),
          &info);
    reciprocals[norm] = Scalar::load(&found, real).cast<double>();
  });
  const double least = kMargin * std::max(rcond, real == kFloat ? 0x1p-23 : 0x1p-52);
  if (!(reciprocals[0] * reciprocals[1] > least * least)) return false;
  multiply_by_q(factors, tau.data, Side::left, true, b);
  solve_triangular(factors, Triangle::upper, Side::left, Form::plain, false, b.block(0, 0, n, b.columns));
  return true;
}

}  // namespace wick::lapack
