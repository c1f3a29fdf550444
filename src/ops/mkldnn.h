// Tensors in the mkldnn layout.
//
// Each of oneDNN's formats for activations is a dense array of sizes [batch, channels / block, the rest..., block].
// A block of 1 is the plain format, which suits any rank, and a block of all the channels is channels-last. So the
// block is all that describes a tensor, and it travels with the storage. Channels that fill up the last block are zero.
#pragma once

#include <wick/core/tensor.h>

namespace wick::ops {

Tensor empty_mkldnn(IntArrayRef sizes, const TensorOptions& options);

// Uninitialised, the padding included: fill it, then call clear_padding.
Tensor new_mkldnn(IntArrayRef sizes, ScalarType dtype, int64_t block);
void clear_padding(const Tensor& tensor);

int64_t block_of(const Tensor& tensor);
// The array that holds the elements and the padding, as a strided tensor over the same memory.
Tensor buffer_of(const Tensor& tensor);

// The same values in the mkldnn layout with that block; the tensor itself if it is so already.
Tensor reblocked(const Tensor& tensor, int64_t block);
// Whether strides can describe the tensor's memory: it is strided, plain or channels-last.
bool has_strided_form(const Tensor& tensor);
// The values of any tensor in the strided layout, over the same memory if it has a strided form.
Tensor readable(const Tensor& tensor);
// Takes over a strided tensor that nothing else refers to, without a copy if it is contiguous or channels-last.
Tensor adopt_as_mkldnn(const Tensor& fresh);
// Sets the elements from a strided tensor of the same sizes.
void assign_mkldnn(const Tensor& target, const Tensor& values);

}  // namespace wick::ops
