// What a back end needs for the ops that rewrite each slice of a dense array: scans, softmax and the norms.
#pragma once

#include <wick/base/scalar_type.h>

#include <cstddef>

namespace wick {

// Two contiguous arrays of sizes [outer, length, inner] that do not overlap. A slice runs along the middle dimension.
struct Slices {
  std::byte* result;
  const std::byte* input;
  ScalarType dtype;
  int64_t outer, length, inner;
};

enum class Scan : uint8_t { sum, product };

// Normalizes each slice by its own moments; `inner` is 1. The weight and bias are contiguous, or null.
struct RowNorm {
  const std::byte* weight;
  const std::byte* bias;
  ScalarType parameter_dtype;
  double eps;
  bool centers;  // Whether the mean is taken out, as layer_norm does and rms_norm does not.
  // Unless null, the CPU's kernel writes each row's mean here, and then each one's variance, in the arithmetic's dtype.
  std::byte* moments = nullptr;
};

// Normalizes by given moments; `length` counts the channels. The arrays are contiguous; weight and bias may be null.
struct ChannelNorm {
  const std::byte* mean;
  const std::byte* variance;
  ScalarType moment_dtype;
  const std::byte* weight;
  const std::byte* bias;
  ScalarType parameter_dtype;
  double eps;
  int64_t group_size;         // So many neighbouring channels share their moments.
  int64_t outer_per_moments;  // And so many steps of the outer dimension.
};

}  // namespace wick
