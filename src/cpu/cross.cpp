// Cross products, one vector at a time.
#include "cpu/cross.h"

#include "cpu/tiling.h"

namespace wick::cpu {
namespace {

template <class T>
void cross_as(const LoopPlan& plan, const int64_t* steps) {
  parallel_for(0, plan.numel, kGrainElements, [&](int64_t first, int64_t last) {
    const int64_t length = plan.sizes[0], own = steps[0], p = steps[1], q = steps[2];
    const int64_t* across = plan.stride_bytes[0];
    for (Cursor row(plan, 1, first / length); first < last; row.advance()) {
      const int64_t begin = first % length, end = std::min(length, begin + last - first);
      for (int64_t i = begin; i < end; ++i) {
        const auto at = [&](int k) { return reinterpret_cast<T*>(row[k] + i * across[k]); };
        const T a[] = {at(1)[0], at(1)[p], at(1)[2 * p]}, b[] = {at(2)[0], at(2)[q], at(2)[2 * q]};
        T* to = at(0);
        to[0] = a[1] * b[2] - a[2] * b[1];
        to[own] = a[2] * b[0] - a[0] * b[2];
        to[2 * own] = a[0] * b[1] - a[1] * b[0];
      }
      first += end - begin;
    }
  });
}

}  // namespace

void cross(const LoopPlan& plan, const int64_t* steps) {
  if (plan.dtypes[0] == kLong) return cross_as<uint64_t>(plan, steps);  // Unsigned, so that it wraps.
  plan.dtypes[0] == kFloat ? cross_as<float>(plan, steps) : cross_as<double>(plan, steps);
}

}  // namespace wick::cpu
