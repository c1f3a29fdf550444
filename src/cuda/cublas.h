// Calling cuBLASLt, in its own terms: matrices lie by columns.
#pragma once

#include <wick/base/scalar.h>
#include <wick/core/device.h>

#include <compare>

namespace wick::cuda {

struct BlasLayout {
  bool transposed = false;  // Whether memory holds the factor's transpose.
  int64_t column_stride = 0;
  int64_t batch_stride = 0;

  auto operator<=>(const BlasLayout&) const = default;
};

struct BlasOperand {
  std::byte* data = nullptr;
  BlasLayout layout;
};

enum class BlasAddend : uint8_t {
  none,
  matrices,   // Laid out as the result is.
  bias,       // One contiguous column, with a beta of 1.
  in_result,  // What the result holds beforehand.
};

// result = alpha * a * b + beta * addend. The result is dense.
struct BlasProduct {
  ScalarType dtype;
  int64_t rows, columns, depth, batches;
  BlasOperand a, b;
  std::byte* result;
  BlasAddend addend_is;
  const std::byte* addend;
  Scalar alpha, beta;
};

// Returns false, having done nothing, if cuBLASLt has no kernel for the product.
bool try_cublas(Device device, const BlasProduct& product);

}  // namespace wick::cuda
