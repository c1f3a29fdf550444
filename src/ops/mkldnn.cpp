// Entering and leaving the mkldnn layout.
#include "ops/mkldnn.h"

#include "ops/support.h"

namespace wick::ops {

Tensor empty_mkldnn(IntArrayRef, const TensorOptions&) {
  WICK_THROW(NotImplementedError, "the mkldnn layout needs oneDNN, which this build of wick lacks");
}

Tensor to_mkldnn(const Tensor& self, std::optional<ScalarType> dtype) {
  return empty_mkldnn(self.sizes(), self.options().dtype(dtype.value_or(self.scalar_type())));
}

Tensor to_dense(const Tensor& self, std::optional<ScalarType> dtype, std::optional<bool>) {
  return self.to(dtype.value_or(self.scalar_type()));
}

}  // namespace wick::ops
