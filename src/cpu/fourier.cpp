// Stockham's self-sorting FFT on as many lines at once as a vector has lanes, so that no pass needs a shuffle.
#include "cpu/fourier.h"

#include <wick/base/parallel.h>

#include <algorithm>

#include "base/arithmetic.h"
#include "core/host_memory.h"
#include "cpu/tile.h"
#include "iter/loop_plan.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/fourier.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wick::cpu::HWY_NAMESPACE {
namespace {

// One complex number of each line.
template <class T>
struct Point {
  Pack<T> re, im;
};

template <class T>
WICK_FN Point<T> operator+(Point<T> a, Point<T> b) {
  return {a.re + b.re, a.im + b.im};
}
template <class T>
WICK_FN Point<T> operator-(Point<T> a, Point<T> b) {
  return {a.re - b.re, a.im - b.im};
}
template <class T>
WICK_FN Point<T> operator*(Point<T> a, const std::complex<T>& w) {
  const Pack<T> re = w.real(), im = w.imag();
  return {hn::MulSub(a.re.raw, re.raw, (a.im * im).raw), fma(a.re, im, a.im * re)};
}
template <class T>
WICK_FN Point<T> conjugate(Point<T> a) {
  return {a.re, -a.im};
}
// a + ib and a - ib
template <class T>
WICK_FN Point<T> plus_i(Point<T> a, Point<T> b) {
  return {a.re - b.im, a.im + b.re};
}
template <class T>
WICK_FN Point<T> minus_i(Point<T> a, Point<T> b) {
  return {a.re + b.im, a.im - b.re};
}

// Every `step`th entry of a table of the roots of unity, which are those of a shorter length.
template <class T>
struct Roots {
  const std::complex<T>* table;
  int64_t step;

  WICK_FN const std::complex<T>& operator[](int64_t k) const { return table[k * step]; }
  WICK_FN Roots every(int64_t count) const { return {table, step * count}; }
};

template <class T>
WICK_FN void transform_four(Point<T> a, Point<T> b, Point<T> c, Point<T> d, Point<T>* y) {
  y[0] = (a + c) + (b + d);
  y[1] = minus_i(a - c, b - d);
  y[2] = (a + c) - (b + d);
  y[3] = plus_i(a - c, b - d);
}

// Outputs k and radix - k share their products.
template <class T>
WICK_FN void transform_odd(int64_t radix, const Point<T>* x, int64_t gap, Roots<T> roots, Point<T>* y) {
  y[0] = x[0];
  HWY_UNROLL(2)
  for (int64_t k = 1; 2 * k < radix; ++k) {
    y[0] = y[0] + (x[k * gap] + x[(radix - k) * gap]);
    Point<T> even = x[0], odd{0, 0};
    HWY_UNROLL(2)
    for (int64_t j = 1, power = k; 2 * j < radix; ++j, power += power + k < radix ? k : k - radix) {
      const Point<T> sum = x[j * gap] + x[(radix - j) * gap], difference = x[j * gap] - x[(radix - j) * gap];
      const Pack<T> cosine = roots[power].real(), sine = roots[power].imag();
      even = {fma(sum.re, cosine, even.re), fma(sum.im, cosine, even.im)};
      odd = {fma(difference.re, sine, odd.re), fma(difference.im, sine, odd.im)};
    }
    y[k] = plus_i(even, odd);
    y[radix - k] = minus_i(even, odd);
  }
}

constexpr int64_t kAnyOddRadix = 0;

template <int64_t kRadix, class T>
WICK_FN void butterfly(int64_t radix, const Point<T>* x, int64_t gap, Roots<T> roots, Point<T>* y) {
  if constexpr (kRadix == 2) {
    y[0] = x[0] + x[gap];
    y[1] = x[0] - x[gap];
  } else if constexpr (kRadix == 4) {
    transform_four(x[0], x[gap], x[2 * gap], x[3 * gap], y);
  } else if constexpr (kRadix == 8) {
    Point<T> even[4], odd[4];
    transform_four(x[0], x[2 * gap], x[4 * gap], x[6 * gap], even);
    transform_four(x[gap], x[3 * gap], x[5 * gap], x[7 * gap], odd);
    const Point<T> first = odd[1] * roots[1], third = odd[3] * roots[3];
    y[0] = even[0] + odd[0], y[4] = even[0] - odd[0];
    y[1] = even[1] + first, y[5] = even[1] - first;
    y[2] = minus_i(even[2], odd[2]), y[6] = plus_i(even[2], odd[2]);
    y[3] = even[3] + third, y[7] = even[3] - third;
  } else {
    transform_odd(radix, x, gap, roots, y);
  }
}

// Splits each of `count` interleaved transforms of length radix * rest into `radix` of length `rest`.
template <int64_t kRadix, class T>
void pass(int64_t any_radix, int64_t rest, int64_t count, Roots<T> roots, const Point<T>* HWY_RESTRICT from,
          Point<T>* HWY_RESTRICT to) {
  const int64_t radix = kRadix == kAnyOddRadix ? any_radix : kRadix;
  for (int64_t p = 0; p < rest; ++p) {
    for (int64_t q = 0; q < count; ++q) {
      Point<T> y[kRadix == kAnyOddRadix ? kLargestRadix : kRadix];
      butterfly<kRadix>(radix, from + p * count + q, rest * count, roots.every(rest), y);
      Point<T>* const out = to + p * radix * count + q;
      out[0] = y[0];
      HWY_UNROLL(8)
      for (int64_t k = 1; k < radix; ++k) out[k * count] = p == 0 ? y[k] : y[k] * roots[p * k];
    }
  }
}

// The lines being worked on, and as much room again.
template <class T>
struct Buffers {
  Point<T>* current;
  Point<T>* spare;

  void swap() { std::swap(current, spare); }
  // The same memory with one real number of each line to a row.
  Pack<T>* reals() const { return reinterpret_cast<Pack<T>*>(current); }
};

template <class T>
void transform(Buffers<T>& buffers, int64_t length, Roots<T> roots) {
  for (int64_t count = 1; length > 1; buffers.swap()) {
    int64_t radix = length % 8 == 0 && length != 16 ? 8 : length % 4 == 0 ? 4 : 2;
    while (length % radix != 0) ++radix;
    const auto run = radix == 8   ? pass<8, T>
                     : radix == 4 ? pass<4, T>
                     : radix == 2 ? pass<2, T>
                     : radix == 3 ? pass<3, T>
                     : radix == 5 ? pass<5, T>
                                  : pass<kAnyOddRadix, T>;
    length /= radix;
    run(radix, length, count, roots.every(count), buffers.current, buffers.spare);
    count *= radix;
  }
}

// A real line of even length is transformed as half as many complex numbers, whose spectrum is then untangled.
template <class T>
void transform_from_real(Buffers<T>& buffers, int64_t length, Roots<T> roots) {
  if (length % 2 != 0) {
    for (int64_t j = 0; j < length; ++j) buffers.spare[j] = {buffers.reals()[j], 0};
    buffers.swap();
    return transform(buffers, length, roots);
  }
  const int64_t half = length / 2;
  transform(buffers, half, roots.every(2));
  Point<T>* const z = buffers.current;
  z[half] = {z[0].re - z[0].im, 0};
  z[0] = {z[0].re + z[0].im, 0};
  for (int64_t k = 1; 2 * k <= half; ++k) {
    const Point<T> a{z[k].re * 0.5, z[k].im * 0.5}, b{z[half - k].re * 0.5, z[half - k].im * -0.5};
    const Point<T> turned = (a - b) * roots[k];
    z[half - k] = conjugate(plus_i(a + b, turned));
    z[k] = minus_i(a + b, turned);
  }
}

template <class T>
void transform_to_real(Buffers<T>& buffers, int64_t length, Roots<T> roots) {
  Point<T>* const z = buffers.current;
  const int64_t half = length / 2;
  if (length % 2 != 0) {
    z[0].im = 0;
    for (int64_t k = 1; k <= half; ++k) z[length - k] = conjugate(z[k]);
    transform(buffers, length, roots);
    buffers.swap();
    for (int64_t j = 0; j < length; ++j) buffers.reals()[j] = buffers.spare[j].re;
    return;
  }
  z[0] = {z[0].re + z[half].re, z[0].re - z[half].re};
  for (int64_t k = 1; 2 * k <= half; ++k) {
    const Point<T> a = z[k], b = conjugate(z[half - k]), turned = (a - b) * roots[k];
    z[half - k] = conjugate(minus_i(a + b, turned));
    z[k] = plus_i(a + b, turned);
  }
  transform(buffers, half, roots.every(2));
}

// Some lines in memory: a tile has a row for each position, and a column for each line.
struct Group {
  Tile tile;
  int64_t rows, columns;

  bool is_complex() const { return isComplexType(tile.dtype); }

  // Contiguous complex lines are moved as real ones, which parts their real and imaginary halves on the way.
  bool moves_as_real() const {
    return !is_complex() || tile.row_bytes == static_cast<int64_t>(elementSize(tile.dtype));
  }
  Group as_moved() const {
    if (!is_complex() || !moves_as_real()) return *this;
    return {{tile.data, toRealValueType(tile.dtype), tile.row_bytes / 2, tile.column_bytes}, 2 * rows, columns};
  }
};

template <class T>
void load(Point<T>* points, const Group& group, bool conjugates) {
  const Group moved = group.as_moved();
  const Tile buffer = Tile::dense(points, moved.tile.dtype, Pack<T>::kLanes);
  if (group.columns < Pack<T>::kLanes) std::memset(buffer.data, 0, static_cast<size_t>(moved.rows * buffer.row_bytes));
  copy_tile(buffer, moved.tile, moved.rows, moved.columns);
  if (!group.moves_as_real()) {
    for (Point<T>* p = points; p < points + group.rows; ++p) {
      hn::LoadInterleaved2(typename Pack<T>::Tag(), reinterpret_cast<const T*>(p), p->re.raw, p->im.raw);
    }
  }
  if (conjugates && group.is_complex()) {
    for (int64_t j = 0; j < group.rows; ++j) points[j].im = -points[j].im;
  }
}

template <class T>
void store(const Group& group, Point<T>* points, bool conjugates, T scale) {
  const T second_scale = conjugates && group.is_complex() ? -scale : scale;
  const bool interleaves = !group.moves_as_real();
  if (scale != 1 || second_scale != 1 || interleaves) {
    for (int64_t j = 0, count = group.is_complex() ? group.rows : ceil_div(group.rows, 2); j < count; ++j) {
      // Adding zero keeps a conjugated zero positive.
      const Point<T> z{points[j].re * scale, fma(points[j].im, second_scale, 0)};
      if (interleaves) {
        hn::StoreInterleaved2(z.re.raw, z.im.raw, typename Pack<T>::Tag(), reinterpret_cast<T*>(points + j));
      } else {
        points[j] = z;
      }
    }
  }
  const Group moved = group.as_moved();
  const Tile buffer = Tile::dense(points, moved.tile.dtype, Pack<T>::kLanes);
  if (std::abs(moved.tile.row_bytes) >= std::abs(moved.tile.column_bytes) && moved.columns > 1) {
    return copy_tile(moved.tile, buffer, moved.rows, moved.columns);
  }
  const auto turned = [](const Tile& tile) { return Tile{tile.data, tile.dtype, tile.column_bytes, tile.row_bytes}; };
  copy_tile(turned(moved.tile), turned(buffer), moved.columns, moved.rows);
}

// The backward transform is the conjugate of the forward transform of the conjugate.
template <class T>
void run_groups(const FourierLines& lines, const LoopPlan& plan, int64_t first, int64_t last) {
  constexpr int64_t kLanes = Pack<T>::kLanes;
  const bool from_real = !isComplexType(lines.input.dtype), to_real = !isComplexType(lines.result.dtype);
  const int64_t n = lines.length, groups = ceil_div(plan.sizes[0], kLanes);
  const int64_t room = ((from_real || to_real) && n % 2 == 0 ? n / 2 : n) + 1;
  const Scratch<Point<T>> memory(2 * room);
  const Roots<T> roots{static_cast<const std::complex<T>*>(lines.roots), 1};
  for (int64_t index = first; index < last; ++index) {
    const Cursor cursor(plan, 1, index / groups);
    const int64_t line = index % groups * kLanes;
    const auto group_of = [&](const Array& array, int k) {
      const int64_t line_bytes = plan.stride_bytes[0][k];
      return Group{{cursor[k] + line * line_bytes, array.dtype, array.strides.back() * array.itemsize(), line_bytes},
                   array.sizes.back(),
                   std::min(kLanes, plan.sizes[0] - line)};
    };
    Buffers<T> buffers{memory.data(), memory.data() + room};
    load(buffers.current, group_of(lines.input, 1), !lines.forward);
    (from_real ? transform_from_real<T> : to_real ? transform_to_real<T> : transform<T>)(buffers, n, roots);
    store(group_of(lines.result, 0), buffers.current, !lines.forward, static_cast<T>(lines.scale));
  }
}

template <class T>
void fourier_as(const FourierLines& lines) {
  constexpr int64_t kLanes = Pack<T>::kLanes, kPointsPerTask = 512;
  const auto starts_of = [](const Array& array) {
    const size_t dims = array.sizes.size() - 1;
    return Array{array.data, array.dtype, array.sizes.slice(0, dims), array.strides.slice(0, dims)};
  };
  const Array starts = starts_of(lines.result);
  LoopPlan plan(starts.sizes, {starts, starts_of(lines.input)});
  for (int d = 1; d < plan.dim && plan.sizes[0] < kLanes; ++d) {
    if (plan.sizes[d] > plan.sizes[0]) plan.swap_dims(0, d);
  }
  const int64_t groups = ceil_div(plan.sizes[0], kLanes) * (plan.numel / plan.sizes[0]);
  parallel_for(0, groups, ceil_div(kPointsPerTask, lines.length),
               [&](int64_t first, int64_t last) { run_groups<T>(lines, plan, first, last); });
}

void fourier_any(const FourierLines& lines) {
  toRealValueType(lines.input.dtype) == kFloat ? fourier_as<float>(lines) : fourier_as<double>(lines);
}

}  // namespace
}  // namespace wick::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wick::cpu {
void fourier(const FourierLines& lines) { WICK_BEST(fourier_any)(lines); }
}  // namespace wick::cpu
#endif
