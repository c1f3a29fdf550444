// What the rules of ops that pick elements by an index share.
#pragma once

#include "autograd/rule.h"

namespace wick::autodiff {

// Gives input 0 the gradient of what gather(dim, index) took from it.
void send_elements(const Tensor& grad, int64_t dim, const Tensor& index, bool are_distinct, Gradients& to);

}  // namespace wick::autodiff
