// Attention as the graph that cuDNN recognises and fuses.
#include "cuda/fused_attention.h"

#include <wick/base/small_vector.h>
#include <wick/context.h>

#include <optional>

#include "base/recent_cache.h"
#include "cuda/attention.h"
#include "cuda/cudnn_graph.h"
#include "cuda/gemm.h"
#include "cuda/launch.h"
#include "cuda/memory.h"

#if WICK_WITH_CUDNN

namespace wick::cuda {
namespace {

using Dims = CudnnGraph::Dims;
using Value = CudnnGraph::Value;

constexpr int64_t kAlignedElements = 8;
constexpr size_t kCachedKernels = 256;
// Earlier versions may give NaN for a query whose keys are all masked.
constexpr size_t kFirstVersionForMasks = 91900;

struct Geometry {
  Dims sizes{}, strides{};

  Geometry() = default;
  // cuDNN wants plausible strides even for dimensions of size 1.
  Geometry(const Matrices& of, Dims dims) : sizes(dims), strides{of.batch_stride, of.group_stride, of.row_stride, 1} {
    int64_t extent = round_up(sizes[3], kAlignedElements);
    for (int d = 2; d >= 0; --d) {
      if (sizes[d] == 1) strides[d] = extent;
      extent = std::max(extent, sizes[d] * strides[d]);
    }
  }

  bool repeats() const { return strides[0] == 0 || strides[1] == 0 || strides[2] == 0; }
  auto operator<=>(const Geometry&) const = default;
};

struct Problem {
  Geometry query, key, value, result, bias;
  ScalarType dtype;
  DeviceIndex device;
  bool has_bias, causal;

  auto operator<=>(const Problem&) const = default;
};

CudnnGraph graph_of(const Problem& p) {
  CudnnGraph graph;
  const cudnnDataType_t type = cudnn_dtype(p.dtype);
  const auto argument = [&](const Geometry& of) { return graph.argument(type, of.sizes, of.strides); };
  Geometry transposed_key = p.key;
  for (Dims* dims : {&transposed_key.sizes, &transposed_key.strides}) std::swap((*dims)[2], (*dims)[3]);
  const Value query = argument(p.query), key = argument(transposed_key), value = argument(p.value),
              result = argument(p.result);

  Value scores =
      graph.matmul(query, key, graph.intermediate({query.sizes[0], query.sizes[1], query.sizes[2], key.sizes[3]}));
  scores = graph.pointwise(CUDNN_POINTWISE_MUL, {scores, graph.scalar_argument()});
  if (p.has_bias) scores = graph.pointwise(CUDNN_POINTWISE_ADD, {scores, argument(p.bias)});
  if (p.causal) {
    const Value row = graph.pointwise(CUDNN_POINTWISE_GEN_INDEX, {scores}, CUDNN_DATA_INT32, 2);
    const Value column = graph.pointwise(CUDNN_POINTWISE_GEN_INDEX, {scores}, CUDNN_DATA_INT32, 3);
    const Value is_seen = graph.pointwise(CUDNN_POINTWISE_CMP_GE, {row, column}, CUDNN_DATA_BOOLEAN);
    scores = graph.pointwise(CUDNN_POINTWISE_BINARY_SELECT, {scores, graph.scalar_argument(), is_seen});
  }
  const Value peak = graph.reduce(CUDNN_REDUCE_TENSOR_MAX, scores);
  const Value weights = graph.pointwise(CUDNN_POINTWISE_EXP, {graph.pointwise(CUDNN_POINTWISE_SUB, {scores, peak})});
  const Value total = graph.reduce(CUDNN_REDUCE_TENSOR_ADD, weights);
  // Nothing reads this logarithm of the sum, but it is part of the pattern.
  graph.pointwise(CUDNN_POINTWISE_ADD, {peak, graph.pointwise(CUDNN_POINTWISE_LOG, {total})});
  graph.matmul(graph.pointwise(CUDNN_POINTWISE_DIV, {weights, total}, type), value, result);
  return graph;
}

// cuDNN compiles a kernel for each new shape. Small problems, and steps through a growing cache, would never repay
// that.
bool is_worth_fusing(const Attention& at) {
  const double terms =
      static_cast<double>(at.batches * at.heads * at.queries) * static_cast<double>(at.keys * at.depth);
  return at.queries > 16 && at.keys > 16 && terms >= 0x1p25;
}

bool can_fuse(Device device, const Attention& at) {
  const int major = device_properties(device.index()).major;
  const auto is_aligned = [](const Matrices& of, int64_t columns) {
    return has_aligned_rows(of, columns, kAlignedElements);
  };
  return major >= 8 && std::max(at.depth, at.value_depth) <= (major == 9 ? 256 : 128) &&
         std::max(at.batches, at.heads) <= kMaxBlocksYZ && is_aligned(at.query, at.depth) &&
         is_aligned(at.key, at.depth) && is_aligned(at.value, at.value_depth) &&
         is_aligned(at.result, at.value_depth) && globalContext().userEnabledCuDNNSDP() && cudnn().is_open();
}

bool can_fuse_mask(const Attention& at) {
  return !at.causal && (at.mask.dtype == kBool || at.mask.dtype == at.result.dtype) &&
         WICK_IMPORTED(cudnn, cudnnGetVersion)() >= kFirstVersionForMasks;
}

// The mask as 16-bit terms in aligned rows: where it lies, or else a copy that repeats wherever the mask does.
class Bias {
 public:
  Bias(Device device, const Attention& at)
      : matrices_(at.mask),
        batches_(at.mask.batch_stride == 0 ? 1 : at.batches),
        heads_(at.mask.group_stride == 0 ? 1 : at.heads) {
    const ScalarType dtype = at.result.dtype;
    if (at.mask.dtype == dtype && has_aligned_rows(at.mask, at.keys, kAlignedElements)) return;
    const int64_t rows = at.mask.row_stride == 0 ? 1 : at.queries, padded = round_up(at.keys, kAlignedElements);
    const int64_t count = batches_ * heads_ * rows * padded;
    copy_.emplace(device, count * 2);
    launch(device, {"attention.cuh", "write_biases"}, {dtype, at.mask.dtype}, grid_for(count),
           BiasArguments{copy_->data(), grid_of(at.mask), heads_, rows, at.keys, padded, count});
    matrices_ = {copy_->data(), dtype, rows == 1 ? 0 : padded, 1, heads_ * rows * padded, rows * padded};
  }

  const void* data() const { return matrices_.data; }
  Geometry geometry(const Attention& at) const { return {matrices_, {batches_, heads_, at.queries, at.keys}}; }

 private:
  Matrices matrices_;
  int64_t batches_, heads_;
  std::optional<DeviceScratch<std::byte>> copy_;
};

}  // namespace

bool try_fused_attention(Device device, const Attention& at) {
  const bool has_bias = at.mask.data != nullptr;
  if (!isReducedFloatingType(at.result.dtype) || !is_worth_fusing(at) || !can_fuse(device, at) ||
      (has_bias && !can_fuse_mask(at)))
    return false;
  const int64_t key_heads = at.heads / at.heads_per_key;
  Problem problem{{at.query, {at.batches, at.heads, at.queries, at.depth}},
                  {at.key, {at.batches, key_heads, at.keys, at.depth}},
                  {at.value, {at.batches, key_heads, at.keys, at.value_depth}},
                  {at.result, {at.batches, at.heads, at.queries, at.value_depth}},
                  {},
                  at.result.dtype,
                  device.index(),
                  has_bias,
                  at.causal};
  if (problem.query.repeats() || problem.key.repeats() || problem.value.repeats()) return false;
  std::optional<Bias> bias;
  if (has_bias) problem.bias = bias.emplace(device, at).geometry(at);

  static auto& kernels = *new RecentCache<Problem, FusedKernel>(kCachedKernels);
  const auto kernel = kernels.find_or_make(problem, [&] { return graph_of(problem).compile(device); });
  if (kernel == nullptr) return false;
  alignas(16) const auto scale = static_cast<float>(at.scale);
  alignas(16) const float hidden = std::numeric_limits<float>::lowest();
  SmallVector<const void*, 8> arguments{at.query.data, at.key.data, at.value.data, at.result.data, &scale};
  if (has_bias) arguments.push_back(bias->data());
  if (at.causal) arguments.push_back(&hidden);
  kernel->run(device, arguments);
  return true;
}

}  // namespace wick::cuda

#else

bool wick::cuda::try_fused_attention(Device, const Attention&) { return false; }

#endif
