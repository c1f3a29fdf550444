// The patches of images as an operand of a matrix product, written block by block and never held whole.
#pragma once

#include "cpu/gemm.h"
#include "cpu/staging.h"
#include "iter/images.h"

namespace wick::cpu {

// Contiguous images whose planes have all been staged, one after another, with a margin at either end.
struct StagedImages {
  const Convolution& convolution;
  const Staging& staging;
  const std::byte* planes;
};

// A panel of the matrix that has a row for each channel and tap, and a column for each output pixel.
void write_patch_columns(const StagedImages& images, const OperandBlock& block);

// Reads, as the images' output, the [taps, pixels] patches of each plane, and writes their sum as the input. They are
// contiguous, Float or Double, and of depth 1.
void add_up_patches(const Images& images);

}  // namespace wick::cpu
