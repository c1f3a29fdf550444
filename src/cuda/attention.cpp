// Choosing between cuDNN and our own attention kernel, and cutting the work up for the latter.
#include "cuda/attention.h"

#include <algorithm>
#include <optional>

#include "cuda/fused_attention.h"
#include "cuda/gemm.h"
#include "cuda/launch.h"
#include "cuda/memory.h"

namespace wick::cuda {
namespace {

constexpr int64_t kBlocksPerMultiprocessor = 4;
constexpr int64_t kMaxSlices = 64;

struct Tiling {
  int64_t queries_per_thread, width;

  int64_t queries() const { return queries_per_thread * kAttentionThreadRows; }
  int64_t shared_elements() const {
    return (queries() + kAttentionKeyTile) * (width + kAttentionPadding) +
           queries() * (kAttentionKeyTile + kAttentionPadding);
  }
};

// Tall tiles use shared memory best, but only if there are enough of them to go round.
Tiling tiling_for(const Attention& at, const DeviceProperties& properties, int64_t itemsize) {
  const int64_t width = itemsize == 4 && std::max(at.depth, at.value_depth) > 64 ? 128 : 64;
  const Tiling tall{8, width}, low{2, width}, flat{1, width};
  const bool fills_device = at.batches * at.heads * ceil_div(at.queries, tall.queries()) >= properties.multiprocessors;
  if (at.queries > 2 * low.queries() && fills_device &&
      tall.shared_elements() * itemsize <= properties.max_shared_bytes)
    return tall;
  return at.queries > flat.queries() ? low : flat;
}

}  // namespace

void attention(Device device, const Attention& at) {
  if (try_fused_attention(device, at)) return;

  const DeviceProperties& properties = device_properties(device.index());
  const ScalarType dtype = at.result.dtype;
  const auto itemsize = static_cast<int64_t>(elementSize(toOpMathType(dtype)));
  const Tiling tiling = tiling_for(at, properties, itemsize);
  const int64_t matrices = at.batches * at.heads, query_tiles = ceil_div(at.queries, tiling.queries());
  const int64_t chunks = ceil_div(at.value_depth, tiling.width), blocks = matrices * query_tiles * chunks;

  // Few queries against many keys leave most of the device idle, unless the keys are shared out too.
  const int64_t keys = at.causal ? std::min(at.keys, at.queries) : at.keys;
  const int64_t spare = kBlocksPerMultiprocessor * properties.multiprocessors / blocks;
  const int64_t wanted = keys <= 4 * kAttentionKeyTile ? 1 : std::clamp<int64_t>(spare, 1, kMaxSlices);
  const int64_t slice_keys = round_up(ceil_div(keys, wanted), kAttentionKeyTile), slices = ceil_div(keys, slice_keys);
  std::optional<DeviceScratch<std::byte>> partials;
  if (slices > 1) partials.emplace(device, matrices * at.queries * slices * (at.value_depth + 2) * itemsize);

  const AttentionArguments arguments{grid_of(at.result),
                                     grid_of(at.query),
                                     grid_of(at.key),
                                     grid_of(at.value),
                                     grid_of(at.mask),
                                     at.heads,
                                     at.heads_per_key,
                                     at.queries,
                                     keys,
                                     at.depth,
                                     at.value_depth,
                                     matrices,
                                     query_tiles,
                                     slice_keys,
                                     partials ? partials->data() : nullptr,
                                     static_cast<int>(slices),
                                     at.causal,
                                     at.scale};
  const bool aligned = has_aligned_rows(at.query, at.depth, 4) && has_aligned_rows(at.key, at.depth, 4) &&
                       has_aligned_rows(at.value, at.value_depth, 4);
  const TemplateArgument mask = at.mask.data != nullptr ? TemplateArgument(at.mask.dtype) : TemplateArgument("void");
  launch(device, {"attention.cuh", "attend"}, {dtype, mask, tiling.queries_per_thread, tiling.width, aligned},
         {{matrices * query_tiles, slices, chunks},
          {kAttentionThreadColumns, kAttentionThreadRows},
          tiling.shared_elements() * itemsize},
         arguments);
  if (slices > 1)
    launch(device, {"attention.cuh", "merge_slices"}, {dtype}, grid_for(matrices * at.queries * at.value_depth, 64),
           arguments);
}

}  // namespace wick::cuda
