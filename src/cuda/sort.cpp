// Chooses between the bitonic and the radix sort, and launches their stages.
#include "cuda/sort.h"

#include <algorithm>
#include <bit>

#include "cuda/kernels/sort.h"
#include "cuda/launch.h"
#include "cuda/memory.h"

namespace wick::cuda {
namespace {

constexpr int64_t kLongestTile = 4096, kShortestBlock = 512;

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

void launch_tiles(Device device, const SortPlan& plan, SortArguments stage, int64_t tile) {
  const int64_t block_length = std::max(tile, kShortestBlock);
  stage.tiles = ceil_div(stage.in.length, tile);
  stage.tile_bits = std::countr_zero(static_cast<uint64_t>(tile));
  stage.block_length = static_cast<int>(block_length);
  const Grid grid{ceil_div(plan.rows * stage.tiles, block_length / tile), std::min<int64_t>(block_length / 2, 1024),
                  block_length * 2 * key_bytes(plan)};
  launch(device, {"sort.cuh", "sort_tiles"}, {plan.dtype}, grid, stage);
}

// A knockout: the first `count` of each tile go on to the next round, until a row fits in one tile.
void sort_by_tiles(Device device, const SortPlan& plan, SortArguments stage) {
  const auto at_least = [](int64_t length) {
    return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(length)));
  };
  if (stage.in.length <= kLongestTile) return launch_tiles(device, plan, stage, at_least(stage.in.length));
  const int64_t tile = std::clamp(at_least(16 * plan.count), kShortestBlock, kLongestTile);
  const KeyBuffer winners(device, plan, ceil_div(stage.in.length, tile) * plan.count);
  stage.out = winners.rows();
  launch_tiles(device, plan, stage, tile);
  stage.in = std::exchange(stage.out, {});
  sort_by_tiles(device, plan, stage);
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
  WICK_CHECK(plan.length <= UINT32_MAX - kLongestTile, "on CUDA a row of ", plan.length,
             " elements is too long to sort");
  const SortArguments stage{plan.source, plan.rows,  plan.length, plan.descending, plan.nan_wins,
                            plan.first,  plan.count, plan.values, plan.positions,  {nullptr, nullptr, plan.length}};
  const bool few_smallest = plan.first == 0 && plan.count <= kLongestTile / 8;
  (plan.length <= kLongestTile || few_smallest ? sort_by_tiles : sort_by_digits)(device, plan, stage);
}

void search_rows(Device device, const SearchPlan& plan) {
  const int64_t numel = plan.rows * plan.queries_per_row;
  launch(device, {"sort.cuh", "search_rows"}, {plan.dtype}, grid_for(numel),
         SearchArguments{plan.sorted, plan.queries, plan.places, numel, plan.length, plan.queries_per_row, plan.right});
}

}  // namespace wick::cuda
