// Weight normalization. Each row is measured, then written while it is still in the cache.
#include "cpu/weight_norm.h"

#include <atomic>
#include <cmath>
#include <limits>

#include "cpu/tiling.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/weight_norm.cpp"
#include <hwy/foreach_target.h>

#include "cpu/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wick::cpu::HWY_NAMESPACE {
namespace {

template <class T>
bool scale_row(const Slices& rows, const WeightNorm& given, int64_t row) {
  using P = Wide<T>;
  using Lane = opmath_type<T>;
  using Limits = std::numeric_limits<Lane>;
  const int64_t length = rows.length;
  const T* x = reinterpret_cast<const T*>(rows.input) + row * length;
  T* to = reinterpret_cast<T*>(rows.result) + row * length;
  const double squares = sum_row(x, length, [](P value, int64_t) WICK_LAMBDA { return value; }).squares;
  if (!(squares > Limits::min() / Limits::epsilon() && squares < Limits::max())) return false;
  const double norm = std::sqrt(squares), ratio = static_cast<const Lane*>(given.magnitudes)[row] / norm;
  const P gain = ratio;
  if (given.grad == nullptr) {
    write_row(to, length, [&](int64_t i, int64_t count) WICK_LAMBDA { return load_up_to(x + i, count) * gain; });
    return true;
  }
  const T* dy = static_cast<const T*>(given.grad) + row * length;
  const double dot =
      sum_row(x, length, [&](P value, int64_t i) WICK_LAMBDA { return value * load_up_to(dy + i, length); }).terms;
  static_cast<Lane*>(given.grad_magnitudes)[row] = static_cast<Lane>(dot / norm);
  const P slope = -dot / squares;
  write_row(to, length, [&](int64_t i, int64_t count) WICK_LAMBDA {
    return fma(load_up_to(x + i, count), slope, load_up_to(dy + i, count)) * gain;
  });
  return true;
}

bool weight_norm_any(const Slices& rows, const WeightNorm& given) {
  const auto scale = visit_floating(rows.dtype, []<class T>() { return &scale_row<T>; });
  std::atomic<bool> in_range = true;
  parallel_for(0, rows.outer, ceil_div(2 * kGrainElements, rows.length), [&](int64_t first, int64_t last) {
    while (first < last && scale(rows, given, first)) ++first;
    if (first < last) in_range.store(false, std::memory_order_relaxed);
  });
  return in_range.load(std::memory_order_relaxed);
}

}  // namespace
}  // namespace wick::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wick::cpu {
bool weight_norm(const Slices& rows, const WeightNorm& given) { return WICK_BEST(weight_norm_any)(rows, given); }
}  // namespace wick::cpu
#endif
