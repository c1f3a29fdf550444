// PyTorch's rules for which Python objects may stand for each kind of argument.
#include "python/arguments.h"

#include <algorithm>
#include <cstring>

#include "python/data.h"
#include "python/values.h"

namespace wick::python {
namespace {

constexpr size_t kAbsent = Op::kMaxArguments;

// What wick.NAME also calls an argument, and the schema's name for it.
constexpr std::pair<std::string_view, std::string_view> kOtherNames[] = {
    {"input", "self"}, {"axis", "dim"}, {"keepdims", "keepdim"}, {"x", "self"},  {"a", "self"},
    {"A", "self"},     {"x1", "self"},  {"x2", "other"},         {"input", "A"}, {"B", "other"}};

size_t position_named(const Op& op, std::string_view name) {
  for (size_t i = 0; i < op.arguments.size(); ++i) {
    if (name.starts_with(op.arguments[i].name[0]) && op.arguments[i].name == name) return i;
  }
  return kAbsent;
}

size_t position_also_named(const Op& op, std::string_view name) {
  for (const auto& [other, own] : kOtherNames) {
    if (const size_t position = other == name ? position_named(op, own) : kAbsent; position != kAbsent) return position;
  }
  return kAbsent;
}

bool is_out(const OpArgument& argument) { return argument.keyword_only && argument.is_written; }

}  // namespace

Overload::Overload(const Op& source, Style given_style) : op(source), style(given_style) {
  const size_t self = style == Style::method ? position_named(op, "self") : kAbsent;
  if (self != kAbsent) position_of[positional_count++] = static_cast<uint8_t>(self);
  int tensors = 0;
  for (size_t i = 0; i < op.arguments.size(); ++i) {
    const OpArgument& argument = op.arguments[i];
    if (!argument.keyword_only && i != self) position_of[positional_count++] = static_cast<uint8_t>(i);
    takes_out |= is_out(argument);
    tensors += int{argument.kind == ValueKind::tensor && !is_out(argument)};
  }
  takes_varargs = style != Style::aten && positional_count == (self != kAbsent ? 2 : 1) &&
                  op.arguments[position_of[positional_count - 1]].kind == ValueKind::integers;
  may_view = op.is_view && op.arguments[0].kind == ValueKind::tensor;
  only_views = may_view && position_named(op, "memory_format") == kAbsent;
  takes_numbers = tensors > 1 && (op.is_pointwise || std::strcmp(op.name, "copy_") == 0);
}

bool Arguments::read_number(PyObject* object, Scalar& number) {
  if (parse(object, number)) return true;
  if (!converting_ || !is_tensor(object) || tensor_of(object).dim() != 0) return false;
  number = only_element(tensor_of(object));
  return true;
}

template <class T>
bool Arguments::read(PyObject* object, T& value) {
  if constexpr (std::is_same_v<T, Scalar>) {
    return read_number(object, value);
  } else if constexpr (std::is_arithmetic_v<T>) {
    if constexpr (std::is_same_v<T, int64_t>) {
      if (parse(object, value)) return true;
    }
    Scalar number;
    if (!read_number(object, number)) return false;
    value = number.cast<T>();
    if (std::is_same_v<T, double>) return !number.isComplex();
    return (converting_ && number.isIntegral(true)) || (std::is_same_v<T, bool> && number.isBoolean());
  } else if constexpr (std::is_same_v<T, Tensor> || std::is_same_v<T, std::optional<Tensor>>) {
    if (!is_tensor(object)) return !std::is_same_v<T, Tensor> && object == Py_None;
    value = tensor_of(object);
    work += work_on(tensor_of(object));
    return true;
  } else {
    return parse(object, value);
  }
}

template <class T>
const T* Arguments::value_from(PyObject* object, const T& initial) {
  T* value = arena_.make<T>(1, initial);
  return read(object, *value) ? value : nullptr;
}

template <class T>
const ArrayRef<T>* Arguments::list_from(PyObject* const* items, size_t count) {
  T* list = arena_.make<T>(count);
  for (size_t i = 0; i < count; ++i) {
    if (!read(items[i], list[i])) return nullptr;
  }
  return arena_.make(1, ArrayRef<T>(list, count));
}

// A list of ints may well be the sizes of the result.
void Arguments::count_elements(IntArrayRef sizes) {
  constexpr int64_t kLimit = AllowThreads::kLongWork;
  int64_t elements = 1;
  for (const int64_t size : sizes) elements = std::min(elements * std::clamp<int64_t>(size, 1, kLimit), kLimit);
  work += elements;
}

const void* Arguments::convert_list(const OpArgument& argument, PyObject* const* items, size_t count) {
  switch (argument.kind) {
    case ValueKind::integers: {
      const IntArrayRef* list = list_from<int64_t>(items, count);
      if (list != nullptr) count_elements(*list);
      return list;
    }
    case ValueKind::reals: return list_from<double>(items, count);
    case ValueKind::booleans: return list_from<bool>(items, count);
    case ValueKind::scalars: return list_from<Scalar>(items, count);
    case ValueKind::tensors: return list_from<Tensor>(items, count);
    default: return list_from<std::optional<Tensor>>(items, count);
  }
}

const void* Arguments::convert(const OpArgument& argument, PyObject* object) {
  switch (argument.kind) {
    case ValueKind::tensor: {
      if (is_tensor(object)) [[likely]] {
        work += work_on(tensor_of(object));
        return &tensor_of(object);
      }
      Scalar number;
      if (!converting_ || !overload_->takes_numbers || argument.is_written || !parse(object, number)) return nullptr;
      return arena_.make(1, wrapped_scalar_tensor(number));
    }
    case ValueKind::scalar: return value_from<Scalar>(object);
    case ValueKind::integer: return value_from<int64_t>(object);
    case ValueKind::real: return value_from<double>(object);
    case ValueKind::boolean: return value_from<bool>(object);
    case ValueKind::text: return value_from<std::string_view>(object);
    case ValueKind::dtype: return value_from<ScalarType>(object);
    case ValueKind::layout: return value_from<Layout>(object);
    case ValueKind::memory_format: return value_from<MemoryFormat>(object);
    case ValueKind::device: return value_from(object, Device(kCPU));
    case ValueKind::generator: return value_from<Generator>(object);
    default: break;
  }
  if (PyTuple_Check(object)) return convert_list(argument, &PyTuple_GET_ITEM(object, 0), PyTuple_GET_SIZE(object));
  if (PyList_Check(object)) {
    // Reading a GPU's tensor as a number lets other threads run, and they could change the list.
    if (converting_) return convert(argument, checked(PyList_AsTuple(object)).ptr());
    return convert_list(argument, PySequence_Fast_ITEMS(object), PyList_GET_SIZE(object));
  }
  // One int stands for a list of a stated length, as in kernel_size=3.
  int64_t one = 0;
  if (argument.kind != ValueKind::integers || (argument.length == 0 && !converting_) || !read(object, one))
    return nullptr;
  const size_t length = std::max<size_t>(argument.length, 1);
  return arena_.make(1, IntArrayRef(arena_.make(length, one), length));
}

bool Arguments::place_keywords(const Call& call) {
  const Op& op = overload_->op;
  const bool is_aten = overload_->style == Style::aten;
  for (Py_ssize_t k = 0; k < PyTuple_GET_SIZE(call.keywords); ++k) {
    PyObject* object = call.objects[call.positional_count + k];
    std::string_view name;
    parse(PyTuple_GET_ITEM(call.keywords, k), name);
    if (!is_aten && name == "out") continue;
    size_t position = position_named(op, name);
    if (position == kAbsent && !is_aten) {
      if (name == "requires_grad" && position_named(op, "pin_memory") != kAbsent) {
        if (PyBool_Check(object) == 0) return refuse("needs a bool for", name);
        makes_leaf = object == Py_True;
        continue;
      }
      position = position_also_named(op, name);
    }
    if (position == kAbsent) return refuse("has no argument", name);
    if (std::exchange(objects[position], object) != nullptr) return refuse("got two values for", name);
  }
  return true;
}

bool Arguments::place_out(PyObject* out) {
  const ArrayRef<OpArgument> arguments = overload_->op.arguments;
  const bool is_many = is_list_or_tuple(out);
  const Py_ssize_t count = is_many ? PySequence_Fast_GET_SIZE(out) : 1;
  if (count != std::count_if(arguments.begin(), arguments.end(), is_out))
    return refuse("needs one tensor for each result in", "out");
  for (size_t i = 0, next = 0; i < arguments.size(); ++i) {
    if (!is_out(arguments[i])) continue;
    objects[i] = is_many ? PySequence_Fast_ITEMS(out)[next++] : out;
    if (is_many) arena_.make(1, nb::borrow(objects[i]));  // The list may change while other threads run.
  }
  return true;
}

bool Arguments::bind(const Overload& overload, const Call& call, Strictness strictness) {
  const ArrayRef<OpArgument> arguments = overload.op.arguments;
  size_t given = call.positional_count, spread = kAbsent;
  const size_t last = overload.positional_count - size_t{1};
  if (overload.takes_varargs && given > last && !is_list_or_tuple(call.objects[last])) {
    spread = overload.position_of[last];
    given = last + 1;
  }
  if (given > overload.positional_count) return refuse("got too many positional arguments");

  overload_ = &overload;
  converting_ = strictness == Strictness::converting;
  work = 0;
  makes_leaf = false;
  // Eight at a time, which compiles to a few stores where a loop over all would call memset.
  for (size_t i = 0; i < Op::kMaxArguments; i += 8) {
    if (i < arguments.size()) std::fill_n(objects + i, 8, nullptr);
  }
  for (size_t i = 0; i < given; ++i) objects[overload.position_of[i]] = call.objects[i];
  if (call.keywords != nullptr && !(place_keywords(call) && (call.out == nullptr || place_out(call.out)))) return false;

  for (size_t i = 0; i < arguments.size(); ++i) {
    const OpArgument& argument = arguments[i];
    PyObject* object = objects[i];
    if (object == nullptr) {
      const bool may_be_none = argument.is_optional && converting_ && overload.style != Style::aten;
      if (!argument.has_default && !may_be_none) return refuse("needs the argument", argument.name);
      values[i] = argument.default_value;
    } else if (object == Py_None && argument.is_optional) {
      values[i] = argument.kind == ValueKind::dtype ? argument.default_value : nullptr;
    } else {
      values[i] = i == spread ? convert_list(argument, call.objects + last, call.positional_count - last)
                              : convert(argument, object);
      if (values[i] == nullptr) return refuse("has the wrong type for", argument.name, object);
    }
  }
  return true;
}

std::string Arguments::mismatch() const {
  const std::string text = problem_name_.empty() ? problem_ : str(problem_, " '", problem_name_, "'");
  return problem_object_ == nullptr ? text : str(text, ": got ", Py_TYPE(problem_object_)->tp_name);
}

}  // namespace wick::python
