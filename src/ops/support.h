// What the implementation of an op starts from.
//
// It lives in wick::ops under the op's name. By the time it is called, its tensors are defined, strided and on one
// device, and one that it writes is writable. It states the cause of an error; the public function adds the op's name.
// To call another op, use a method or `wick::name`.
#pragma once

#include <wick/ops/operators.h>

#include "core/blocks.h"
#include "core/geometry.h"
#include "iter/array.h"
#include "ops/backend.h"
#include "ops/implementations.h"

namespace wick::ops {

inline Array array_of(const Tensor& tensor) {
  const TensorImpl& impl = *tensor.unsafeGetTensorImpl();
  return {impl.data(), impl.dtype(), impl.sizes(), impl.strides()};
}

// Uninitialised memory on a device, whose index is filled in if it was left open.
Storage new_storage(int64_t numel, ScalarType dtype, Device device, bool pinned = false);

// Uninitialised tensors: contiguous, or with the given strides.
Tensor new_tensor(IntArrayRef sizes, IntArrayRef strides, ScalarType dtype, Device device, bool pinned = false);
inline Tensor new_tensor(IntArrayRef sizes, ScalarType dtype, Device device) {
  return device.is_cpu() ? new_host_tensor(sizes, dtype) : new_tensor(sizes, contiguous_strides(sizes), dtype, device);
}
inline Tensor new_tensor(IntArrayRef sizes, ScalarType dtype, Device device, MemoryFormat format) {
  return format == MemoryFormat::Contiguous ? new_tensor(sizes, dtype, device)
                                            : new_tensor(sizes, strides_for(sizes, format), dtype, device);
}

// The sizes of `like` in a memory format. Preserve keeps the order of its dimensions in memory.
DimVector strides_like(const Tensor& like, MemoryFormat format);

// Gives the tensor a new geometry at its present offset, growing its storage if need be. On failure nothing changes.
void resize_to(const Tensor& tensor, IntArrayRef sizes, IntArrayRef strides);

// The tensor, or a copy if writing to `target` could change it.
Tensor apart_from(const Tensor& target, const Tensor& tensor);

// Copies between tensors that are on one device and do not overlap. `from` broadcasts to `to`.
void copy_elements(Device device, const Array& to, const Array& from);

// The value, if a tensor of that dtype can be filled with it.
Scalar checked_fill_value(const Scalar& value, ScalarType dtype);

// Refuses the options that no factory can honour.
void check_options(const TensorOptions& options);

}  // namespace wick::ops
