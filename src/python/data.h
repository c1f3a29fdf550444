// Between tensors and Python's own data: numbers, nested lists and arrays.
#pragma once

#include "python/binding.h"

namespace wick::python {

enum class Copy : uint8_t { always, if_needed };

Tensor tensor_from_data(PyObject* data, std::optional<ScalarType> dtype, std::optional<Device> device, Copy copy);

// Whether tensor_from_data would take it, other than as a lone number.
bool is_array_like(PyObject* object);

PyObject* to_list(const Tensor& tensor);

// Throws unless there is exactly one element.
inline Scalar only_element(const Tensor& tensor) {
  if (tensor.numel() == 1 && tensor.unsafeGetTensorImpl()->traits() == 0) [[likely]]
    return Scalar::load(tensor.data_ptr(), tensor.scalar_type());
  const AllowThreads allowed(work_on(tensor));
  return tensor.item();
}

}  // namespace wick::python
