// Reading NumPy's arrays and scalars, and other objects with the buffer protocol, without importing NumPy.
#pragma once

#include "python/binding.h"

namespace wick::python {

// False unless the object is a buffer of no dimensions.
bool load_single_element(PyObject* object, Scalar& number);

enum class Sharing : uint8_t { required, if_possible };

// A tensor over the object's memory, read-only if that is. Memory with negative strides, or unaligned, cannot be
// shared.
Tensor tensor_from_buffer(PyObject* object, Sharing sharing);

// For a deleter, which may run on any thread, even after Python has ended.
template <class Release>
void release_with_gil(const Release& release) {
  if (!nb::is_alive()) return;
  const PyGILState_STATE state = PyGILState_Ensure();
  release();
  PyGILState_Release(state);
}

}  // namespace wick::python
