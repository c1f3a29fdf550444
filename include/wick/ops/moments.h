// Moments along one dimension. Without these, a lone number would choose the overloads that take `bool unbiased`.
#pragma once

#include <wick/ops/functions.h>

namespace wick {

inline Tensor var(const Tensor& self, int dim) { return self.var(dim); }
inline Tensor std(const Tensor& self, int dim) { return self.std(dim); }
inline std::tuple<Tensor, Tensor> var_mean(const Tensor& self, int dim) {
  return var_mean(self, IntArrayRef{dim}, true);
}
inline std::tuple<Tensor, Tensor> std_mean(const Tensor& self, int dim) {
  return std_mean(self, IntArrayRef{dim}, true);
}

}  // namespace wick
