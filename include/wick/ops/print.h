// Printing tensors as LibTorch prints them.
#pragma once

#include <wick/core/tensor.h>

namespace wick {

// Matrices wider than `linesize` characters are split into groups of columns.
WICK_API std::ostream& print(std::ostream& out, const Tensor& tensor, int64_t linesize);
WICK_API void print(const Tensor& tensor, int64_t linesize = 80);

inline std::ostream& operator<<(std::ostream& out, const Tensor& tensor) { return print(out, tensor, 80); }

}  // namespace wick
