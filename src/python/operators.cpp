// Python's operators on tensors. They call the C++ functions directly.
#include <wick/ops/operators.h>
#include <wick/ops/registry.h>

#include "python/data.h"
#include "python/values.h"

namespace wick::python {
namespace {

template <class Result>
struct Forms {
  Result (*with_tensor)(const Tensor&, const Tensor&);
  Result (*with_number)(const Tensor&, const Scalar&);
};

struct Operator {
  Forms<Tensor> forward;
  Tensor (*reversed)(const Scalar&, const Tensor&);
  Forms<Tensor&> in_place;
};

#define WICK_FORMS(Result, expression)                                        \
  Forms<Result> {                                                             \
    [](const Tensor& a, const Tensor& b) -> Result { return expression; },    \
        [](const Tensor& a, const Scalar& b) -> Result { return expression; } \
  }
#define WICK_OPERATOR(method, reversed)                                                                \
  Operator {                                                                                           \
    WICK_FORMS(Tensor, wick::method(a, b)), [](const Scalar& a, const Tensor& b) { return reversed; }, \
        WICK_FORMS(Tensor&, a.method##_(b))                                                            \
  }

constexpr Operator kAdd = WICK_OPERATOR(add, a + b), kSubtract = WICK_OPERATOR(sub, a - b),
                   kMultiply = WICK_OPERATOR(mul, a*b), kDivide = WICK_OPERATOR(div, a / b),
                   kFloorDivide = WICK_OPERATOR(floor_divide, floor_divide(wrapped_scalar_tensor(a), b)),
                   kRemainder = WICK_OPERATOR(remainder, a % b), kPower = WICK_OPERATOR(pow, wick::pow(a, b)),
                   kAnd = WICK_OPERATOR(bitwise_and, a&b), kOr = WICK_OPERATOR(bitwise_or, a | b),
                   kXor = WICK_OPERATOR(bitwise_xor, a ^ b),
                   kShiftLeft = WICK_OPERATOR(bitwise_left_shift, bitwise_left_shift(a, b)),
                   kShiftRight = WICK_OPERATOR(bitwise_right_shift, bitwise_right_shift(a, b));

// In the order of Py_LT to Py_GE.
constexpr Forms<Tensor> kComparisons[] = {WICK_FORMS(Tensor, a < b),  WICK_FORMS(Tensor, a <= b),
                                          WICK_FORMS(Tensor, a == b), WICK_FORMS(Tensor, a != b),
                                          WICK_FORMS(Tensor, a > b),  WICK_FORMS(Tensor, a >= b)};

#undef WICK_OPERATOR
#undef WICK_FORMS

template <class Function, class... Operands>
decltype(auto) allowing_threads(int64_t work, Function function, const Operands&... operands) {
  const AllowThreads allowed(work);
  return function(operands...);
}

// Undefined unless the object is one of NumPy's arrays, which may be the right operand, as in PyTorch.
Tensor array_operand(PyObject* object) {
  const bool is_array = PyObject_CheckBuffer(object) != 0 && PyObject_HasAttrString(object, "__array_interface__") != 0;
  return is_array ? tensor_from_data(object, std::nullopt, std::nullopt, Copy::if_needed) : Tensor();
}

// NotImplemented if `right` cannot be an operand.
template <class Result, class Finish>
PyObject* apply(const Forms<Result>& forms, const Tensor& a, PyObject* right, const Finish& finish) {
  const auto with = [&](const Tensor& b) {
    return finish(allowing_threads(work_on(a) + work_on(b), forms.with_tensor, a, b));
  };
  if (is_tensor(right)) return with(tensor_of(right));
  if (Scalar b; forms.with_number != nullptr && parse(right, b))
    return finish(allowing_threads(work_on(a), forms.with_number, a, b));
  const Tensor array = array_operand(right);
  return array.defined() ? with(array) : Py_NewRef(Py_NotImplemented);
}

PyObject* forward(const Forms<Tensor>& forms, PyObject* left, PyObject* right) {
  return guarded(
      [&] { return apply(forms, tensor_of(left), right, [](Tensor result) { return to_python(std::move(result)); }); });
}

PyObject* reversed(const Operator& op, PyObject* left, PyObject* right) {
  return guarded([&] {
    const Tensor& b = tensor_of(right);
    Scalar a;
    return parse(left, a) ? to_python(allowing_threads(work_on(b), op.reversed, a, b)) : Py_NewRef(Py_NotImplemented);
  });
}

PyObject* overwrite(const Forms<Tensor&>& forms, PyObject* left, PyObject* right) {
  return guarded([&] { return apply(forms, tensor_of(left), right, [&](Tensor&) { return Py_NewRef(left); }); });
}

template <const Operator& kOperator>
PyObject* binary(PyObject* left, PyObject* right) {
  return is_tensor(left) ? forward(kOperator.forward, left, right) : reversed(kOperator, left, right);
}

template <const Operator& kOperator>
PyObject* in_place(PyObject* left, PyObject* right) {
  return overwrite(kOperator.in_place, left, right);
}

template <binaryfunc kFunction>
PyObject* without_modulus(PyObject* base, PyObject* exponent, PyObject* modulus) {
  return modulus == Py_None ? kFunction(base, exponent) : Py_NewRef(Py_NotImplemented);
}

PyObject* compare(PyObject* self, PyObject* other, int relation) {
  return forward(kComparisons[relation], self, other);
}

PyObject* matrix_product(PyObject* left, PyObject* right) {
  if (!is_tensor(left)) Py_RETURN_NOTIMPLEMENTED;
  return forward({matmul, nullptr}, left, right);
}

template <Tensor (*kFunction)(const Tensor&)>
PyObject* unary(PyObject* self) {
  return guarded([&] { return to_python(allowing_threads(work_on(tensor_of(self)), kFunction, tensor_of(self))); });
}

PyObject* itself(PyObject* self) { return Py_NewRef(self); }

Scalar as_real_number(PyObject* self) {
  const Tensor& tensor = tensor_of(self);
  if (tensor.numel() != 1)
    fail(PyExc_ValueError, "only a tensor of one element can become a number; this has sizes ", tensor.sizes());
  const Scalar number = only_element(tensor);
  return number.isComplex() ? Scalar(number.to<double>()) : number;
}

PyObject* to_float(PyObject* self) {
  const TensorImpl& impl = *tensor_of(self).unsafeGetTensorImpl();
  if (impl.numel() == 1 && impl.traits() == 0 && impl.dtype() == kFloat)
    return PyFloat_FromDouble(*reinterpret_cast<const float*>(impl.data()));
  return guarded([&] { return PyFloat_FromDouble(as_real_number(self).cast<double>()); });
}

PyObject* to_int(PyObject* self) {
  return guarded([&] {
    const Scalar number = as_real_number(self);
    return number.isFloatingPoint() ? PyLong_FromDouble(number.cast<double>())
                                    : PyLong_FromLongLong(number.cast<int64_t>());
  });
}

PyObject* to_index(PyObject* self) {
  if (tensor_of(self).numel() == 1 && isIntegralType(tensor_of(self).scalar_type(), true)) return to_int(self);
  PyErr_SetString(PyExc_TypeError, "only a tensor of one integer can be an index");
  return nullptr;
}

int truth(PyObject* self) {
  return guarded([&] {
    const Tensor& tensor = tensor_of(self);
    return int{tensor.numel() == 1 ? only_element(tensor).cast<bool>() : tensor.is_nonzero()};
  });
}

template <const Operator& kOperator>
void add_operator(std::vector<PyType_Slot>& slots, int plain_id, int in_place_id) {
  slots.insert(slots.end(), {slot(plain_id, binary<kOperator>), slot(in_place_id, in_place<kOperator>)});
}

}  // namespace

void add_operator_slots(std::vector<PyType_Slot>& slots) {
  add_operator<kAdd>(slots, Py_nb_add, Py_nb_inplace_add);
  add_operator<kSubtract>(slots, Py_nb_subtract, Py_nb_inplace_subtract);
  add_operator<kMultiply>(slots, Py_nb_multiply, Py_nb_inplace_multiply);
  add_operator<kDivide>(slots, Py_nb_true_divide, Py_nb_inplace_true_divide);
  add_operator<kFloorDivide>(slots, Py_nb_floor_divide, Py_nb_inplace_floor_divide);
  add_operator<kRemainder>(slots, Py_nb_remainder, Py_nb_inplace_remainder);
  add_operator<kAnd>(slots, Py_nb_and, Py_nb_inplace_and);
  add_operator<kOr>(slots, Py_nb_or, Py_nb_inplace_or);
  add_operator<kXor>(slots, Py_nb_xor, Py_nb_inplace_xor);
  add_operator<kShiftLeft>(slots, Py_nb_lshift, Py_nb_inplace_lshift);
  add_operator<kShiftRight>(slots, Py_nb_rshift, Py_nb_inplace_rshift);
  slots.insert(slots.end(), {
                                slot(Py_nb_power, without_modulus<binary<kPower>>),
                                slot(Py_nb_inplace_power, without_modulus<in_place<kPower>>),
                                slot(Py_nb_matrix_multiply, matrix_product),
                                slot(Py_tp_richcompare, compare),
                                slot(Py_nb_negative, unary<wick::neg>),
                                slot(Py_nb_absolute, unary<wick::abs>),
                                slot(Py_nb_invert, unary<wick::bitwise_not>),
                                slot(Py_nb_positive, itself),
                                slot(Py_nb_float, to_float),
                                slot(Py_nb_int, to_int),
                                slot(Py_nb_index, to_index),
                                slot(Py_nb_bool, truth),
                            });
}

}  // namespace wick::python
