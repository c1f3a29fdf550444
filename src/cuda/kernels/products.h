// The arguments of the kernels for small products and for attention.
#pragma once

#include "cuda/kernels/integers.h"

namespace wick::cuda {

// Matrices without their dtype, which a kernel knows from its template.
struct MatrixGrid {
  void* data;
  int64_t row_stride, column_stride, batch_stride, group_stride;
};

template <class T>
struct ProductArguments {
  MatrixGrid result, a, b, addend;
  int64_t rows, columns, batches, count;  // The last is the number of elements in all results.
  int depth;
  T alpha, beta;
};

// A block attends from a tile of queries to a slice of the keys, for one chunk of the values' columns.
constexpr int kAttentionKeyTile = 64;
constexpr int kAttentionThreadColumns = 16, kAttentionThreadRows = 8;
constexpr int kAttentionPadding = 4;  // After each row in shared memory, which keeps threads on different banks.

struct AttentionArguments {
  MatrixGrid result, query, key, value, mask;
  int64_t heads, heads_per_key, queries, keys, depth, value_depth;
  int64_t matrices, query_tiles, slice_keys;
  // With several slices: for each query and slice, its weighted sum of values, then the weights' peak and total.
  void* partials;
  int slices;
  bool causal;
  double scale;
};

struct BiasArguments {
  void* to;  // Dense, but for its rows' padding.
  MatrixGrid mask;
  int64_t heads, queries, keys, padded_keys, count;
};

}  // namespace wick::cuda
