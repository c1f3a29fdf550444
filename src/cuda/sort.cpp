// Chooses a way to sort or select, and launches its stages.
#include "cuda/sort.h"

#include <algorithm>
#include <bit>

#include "cuda/kernels/sort.h"
#include "cuda/launch.h"
#include "cuda/memory.h"

namespace wick::cuda {
namespace {

constexpr int64_t kLongestShortRow = 4096, kShortestBlock = 512;

int64_t key_bytes(const SortPlan& plan) { return elementSize(plan.dtype) == 8 ? 8 : 4; }

// Room for rows of keys and positions.
class KeyBuffer {
 public:
  KeyBuffer(Device device, const SortPlan& plan, int64_t length)
      : memory_(device, plan.rows * length * (key_bytes(plan) + 4)),
        rows_{memory_.data(), reinterpret_cast<uint32_t*>(memory_.data() + plan.rows * length * key_bytes(plan)),
              length} {}

  const KeyRows& rows() const { return rows_; }

 private:
  DeviceScratch<char> memory_;
  KeyRows rows_;
};

int64_t padded(int64_t length) { return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(length))); }

void sort_short_rows(Device device, const SortPlan& plan, SortArguments stage) {
  const int64_t tile = padded(plan.length), block_length = std::max(tile, kShortestBlock);
  stage.tile_bits = std::countr_zero(static_cast<uint64_t>(tile));
  stage.block_length = static_cast<int>(block_length);
  const Grid grid{ceil_div(plan.rows, block_length / tile), std::min<int64_t>(block_length / 2, 1024),
                  block_length * 2 * key_bytes(plan)};
  launch(device, {"sort.cuh", "sort_short_rows"}, {plan.dtype}, grid, stage);
}

// A knockout: the first `count` of each tile go on to the next round, until a row fits in one tile.
void select_first(Device device, const SortPlan& plan, SortArguments stage) {
  stage.tiles = ceil_div(stage.in.length, kSelectTile);
  // Only `count` threads can hold entries that pass the limit.
  const int64_t most_entries = std::max<int64_t>(padded(plan.count) * kSelectSteps, kSelectThreads);
  std::optional<KeyBuffer> winners;
  stage.out = stage.tiles > 1 ? winners.emplace(device, plan, stage.tiles * plan.count).rows() : KeyRows{};
  launch(device, {"sort.cuh", "select_in_tiles"}, {plan.dtype},
         {plan.rows * stage.tiles, kSelectThreads, most_entries * 2 * key_bytes(plan)}, stage);
  stage.in = stage.out;
  if (winners) select_first(device, plan, stage);
}

void sort_by_digits(Device device, const SortPlan& plan, SortArguments stage) {
  stage.tiles = ceil_div(plan.length, kRadixTile);
  const KeyBuffer even(device, plan, plan.length), odd(device, plan, plan.length);
  const DeviceScratch<uint32_t> counts(device, plan.rows * kDigits * (stage.tiles + 1));
  stage.totals = counts.data();
  stage.counts = stage.totals + plan.rows * kDigits;
  const Grid tiles{plan.rows * stage.tiles, kRadixThreads};
  for (int pass = 0; pass < static_cast<int>(elementSize(plan.dtype)); ++pass, stage.in = stage.out) {
    stage.shift = 8 * pass;
    stage.out = (pass % 2 == 0 ? even : odd).rows();
    launch(device, {"sort.cuh", "count_digits"}, {plan.dtype}, tiles, stage);
    launch(device, {"sort.cuh", "accumulate_digits"}, {}, {plan.rows * kDigits, stage.tiles <= 64 ? 32 : 256}, stage);
    launch(device, {"sort.cuh", "deal_digits"}, {plan.dtype}, tiles, stage);
  }
  launch(device, {"sort.cuh", "write_results"}, {plan.dtype}, grid_for(plan.rows * plan.count), stage);
}

}  // namespace

void sort_rows(Device device, const SortPlan& plan) {
  WICK_CHECK(plan.length <= UINT32_MAX - kSelectTile, "on CUDA a row of ", plan.length,
             " elements is too long to sort");
  const SortArguments stage{plan.source, plan.rows,  plan.length, plan.descending, plan.nan_wins,
                            plan.first,  plan.count, plan.values, plan.positions,  {nullptr, nullptr, plan.length}};
  if (plan.first == 0 && plan.count <= kSelectThreads / 2 && plan.length > kSelectThreads)
    return select_first(device, plan, stage);
  (plan.length <= kLongestShortRow ? sort_short_rows : sort_by_digits)(device, plan, stage);
}

void search_rows(Device device, const SearchPlan& plan) {
  const int64_t numel = plan.rows * plan.queries_per_row;
  launch(device, {"sort.cuh", "search_rows"}, {plan.dtype}, grid_for(numel),
         SearchArguments{plan.sorted, plan.queries, plan.places, numel, plan.length, plan.queries_per_row, plan.right});
}

}  // namespace wick::cuda
