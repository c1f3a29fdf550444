// For ops composed of several steps, which work on 16-bit floats in float and round only their result.
#pragma once

#include "ops/support.h"
#include "ops/term.h"

namespace wick::ops {

// Integers become the default float.
inline ScalarType inexact(ScalarType dtype) { return isIntegralType(dtype, true) ? get_default_dtype() : dtype; }
inline Tensor widened(const Tensor& tensor) { return tensor.to(toOpMathType(inexact(tensor.scalar_type()))); }

using terms::Term;
inline Term wide_term(const Tensor& tensor) { return {tensor, toOpMathType(inexact(tensor.scalar_type()))}; }

inline void check_floating(const Tensor& tensor) {
  WICK_CHECK_WITH(TypeError, tensor.is_floating_point(), "is not defined for the dtype ", tensor.scalar_type());
}

}  // namespace wick::ops
