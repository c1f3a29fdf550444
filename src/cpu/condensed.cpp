// Each step of a reduction subtracts a matrix of rank 2, and needs the matrix's products with two vectors. Here the
// subtraction waits for the next step, so that one pass over the columns does all three, and threads can share it.
#include "cpu/condensed.h"

#include <wick/base/parallel.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>
#include <vector>

#include "base/arithmetic.h"
#include "core/host_memory.h"
#include "cpu/tile.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/condensed.cpp"
#include <hwy/foreach_target.h>

#include "cpu/gemm_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wick::cpu::HWY_NAMESPACE {
namespace {

// The largest element is brought to about this size, so that the squares of all that matters are normal.
constexpr double kWorkingSize = 0x1p20;
constexpr double kFailed = std::numeric_limits<double>::quiet_NaN();
template <class T>
constexpr T kEpsilon = std::numeric_limits<T>::epsilon();
template <class T>
constexpr T kTiny = std::numeric_limits<T>::min() / kEpsilon<T>;

// I - tau v v^T, which takes a vector to `head` and zeros.
template <class T>
struct Reflector {
  T head, tau;
};

// Francis's double-shift iteration on a Hessenberg matrix. Its shifts and its test for zero are those of LAPACK's
// lahqr, so the eigenvalues come in the same order. Columns are padded with zeros to whole vectors.
template <class T>
class Francis {
 public:
  Francis(T* matrix, T* basis, int64_t n, int64_t pitch) : matrix_(matrix), basis_(basis), n_(n), pitch_(pitch) {}

  bool converge() {
    const int64_t most_sweeps = 30 * std::max<int64_t>(n_, 10);
    for (int64_t last = n_ - 1, sweeps = 0; last > 0;) {
      int64_t first = last;
      while (first > 0 && !splits_above(first)) --first;
      if (first > 0) h(first, first - 1) = 0;
      if (first >= last - 1) {
        last = first - 1, sweeps = 0;
        continue;
      }
      if (++sweeps > most_sweeps) return false;
      sweep(first, last, shift_for(first, last, sweeps));
      if (std::ssize(owed_) >= kMostOwed) turn_basis();
    }
    if (!owed_.empty()) turn_basis();
    return true;
  }

 private:
  using P = Pack<T>;
  // The other shift is its conjugate.
  struct Shift {
    T re, im;
  };
  struct Bulge {
    T x, y, z;
  };
  // The reflector whose vector is (1, v1, v2).
  struct Turn {
    T tau, v1, v2;
  };
  static constexpr int64_t kWindow = 22;  // Turns that reach the far columns together.
  // The basis takes its turns late and many at a time, by strips of rows that stay in the cache and that threads share.
  struct Owed {
    Turn turn;
    int32_t column;
    bool is_whole;
  };
  static constexpr int64_t kStrip = 12 * P::kLanes, kMostOwed = 4096;

  WICK_FN T& h(int64_t i, int64_t j) const { return matrix_[i + j * pitch_]; }

  // Ahues and Tisseur's test, which spares small eigenvalues.
  WICK_FN bool splits_above(int64_t k) const {
    const T below = std::abs(h(k, k - 1));
    if (below <= kTiny<T>) return true;
    T around = std::abs(h(k - 1, k - 1)) + std::abs(h(k, k));
    if (around == 0) around = (k > 1 ? std::abs(h(k - 1, k - 2)) : 0) + (k + 1 < n_ ? std::abs(h(k + 1, k)) : 0);
    if (below > kEpsilon<T> * around) return false;
    const T above = std::abs(h(k - 1, k)), own = std::abs(h(k, k)), gap = std::abs(h(k - 1, k - 1) - h(k, k));
    const T scale = 1 / (std::max(below, above) + std::max(own, gap));
    return below * scale * above <= std::max(kTiny<T>, kEpsilon<T> * (own * scale * gap));
  }

  Shift shift_for(int64_t first, int64_t last, int64_t sweeps) const {
    if (sweeps % 10 == 0) {  // An arbitrary one breaks a cycle.
      const bool at_end = sweeps % 20 == 0;
      const int64_t k = at_end ? last : first + 2;
      const T size = std::abs(h(k, k - 1)) + std::abs(h(k - 1, k - 2));
      return {(at_end ? h(last, last) : h(first, first)) + T{0.75} * size, std::sqrt(T{0.4375}) * size};
    }
    // The eigenvalues of the last 2x2 block. Of two real ones, the nearer to its corner serves twice.
    const T gap = (h(last - 1, last - 1) - h(last, last)) / 2, middle = h(last, last) + gap;
    const T size = std::abs(gap) + std::abs(h(last - 1, last)) + std::abs(h(last, last - 1));
    const T square = (gap / size) * (gap / size) + (h(last - 1, last) / size) * (h(last, last - 1) / size);
    const T root = std::sqrt(std::abs(square)) * size;
    return square <= 0 ? Shift{middle, root} : Shift{gap > 0 ? middle - root : middle + root, 0};
  }

  // The first column of the product of the two shifted matrices that start at row k, in some unit.
  WICK_FN Bulge first_bulge(int64_t k, Shift shift) const {
    const T moved = h(k, k) - shift.re, scale = 1 / (std::abs(moved) + shift.im + std::abs(h(k + 1, k)));
    const T below = h(k + 1, k) * scale;
    return {below * h(k, k + 1) + moved * scale * moved + shift.im * scale * shift.im,
            below * (moved + (h(k + 1, k + 1) - shift.re)), below * h(k + 2, k + 1)};
  }

  // Whether what a sweep from row k would spill into the column before is negligible.
  WICK_FN bool can_start_at(int64_t k, Bulge bulge) const {
    const T around = std::abs(h(k - 1, k - 1)) + std::abs(h(k, k)) + std::abs(h(k + 1, k + 1));
    return std::abs(h(k, k - 1)) * (std::abs(bulge.y) + std::abs(bulge.z)) <= kEpsilon<T> * std::abs(bulge.x) * around;
  }

  // Leaves in x what it becomes once y and z are cleared.
  WICK_FN static Turn turn_for(Bulge& bulge) {
    const auto [x, y, z] = bulge;
    const T square = x * x + y * y + z * z;
    const T length = square > kTiny<T> ? std::sqrt(square) : std::hypot(x, y, z);
    if ((y == 0 && z == 0) || length <= kTiny<T>) return {0, 0, 0};
    const T head = bulge.x = -std::copysign(length, x);
    return {(head - x) / head, y / (x - head), z / (x - head)};
  }

  void sweep(int64_t first, int64_t last, Shift shift) {
    int64_t start = last - 2;
    Bulge bulge = first_bulge(start, shift);
    while (start > first && !can_start_at(start, bulge)) bulge = first_bulge(--start, shift);
    const int64_t top = basis_ != nullptr ? 0 : first & -P::kLanes, right = basis_ != nullptr ? n_ : last + 1;
    Turn turns[kWindow];
    for (int64_t begin = start; begin < last; begin += kWindow) {
      const int64_t end = std::min(begin + kWindow, last), far = end + 2 + kWindow / 2 < right ? end + 2 : right;
      for (int64_t k = begin; k < end; ++k) {
        const bool is_whole = k + 1 < last;
        if (k > start)
          bulge = {h(k, k - 1), std::exchange(h(k + 1, k - 1), 0), is_whole ? std::exchange(h(k + 2, k - 1), 0) : 0};
        const Turn turn = turns[k - begin] = turn_for(bulge);
        if (k > first) h(k, k - 1) = k > start ? bulge.x : h(k, k - 1) * (1 - turn.tau);
        is_whole ? apply<3>(turn, k, top, std::min(k + 4, last + 1), far) : apply<2>(turn, k, top, last + 1, far);
      }
      if (far < right) turn_far_rows(turns, end - begin, begin, std::min(end + 2, last + 1) - begin, far, right);
    }
  }

  // Turns kSize lines, `pitch` apart, in runs of as many elements as the tag has.
  template <int kSize, class Tag>
  WICK_FN static void turn_lines(Tag tag, Turn turn, T* a, int64_t pitch, int64_t count, int64_t step) {
    const auto v1 = hn::Set(tag, turn.v1), v2 = hn::Set(tag, turn.v2), t0 = hn::Set(tag, turn.tau);
    const auto t1 = hn::Mul(t0, v1), t2 = hn::Mul(t0, v2);
    for (; count > 0; count -= HWY_MAX_LANES_D(Tag), a += step) {
      const auto x = hn::LoadU(tag, a), y = hn::LoadU(tag, a + pitch);
      auto sum = hn::MulAdd(y, v1, x);
      if constexpr (kSize == 3) {
        const auto z = hn::LoadU(tag, a + 2 * pitch);
        sum = hn::MulAdd(z, v2, sum);
        hn::StoreU(hn::NegMulAdd(sum, t2, z), tag, a + 2 * pitch);
      }
      hn::StoreU(hn::NegMulAdd(sum, t0, x), tag, a);
      hn::StoreU(hn::NegMulAdd(sum, t1, y), tag, a + pitch);
    }
  }

  // To the rows from k on, up to the column `far`, and then to the columns from k on.
  template <int kSize>
  WICK_FN void apply(Turn turn, int64_t k, int64_t top, int64_t bottom, int64_t far) {
    const typename P::Tag whole;
    turn_lines<kSize>(hn::CappedTag<T, 1>(), turn, &h(k, k), 1, far - k, pitch_);
    turn_lines<kSize>(whole, turn, &h(top, k), pitch_, bottom - top, P::kLanes);
    if (basis_ == nullptr) return;
    n_ <= kStrip ? turn_lines<kSize>(whole, turn, basis_ + k * pitch_, pitch_, n_, P::kLanes)
                 : owed_.push_back({turn, static_cast<int32_t>(k), kSize == 3});
  }

  void turn_basis() {
    parallel_for(0, ceil_div(n_, kStrip), 1, [this](int64_t first, int64_t last) HWY_ATTR {
      const typename P::Tag whole;
      for (int64_t top = first * kStrip; top < last * kStrip; top += kStrip) {
        const int64_t rows = std::min(kStrip, n_ - top), pitch = pitch_;
        for (const Owed& owed : owed_) {
          T* const corner = basis_ + top + owed.column * pitch;
          owed.is_whole ? turn_lines<3>(whole, owed.turn, corner, pitch, rows, P::kLanes)
                        : turn_lines<2>(whole, owed.turn, corner, pitch, rows, P::kLanes);
        }
      }
    });
    owed_.clear();
  }

  // Rows take whole vectors too once they are transposed.
  HWY_NOINLINE void turn_far_rows(const Turn* turns, int64_t count, int64_t top, int64_t rows, int64_t begin,
                                  int64_t end) const {
    constexpr int64_t kChunk = 64, kBytes = sizeof(T);
    HWY_ALIGN T lines[(kWindow + 2) * kChunk] = {};
    auto* const own = reinterpret_cast<std::byte*>(lines);
    for (int64_t j = begin; j < end; j += kChunk) {
      const int64_t width = std::min(kChunk, end - j);
      auto* const there = reinterpret_cast<std::byte*>(&h(top, j));
      copy_tile({own, dtype_of<T>, kChunk * kBytes, kBytes}, {there, dtype_of<T>, kBytes, pitch_ * kBytes}, rows,
                width);
      for (int64_t i = 0; i < count; ++i)
        turn_lines<3>(typename P::Tag(), turns[i], lines + i * kChunk, kChunk, width, P::kLanes);
      copy_tile({there, dtype_of<T>, pitch_ * kBytes, kBytes}, {own, dtype_of<T>, kBytes, kChunk * kBytes}, width,
                rows);
    }
  }

  T *matrix_, *basis_;
  int64_t n_, pitch_;
  std::vector<Owed> owed_;
};

// Works on a copy that is padded with zeros, as its vectors are, so that no loop has a tail.
template <class T>
class Condenser {
 public:
  Condenser(const void* a, int64_t rows, int64_t columns, bool has_basis)
      : rows_(rows),
        columns_(columns),
        height_(round_up(rows, kUnit)),
        width_(round_up(columns, kGroup)),
        // An odd number of cache lines keeps a row out of one set of the cache.
        pitch_(height_ < 4 * kLine ? height_ : round_up(height_, kLine) | kLine),
        size_(pitch_ * (width_ + kVectors + parts_for(rows * columns) + (has_basis ? columns : 0))),
        memory_(size_) {
    std::fill_n(memory_.data(), size_, 0);
    T* next = column(width_);
    for (T** vector : {&v_, &dots_, &row_, &p_, &q_, &s_, &t_, &sums_}) *vector = std::exchange(next, next + pitch_);
    if (has_basis) basis_ = sums_ + parts_for(rows * columns) * pitch_;
    load(static_cast<const T*>(a));
  }

  double tridiagonalize(bool upper, const Band& band, const Reflectors& q) {
    if (std::isnan(unit_)) return kFailed;
    // The passes read the lower triangle, and the whole of each block on the diagonal.
    for (int64_t j = 0; j < rows_; ++j) {
      for (int64_t i = j + 1; upper && i < rows_; ++i) column(j)[i] = column(i)[j];
      for (int64_t i = unit_below(j); i < j; ++i) column(j)[i] = column(i)[j];
    }
    for (int64_t k = 0; k < rows_; ++k) {
      settle(k, unit_below(k));
      static_cast<T*>(band.diagonal)[k] = column(k)[k];
      if (k + 1 == rows_) break;
      const auto [head, tau] = reflect_column(k, k + 1);
      keep(v_, tau, k, rows_, q);
      static_cast<T*>(band.beside)[k] = head;
      pass(Form::tridiagonal, k, tau);
      combine(q_, tau, dots_, tau, sums_);
      combine(q_, 1, q_, -tau / 2 * dot(q_, v_), v_);
      std::copy_n(q_, height_, s_);
      std::copy_n(v_, height_, t_);
      std::swap(p_, v_);
    }
    return unit_;
  }

  double bidiagonalize(const Band& band, const Reflectors& left, const Reflectors& right) {
    if (std::isnan(unit_)) return kFailed;
    for (int64_t k = 0; k < columns_; ++k) {
      settle(k, unit_below(k));
      const auto [head, tau] = reflect_column(k, k);
      keep(v_, tau, k, rows_, left);
      static_cast<T*>(band.diagonal)[k] = head;
      if (k + 1 == columns_) break;
      pass(Form::bidiagonal, k, tau);
      combine(s_, tau, dots_, 0, dots_);
      // The right reflector is the row less a multiple of the first unit vector, so the matrix's product with it
      // follows from that with the row, which the pass has found.
      const T overlap = dot(s_, row_);
      const auto [beside, right_tau] = make_reflector(row_, k + 1);
      keep(row_, right_tau, k, columns_, right);
      static_cast<T*>(band.beside)[k] = beside;
      if (right_tau == 0) {
        std::fill_n(q_, height_, 0);
      } else {
        combine(q_, 1, column(k + 1), -1 / beside, sums_);
        combine(q_, 1, q_, overlap / beside - s_[k + 1], v_);
      }
      std::swap(t_, row_);
      std::swap(p_, v_);
    }
    return unit_;
  }

  double real_schur(T* a, T* z) {
    if (std::isnan(unit_)) return kFailed;
    const int64_t n = rows_;
    for (int64_t j = 0; z != nullptr && j < n; ++j) basis_[j * pitch_ + j] = 1;
    for (int64_t k = 0; k < n; ++k) {
      settle(k, 0);
      if (k + 2 >= n) continue;
      const auto [head, tau] = reflect_column(k, k + 1);
      column(k)[k + 1] = head;
      std::fill(column(k) + k + 2, column(k) + n, 0);
      pass(Form::hessenberg, k, tau);
      combine(s_, tau, dots_, 0, dots_);
      combine(q_, tau, sums_, -tau * dot(s_, v_), v_);
      if (z != nullptr) reflect_basis(k + 1, tau);
      std::copy_n(v_, height_, t_);
      std::swap(p_, v_);
    }
    if (!Francis<T>(column(0), basis_, n, pitch_).converge()) return kFailed;
    for (int64_t j = 0; j < n; ++j) {
      std::copy_n(column(j), n, a + j * n);
      if (z != nullptr) std::copy_n(basis_ + j * pitch_, n, z + j * n);
    }
    return unit_;
  }

 private:
  using P = Pack<T>;
  enum class Form : uint8_t { tridiagonal, bidiagonal, hessenberg };
  static constexpr int kGroup = 4;  // Columns that share the loads of the vectors.
  static constexpr int64_t kUnit = std::max<int64_t>(P::kLanes, kGroup), kLine = kCacheLine / sizeof(T), kVectors = 7;

  static int64_t unit_below(int64_t i) { return i & -kUnit; }
  // Each part of a pass has sums of its own, which are then added on one thread.
  static int64_t parts_for(int64_t elements) {
    constexpr int64_t kLeastElements = (128 << 10) / sizeof(T), kMostParts = 16;
    const int64_t most = std::max<int64_t>(kMostParts, elements / (64 * kLeastElements));
    return static_cast<int64_t>(
        std::bit_floor(static_cast<uint64_t>(std::clamp<int64_t>(elements / kLeastElements, 1, most))));
  }
  T* column(int64_t j) const { return memory_.data() + j * pitch_; }

  void load(const T* a) {
    for (int64_t j = 0; j < columns_; ++j) std::copy_n(a + j * rows_, rows_, column(j));
    P most = 0, zeros = 0;
    for (const T *x = column(0), *const end = column(columns_); x < end; x += P::kLanes)
      most = hn::Max(most.raw, abs(P::load(x)).raw), zeros = zeros + P::load(x) * 0;
    if (any_true(isnan(zeros))) return;
    // The bits of the exponent alone are a power of two.
    const T power = hn::ReduceMax(typename P::Tag(), (most & infinity<P>()).raw);
    const T unit = std::clamp(power, std::numeric_limits<T>::min(), 1 / std::numeric_limits<T>::min());
    const P scale = 1 / unit;
    for (T *x = column(0), *const end = column(columns_); x < end; x += P::kLanes)
      (P::load(x) * scale * kWorkingSize).store(x);
    unit_ = unit / kWorkingSize;
  }

  void combine(T* to, T alpha, const T* x, T beta, const T* y) const {
    for (int64_t i = 0, end = height_; i < end; i += P::kLanes)
      fma(P::load(x + i), alpha, P::load(y + i) * beta).store(to + i);
  }

  T dot(const T* x, const T* y) const {
    P sum = 0;
    for (int64_t i = 0; i < height_; i += P::kLanes) sum = fma(P::load(x + i), P::load(y + i), sum);
    return hn::ReduceSum(typename P::Tag(), sum.raw);
  }

  // Turns x, which is zero before `top`, into v.
  Reflector<T> make_reflector(T* x, int64_t top) const {
    const T first = std::exchange(x[top], 0), tail = dot(x, x);
    const bool is_done = tail < kTiny<T> / kEpsilon<T>;
    const T head = is_done ? first : -std::copysign(std::sqrt(first * first + tail), first);
    combine(x, is_done ? 0 : 1 / (first - head), x, 0, x);
    x[top] = 1;
    return {head, is_done ? 0 : (head - first) / head};
  }

  Reflector<T> reflect_column(int64_t k, int64_t top) const {
    std::fill_n(v_, top, 0);
    std::copy(column(k) + top, column(k) + height_, v_ + top);
    return make_reflector(v_, top);
  }

  static void keep(const T* v, T tau, int64_t k, int64_t rows, const Reflectors& to) {
    std::copy_n(v, rows, static_cast<T*>(to.vectors) + k * rows);
    static_cast<T*>(to.tau)[k] = tau;
  }

  void reflect_basis(int64_t top, T tau) const {
    std::fill_n(sums_, height_, 0);
    for (int64_t j = top; j < rows_; ++j) combine(sums_, v_[j], basis_ + j * pitch_, 1, sums_);
    for (int64_t j = top; j < rows_; ++j) combine(basis_ + j * pitch_, -tau * v_[j], sums_, 1, basis_ + j * pitch_);
  }

  // Subtracts what is pending from one column, which then takes no further part.
  void settle(int64_t k, int64_t begin) const {
    T* const a = column(k);
    const P s = -std::exchange(s_[k], 0), t = -std::exchange(t_[k], 0);
    for (int64_t i = begin; i < height_; i += P::kLanes)
      fma(P::load(p_ + i), s, fma(P::load(q_ + i), t, P::load(a + i))).store(a + i);
    dots_[k] = row_[k] = 0;
  }

  // Subtracts what is pending from the columns after k, and finds their products with v. The sums are the columns
  // weighted by v or, for the bidiagonal form, by row k as the reflector leaves it.
  void pass(Form form, int64_t k, T tau) const {
    const int64_t rows = form == Form::hessenberg ? rows_ : form == Form::bidiagonal ? rows_ - k : (rows_ - k) / 2;
    const int64_t parts = parts_for(rows * (columns_ - k));
    parallel_for(0, parts, 1, [&](int64_t first, int64_t last) HWY_ATTR {
      for (int64_t part = first; part < last; ++part) {
        T* const sums = sums_ + part * pitch_;
        std::fill_n(sums, height_, 0);
        // Dealt out in turn, columns make equal parts of a triangle too, and stay with one core from step to step.
        for (int64_t run = part * kLine; run < width_; run += parts * kLine) {
          for (int64_t j = std::max(run, (k + 1) & -kGroup); j < std::min(run + kLine, width_); j += kGroup)
            pass_group(form, k, tau, j, sums);
        }
      }
    });
    for (int64_t part = 1; part < parts; ++part) combine(sums_, 1, sums_, 1, sums_ + part * pitch_);
  }

  HWY_NOINLINE void pass_group(Form form, int64_t k, T tau, int64_t j, T* sums) const {
    const auto each = [](auto action) WICK_LAMBDA { for_each_in_tile<kGroup, 1>(action); };
    const int64_t begin = form == Form::hessenberg ? 0 : unit_below(form == Form::bidiagonal ? k : j);
    const int64_t end = height_, pitch = pitch_;
    const T *const p = p_, *const q = q_, *const v = v_;
    T* const a = column(j);
    P s[kGroup], t[kGroup], dots[kGroup], weights[kGroup];
    each([&](int c, int) WICK_LAMBDA { s[c] = -s_[j + c], t[c] = -t_[j + c], dots[c] = 0; });
    for (int64_t i = begin; i < end; i += P::kLanes) {
      const P pi = P::load(p + i), qi = P::load(q + i), vi = P::load(v + i);
      each([&](int c, int) WICK_LAMBDA {
        const P x = fma(pi, s[c], fma(qi, t[c], P::load(a + c * pitch + i)));
        x.store(a + c * pitch + i);
        dots[c] = fma(x, vi, dots[c]);
      });
    }
    each([&](int c, int) WICK_LAMBDA {
      weights[c] = 0;
      if (j + c <= k) return;
      const T sum = dots_[j + c] = hn::ReduceSum(typename P::Tag(), dots[c].raw);
      weights[c] = form == Form::bidiagonal ? (row_[j + c] = a[c * pitch + k] - tau * sum) : v[j + c];
    });
    for (int64_t i = form == Form::tridiagonal ? begin + kUnit : begin; i < end; i += P::kLanes) {
      P sum = P::load(sums + i);
      each([&](int c, int) WICK_LAMBDA { sum = fma(P::load(a + c * pitch + i), weights[c], sum); });
      sum.store(sums + i);
    }
  }

  int64_t rows_, columns_, height_, width_, pitch_, size_;
  Scratch<T> memory_;
  double unit_ = kFailed;
  T *v_ = nullptr, *dots_ = nullptr, *row_ = nullptr, *sums_ = nullptr, *basis_ = nullptr;
  T *p_ = nullptr, *q_ = nullptr, *s_ = nullptr, *t_ = nullptr;  // What is pending is p s^T + q t^T.
};

double tridiagonalize_any(ScalarType dtype, const void* a, int64_t n, bool upper, const Band& band,
                          const Reflectors& q) {
  return dtype == kFloat ? Condenser<float>(a, n, n, false).tridiagonalize(upper, band, q)
                         : Condenser<double>(a, n, n, false).tridiagonalize(upper, band, q);
}

double bidiagonalize_any(ScalarType dtype, const void* a, int64_t m, int64_t n, const Band& band,
                         const Reflectors& left, const Reflectors& right) {
  return dtype == kFloat ? Condenser<float>(a, m, n, false).bidiagonalize(band, left, right)
                         : Condenser<double>(a, m, n, false).bidiagonalize(band, left, right);
}

double real_schur_any(ScalarType dtype, void* a, int64_t n, void* z) {
  const auto run = [&]<class T>(T* matrix) HWY_ATTR {
    return Condenser<T>(matrix, n, n, z != nullptr).real_schur(matrix, static_cast<T*>(z));
  };
  return dtype == kFloat ? run(static_cast<float*>(a)) : run(static_cast<double*>(a));
}

}  // namespace
}  // namespace wick::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wick::cpu {

double tridiagonalize(ScalarType dtype, const void* a, int64_t n, bool upper, const Band& band, const Reflectors& q) {
  return WICK_BEST(tridiagonalize_any)(dtype, a, n, upper, band, q);
}

double bidiagonalize(ScalarType dtype, const void* a, int64_t m, int64_t n, const Band& band, const Reflectors& left,
                     const Reflectors& right) {
  return WICK_BEST(bidiagonalize_any)(dtype, a, m, n, band, left, right);
}

double real_schur(ScalarType dtype, void* a, int64_t n, void* z) { return WICK_BEST(real_schur_any)(dtype, a, n, z); }

}  // namespace wick::cpu
#endif
