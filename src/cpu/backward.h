// The gradients of the network layers. Nothing here is empty. Unless it says otherwise, a kernel takes contiguous
// arrays that are all Float or all Double.
#pragma once

#include "iter/attention.h"
#include "iter/images.h"
#include "iter/slices.h"

namespace wick::cpu {

// The slices' input is what the softmax gave, and `grad` the gradient of that. It takes any floating dtype.
void softmax_backward(const Slices& slices, const void* grad, bool logarithmic);

// The slices' input is the factors. Returns false, with a result to be dropped, if a sum on the way was not finite.
bool running_product_backward(const Slices& slices, const void* products, const void* grad);

// The class of each slice of scores.
struct Labels {
  const int64_t* targets;
  const void* weights;  // For each class, or null.
  int64_t ignored;      // A target that counts for nothing. Any other that is no class is refused.
};

struct LossTotals {
  double loss = 0, weight = 0;
};

// The slices' input is log-probabilities of any floating dtype, with these three strides, and the weights have the
// dtype of the arithmetic. The result has one loss for each slice, and may be null.
LossTotals negative_log_likelihood(const Slices& slices, const int64_t* strides, const Labels& labels);

// The gradient of slice i's loss is scale * grad[i * grad_step]. If the slices' input is null, the result is the
// gradient of the log-probabilities. Otherwise those are the input, and it is that of the scores that they came from.
void negative_log_likelihood_backward(const Slices& slices, const Labels& labels, const void* grad, int64_t grad_step,
                                      double scale);

// For normalize_rows. The slices' result is the gradient of their input, and may be null.
struct RowNormGradients {
  const void* grad;
  const void* weight;
  // For each row. If `rstd` is null, the rows are measured afresh, with this eps.
  const void* mean;
  const void* rstd;
  double eps;
  bool centers;
  // [blocks, 2, length]: for each block of rows, its share of the gradients of the weight and the bias. May be null.
  void* shares;
  int64_t blocks;
};
void normalize_rows_backward(const Slices& slices, const RowNormGradients& gradients);

// For normalize_channels by measured moments. The slices' result is the gradient of their input, and may be null.
// The slices and `grad` have any floating dtype, and the rest that of the arithmetic.
struct ChannelNormGradients {
  const void* grad;
  const void* weight;  // May be null.
  const void* mean;
  const void* rstd;
  int64_t group_size, outer_per_moments;  // As in ChannelNorm.
  void* grad_weight;
  void* grad_bias;
};
void normalize_channels_backward(const Slices& slices, const ChannelNormGradients& gradients);

// These read the gradient of the images' output, and write that of their input. A bad index is refused.
void max_pool_backward(const Images& images, const int64_t* indices);
void average_pool_backward(const Images& images, const Averaging& averaging);

// Reads the input and the gradient of the output, and writes that of the weight. It is for any floating dtype, but not
// for a transposed convolution.
void convolve_weight_backward(const Convolution& convolution);

// The gradients are of the dtype that attention is computed in, and have a matrix for each head of each batch, shared
// or not. The queries are dealt out to `parts`, each of which has its own share of the key's and the value's gradients.
struct AttentionGradients {
  Matrices query, key, value;  // Those of part p of batch b are the key's and value's batch b * parts + p.
  int64_t parts;
};
// The attention's result stands for the gradient of that. Its matrices may have any strides and floating dtype.
void attention_backward(const Attention& attention, const AttentionGradients& gradients);

}  // namespace wick::cpu
