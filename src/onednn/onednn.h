// What wick asks of oneDNN. The library is opened on first use, so programs that never need it do not pay for it.
#pragma once

#include <memory>

#include "iter/images.h"

namespace wick::onednn {

// Throws, saying why, if this build lacks oneDNN or cannot load it.
void require();

// A convolution compiled for one shape. It holds nothing of any weight, and threads may share it.
class ConvolutionPrimitive {
 public:
  virtual ~ConvolutionPrimitive() = default;
  // The weight is contiguous, and the images are in blocks of so many channels.
  virtual void run(void* output, const void* input, const void* weight, const void* bias) const = 0;

  int64_t input_block = 1, output_block = 1;
};

// Keeps the input's block if it can, unless that is 1. Null if oneDNN has only its reference code for the case.
// The plan's memory and format are ignored.
std::shared_ptr<const ConvolutionPrimitive> find_convolution(const Convolution& plan, bool has_bias,
                                                             int64_t input_block);

}  // namespace wick::onednn
