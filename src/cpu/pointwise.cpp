// The one driver of all pointwise loops. An operand that a loop cannot read where it lies is staged through a buffer.
#include "cpu/pointwise.h"

#include <array>
#include <atomic>
#include <cstring>
#include <functional>

#include "cpu/chain.h"
#include "cpu/streaming.h"
#include "cpu/tiling.h"

namespace wick::cpu {
namespace {

// Rows shorter than this are staged and run as one, since a call for each would cost more than the copy. The second
// limit, in words of four bytes, holds where only broadcast inputs need that.
constexpr int64_t kShortRow = 24, kShortBroadcastRow = 160;
// Handing work to a core that shares no cache with this one takes as long as plain arithmetic on this much.
constexpr int64_t kPlainGrainBytes = 64 << 10;
// Copying a row into a buffer pays if the buffer is then read this many times.
constexpr int64_t kUsesOfBuffer = 8;
constexpr int64_t kStagingBytes = kTileElements * kMaxItemsize;

[[gnu::noinline]] PointwiseLoop find_loop(FormulaId formula, ScalarType compute) {
  constexpr PointwiseLoop (*kFinders[])(int, ScalarType) = {
#define WICK_FINDER(group, name) find_##group##_loop,
      WICK_FOR_EACH_FORMULA(WICK_FINDER)
#undef WICK_FINDER
  };
  const auto* finder = kFinders + static_cast<size_t>(formula);
  return (*finder)(static_cast<int>(std::count(kFinders, finder, *finder)), compute);
}

// Fills a buffer with copies of a row.
void repeat_row(std::byte* to, int64_t nbytes, const std::byte* row, int64_t row_bytes) {
  std::memcpy(to, row, static_cast<size_t>(row_bytes));
  for (int64_t done = row_bytes; done < nbytes; done *= 2)
    std::memcpy(to + done, to, static_cast<size_t>(std::min(done, nbytes - done)));
}

// The loop is called as a PointwiseLoop is, and is cheap to copy.
template <class Loop>
class Driver {
 public:
  template <class DtypeOf>
  Driver(Loop loop, LoopPlan& plan, const DtypeOf& dtype_of_operand) : plan_(plan), loop_(loop) {
    for (int k = 0; k < plan.operands; ++k) {
      dtypes_[k] = dtype_of_operand(k);
      const int64_t step = plan.stride_bytes[0][k];
      repeated_[k] = k > 0 && (step == 0 || plan.numel == 1);
      staged_[k] =
          dtypes_[k] != plan.dtypes[k] || !(repeated_[k] || step == static_cast<int64_t>(elementSize(dtypes_[k])));
    }
  }

  void run(bool is_plain) {
    if (!stages() && (plan_.dim == 1 || is_periodic())) {
      const int64_t widest = std::max({step(0), step(1), int64_t{4}});
      const int64_t grain = is_plain ? kPlainGrainBytes / widest : kGrainElements;
      // Longer formulas hide the reading of the result's lines, and a result in place is read in any case.
      const bool streams = is_plain && outgrows_cache(plan_.numel * step(0)) &&
                           std::count(plan_.data, plan_.data + plan_.operands, plan_.data[0]) == 1;
      return plan_.dim == 1 && !streams ? run_directly(grain) : run_in_blocks(grain, streams);
    }
    const bool is_short = has_short_rows();
    const Tiling tiling(plan_, stages() || is_short);
    if (is_short) fit(tiling);
    tiling.share([&](int64_t first, int64_t last) { run(tiling, first, last); });
  }

 private:
  bool stages() const { return std::any_of(staged_, staged_ + plan_.operands, std::identity()); }
  int64_t step(int k) const { return repeated_[k] ? 0 : plan_.stride_bytes[0][k]; }
  Source source(int k, const std::byte* data) const { return {data, repeated_[k], dtypes_[k] == kFloat}; }

  bool has_one_row(int k) const { return plan_.dim == 2 && step(k) != 0 && plan_.stride_bytes[1][k] == 0; }

  // Whether the plan would have one dimension but for inputs of one row, as a bias is, and those are worth repeating.
  bool is_periodic() const {
    const int64_t buffered = plan_.sizes[0] + kLongRun;
    if (plan_.dim != 2 || plan_.numel < kUsesOfBuffer * buffered) return false;
    for (int k = 0; k < plan_.operands; ++k) {
      if (has_one_row(k) ? k == 0 || buffered * step(k) > kStagingBytes
                         : plan_.stride_bytes[1][k] != plan_.sizes[0] * step(k)) {
        return false;
      }
    }
    return true;
  }

  // For a plan of one dimension in which nothing is staged.
  void run_directly(int64_t grain) const {
    struct Run {
      std::byte* data;
      int32_t step;
      bool is_float;
    };
    std::array<Run, kMaxOperands> runs{};
    for (int k = 0; k < plan_.operands; ++k)
      runs[k] = {plan_.data[k], static_cast<int32_t>(step(k)), dtypes_[k] == kFloat};
    // By value, so that another thread finds all it needs in adjacent cache lines.
    parallel_runs(plan_.numel, grain, [runs, loop = loop_](int64_t begin, int64_t end) {
      Source sources[kMaxOperands];
      for (int k = 1; k < kMaxOperands; ++k)
        sources[k] = {runs[k].data + begin * runs[k].step, runs[k].step == 0, runs[k].is_float};
      loop(runs[0].data + begin * runs[0].step, sources + 1, end - begin);
    });
  }

  // The same for a plan that is periodic, or a result that is streamed. An input of one row is read from a buffer that
  // repeats it, so a block need not end where a row does, and the result is stored in whole, aligned vectors.
  void run_in_blocks(int64_t grain, bool streams) const {
    const int64_t period = plan_.sizes[0];
    // Each range fills its own buffers, so a thread gets only a few.
    if (plan_.dim == 2)
      grain =
          std::max({grain, kUsesOfBuffer / 2 * (period + kLongRun), plan_.numel / (int64_t{10} * get_num_threads())});
    parallel_runs(plan_.numel, grain, [this, period, streams](int64_t begin, int64_t end) {
      alignas(64) std::byte buffers[kMaxOperands][kStagingBytes + 64];
      struct {
        const std::byte* data;
        int64_t step;
        bool wraps;
      } runs[kMaxOperands] = {};
      Source sources[kMaxOperands];
      const int operands = plan_.operands;
      for (int k = 1; k < operands; ++k) {
        runs[k] = {has_one_row(k) ? buffers[k] : plan_.data[k], step(k), has_one_row(k)};
        sources[k] = source(k, nullptr);
        if (runs[k].wraps) repeat_row(buffers[k], (period + kLongRun) * step(k), plan_.data[k], period * step(k));
      }
      const auto write = [&](std::byte* to, int64_t first, int64_t count) {
        for (int64_t at = first, last = first + count; at < last; at += kLongRun) {
          for (int k = 1; k < operands; ++k)
            sources[k].data = runs[k].data + (runs[k].wraps ? at % period : at) * runs[k].step;
          loop_(to + (at - first) * step(0), sources + 1, std::min(kLongRun, last - at));
        }
      };
      streams ? write_streamed(plan_.data[0], step(0), begin, end, write)
              : write(plan_.data[0] + begin * step(0), begin, end - begin);
    });
  }

  bool has_short_rows() const {
    const auto words = static_cast<int64_t>(elementSize(dtypes_[0]) + 3) / 4;
    if (plan_.dim == 1 || plan_.sizes[0] * words >= kShortBroadcastRow) return false;
    for (int k = 0; k < plan_.operands; ++k) {
      const int64_t row_bytes = plan_.stride_bytes[1][k];
      if (!staged_[k] && !repeated_[k] && row_bytes != 0 && row_bytes != plan_.sizes[0] * step(k))
        return plan_.sizes[0] < kShortRow;
    }
    return true;
  }

  // Decides whether each tile runs as a whole or row by row.
  void fit(const Tiling& tiling) {
    whole_tiles_ = tiling.columns() == plan_.sizes[0] && tiling.rows() > 8;
    for (int k = 0; k < plan_.operands && whole_tiles_; ++k) {
      staged_[k] |= plan_.stride_bytes[1][k] != plan_.sizes[0] * plan_.stride_bytes[0][k];
      repeated_[k] &= plan_.stride_bytes[1][k] == 0;
    }
  }

  void run(const Tiling& tiling, int64_t first, int64_t last) const {
    alignas(64)
        std::byte buffers[kMaxOperands][kStagingBytes + 64];  // The spare line keeps them in different cache sets.
    struct Held {
      const std::byte* data;
      int64_t rows, columns;
    } held[kMaxOperands] = {};
    tiling.for_each(first, last, [&](const Tile* tiles, int64_t rows, int64_t columns) {
      Tile near[kMaxOperands];
      for (int k = 0; k < plan_.operands; ++k) {
        near[k] = tiles[k];
        if (!staged_[k]) continue;
        const int64_t width = repeated_[k] ? 1 : columns;
        near[k] = Tile::dense(buffers[k], dtypes_[k], width);
        // What is broadcast over the rows is the same from tile to tile, and staged once.
        if (k == 0 || (held[k].data == tiles[k].data && held[k].rows >= rows && held[k].columns == columns)) continue;
        copy_tile(near[k], tiles[k], rows, width);
        held[k] = {tiles[k].data, rows, columns};
      }
      Source sources[kMaxOperands];
      for (int64_t row = 0; row < (whole_tiles_ ? 1 : rows); ++row) {
        for (int k = 1; k < plan_.operands; ++k) sources[k] = source(k, near[k].data + row * near[k].row_bytes);
        loop_(near[0].data + row * near[0].row_bytes, sources + 1, whole_tiles_ ? rows * columns : columns);
      }
      if (staged_[0]) copy_tile(tiles[0], near[0], rows, columns);
    });
  }

  LoopPlan& plan_;
  Loop loop_;
  ScalarType dtypes_[kMaxOperands] = {};
  bool staged_[kMaxOperands] = {}, repeated_[kMaxOperands] = {};
  bool whole_tiles_ = false;
};

// Whether a loop that widens as it loads can take all the operands as they are.
bool is_narrow(const PointwiseCall& call, const LoopPlan& plan) {
  const ScalarType dtype = plan.dtypes[0];
  if (!isReducedFloatingType(dtype) || call.compute != kFloat || !has_16_bit_loops(info(call.formula))) return false;
  for (int k = info(call.formula).has(kHasCondition) ? 2 : 1; k < plan.operands; ++k) {
    if (plan.dtypes[k] != dtype && ((call.immediates >> k) & 1) == 0) return false;
  }
  return pointwise_loop(call.formula, dtype) != nullptr;
}

template <FormulaId kLogic, uint16_t kMask>
void mask_bits(void* out, const Source* in, int64_t count) {
  const uint16_t mask = kMask;
  const Source sources[] = {in[0], {&mask, true}};
  pointwise_loop(kLogic, kShort)(out, sources, count);
}

// What changes only a sign need not widen anything, and is the same for both 16-bit formats.
PointwiseLoop loop_for(const PointwiseCall& call) {
  if (isReducedFloatingType(call.compute) && call.immediates == 0) {
    if (call.formula == FormulaId::Neg) return mask_bits<FormulaId::BitwiseXor, 0x8000>;
    if (call.formula == FormulaId::Abs) return mask_bits<FormulaId::BitwiseAnd, 0x7FFF>;
    if (call.formula == FormulaId::CopySign) return pointwise_loop(call.formula, kBFloat16);
  }
  return pointwise_loop(call.formula, call.compute);
}

}  // namespace

PointwiseLoop pointwise_loop(FormulaId formula, ScalarType compute) {
  static constinit std::atomic<PointwiseLoop> found[static_cast<size_t>(FormulaId::count)][kScalarTypeSlots] = {};
  std::atomic<PointwiseLoop>& slot = found[static_cast<size_t>(formula)][static_cast<size_t>(compute)];
  PointwiseLoop loop = slot.load(std::memory_order_relaxed);
  if (loop == nullptr) [[unlikely]]
    slot.store(loop = find_loop(formula, compute), std::memory_order_relaxed);
  return loop;
}

void run_padded(PointwiseLoop loop, void* out, const Source* in, int64_t count, int64_t lanes,
                ArrayRef<uint8_t> itemsizes) {
  constexpr size_t kMaxBytes = 128;  // Two of the widest vectors, as complex numbers take.
  alignas(64) std::byte padded[kMaxOperands][kMaxBytes];
  Source sources[kMaxOperands];
  for (size_t k = 1; k < itemsizes.size(); ++k) {
    sources[k] = in[k - 1];
    if (sources[k].repeated) continue;
    std::memset(padded[k], 0, kMaxBytes);
    sources[k].data = std::memcpy(padded[k], sources[k].data, static_cast<size_t>(count) * itemsizes[k]);
  }
  loop(padded[0], sources + 1, lanes);
  std::memcpy(out, padded[0], static_cast<size_t>(count) * itemsizes[0]);
}

void pointwise(const PointwiseCall& call, LoopPlan& plan) {
  const PointwiseCall chosen{call.formula, is_narrow(call, plan) ? plan.dtypes[0] : call.compute, call.immediates};
  Driver(loop_for(chosen), plan, [&](int k) {
    return (((call.immediates >> k) & 1) != 0 ? call : chosen).dtype_of_operand(k);
  }).run(is_plain_arithmetic(info(call.formula)));
}

void pointwise(const ChainLoop& loop, LoopPlan& plan) {
  Driver(std::cref(loop), plan, [&](int k) {
    return k == 0 ? loop.chain().result_dtype() : loop.chain().inputs[k - 1];
  }).run(false);
}

}  // namespace wick::cpu
