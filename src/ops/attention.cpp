// Scaled dot-product attention: its checks, and bringing any rank to batches of heads.
#include "cpu/attention.h"

#include <algorithm>
#include <cmath>

#include "cuda/attention.h"
#include "ops/support.h"

namespace wick::ops {
namespace {

int64_t heads_of(const Tensor& tensor) { return tensor.dim() > 2 ? tensor.size(-3) : 1; }

DimVector with_matrix(IntArrayRef leading, int64_t rows, int64_t columns) {
  DimVector sizes(leading);
  sizes.push_back(rows);
  sizes.push_back(columns);
  return sizes;
}

// For a tensor of up to four dimensions, of which missing ones and those of size 1 repeat.
Matrices matrices_of(const Tensor& tensor) {
  const auto stride = [&](int64_t dim) {
    return tensor.dim() < -dim || tensor.size(dim) == 1 ? 0 : tensor.stride(dim);
  };
  return {array_of(tensor).data, tensor.scalar_type(), stride(-2), stride(-1), stride(-4), stride(-3)};
}

// Merges the dimensions before the heads, which broadcast to `batch`, into one.
Tensor with_one_batch_dim(const Tensor& tensor, IntArrayRef batch) {
  if (tensor.dim() <= 3 || batch.size() <= 1) return tensor;
  DimVector sizes(batch);
  sizes.append(tensor.sizes().end() - 3, tensor.sizes().end());
  return tensor.expand(sizes).flatten(0, -4);
}

Tensor with_heads_repeated(const Tensor& tensor, int64_t heads) {
  if (heads_of(tensor) == 1) return tensor;
  DimVector sizes(tensor.sizes());
  sizes.insert(sizes.end() - 2, heads / heads_of(tensor));
  return tensor.unsqueeze(-3).expand(sizes).flatten(-4, -3);
}

// The sizes before the last two that the query, the key and the value broadcast to.
DimVector checked_leading_sizes(const Tensor& query, const Tensor& key, const Tensor& value, bool enable_gqa) {
  WICK_CHECK(query.dim() >= 2 && key.dim() >= 2 && value.dim() >= 2 && query.size(-1) == key.size(-1) &&
                 key.size(-2) == value.size(-2),
             "needs a query of sizes [..., L, E], a key of [..., S, E] and a value of [..., S, Ev], got ",
             query.sizes(), ", ", key.sizes(), " and ", value.sizes());
  DimVector leading(query.sizes().begin(), query.sizes().end() - 2);
  for (const Tensor* shared : {&key, &value}) {
    DimVector sizes(shared->sizes().begin(), shared->sizes().end() - 2);
    const int64_t heads = heads_of(*shared);
    if (enable_gqa && heads != heads_of(query) && heads != 1) {
      WICK_CHECK(heads > 0 && heads_of(query) % heads == 0, "the query's ", heads_of(query),
                 " heads cannot be shared evenly among ", heads, " heads of a key or value");
      sizes.back() = heads_of(query);
    }
    broadcast_into(leading, sizes);
  }
  return leading;
}

// Heads that the query holds side by side stay so, which makes joining them afterwards free.
Tensor new_result(const Tensor& query, IntArrayRef sizes) {
  if (sizes.size() != 4 || query.dim() != 4 || query.is_contiguous() || query.stride(1) > query.stride(2)) {
    return new_tensor(sizes, query.scalar_type(), query.device());
  }
  return new_tensor(sizes, strides_in_order(sizes, {3, 1, 2, 0}), query.scalar_type(), query.device());
}

// With one query a head, heads that share their keys are as good as the queries of one head, and read them only once.
void stack_sharing_heads(Attention& attention) {
  if (attention.queries != 1 || attention.causal) return;
  for (Matrices* matrices : {&attention.result, &attention.query, &attention.mask}) {
    matrices->row_stride = matrices->group_stride;
    matrices->group_stride *= attention.heads_per_key;
  }
  attention.heads /= attention.heads_per_key;
  attention.queries = std::exchange(attention.heads_per_key, 1);
}

// Composed from other ops, for so many queries at a time that their weights take a bounded amount of memory.
void attend_with_dropout(const Tensor& result, const Tensor& query, const Tensor& key, const Tensor& value,
                         OptionalTensor mask, double dropout_p, bool causal, double scale) {
  constexpr int64_t kMaxWeights = 1 << 24;
  constexpr double kHidden = -std::numeric_limits<double>::infinity();
  const ScalarType compute = toOpMathType(query.scalar_type());
  const IntArrayRef leading(result.sizes().begin(), result.sizes().end() - 2);
  const int64_t queries = query.size(-2), keys = key.size(-2);
  const int64_t step = std::max<int64_t>(kMaxWeights / keys / multiply_integers(leading), 1);
  const Tensor scaled = (query.to(compute) * scale).expand(with_matrix(leading, queries, query.size(-1)));
  const Tensor transposed_key = key.to(compute).mT(), wide_value = value.to(compute);
  for (int64_t first = 0; first < queries; first += step) {
    const int64_t count = std::min(step, queries - first);
    const Tensor scores = scaled.narrow(-2, first, count).matmul(transposed_key);
    if (mask) {
      const Tensor part = mask->expand(with_matrix(leading, queries, keys)).narrow(-2, first, count);
      part.dtype() == kBool ? scores.masked_fill_(part.logical_not(), kHidden) : scores.add_(part);
    }
    if (causal) scores.masked_fill_(wick::ones({count, keys}, query.options().dtype(kBool)).triu(first + 1), kHidden);
    const Tensor weights = scores.softmax(-1).masked_fill_(scores.amax(-1, true) == kHidden, 0);
    result.narrow(-2, first, count).copy_(wick::dropout(weights, dropout_p, true).matmul(wide_value));
  }
}

}  // namespace

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    OptionalTensor attn_mask, double dropout_p, bool is_causal,
                                    std::optional<double> scale, bool enable_gqa) {
  const ScalarType dtype = query.scalar_type();
  WICK_CHECK_WITH(TypeError, isFloatingType(dtype) && key.scalar_type() == dtype && value.scalar_type() == dtype,
                  "needs a query, key and value of one floating dtype, got ", dtype, ", ", key.scalar_type(), " and ",
                  value.scalar_type());
  WICK_CHECK_WITH(ValueError, dropout_p >= 0 && dropout_p <= 1, "the dropout probability must be from 0 to 1, got ",
                  dropout_p);

  const DimVector leading = checked_leading_sizes(query, key, value, enable_gqa);
  const int64_t queries = query.size(-2), keys = key.size(-2), depth = query.size(-1);
  if (attn_mask) {
    const ScalarType mask_dtype = attn_mask->scalar_type();
    WICK_CHECK_WITH(TypeError, mask_dtype == kBool || mask_dtype == kFloat || mask_dtype == dtype,
                    "the mask must be Bool, Float or of the query's dtype ", dtype, ", got ", mask_dtype);
    const DimVector scores = with_matrix(leading, queries, keys);
    WICK_CHECK(broadcasts_to(attn_mask->sizes(), scores), "a mask of sizes ", attn_mask->sizes(),
               " does not broadcast to the scores' sizes ", scores);
  }

  Tensor result = new_result(query, with_matrix(leading, queries, value.size(-1)));
  if (result.numel() == 0 || keys == 0) return result.zero_();
  if (depth == 0) {
    const auto one_zero_column = [](const Tensor& tensor) { return wick::constant_pad_nd(tensor, {0, 1}); };
    return ops::scaled_dot_product_attention(one_zero_column(query), one_zero_column(key), value, attn_mask, dropout_p,
                                             is_causal, 1, enable_gqa);
  }
  const int64_t heads = heads_of(result), key_heads = std::max(heads_of(key), heads_of(value));
  if (heads_of(key) != heads_of(value) && std::min(heads_of(key), heads_of(value)) > 1) {
    return ops::scaled_dot_product_attention(query, with_heads_repeated(key, heads), with_heads_repeated(value, heads),
                                             attn_mask, dropout_p, is_causal, scale, false);
  }

  const double factor = scale.value_or(1 / std::sqrt(static_cast<double>(depth)));
  if (dropout_p > 0) {
    attend_with_dropout(result, query, with_heads_repeated(key, heads), with_heads_repeated(value, heads), attn_mask,
                        dropout_p, is_causal, factor);
    return result;
  }

  const IntArrayRef batch(leading.data(), leading.empty() ? 0 : leading.size() - 1);
  const Tensor out = with_one_batch_dim(result, batch), q = with_one_batch_dim(query, batch);
  const Tensor k = with_one_batch_dim(key, batch), v = with_one_batch_dim(value, batch);
  const Tensor mask = attn_mask ? with_one_batch_dim(*attn_mask, batch) : Tensor();
  Attention attention{.batches = multiply_integers(batch),
                      .heads = heads,
                      .heads_per_key = heads / key_heads,
                      .queries = queries,
                      .keys = keys,
                      .depth = depth,
                      .value_depth = value.size(-1),
                      .result = matrices_of(out),
                      .query = matrices_of(q),
                      .key = matrices_of(k),
                      .value = matrices_of(v),
                      .mask = attn_mask ? matrices_of(mask) : Matrices(),
                      .scale = factor,
                      .causal = is_causal};
  stack_sharing_heads(attention);
  WICK_RUN(result.device(), attention, attention);
  return result;
}

}  // namespace wick::ops
