// What a back end needs for scaled dot-product attention.
#pragma once

#include "iter/product.h"

namespace wick {

// result = softmax(scale * query * key^T + mask) * value, for each head of each batch. The heads are the matrices'
// groups. A query that may see no key gives zeros.
struct Attention {
  int64_t batches, heads;
  int64_t heads_per_key;  // How many neighbouring heads share one head of the key and of the value.
  int64_t queries, keys;
  int64_t depth, value_depth;  // The columns of the query and the key, and those of the value and the result.

  Matrices result, query, key, value;
  Matrices mask;  // Absent if its data is null. If it is bool, false stands for minus infinity and true for 0.
  double scale;
  bool causal;  // Query i sees only the keys 0 to i.
};

}  // namespace wick
