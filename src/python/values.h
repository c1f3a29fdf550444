// Numbers, dtypes, devices and the like, from Python objects and to them.
#pragma once

#include "python/binding.h"

namespace wick::python {

// Each `parse` says whether the object is of that type. It throws only if it is, and its value is not allowed.

// A bool, int, float or complex, or one of NumPy's scalars.
bool parse_rare_number(PyObject* object, Scalar& number);
inline bool parse(PyObject* object, Scalar& number) {
  if (!PyFloat_CheckExact(object)) return parse_rare_number(object, number);
  number = PyFloat_AS_DOUBLE(object);
  return true;
}
// Not a bool, nor a tensor.
bool parse(PyObject* object, int64_t& integer);
bool parse(PyObject* object, std::string_view& text);
bool parse(PyObject* object, ScalarType& dtype);
bool parse(PyObject* object, Layout& layout);
bool parse(PyObject* object, MemoryFormat& format);
// A wick.device, its name, or the number of a GPU.
bool parse(PyObject* object, Device& device);
bool parse(PyObject* object, Generator& generator);

// These throw if the object is of another type. A negative seed stands for the unsigned one with the same bits.
Device device_from(nb::handle object);
uint64_t seed_from(nb::handle seed);

// New references, or null with an error set.
PyObject* to_python(const Scalar& number) noexcept;
PyObject* to_python(ScalarType dtype) noexcept;
PyObject* to_python(Layout layout) noexcept;
PyObject* to_python(Device device) noexcept;

inline bool is_list_or_tuple(PyObject* object) { return PyTuple_Check(object) || PyList_Check(object); }

}  // namespace wick::python
