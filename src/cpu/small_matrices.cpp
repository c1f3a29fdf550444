// Small factorisations on as many matrices at once as a vector has lanes. Choices are made by masks, lane by lane.
#include "cpu/small_matrices.h"

#include <wick/base/parallel.h>

#include <algorithm>
#include <atomic>

#include "base/arithmetic.h"
#include "core/host_memory.h"
#include "cpu/tile.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/small_matrices.cpp"
#include <hwy/foreach_target.h>

#include "cpu/complex-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wick::cpu::HWY_NAMESPACE {
namespace {

// Z is one element of each matrix: a Pack or a ComplexPack.
template <class Z>
using Real = Pack<typename Z::Element>;
template <class Z>
using Mask = PackMask<typename Z::Element>;
template <class Z>
constexpr bool kIsComplex = !std::is_same_v<Z, Real<Z>>;

template <class Z>
WICK_FN Z from_real(Real<Z> x) {
  if constexpr (kIsComplex<Z>) {
    return {x, 0};
  } else {
    return x;
  }
}
template <class Z>
WICK_FN Real<Z> real_part(Z z) {
  if constexpr (kIsComplex<Z>) {
    return z.re;
  } else {
    return z;
  }
}
template <class Z>
WICK_FN Z conjugated(Z z) {
  if constexpr (kIsComplex<Z>) {
    return conjugate(z);
  } else {
    return z;
  }
}
template <class Z>
WICK_FN Real<Z> squared_modulus(Z z) {
  if constexpr (kIsComplex<Z>) {
    return z.re * z.re + z.im * z.im;
  } else {
    return z * z;
  }
}
// LAPACK's cheap stand-in for the modulus.
template <class Z>
WICK_FN Real<Z> magnitude(Z z) {
  if constexpr (kIsComplex<Z>) {
    return abs(z.re) + abs(z.im);
  } else {
    return abs(z);
  }
}

// A power of two near x. Numbers are divided by it, which is exact, so that their squares stay in range.
template <class T>
WICK_FN Pack<T> unit_near(Pack<T> x) {
  constexpr T kLeast = std::numeric_limits<T>::min();
  return hn::Min(hn::Max((x & infinity<Pack<T>>()).raw, Pack<T>(kLeast).raw), Pack<T>(1 / kLeast).raw);
}

template <class Z>
void divide(Z* x, int64_t count, int64_t step, Z divisor) {
  if constexpr (kIsComplex<Z>) {
    const Real<Z> scale = 1 / unit_near(magnitude(divisor));
    const Z scaled = divisor * scale, inverse = conjugate(scaled) * (1 / squared_modulus(scaled));
    for (int64_t i = 0; i < count; ++i) x[i * step] = x[i * step] * scale * inverse;
  } else {
    for (int64_t i = 0; i < count; ++i) x[i * step] = x[i * step] / divisor;
  }
}

template <class Z>
WICK_FN void subtract_multiple(Z* y, const Z* x, int64_t count, Z factor) {
  for (int64_t i = 0; i < count; ++i) y[i] = y[i] - x[i] * factor;
}

template <class Z>
WICK_FN Z inner_product(const Z* x, const Z* y, int64_t count) {
  Z sum = from_real<Z>(0);
  for (int64_t i = 0; i < count; ++i) sum = sum + conjugated(x[i]) * y[i];
  return sum;
}

template <class Z>
WICK_FN Real<Z> largest_of(const Z* x, int64_t count) {
  Real<Z> most = 0;
  for (int64_t i = 0; i < count; ++i) most = maximum(most, magnitude(x[i]));
  return most;
}

template <class Z>
WICK_FN void swap_where(Mask<Z> mask, Z* x, Z* y, int64_t count, int64_t step) {
  for (int64_t i = 0; i < count * step; i += step) {
    const Z first = x[i], second = y[i];
    x[i] = where(mask, second, first);
    y[i] = where(mask, first, second);
  }
}

// Dense and column-major.
template <class Z>
struct Matrix {
  Z* data;
  int64_t rows, columns;

  WICK_FN Z& operator()(int64_t i, int64_t j) const { return data[i + j * rows]; }
  WICK_FN Z* column(int64_t j) const { return data + j * rows; }
  WICK_FN int64_t size() const { return rows * columns; }
};

// Pivots count from 1, and are held as floating numbers, as statuses are.
template <class Z>
void swap_rows(Matrix<Z> a, int64_t k, Real<Z> pivot) {
  for (int64_t i = 0; i < a.rows; ++i) {
    const Mask<Z> chosen = pivot == i + 1;
    if (i != k && any_true(chosen)) swap_where(chosen, &a(k, 0), &a(i, 0), a.columns, a.rows);
  }
}

template <class Z>
Real<Z> factor_lu(Matrix<Z> a, Real<Z>* pivots) {
  Real<Z> status = 0;
  for (int64_t k = 0; k < std::min(a.rows, a.columns); ++k) {
    Real<Z> best = k + 1, most = magnitude(a(k, k));
    for (int64_t i = k + 1; i < a.rows; ++i) {
      const Mask<Z> is_larger = magnitude(a(i, k)) > most;
      best = where(is_larger, Real<Z>(i + 1), best);
      most = where(is_larger, magnitude(a(i, k)), most);
    }
    pivots[k] = best;
    swap_rows(a, k, best);
    status = where((most == 0) & (status == 0), Real<Z>(k + 1), status);
    const int64_t below = a.rows - k - 1;
    divide(&a(k + 1, k), below, 1, where(most == 0, from_real<Z>(1), a(k, k)));
    for (int64_t j = k + 1; j < a.columns; ++j) subtract_multiple(&a(k + 1, j), &a(k + 1, k), below, a(k, j));
  }
  return status;
}

template <class Z>
void substitute(Matrix<Z> a, bool upper, bool unit_diagonal, Matrix<Z> b) {
  for (int64_t step = 0; step < a.rows; ++step) {
    const int64_t k = upper ? a.rows - 1 - step : step, first = upper ? 0 : k + 1, count = a.rows - 1 - step;
    if (!unit_diagonal) divide(&b(k, 0), b.columns, b.rows, a(k, k));
    for (int64_t j = 0; j < b.columns; ++j) subtract_multiple(&b(first, j), &a(first, k), count, b(k, j));
  }
}

template <class Z>
void solve_lu(Matrix<Z> factors, const Real<Z>* pivots, bool transposed, Matrix<Z> b) {
  for (int64_t k = 0; !transposed && k < b.rows; ++k) swap_rows(b, k, pivots[k]);
  substitute(factors, false, !transposed, b);
  substitute(factors, true, transposed, b);
  for (int64_t k = b.rows - 1; transposed && k >= 0; --k) swap_rows(b, k, pivots[k]);
}

// A matrix that breaks down keeps the rest of its elements.
template <class Z>
Real<Z> factor_cholesky(Matrix<Z> a) {
  Real<Z> status = 0;
  Z rest[kLargestSmallMatrix];
  for (int64_t j = 0; j < a.rows; ++j) {
    const int64_t count = a.rows - j;
    for (int64_t i = 0; i < j; ++i) a(i, j) = from_real<Z>(0);
    for (int64_t i = j; i < a.rows; ++i) rest[i] = a(i, j);
    for (int64_t k = 0; k < j; ++k) subtract_multiple(rest + j, &a(j, k), count, conjugated(a(j, k)));
    const Real<Z> square = real_part(rest[j]), root = sqrt(square), inverse = 1 / root;
    const Mask<Z> was_sound = status == 0, is_sound = was_sound & (square > 0);
    status = where(was_sound ^ is_sound, Real<Z>(j + 1), status);
    a(j, j) = where(was_sound, from_real<Z>(where(is_sound, root, square)), a(j, j));
    for (int64_t i = j + 1; i < a.rows; ++i) a(i, j) = where(is_sound, rest[i] * inverse, a(i, j));
  }
  return status;
}

template <class Z>
Real<Z> first_zero_of_diagonal(Matrix<Z> a) {
  Real<Z> status = 0;
  for (int64_t k = a.rows - 1; k >= 0; --k) status = where(magnitude(a(k, k)) == 0, Real<Z>(k + 1), status);
  return status;
}

// Makes a Hermitian matrix of one triangle.
template <class Z>
void mirror(Matrix<Z> a, bool upper) {
  for (int64_t j = 0; j < a.rows; ++j) {
    a(j, j) = from_real<Z>(real_part(a(j, j)));
    for (int64_t i = 0; i < j; ++i) (upper ? a(j, i) : a(i, j)) = conjugated(upper ? a(i, j) : a(j, i));
  }
}

// Multiplies the columns of b from `first` on by I - tau v v^H. At row k, v is 1, and `v` holds what is below that.
template <class Z>
void reflect(const Z* v, int64_t k, Z tau, Matrix<Z> b, int64_t first) {
  const int64_t below = b.rows - k - 1;
  for (int64_t j = first; j < b.columns; ++j) {
    const Z factor = tau * (b(k, j) + inner_product(v, &b(k + 1, j), below));
    b(k, j) = b(k, j) - factor;
    subtract_multiple(&b(k + 1, j), v, below, factor);
  }
}

// Finds the reflector that leaves only a real first element. That and the tail of v replace x, and tau is returned.
template <class Z>
Z make_reflector(Z* x, int64_t count) {
  const Z head = x[0];
  const Real<Z> tail = largest_of(x + 1, count - 1), unit = unit_near(maximum(tail, magnitude(head)));
  Mask<Z> is_done = tail == 0;
  if constexpr (kIsComplex<Z>) is_done = is_done & (head.im == 0);
  const Real<Z> scale = 1 / unit;
  for (int64_t i = 0; i < count; ++i) x[i] = x[i] * scale;
  const Real<Z> length = copysign(sqrt(real_part(inner_product(x, x, count))), real_part(head));
  const Z divisor = x[0] + from_real<Z>(length);
  divide(x + 1, count - 1, 1, where(is_done, from_real<Z>(1), divisor));
  x[0] = where(is_done, head, from_real<Z>(-length * unit));
  return where(is_done, from_real<Z>(0), divisor * (1 / length));
}

template <class Z>
void factor_qr(Matrix<Z> a, Z* tau) {
  for (int64_t k = 0; k < std::min(a.rows, a.columns); ++k) {
    tau[k] = make_reflector(&a(k, k), a.rows - k);
    reflect(&a(k + 1, k), k, conjugated(tau[k]), a, k + 1);
  }
}

template <class Z>
void multiply_by_q(Matrix<Z> reflectors, Matrix<Z> tau, bool adjoint, Matrix<Z> b, bool is_identity) {
  for (int64_t step = 0; step < tau.rows; ++step) {
    const int64_t k = adjoint ? step : tau.rows - 1 - step;
    reflect(&reflectors(k + 1, k), k, adjoint ? conjugated(tau(k, 0)) : tau(k, 0), b, is_identity ? k : 0);
  }
}

// The iterations see the largest element at about this size, so that fourth powers of all that matters are normal.
constexpr double kWorkingSize = 0x1p20;
template <class T>
constexpr double kEpsilon = std::numeric_limits<T>::epsilon();
template <class T>
constexpr double kNoise = kWorkingSize* kEpsilon<T> / 1024;

// Brings the elements to the working size, and gives the unit that they had. It is NaN if any is not finite.
template <class Z>
Real<Z> rescale(Matrix<Z> a) {
  const Real<Z> unit = unit_near(largest_of(a.data, a.size())), scale = 1 / unit;
  Real<Z> zero = 0;
  for (Z* z = a.data; z < a.data + a.size(); ++z) {
    *z = *z * scale * Real<Z>(kWorkingSize);
    zero = zero + magnitude(*z) * 0;
  }
  return unit + zero;
}

// Reflects a Hermitian matrix to a real one with three diagonals. The reflectors go below them.
template <class Z>
void tridiagonalize(Matrix<Z> a, Real<Z>* diagonal, Real<Z>* beside, Z* tau) {
  const int64_t n = a.rows;
  Z w[kLargestSmallMatrix];
  for (int64_t k = 0; k < n - 1; ++k) {
    Z* const v = a.column(k);
    tau[k] = make_reflector(v + k + 1, n - k - 1);
    beside[k] = real_part(v[k + 1]);
    v[k + 1] = from_real<Z>(1);
    for (int64_t i = k + 1; i < n; ++i) w[i] = from_real<Z>(0);
    for (int64_t j = k + 1; j < n; ++j) {
      subtract_multiple(w + j + 1, &a(j + 1, j), n - j - 1, v[j] * Real<Z>(-1));
      w[j] = (w[j] + inner_product(&a(j, j), v + j, n - j)) * tau[k];
    }
    const Z overlap = tau[k] * inner_product(w + k + 1, v + k + 1, n - k - 1) * Real<Z>(0.5);
    subtract_multiple(w + k + 1, v + k + 1, n - k - 1, overlap);
    for (int64_t j = k + 1; j < n; ++j) {
      const Z vj = conjugated(v[j]), wj = conjugated(w[j]);
      for (int64_t i = j; i < n; ++i) a(i, j) = a(i, j) - (v[i] * wj + w[i] * vj);
    }
  }
  for (int64_t k = 0; k < n; ++k) diagonal[k] = real_part(a(k, k));
}

// QR steps with Wilkinson's shift, which turn the columns of `basis` too. Where a lane's matrix has come apart, each
// piece starts a step of its own. `beside` has room for n numbers.
template <class T>
bool diagonalize(Pack<T>* diagonal, Pack<T>* beside, Matrix<Pack<T>> basis) {
  using P = Pack<T>;
  constexpr int64_t kMostStepsEach = 30;
  int64_t last = basis.columns - 1;
  beside[last] = 0;
  for (int64_t steps = kMostStepsEach * basis.columns; steps > 0; --steps) {
    for (int64_t i = 0; i < last; ++i) {
      const P least = abs(diagonal[i] * diagonal[i + 1]) * (kEpsilon<T> * kEpsilon<T> / 4) + kNoise<T> * kNoise<T>;
      beside[i] = where(beside[i] * beside[i] > least, beside[i], P(0));
    }
    while (last > 0 && all_true(beside[last - 1] == 0)) --last;
    if (last == 0) return true;
    const P gap = (diagonal[last - 1] - diagonal[last]) * 0.5, square = beside[last - 1] * beside[last - 1];
    const P shift = diagonal[last] - square / (gap + copysign(sqrt(gap * gap + square), gap));
    const PackMask<T> is_open = square > 0;
    P above = 0, bulge = 0, here = diagonal[0], coupling = beside[0];
    for (int64_t i = 0; i < last; ++i) {
      const PackMask<T> starts = bulge == 0, turns = is_open & (beside[i] != 0);
      const P x = where(starts, here - shift, above), y = where(starts, coupling, bulge), length = sqrt(x * x + y * y);
      const P cosine = where(turns, x / length, P(1)), sine = where(turns, y / length, P(0));
      if (i > 0) beside[i - 1] = where(starts, above, length);
      const P mixed = (diagonal[i + 1] - here) * sine + 2 * coupling * cosine;
      diagonal[i] = here + sine * mixed;
      here = diagonal[i + 1] - sine * mixed;
      above = cosine * mixed - coupling;
      bulge = sine * beside[i + 1];
      coupling = cosine * beside[i + 1];
      for (P *p = basis.column(i), *const end = p + basis.rows, *q = end; p < end; ++p, ++q) {
        const P first = *p, second = *q;
        *p = fma(first, cosine, second * sine);
        *q = hn::MulSub(second.raw, cosine.raw, (first * sine).raw);
      }
    }
    diagonal[last] = here, beside[last - 1] = above;
  }
  return false;
}

// Jacobi's rotation, which makes two columns orthogonal.
template <class Z>
struct Rotation {
  int64_t p, q;
  Z sine;
  Real<Z> versine;  // 1 - cosine, which a small angle does not round away.

  // From the columns' squared lengths and their inner product.
  void choose(Mask<Z> wanted, Real<Z> first, Real<Z> second, Z coupling) {
    const Real<Z> gap = (second - first) * 0.5, square = squared_modulus(coupling);
    const Real<Z> ratio = where(wanted, 1 / (gap + copysign(sqrt(gap * gap + square), gap)), Real<Z>(0));
    const Real<Z> squared_tangent = ratio * square * ratio, secant = sqrt(1 + squared_tangent);
    versine = squared_tangent / (secant * (1 + secant));
    sine = coupling * (ratio - ratio * versine);
  }

  void turn_columns(Matrix<Z> a) const {
    const Z s = sine;
    const Real<Z> h = versine;
    Z *const x = a.column(p), *const y = a.column(q);
    for (int64_t i = 0; i < a.rows; ++i) {
      const Z first = x[i], second = y[i];
      x[i] = first - (first * h + conjugated(s) * second);
      y[i] = second - (second * h - s * first);
    }
  }
};

// Rotates the columns of `a` until they are orthogonal, and those of `basis` with them.
template <class Z>
bool orthogonalize(Matrix<Z> a, Matrix<Z> basis) {
  using T = typename Z::Element;
  constexpr int64_t kMostSweeps = 40;
  const int64_t n = a.columns;
  const Real<Z> tolerance = kEpsilon<T> * kEpsilon<T> * static_cast<double>(a.rows);
  Rotation<Z> rotations[kLargestSmallMatrix / 2];
  for (int64_t round = 0, quiet_rounds = 0; quiet_rounds < n; ++round) {
    if (round == kMostSweeps * n) return false;
    // The pairs of a round share no column, so their square roots and divisions overlap.
    int64_t count = 0;
    for (int64_t p = 0, q = round % n; p < n; ++p, q = (q == 0 ? n : q) - 1) {
      if (p >= q) continue;
      Real<Z> first = 0, second = 0;
      Z coupling = from_real<Z>(0);
      for (int64_t i = 0; i < a.rows; ++i) {
        first = first + squared_modulus(a(i, p)), second = second + squared_modulus(a(i, q));
        coupling = coupling + conjugated(a(i, p)) * a(i, q);
      }
      const Mask<Z> wanted =
          (squared_modulus(coupling) > tolerance * first * second) & (minimum(first, second) > kNoise<T> * kNoise<T>);
      if (!any_true(wanted)) continue;
      Rotation<Z>& rotation = rotations[count++];
      rotation.p = p, rotation.q = q;
      rotation.choose(wanted, first, second, coupling);
    }
    quiet_rounds = count == 0 ? quiet_rounds + 1 : 0;
    for (int64_t k = 0; k < count; ++k) rotations[k].turn_columns(a), rotations[k].turn_columns(basis);
  }
  return true;
}

template <class Z>
void sort_columns(Matrix<Real<Z>> keys, bool descending, Matrix<Z> a, Matrix<Z> b) {
  for (int64_t p = 0; p < keys.rows; ++p) {
    for (int64_t q = p + 1; q < keys.rows; ++q) {
      const Mask<Z> swaps = descending ? keys(p, 0) < keys(q, 0) : keys(p, 0) > keys(q, 0);
      if (!any_true(swaps)) continue;
      swap_where(swaps, &keys(p, 0), &keys(q, 0), 1, 1);
      swap_where(swaps, a.column(p), a.column(q), a.rows, 1);
      swap_where(swaps, b.column(p), b.column(q), b.rows, 1);
    }
  }
}

// The number of dimensions that an array has after those of the batch.
enum class Rank : uint8_t { number, vector, matrix };

// Moves some neighbouring matrices of the batch to and from the lanes. Spare lanes repeat the first.
template <class T>
class Lanes {
 public:
  static constexpr int64_t kLanes = Pack<T>::kLanes;

  Lanes(IntArrayRef batch, int64_t first, int64_t count, Pack<T>* memory)
      : batch_(batch), first_(first), count_(count), free_(memory) {}

  template <class Z>
  Matrix<Z> make(int64_t rows, int64_t columns) {
    const Matrix<Z> matrix{reinterpret_cast<Z*>(free_), rows, columns};
    free_ += matrix.size() * (kIsComplex<Z> ? 2 : 1);
    return matrix;
  }

  template <class Z>
  HWY_NOINLINE Matrix<Z> identity(int64_t rows, int64_t columns) {
    const Matrix<Z> matrix = make<Z>(rows, columns);
    for (int64_t i = 0; i < matrix.size(); ++i) matrix.data[i] = from_real<Z>(0);
    for (int64_t i = 0; i < std::min(rows, columns); ++i) matrix(i, i) = from_real<Z>(1);
    return matrix;
  }

  template <class Z>
  HWY_NOINLINE Matrix<Z> transposed(Matrix<Z> a, bool conjugates) {
    const Matrix<Z> turned = make<Z>(a.columns, a.rows);
    for (int64_t j = 0; j < a.columns; ++j) {
      for (int64_t i = 0; i < a.rows; ++i) turned(j, i) = conjugates ? conjugated(a(i, j)) : a(i, j);
    }
    return turned;
  }

  template <class Z>
  HWY_NOINLINE Matrix<Z> load(const Array& array, Rank rank = Rank::matrix) {
    const Places places = places_of(array, rank);
    const Matrix<Z> stored = make<Z>(places.inner, places.outer);
    gather(reinterpret_cast<T*>(stored.data), places);
    return places.is_row_major ? transposed(stored, false) : stored;
  }

  template <class Z>
  HWY_NOINLINE void store(const Array& array, Matrix<Z> matrix, Rank rank = Rank::matrix) {
    const Places places = places_of(array, rank);
    scatter(places, reinterpret_cast<T*>((places.is_row_major ? transposed(matrix, false) : matrix).data));
  }

  void store_status(const Array& array, Pack<T> status) {
    scatter(places_of(array, Rank::number), reinterpret_cast<T*>(&status));
  }

 private:
  // Where the matrices are. Steps count bytes, and `parts` the real numbers of an element.
  struct Places {
    std::byte* starts[kLanes];
    int64_t inner = 1, outer = 1, inner_step = 0, outer_step = 0, parts = 1;
    bool is_row_major = false, is_integer = false;
    bool is_dense = false;
    bool is_tile = false;  // They are dense, evenly spaced, and fill the lanes.

    int64_t numbers() const { return inner * outer * parts; }
    // Calls f(index, offset) for each real number of a matrix.
    template <class F>
    WICK_FN void for_each(const F& f) const {
      if (is_dense) {
        HWY_UNROLL(4)
        for (int64_t index = 0, count = numbers(); index < count; ++index) f(index, index * kBytes);
        return;
      }
      for (int64_t j = 0, index = 0; j < outer; ++j) {
        for (int64_t i = 0; i < inner; ++i) {
          for (int64_t part = 0; part < parts; ++part) f(index++, j * outer_step + i * inner_step + part * kBytes);
        }
      }
    }
  };
  static constexpr int64_t kBytes = sizeof(T);

  HWY_NOINLINE Places places_of(const Array& array, Rank rank) const {
    const int64_t dims = array.dim() - static_cast<int64_t>(rank), itemsize = array.itemsize();
    Places places;
    if (rank != Rank::number) places.inner = array.sizes[dims], places.inner_step = array.strides[dims] * itemsize;
    if (rank == Rank::matrix) places.outer = array.sizes.back(), places.outer_step = array.strides.back() * itemsize;
    places.is_row_major = places.outer > 1 && places.outer_step < places.inner_step;
    if (places.is_row_major) std::swap(places.inner, places.outer), std::swap(places.inner_step, places.outer_step);
    places.parts = isComplexType(array.dtype) ? 2 : 1;
    places.is_integer = array.dtype == kInt;
    places.is_dense = !places.is_integer && places.inner_step == itemsize &&
                      (places.outer == 1 || places.outer_step == places.inner * itemsize);
    places.is_tile = places.is_dense && count_ == kLanes;
    const int64_t missing = std::ssize(batch_) - dims;
    if (batch_.size() == 1 && dims == 1) {
      const int64_t step = array.sizes[0] > 1 ? array.strides[0] * itemsize : 0;
      for (int64_t lane = 0; lane < kLanes; ++lane)
        places.starts[lane] = array.data + (first_ + std::min(lane, count_ - 1)) * step;
      return places;
    }
    for (int64_t lane = 0; lane < count_; ++lane) {
      int64_t offset = 0;
      for (int64_t d = dims - 1, rest = first_ + lane; d >= 0; --d) {
        const int64_t size = batch_[d + missing], carry = rest < size ? 0 : rest / size;
        if (array.sizes[d] > 1) offset += (rest - carry * size) * array.strides[d];
        rest = carry;
      }
      std::byte** const start = places.starts + lane;
      *start = array.data + offset * itemsize;
      if (lane > 1 && start[0] - start[-1] != start[-1] - start[-2]) places.is_tile = false;
    }
    return places;
  }

  HWY_NOINLINE void gather(T* to, const Places& places) const {
    if (places.is_tile) {
      const Tile from{places.starts[0], dtype_of<T>, kBytes, places.starts[1 % kLanes] - places.starts[0]};
      return copy_tile(Tile::dense(to, dtype_of<T>, kLanes), from, places.numbers(), kLanes);
    }
    places.is_integer ? gather_each<int>(to, places) : gather_each<T>(to, places);
  }

  template <class Stored>
  WICK_FN void gather_each(T* HWY_RESTRICT to, const Places& places) const {
    places.for_each([&, from = places.starts[0]](int64_t index, int64_t offset) HWY_ATTR {
      Pack<T>(*reinterpret_cast<const Stored*>(from + offset)).store(to + index * kLanes);
    });
    for (int64_t lane = 1; lane < count_; ++lane) {
      places.for_each([&, from = places.starts[lane]](int64_t index, int64_t offset) {
        to[index * kLanes + lane] = static_cast<T>(*reinterpret_cast<const Stored*>(from + offset));
      });
    }
  }

  template <class Stored>
  WICK_FN void scatter_each(const Places places, const T* from) const {
    const auto write = [&](int64_t lane, int64_t index, int64_t offset) {
      *reinterpret_cast<Stored*>(places.starts[lane] + offset) = static_cast<Stored>(from[index * kLanes + lane]);
    };
    if (places.numbers() <= kLanes) {
      return places.for_each([&, count = count_](int64_t index, int64_t offset) {
        for (int64_t lane = 0; lane < count; ++lane) write(lane, index, offset);
      });
    }
    for (int64_t lane = 0; lane < count_; ++lane) {
      places.for_each([&](int64_t index, int64_t offset) { write(lane, index, offset); });
    }
  }

  HWY_NOINLINE void scatter(const Places& places, T* from) const {
    if (places.is_tile) {
      const Tile to{places.starts[0], dtype_of<T>, places.starts[1 % kLanes] - places.starts[0], kBytes};
      return copy_tile(to, {reinterpret_cast<std::byte*>(from), dtype_of<T>, kBytes, kBytes * kLanes}, kLanes,
                       places.numbers());
    }
    places.is_integer ? scatter_each<int>(places, from) : scatter_each<T>(places, from);
  }

  IntArrayRef batch_;
  int64_t first_, count_;
  Pack<T>* free_;
};

template <class Z, class T>
bool hermitian_eigen(Lanes<T>& lanes, Matrix<Z> a, bool upper, const Array* results) {
  const int64_t n = a.rows;
  mirror(a, upper);
  const Pack<T> unit = rescale(a);
  if (any_true(isnan(unit))) return false;
  const auto values = lanes.template make<Pack<T>>(n, 1), beside = lanes.template make<Pack<T>>(n, 1);
  const Matrix<Z> tau = lanes.template make<Z>(n, 1);
  tridiagonalize(a, values.data, beside.data, tau.data);
  const Matrix<Z> vectors = lanes.template identity<Z>(results[1].data != nullptr ? n : 0, n);
  for (int64_t k = n - 2; vectors.rows > 0 && k >= 0; --k) reflect(&a(k + 2, k), k + 1, tau(k, 0), vectors, k + 1);
  const Matrix<Pack<T>> parts{reinterpret_cast<Pack<T>*>(vectors.data), vectors.rows * (kIsComplex<Z> ? 2 : 1), n};
  if (!diagonalize(values.data, beside.data, parts)) return false;
  for (int64_t j = 0; j < n; ++j) values(j, 0) = values(j, 0) * (1 / kWorkingSize) * unit;
  sort_columns<Z>(values, false, vectors, {a.data, 0, n});
  lanes.store(results[0], values, Rank::vector);
  if (vectors.rows > 0) lanes.store(results[1], vectors);
  return true;
}

// Reflects a tall matrix to a real one with two diagonals, whose elements go to `band` in turn.
template <class Z>
void bidiagonalize(Matrix<Z> a, Real<Z>* band) {
  Z v[kLargestSmallMatrix], sums[kLargestSmallMatrix];
  for (int64_t k = 0; k < a.columns; ++k) {
    const int64_t below = a.rows - k - 1, after = a.columns - k - 1;
    reflect(&a(k + 1, k), k, conjugated(make_reflector(&a(k, k), below + 1)), a, k + 1);
    band[2 * k] = real_part(a(k, k));
    if (after == 0) return;
    for (int64_t j = 0; j < after; ++j) v[j] = conjugated(a(k, k + 1 + j));
    const Z tau = make_reflector(v, after);
    band[2 * k + 1] = real_part(v[0]);
    v[0] = from_real<Z>(1);
    for (int64_t i = 0; i < below; ++i) sums[i] = from_real<Z>(0);
    for (int64_t j = 0; j < after; ++j) subtract_multiple(sums, &a(k + 1, k + 1 + j), below, v[j] * Real<Z>(-1));
    for (int64_t j = 0; j < after; ++j) subtract_multiple(&a(k + 1, k + 1 + j), sums, below, tau * conjugated(v[j]));
  }
}

// With that band on either side of a diagonal of zeros, the eigenvalues are the singular values and their negatives.
template <class Z, class T>
bool singular_values(Lanes<T>& lanes, Matrix<Z> a, Pack<T> unit, const Array& result) {
  using P = Pack<T>;
  const int64_t n = a.columns, last = 2 * n - 1;
  const Matrix<P> values = lanes.template make<P>(2 * n, 1), none{values.data, 0, 2 * n};
  P* const band = lanes.template make<P>(2 * n, 1).data;
  bidiagonalize(a, band);
  values(0, 0) = band[last] = 0;
  for (int64_t i = 0; i < last; ++i) {
    // An element that stands alone is a singular value, however small, where the iteration would take it for noise.
    const PackMask<T> is_alone = (band[i + 1] == 0) & ((i > 0 ? band[i - 1] : P(0)) == 0);
    values(i + 1, 0) = where(is_alone, band[i], P(0));
    values(i, 0) = values(i, 0) - values(i + 1, 0);
    band[i] = where(is_alone, P(0), band[i]);
  }
  if (!diagonalize(values.data, band, none)) return false;
  sort_columns<P>(values, true, none, none);
  for (int64_t j = 0; j < n; ++j) values(j, 0) = abs(values(j, 0) - values(last - j, 0)) * (0.5 / kWorkingSize) * unit;
  lanes.store(result, Matrix<P>{values.data, n, 1}, Rank::vector);
  return true;
}

template <class Z, class T>
bool svd(Lanes<T>& lanes, Matrix<Z> a, const Array* results) {
  const bool is_wide = a.rows < a.columns, wants_vectors = results[1].data != nullptr;
  if (is_wide) a = lanes.transposed(a, true);
  const int64_t m = a.rows, n = a.columns;
  const Pack<T> unit = rescale(a);
  if (any_true(isnan(unit))) return false;
  constexpr int64_t kMostForJacobi = sizeof(T) == 4 ? 15 : 13;  // If only the values are wanted.
  if (!wants_vectors && n > kMostForJacobi) return singular_values(lanes, a, unit, results[0]);
  const Matrix<Z> right = lanes.template identity<Z>(wants_vectors ? n : 0, n);
  if (!orthogonalize(a, right)) return false;
  const auto values = lanes.template make<Pack<T>>(n, 1);
  for (int64_t j = 0; j < n; ++j) {
    const Pack<T> own_unit = unit_near(largest_of(a.column(j), m)), scale = 1 / own_unit;
    Pack<T> sum = 0;
    for (int64_t i = 0; i < m; ++i) sum = sum + squared_modulus(a(i, j) * scale);
    values(j, 0) = sqrt(sum) * own_unit;
  }
  sort_columns<Z>(values, true, right, {a.data, wants_vectors ? m : 0, n});
  for (int64_t j = 0; j < n; ++j) values(j, 0) = values(j, 0) * (1 / kWorkingSize) * unit;
  lanes.store(results[0], values, Rank::vector);
  if (!wants_vectors) return true;

  // Dividing the columns by their lengths would fail where the rank is low. Q is a whole basis whatever the rank.
  const Matrix<Z> tau = lanes.template make<Z>(n, 1);
  const Matrix<Z> left = lanes.template identity<Z>(m, is_wide ? results[2].sizes.end()[-2] : results[1].sizes.back());
  factor_qr(a, tau.data);
  for (int64_t j = 0; j < n; ++j) left(j, j) = from_real<Z>(copysign(Pack<T>(1), real_part(a(j, j))));
  multiply_by_q(a, tau, false, left, true);
  lanes.store(results[1], is_wide ? right : left);
  lanes.store(results[2], lanes.transposed(is_wide ? left : right, true));
  return true;
}

template <class Z, class T>
bool run_group(const SmallMatrices& job, Lanes<T>& lanes) {
  const Array *const inputs = job.inputs, *const results = job.results;
  const MatrixOptions options = job.options;
  const Matrix<Z> a = lanes.template load<Z>(inputs[0]);
  const int64_t steps = std::min(a.rows, a.columns);
  const auto right_side = [&]() HWY_ATTR {
    return inputs[1].data != nullptr ? lanes.template load<Z>(inputs[1])
                                     : lanes.template identity<Z>(a.rows, results[0].sizes.back());
  };
  const auto pivots = lanes.template make<Pack<T>>(steps, 1);
  const Matrix<Z> tau = lanes.template make<Z>(steps, 1);
  Matrix<Z> x = a;
  switch (job.method) {
    case MatrixMethod::factor_lu:
      lanes.store_status(results[2], factor_lu(a, pivots.data));
      lanes.store(results[1], pivots, Rank::vector);
      break;
    case MatrixMethod::solve_lu:
      x = right_side();
      solve_lu(a, lanes.template load<Pack<T>>(inputs[2], Rank::vector).data, options.transposed, x);
      break;
    case MatrixMethod::solve:
      lanes.store_status(results[1], factor_lu(a, pivots.data));
      x = right_side();
      solve_lu(a, pivots.data, false, x);
      break;
    case MatrixMethod::factor_cholesky: lanes.store_status(results[1], factor_cholesky(a)); break;
    case MatrixMethod::solve_cholesky:
    case MatrixMethod::invert_cholesky:
      x = right_side();
      substitute(a, false, false, x);
      substitute(lanes.transposed(a, true), true, false, x);
      if (job.method == MatrixMethod::invert_cholesky) {
        mirror(x, false);
        lanes.store_status(results[1], first_zero_of_diagonal(a));
      }
      break;
    case MatrixMethod::solve_triangular:
      x = right_side();
      substitute(a, options.upper, options.unit_diagonal, x);
      break;
    case MatrixMethod::factor_qr:
      factor_qr(a, tau.data);
      lanes.store(results[1], tau, Rank::vector);
      break;
    case MatrixMethod::split_qr:
      factor_qr(a, tau.data);
      x = lanes.template make<Z>(results[0].sizes.end()[-2], a.columns);
      for (int64_t j = 0; j < x.columns; ++j) {
        for (int64_t i = 0; i < x.rows; ++i) x(i, j) = i <= j ? a(i, j) : from_real<Z>(0);
      }
      if (results[1].data != nullptr) {
        const Matrix<Z> q = lanes.template identity<Z>(a.rows, x.rows);
        multiply_by_q(a, tau, false, q, true);
        lanes.store(results[1], q);
      }
      break;
    case MatrixMethod::multiply_by_q:
      x = right_side();
      multiply_by_q(a, lanes.template load<Z>(inputs[2], Rank::vector), options.transposed, x,
                    inputs[1].data == nullptr);
      break;
    case MatrixMethod::hermitian_eigen: return hermitian_eigen(lanes, a, options.upper, results);
    case MatrixMethod::svd: return svd(lanes, a, results);
  }
  lanes.store(results[0], x);
  return true;
}

template <class T>
bool factor_as(const SmallMatrices& job) {
  constexpr int64_t kLanes = Pack<T>::kLanes, kWorkPerTask = 4096;
  constexpr int64_t kMostMatrices = 10;  // That a method makes, counting transposed copies and all its vectors.
  const bool is_complex = isComplexType(job.inputs[0].dtype), iterates = job.method >= MatrixMethod::hermitian_eigen;
  const IntArrayRef sizes = job.inputs[0].sizes;
  const int64_t side = std::max({sizes.end()[-2], sizes.back(), job.results[0].sizes.back()}) + 1;
  const int64_t count = multiply_integers(job.batch), work = (side * side * side + 64) * (iterates ? 8 : 1);
  std::atomic<bool> converged = true;
  parallel_for(0, ceil_div(count, kLanes), ceil_div(kWorkPerTask, work), [&](int64_t first, int64_t last) HWY_ATTR {
    const Scratch<Pack<T>> memory(kMostMatrices * side * side * (is_complex ? 2 : 1));
    for (int64_t start = first * kLanes; start < last * kLanes; start += kLanes) {
      Lanes<T> lanes(job.batch, start, std::min(kLanes, count - start), memory.data());
      if (!(is_complex ? run_group<ComplexPack<T>>(job, lanes) : run_group<Pack<T>>(job, lanes))) converged = false;
    }
  });
  return converged;
}

bool factor_any(const SmallMatrices& job) {
  return toRealValueType(job.inputs[0].dtype) == kFloat ? factor_as<float>(job) : factor_as<double>(job);
}

}  // namespace
}  // namespace wick::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wick::cpu {
bool factor_small(const SmallMatrices& job) { return WICK_BEST(factor_any)(job); }
}  // namespace wick::cpu
#endif
