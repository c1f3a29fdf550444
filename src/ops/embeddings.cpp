// Bags of embeddings, and the upkeep of an embedding table.
#include <wick/ops/creation.h>

#include <algorithm>

#include "cpu/bags.h"
#include "cpu/counting.h"
#include "ops/backward.h"
#include "ops/pointwise_like.h"
#include "ops/widening.h"

namespace wick::ops {
namespace {

constexpr int64_t kSum = cpu::Bags::kSum, kMean = cpu::Bags::kMean, kMax = cpu::Bags::kMax;

using Bags = std::tuple<Tensor, Tensor, Tensor, Tensor>;

void check_integers(const char* name, const Tensor& tensor) {
  WICK_CHECK_WITH(TypeError,
                  isIntegralType(tensor.scalar_type(), false) || (tensor.numel() == 0 && !tensor.requires_grad()),
                  "the ", name, " must be integers, got ", tensor.scalar_type());
}

// Where each bag starts, and where the last one ends.
std::vector<int64_t> bounds_of(const Tensor& offsets, int64_t count, bool include_last_offset) {
  const Tensor starts = offsets.to(kCPU, kLong).contiguous();
  std::vector<int64_t> bounds;
  bounds.reserve(static_cast<size_t>(starts.numel() + 1));
  bounds.assign(starts.const_data_ptr<int64_t>(), starts.const_data_ptr<int64_t>() + starts.numel());
  WICK_CHECK(bounds.empty() || bounds[0] == 0, "the first offset must be 0");
  if (!include_last_offset) bounds.push_back(bounds.empty() ? 0 : count);
  WICK_CHECK(std::is_sorted(bounds.begin(), bounds.end()) && bounds.back() <= count,
             "the offsets must not decrease, nor pass the ", count, " indices");
  return bounds;
}

Bags pooled_by_kernel(const Tensor& weight, const Tensor& flat, IntArrayRef bounds, int64_t mode,
                      OptionalTensor per_sample_weights, int64_t padding) {
  const Tensor table = weight.stride(1) == 1 ? weight : weight.contiguous(),
               weights = dense_as(per_sample_weights, toOpMathType(weight.scalar_type()));
  const int64_t count = std::ssize(bounds) - 1;
  const Tensor result = new_tensor({count, table.size(1)}, table.scalar_type(), kCPU),
               owners = new_tensor(bounds.back(), kLong, kCPU), sizes = new_tensor(count, kLong, kCPU),
               sources = mode == kMax ? new_tensor(result.sizes(), kLong, kCPU) : sizes;
  cpu::number_runs(bounds.slice(1), owners.data_ptr<int64_t>());
  cpu::pool_bags({static_cast<cpu::Bags::Mode>(mode), array_of(table), count, bounds.data(),
                  flat.const_data_ptr<int64_t>(), weights.defined() ? weights.const_data_ptr() : nullptr, padding,
                  result.data_ptr(), sizes.data_ptr<int64_t>(), sources.data_ptr<int64_t>()});
  return {result, owners, sizes, sources};
}

Bags pooled_by_indexing(const Tensor& weight, const Tensor& flat, IntArrayRef bounds, int64_t mode,
                        OptionalTensor per_sample_weights, int64_t padding) {
  const Tensor lengths = wick::tensor(bounds).diff().to(flat.device());
  const Tensor owners = wick::repeat_interleave(lengths), listed = flat.narrow(0, 0, owners.numel());
  const Tensor counted = padding >= 0 ? listed != padding : wick::ones_like(listed, kBool);
  const Tensor bags = owners.masked_select(counted), rows = listed.masked_select(counted),
               sizes = bags.bincount({}, lengths.numel());

  const Tensor vectors = widened(wick::embedding(weight, rows));
  if (per_sample_weights)
    vectors *= per_sample_weights->flatten().narrow(0, 0, owners.numel()).masked_select(counted).unsqueeze(1);
  Tensor result = vectors.new_zeros({lengths.numel(), weight.size(1)}), sources = sizes;
  if (mode == kMax) {
    result = result.index_reduce(0, bags, vectors, "amax", false);
    const Tensor places = wick::where(vectors < result.index_select(0, bags), rows.numel(),
                                      wick::arange(rows.numel(), rows.device()).unsqueeze(1));
    sources = wick::constant_pad_nd(rows, {0, 1})
                  .take(wick::full_like(result, rows.numel(), kLong).index_reduce(0, bags, places, "amin"));
  } else {
    result.index_add_(0, bags, vectors);
    if (mode == kMean) result /= sizes.clamp_min(1).unsqueeze(1);
  }
  return {result.to(weight.scalar_type()), owners, sizes, sources};
}

}  // namespace

// Returns the bags, the bag of each index, the size of each bag, and for maxima the rows that they came from.
Bags embedding_bag(const Tensor& weight, const Tensor& indices, const Tensor& offsets, bool, int64_t mode, bool,
                   OptionalTensor per_sample_weights, bool include_last_offset, std::optional<int64_t> padding_idx) {
  WICK_CHECK(weight.dim() == 2 && offsets.dim() == 1 && offsets.numel() >= (include_last_offset ? 1 : 0),
             "needs a matrix and a vector of offsets, got sizes ", weight.sizes(), " and ", offsets.sizes());
  WICK_CHECK(mode == kSum || ((mode == kMean || mode == kMax) && !per_sample_weights),
             "mode must be 0 (sum), or without weights 1 (mean) or 2 (max), got ", mode);
  WICK_CHECK(!per_sample_weights || per_sample_weights->numel() == indices.numel(), "needs a weight for each of the ",
             indices.numel(), " indices, got sizes ", per_sample_weights->sizes());
  check_integers("indices", indices);
  check_integers("offsets", offsets);
  const Tensor flat = dense_as(indices, kLong).flatten();
  const std::vector<int64_t> bounds = bounds_of(offsets, flat.numel(), include_last_offset);
  // A table whose rows have gaps must be copied for the kernel, which pays only if much of it is read.
  const bool suits =
      suit_kernel({weight, flat}) && weight.is_floating_point() && bounds.size() > 1 &&
      weight.size(0) <= (weight.stride(1) == 1 ? INT32_MAX : std::min<int64_t>(8 * flat.numel(), INT32_MAX));
  const auto [result, owners, sizes, sources] = (suits ? pooled_by_kernel : pooled_by_indexing)(
      weight, flat, bounds, mode, per_sample_weights, padding_idx ? wrap_dim(*padding_idx, weight.size(0)) : -1);
  return {result, owners.type_as(indices), sizes.type_as(indices), sources.type_as(indices)};
}

Bags embedding_bag(const Tensor& weight, const Tensor& indices, const Tensor& offsets, bool scale_grad_by_freq,
                   int64_t mode, bool sparse, OptionalTensor per_sample_weights, bool include_last_offset) {
  return ops::embedding_bag(weight, indices, offsets, scale_grad_by_freq, mode, sparse, per_sample_weights,
                            include_last_offset, {});
}

Bags _embedding_bag(const Tensor& weight, const Tensor& indices, const Tensor& offsets, bool scale_grad_by_freq,
                    int64_t mode, bool sparse, OptionalTensor per_sample_weights, bool include_last_offset,
                    int64_t padding_idx) {
  return ops::embedding_bag(weight, indices, offsets, scale_grad_by_freq, mode, sparse, per_sample_weights,
                            include_last_offset, padding_idx < 0 ? std::nullopt : std::optional(padding_idx));
}

void embedding_renorm_(Tensor& self, const Tensor& indices, double max_norm, double norm_type) {
  WICK_CHECK(self.dim() == 2, "needs a matrix, got sizes ", self.sizes());
  check_integers("indices", indices);
  const Tensor rows = indices.flatten().to(kLong);
  const auto factors_for = [&](const Tensor& vectors) {
    const Tensor norms = wick::linalg_vector_norm(vectors, norm_type, 1, true, toOpMathType(self.scalar_type()));
    return wick::where(norms > max_norm, max_norm / (norms + 1e-7), 1);
  };
  // Two passes over the table cost less than moving much of it out and back.
  if (suit_kernel({self, rows}) && 2 * rows.numel() >= self.size(0)) {
    const Tensor is_listed = wick::zeros({self.size(0)}, kBool).scatter_(0, rows, true);
    self.mul_(wick::where(is_listed.unsqueeze(1), factors_for(self), 1));
    return;
  }
  const Tensor vectors = self.index_select(0, rows);
  self.index_copy_(0, rows, pointwise_like(vectors, FormulaId::Mul, {vectors, factors_for(vectors)}));
}

Tensor embedding_dense_backward(const Tensor& grad_output, const Tensor& indices, int64_t num_weights,
                                int64_t padding_idx, bool scale_grad_by_freq) {
  check_integers("indices", indices);
  const Tensor rows = indices.flatten().to(kLong), grads = (scale_grad_by_freq ? widened(grad_output) : grad_output)
                                                               .reshape({rows.numel(), grad_output.size(-1)});
  const Tensor result = grads.new_zeros({num_weights, grads.size(1)}).index_add_(0, rows, grads);
  if (scale_grad_by_freq) result /= rows.bincount({}, num_weights).clamp_min_(1).unsqueeze(1);
  if (padding_idx >= 0) result[padding_idx].zero_();
  return result.type_as(grad_output);
}

}  // namespace wick::ops
