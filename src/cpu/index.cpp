// Gathering and scattering: one loop nest, for every action and element size.
#include "cpu/index.h"

#include <cstring>

#include "cpu/cast.h"
#include "cpu/pointwise.h"
#include "cpu/tiling.h"

namespace wick::cpu {
namespace {

constexpr int kPlain = IndexPlan::kPlain, kIndexed = IndexPlan::kIndexed, kIndex = IndexPlan::kIndex;
constexpr int64_t kGrain = 2 * kGrainElements;
constexpr int64_t kLongRow = 16;  // From here on, a call or a vector loop pays for a row that one index picks.

// The indices whose rows a thread writes.
struct Owned {
  int64_t first = 0, last = INT64_MAX;
};

[[gnu::noinline]] int64_t wrap_or_refuse(int64_t index, const IndexedDim& dim) {
  if (!dim.wraps || index >= 0 || index < -dim.size) refuse_index(index, dim);
  return index + dim.size;
}

template <class T, IndexAction kAction>
class Sweep {
 public:
  static void run(const IndexPlan& plan, Owned owned) {
    const LoopPlan& loop = plan.loop;
    const int64_t *across = loop.stride_bytes[0], *down = loop.stride_bytes[1];
    const int64_t columns = loop.sizes[0], rows = loop.sizes[1];
    const bool adjacent =
        across[kPlain] == kBytes && across[kIndexed] == 0 && across[kIndex] == sizeof(int64_t) && plan.dim.stride == 1;
    const Sweep sweep(plan);
    const bool cuts_across = across[kIndex] == 0 && down[kIndex] != 0 && across[kIndexed] > plan.dim.stride * kBytes;
    Cursor corner(loop, 2, 0);
    for (int64_t done = 0; done < loop.numel; done += rows * columns, corner.advance()) {
      if (cuts_across) {
        // The picked rows share cache lines, so a few columns of all of them go together.
        for (int64_t column = 0; column < columns; column += kStrip) {
          for (int64_t row = 0; row < rows; ++row) {
            const auto at = [&](int k) { return corner[k] + row * down[k] + column * across[k]; };
            sweep.whole_row(at(kPlain), at(kIndexed), at(kIndex), std::min(kStrip, columns - column), across[kPlain],
                            across[kIndexed], owned);
          }
        }
        continue;
      }
      for (int64_t row = 0; row < rows; ++row) {
        std::byte *plain = corner[kPlain] + row * down[kPlain], *indexed = corner[kIndexed] + row * down[kIndexed];
        const std::byte* index = corner[kIndex] + row * down[kIndex];
        if (across[kIndex] == 0) {
          sweep.whole_row(plain, indexed, index, columns, across[kPlain], across[kIndexed], owned);
        } else if (!adjacent) {
          sweep.template elements<1, false>(plain, indexed, index, columns, across, down);
        } else if (kBand > 1 && down[kIndex] == 0 && row + kBand <= rows) {
          sweep.template elements<kBand, true>(plain, indexed, index, columns, across, down);
          row += kBand - 1;
        } else {
          sweep.template elements<1, true>(plain, indexed, index, columns, across, down);
        }
      }
    }
  }

 private:
  static constexpr int64_t kBytes = sizeof(T);
  static constexpr int64_t kAdjacent[] = {kBytes, 0, sizeof(int64_t)};
  static constexpr int64_t kBatch = 8, kStrip = 64;
  // Rows that share their indices also share the loading and checking of them.
  static constexpr int kBand = kAction == IndexAction::read ? 4 : 1;

  explicit Sweep(const IndexPlan& plan) : dim_(plan.dim), size_(static_cast<uint64_t>(plan.dim.size)) {}

  int64_t checked(const std::byte* at) const {
    const int64_t index = *reinterpret_cast<const int64_t*>(at);
    if (static_cast<uint64_t>(index) >= size_) [[unlikely]]
      return wrap_or_refuse(index, dim_);
    return index;
  }

  static void act(std::byte* plain, std::byte* indexed, int64_t offset) {
    T& value = *reinterpret_cast<T*>(plain);
    if constexpr (kAction == IndexAction::locate) value += offset;
    if constexpr (kAction == IndexAction::read) value = reinterpret_cast<T*>(indexed)[offset];
    if constexpr (kAction == IndexAction::assign) reinterpret_cast<T*>(indexed)[offset] = value;
    if constexpr (kAction == IndexAction::add) reinterpret_cast<T*>(indexed)[offset] += value;
    if constexpr (kAction == IndexAction::multiply) reinterpret_cast<T*>(indexed)[offset] *= value;
    if constexpr (kAction == IndexAction::maximum || kAction == IndexAction::minimum) {
      T& best = reinterpret_cast<T*>(indexed)[offset];
      const T kept = (kAction == IndexAction::maximum ? value > best : value < best) ? value : best;
      // NOLINTNEXTLINE(misc-redundant-expression): only NaN differs from itself.
      best = value != value ? value : kept;
    }
  }

  template <int kRows, bool kIsAdjacent>
  [[gnu::always_inline]] void elements(std::byte* plain, std::byte* indexed, const std::byte* index, int64_t count,
                                       const int64_t* across, const int64_t* down) const {
    if (kIsAdjacent) across = kAdjacent;
    const int64_t stride = kIsAdjacent ? 1 : dim_.stride;
    const int64_t plain_step = across[kPlain], indexed_step = across[kIndexed], index_step = across[kIndex];
    const int64_t plain_row = down[kPlain], indexed_row = down[kIndexed];
    const auto offset_at = [&](int64_t i) { return checked(index + i * index_step) * stride; };
    const auto step = [&](int64_t i, int64_t offset) {
      for (int row = 0; row < kRows; ++row)
        act(plain + row * plain_row + i * plain_step, indexed + row * indexed_row + i * indexed_step, offset);
    };
    int64_t i = 0;
    for (; kIsAdjacent && i + kBatch <= count; i += kBatch) {
      // The hardware cannot foresee picks in no order, so the next rows are fetched while these are worked on.
      for (int row = kRows; row < 2 * kRows; ++row) __builtin_prefetch(indexed + row * indexed_row + i * kBytes);
      int64_t offsets[kBatch];
#pragma GCC unroll 8
      for (int64_t k = 0; k < kBatch; ++k) offsets[k] = offset_at(i + k);
#pragma GCC unroll 8
      for (int64_t k = 0; k < kBatch; ++k) step(i + k, offsets[k]);
    }
    for (; i < count; ++i) step(i, offset_at(i));
  }

  void whole_row(std::byte* plain, std::byte* indexed, const std::byte* at, int64_t count, int64_t plain_step,
                 int64_t indexed_step, Owned owned) const {
    const int64_t index = checked(at), offset = index * dim_.stride;
    if (index < owned.first || index >= owned.last) return;
    if (kAction == IndexAction::assign && count >= kLongRow && plain_step == 0 && indexed_step == kBytes) {
      std::fill_n(reinterpret_cast<T*>(indexed) + offset, count, *reinterpret_cast<T*>(plain));
    } else if (count < kLongRow || plain_step != kBytes || indexed_step != kBytes) {
      for (int64_t i = 0; i < count; ++i) act(plain + i * plain_step, indexed + i * indexed_step, offset);
    } else if constexpr (kAction == IndexAction::read) {
      std::memcpy(plain, indexed + offset * kBytes, static_cast<size_t>(count * kBytes));
    } else {
      for (int64_t i = 0; i < count; ++i) act(plain + i * kBytes, indexed + i * kBytes, offset);
    }
  }

  const IndexedDim& dim_;
  uint64_t size_;
};

using SweepFunction = void (*)(const IndexPlan&, Owned);

template <IndexAction kAction>
SweepFunction sweep_by_size(ScalarType dtype) {
  switch (elementSize(dtype)) {
    case 1: return Sweep<uint8_t, kAction>::run;
    case 2: return Sweep<uint16_t, kAction>::run;
    case 4: return Sweep<uint32_t, kAction>::run;
    case 8: return Sweep<uint64_t, kAction>::run;
    default: return Sweep<std::complex<double>, kAction>::run;
  }
}

template <IndexAction kAction, class Integer>
SweepFunction sweep_by_wide_dtype(ScalarType dtype) {
  return dtype == kFloat    ? Sweep<float, kAction>::run
         : dtype == kDouble ? Sweep<double, kAction>::run
                            : Sweep<Integer, kAction>::run;
}

SweepFunction sweep_for(IndexAction action, ScalarType dtype) {
  using enum IndexAction;
  if (action == check) return Sweep<int64_t, check>::run;
  if (action == locate) return Sweep<int64_t, locate>::run;
  if (action == read) return sweep_by_size<read>(dtype);
  if (action == assign) return sweep_by_size<assign>(dtype);
  if (action == multiply) return sweep_by_wide_dtype<multiply, uint64_t>(dtype);
  if (action == maximum) return sweep_by_wide_dtype<maximum, int64_t>(dtype);
  if (action == minimum) return sweep_by_wide_dtype<minimum, int64_t>(dtype);
  switch (dtype) {
    case kBool: return Sweep<bool, add>::run;
    case kFloat: return Sweep<float, add>::run;
    case kDouble: return Sweep<double, add>::run;
    case kComplexFloat: return Sweep<std::complex<float>, add>::run;
    default: return sweep_by_size<add>(dtype);  // Unsigned, so that sums wrap.
  }
}

// The dimension to share among threads: the outermost that is long enough, or else the longest; -1 if there is none.
// Steps along it must not be able to write to the same element.
int dim_to_share(const IndexPlan& plan) {
  int best = -1;
  for (int d = plan.loop.dim - 1; d >= 0; --d) {
    if (plan.loop.sizes[d] == 1 || (plan.scatters() && plan.loop.stride_bytes[d][kIndexed] == 0)) continue;
    if (plan.loop.sizes[d] >= 4 * get_num_threads()) return d;
    if (best < 0 || plan.loop.sizes[d] > plan.loop.sizes[best]) best = d;
  }
  return best;
}

// The loop comes in row-major order. Where the operands lie otherwise, a dimension that touches fewer cache lines goes
// innermost. Only steps that stay in place on the indexed operand can write to one element, and those keep their order.
void follow_memory(IndexPlan& plan) {
  LoopPlan& loop = plan.loop;
  const auto cost = [&](int d) {
    constexpr int64_t kLine = 64;
    const int64_t* steps = loop.stride_bytes[d];
    const int64_t jump = steps[kIndex] == 0 ? 0 : plan.dim.stride == 1 ? kLine / 4 : kLine;
    return std::min(steps[kPlain], kLine) + std::min(steps[kIndexed] + jump, kLine) + std::min(steps[kIndex], kLine);
  };
  const auto may_collide = [&](int d) { return plan.scatters() && loop.stride_bytes[d][kIndexed] == 0; };
  int best = 0;
  bool passes_collisions = may_collide(0);
  for (int d = 1; d < loop.dim; passes_collisions |= may_collide(d++)) {
    if (loop.sizes[d] >= kLongRow && !(may_collide(d) && passes_collisions) && 3 * cost(d) < 2 * cost(best)) best = d;
  }
  for (; best > 0; --best) loop.swap_dims(best, best - 1);
}

}  // namespace

void combine_rows(IndexAction action, const Array& target, const Array& values, IntArrayRef rows,
                  const int64_t* order) {
  using enum IndexAction;
  const PointwiseLoop combine = pointwise_loop(action == add        ? FormulaId::Add
                                               : action == multiply ? FormulaId::Mul
                                               : action == maximum  ? FormulaId::Maximum
                                                                    : FormulaId::Minimum,
                                               kFloat);
  const CastLoop widen = cast_loop(kFloat, target.dtype), narrow = cast_loop(target.dtype, kFloat);
  const int64_t count = std::ssize(rows), length = values.numel() / count;
  parallel_for(0, count, ceil_div(kGrain, length), [&](int64_t first, int64_t last) {
    alignas(64) float totals[kTileElements], terms[kTileElements];
    const Source sources[] = {{totals, false}, {terms, false}};
    for (; first < last; ++first) {
      if (first > 0 && rows[first] == rows[first - 1]) continue;  // It goes with the first of its run.
      for (int64_t column = 0; column < length; column += kTileElements) {
        const int64_t width = std::min(kTileElements, length - column);
        uint16_t* own = target.as<uint16_t>() + rows[first] * length + column;
        widen(totals, own, width);
        for (int64_t i = first; i < count && rows[i] == rows[first]; ++i) {
          widen(terms, values.as<uint16_t>() + order[i] * length + column, width);
          combine(totals, sources, width);
        }
        narrow(own, totals, width);
      }
    }
  });
}

void run_indexed(IndexPlan& plan) {
  LoopPlan& loop = plan.loop;
  if (loop.numel >= kGrainElements) follow_memory(plan);
  if (loop.sizes[0] < kLongRow && loop.numel >= kGrainElements) plan.widen_rows();
  if (loop.dim == 1) {
    loop.sizes[loop.dim++] = 1;
    std::fill_n(loop.stride_bytes[1], loop.operands, 0);
  }
  const SweepFunction sweep = sweep_for(plan.action, loop.dtypes[kPlain]);
  const int shared = loop.numel < 2 * kGrain ? -1 : dim_to_share(plan);
  if (shared < 0) return sweep(plan, {});

  const int64_t threads = std::min<int64_t>(get_num_threads(), loop.numel / kGrain);
  if (shared == 0 && plan.scatters() && loop.stride_bytes[0][kIndex] == 0 && plan.dim.size >= threads) {
    // Cutting up the rows would have threads share cache lines. Each takes the whole rows that land in its range.
    const int64_t owners = std::clamp<int64_t>(loop.sizes[0] / kLongRow, 1, threads);
    const int64_t range = ceil_div(plan.dim.size, owners);
    return parallel_for(0, owners, 1, [&](int64_t first, int64_t last) { sweep(plan, {first * range, last * range}); });
  }
  const int64_t length = loop.sizes[shared], step_numel = loop.numel / length;
  const int64_t grain = shared == 0 ? std::max<int64_t>(length / threads, 64) : ceil_div(kGrain, step_numel);
  parallel_for(0, length, grain, [&](int64_t first, int64_t last) {
    IndexPlan part = plan;
    part.loop.sizes[shared] = last - first;
    part.loop.numel = (last - first) * step_numel;
    for (int k = 0; k < loop.operands; ++k) part.loop.data[k] += first * loop.stride_bytes[shared][k];
    sweep(part, {});
  });
}

}  // namespace wick::cpu
