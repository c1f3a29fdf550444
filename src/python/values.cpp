// Python's numbers and strings as C++ values.
#include "python/values.h"

#include "python/buffer.h"

namespace wick::python {
namespace {

int64_t value_of_int(PyObject* object) {
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(object, &overflow);
  if (overflow != 0) fail(PyExc_OverflowError, "the integer does not fit in 64 bits");
  return value;
}

}  // namespace

bool parse_rare_number(PyObject* object, Scalar& number) {
  if (PyLong_Check(object)) {
    number = PyBool_Check(object) ? Scalar(object == Py_True) : Scalar(value_of_int(object));
  } else if (Py_TYPE(object)->tp_as_number == nullptr || is_tensor(object)) {
    return false;
  } else if (PyFloat_Check(object)) {
    number = PyFloat_AS_DOUBLE(object);
  } else if (PyComplex_Check(object)) {
    number = std::complex<double>(PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object));
  } else {
    return load_single_element(object, number);
  }
  return true;
}

bool parse(PyObject* object, int64_t& integer) {
  if (PyLong_CheckExact(object)) [[likely]] {
    integer = value_of_int(object);
    return true;
  }
  Scalar number;
  if (!parse_rare_number(object, number) || !number.isIntegral(false)) return false;
  integer = number.cast<int64_t>();
  return true;
}

bool parse(PyObject* object, std::string_view& text) {
  if (!PyUnicode_Check(object)) return false;
  Py_ssize_t length = 0;
  const char* characters = PyUnicode_AsUTF8AndSize(object, &length);
  if (characters == nullptr) nb::raise_python_error();
  text = {characters, static_cast<size_t>(length)};
  return true;
}

PyObject* to_python(const Scalar& number) noexcept {
  if (number.isFloatingPoint()) return PyFloat_FromDouble(number.cast<double>());
  if (number.isBoolean()) return PyBool_FromLong(number.cast<int64_t>());
  if (!number.isComplex()) return PyLong_FromLongLong(number.cast<int64_t>());
  const auto value = number.cast<std::complex<double>>();
  return PyComplex_FromDoubles(value.real(), value.imag());
}

}  // namespace wick::python
