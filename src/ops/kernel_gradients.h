// Gradients that a CPU kernel finds in one pass. Each is undefined where the kernel does not suit the arguments, as on
// CUDA or for a higher derivative, and the rule then composes it.
#pragma once

#include <wick/core/tensor.h>

namespace wick::ops {

Tensor cumprod_gradient(const Tensor& grad, const Tensor& factors, const Tensor& products, int64_t dim);

// Those of v and g, for a `dim` of 0.
std::pair<Tensor, Tensor> weight_norm_gradients(const Tensor& grad, const Tensor& v, const Tensor& g);

}  // namespace wick::ops
