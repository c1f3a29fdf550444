// The callables for the op table's rows: each holds the overloads of one name, and picks one for each call.
#include <nanobind/stl/string_view.h>

#include <algorithm>

#include "python/arguments.h"
#include "python/values.h"

namespace wick::python {
namespace {

struct Function {
  PyObject head;
  vectorcallfunc vectorcall;
  PyObject* name;
  PyObject* fallback;  // Gets the calls that fit no overload; or null.
  ArrayRef<Op> ops;
  Style style;
  std::vector<Overload> overloads;  // Made on first use, which keeps the import short.
};

PyTypeObject *function_type = nullptr, *method_type = nullptr;

Function& function_of(PyObject* object) { return *reinterpret_cast<Function*>(object); }

std::string_view base_name(const Op& op) {
  const std::string_view name = op.name;
  return name.substr(0, name.find('.'));
}

// A name's overloads lie together, since '.' sorts before all else in a name.
ArrayRef<Op> ops_named(std::string_view name) {
  const ArrayRef<Op> ops = all_ops();
  const Op* first = std::partition_point(ops.begin(), ops.end(), [&](const Op& op) { return base_name(op) < name; });
  return {first, std::find_if(first, ops.end(), [&](const Op& op) { return base_name(op) != name; })};
}

std::vector<Overload>& overloads_of(Function& function) {
  if (function.overloads.empty()) [[unlikely]] {
    // In max(x, 0), the number is never an element.
    const auto differs = [&](const Op& op) { return op.is_pointwise != function.ops[0].is_pointwise; };
    const bool is_mixed = std::any_of(function.ops.begin(), function.ops.end(), differs);
    for (const Op& op : function.ops) {
      if (op.is_method || function.style != Style::method)
        function.overloads.emplace_back(op, function.style).takes_numbers &= !is_mixed;
    }
  }
  return function.overloads;
}

PyTypeObject* named_tuple_for(const Op& op) {
  std::vector<PyStructSequence_Field> fields;
  for (const OpArgument& result : op.results) fields.push_back({result.name, nullptr});
  fields.push_back({});
  const std::string name = str("wick.return_types.", base_name(op));
  PyStructSequence_Desc description{name.c_str(), nullptr, fields.data(), static_cast<int>(op.results.size())};
  auto* type = reinterpret_cast<PyObject*>(PyStructSequence_NewType(&description));
  return reinterpret_cast<PyTypeObject*>(checked(type).release().ptr());
}

PyObject* new_result_tuple(Overload& overload) {
  const Op& op = overload.op;
  if (overload.style == Style::aten || *op.results[0].name == '\0') return PyTuple_New(std::ssize(op.results));
  return guarded([&] {
    if (overload.result_type == nullptr) overload.result_type = named_tuple_for(op);
    return PyStructSequence_New(overload.result_type);
  });
}

PyObject* sequence_of(std::vector<Tensor> tensors, Style style) noexcept {
  PyObject* sequence = (style == Style::aten ? PyList_New : PyTuple_New)(std::ssize(tensors));
  for (size_t i = 0; i < tensors.size() && sequence != nullptr; ++i) {
    if ((PySequence_Fast_ITEMS(sequence)[i] = to_python(std::move(tensors[i]))) == nullptr) Py_CLEAR(sequence);
  }
  return sequence;
}

// Takes each slot's result in turn. Nothing here throws, so none is left behind.
class Results {
 public:
  Results(const Overload& overload, const Arguments& arguments) : overload_(overload), arguments_(arguments) {}

  PyObject* take(const OpArgument& result, ResultSlot& slot) noexcept {
    if (result.is_written) {
      while (!overload_.op.arguments[written_].is_written) ++written_;
      return Py_NewRef(arguments_.objects[written_++]);
    }
    switch (result.kind) {
      case ValueKind::tensor: return tensor(slot.take<Tensor>());
      case ValueKind::tensors: return sequence_of(slot.take<std::vector<Tensor>>(), overload_.style);
      case ValueKind::integer: return to_python(Scalar(slot.take<int64_t>()));
      case ValueKind::real: return to_python(Scalar(slot.take<double>()));
      case ValueKind::boolean: return to_python(Scalar(slot.take<bool>()));
      case ValueKind::dtype: return to_python(slot.take<ScalarType>());
      default: return to_python(slot.take<Scalar>());
    }
  }

 private:
  // An op that had nothing to do, as contiguous may not, gives back the very object.
  PyObject* tensor(Tensor result) const noexcept {
    PyObject* first = overload_.op.arguments.empty() ? nullptr : arguments_.objects[0];
    const bool is_same = first != nullptr && Py_TYPE(first) == tensor_type && tensor_of(first).is_same(result);
    return is_same ? Py_NewRef(first) : to_python(std::move(result));
  }

  const Overload& overload_;
  const Arguments& arguments_;
  size_t written_ = 0;
};

int64_t work_in(const Overload& overload, const Call& call, const Arguments& arguments) {
  // A view of a contiguous tensor is no work. Of another, reshape may make a copy.
  if (overload.only_views || (overload.may_view && call.positional_count == 1 && call.keywords == nullptr)) {
    const Tensor& self = *static_cast<const Tensor*>(arguments.values[0]);
    return self.is_contiguous() ? 0 : work_on(self);
  }
  // With neither tensors nor sizes, as in arange and randperm, there is no telling.
  return arguments.work == 0 ? AllowThreads::kLongWork : arguments.work;
}

PyObject* run(Overload& overload, const Call& call, const Arguments& arguments) {
  const Op& op = overload.op;
  ResultSlot slots[Op::kMaxResults];
  {
    const AllowThreads allowed(work_in(overload, call, arguments));
    op.invoke(arguments.values, slots);
  }
  Results results(overload, arguments);
  if (arguments.makes_leaf) [[unlikely]]
    return to_python(slots[0].take<Tensor>().detach().requires_grad_());
  if (op.results.size() == 1) [[likely]]
    return results.take(op.results[0], slots[0]);
  if (op.results.empty()) Py_RETURN_NONE;
  PyObject* tuple = new_result_tuple(overload);
  for (size_t i = 0; i < op.results.size(); ++i) {
    PyObject* item = results.take(op.results[i], slots[i]);
    if (item != nullptr && tuple != nullptr) {
      PyTuple_SET_ITEM(tuple, i, item);
    } else {
      Py_XDECREF(item);
      Py_CLEAR(tuple);
    }
  }
  return tuple;
}

PyObject* out_in(const Call& call) {
  for (Py_ssize_t k = 0; k < PyTuple_GET_SIZE(call.keywords); ++k) {
    PyObject* object = call.objects[call.positional_count + k];
    if (object != Py_None && PyUnicode_CompareWithASCIIString(PyTuple_GET_ITEM(call.keywords, k), "out") == 0)
      return object;
  }
  return nullptr;
}

bool is_candidate(const Overload& overload, const Call& call) {
  return overload.style == Style::aten || overload.takes_out == (call.out != nullptr);
}

[[noreturn]] void refuse(Function& function, const Call& call) {
  std::string reasons;
  for (const Overload& overload : function.overloads) {
    Arguments arguments;
    if (is_candidate(overload, call) && !arguments.bind(overload, call, Strictness::converting))
      reasons += str("\n  ", overload.op.schema, "\n    ", arguments.mismatch());
  }
  fail(PyExc_TypeError, PyUnicode_AsUTF8(function.name),
       reasons.empty() ? ": has no argument 'out'" : ": the arguments fit no signature", reasons);
}

PyObject* call_function(PyObject* self, PyObject* const* objects, size_t flagged_count, PyObject* keywords) {
  return guarded([&] {
    Function& function = function_of(self);
    Call call{objects, static_cast<size_t>(PyVectorcall_NARGS(flagged_count)), keywords, nullptr};
    if (keywords != nullptr && function.style != Style::aten) call.out = out_in(call);
    Arguments arguments;
    for (const Strictness strictness : {Strictness::exact, Strictness::converting}) {
      for (Overload& overload : overloads_of(function)) {
        if (is_candidate(overload, call) && arguments.bind(overload, call, strictness))
          return run(overload, call, arguments);
      }
    }
    if (function.fallback == nullptr) refuse(function, call);
    nb::object answer = checked(PyObject_Vectorcall(function.fallback, objects, flagged_count, keywords));
    if (answer.ptr() == Py_NotImplemented) refuse(function, call);
    return answer.release().ptr();
  });
}

nb::object new_function(nb::handle name, ArrayRef<Op> ops, Style style, nb::handle fallback = nb::none()) {
  PyTypeObject* type = style == Style::method ? method_type : function_type;
  nb::object object = checked(type->tp_alloc(type, 0));
  const PyObject head = *object.ptr();
  PyObject* kept = fallback.is_none() ? nullptr : fallback.inc_ref().ptr();
  new (object.ptr()) Function{head, call_function, name.inc_ref().ptr(), kept, ops, style, {}};
  return object;
}

void destroy(PyObject* self) {
  Function& function = function_of(self);
  Py_DECREF(function.name);
  Py_XDECREF(function.fallback);
  for (const Overload& overload : function.overloads) Py_XDECREF(overload.result_type);
  std::destroy_at(&function.overloads);
  PyTypeObject* type = Py_TYPE(self);
  type->tp_free(self);
  Py_DECREF(type);
}

PyObject* describe(PyObject* self) {
  return PyUnicode_FromFormat("<%s %U>", Py_TYPE(self)->tp_name, function_of(self).name);
}

PyObject* schemas(PyObject* self, void*) {
  return guarded([&] {
    std::string text;
    for (const Overload& overload : overloads_of(function_of(self)))
      text += str(text.empty() ? "" : "\n", overload.op.schema);
    return PyUnicode_FromString(text.c_str());
  });
}

PyObject* bind_to(PyObject* self, PyObject* instance, PyObject*) {
  return instance == nullptr ? Py_NewRef(self) : PyMethod_New(self, instance);
}

PyTypeObject* new_type(const char* name, bool is_method) {
  static PyMemberDef members[] = {{"__vectorcalloffset__", T_PYSSIZET, offsetof(Function, vectorcall), READONLY},
                                  {"__name__", T_OBJECT, offsetof(Function, name), READONLY},
                                  {"__qualname__", T_OBJECT, offsetof(Function, name), READONLY},
                                  {}};
  static PyGetSetDef properties[] = {{"__doc__", schemas}, {}};
  PyType_Slot slots[] = {slot(Py_tp_dealloc, destroy),
                         slot(Py_tp_call, PyVectorcall_Call),
                         slot(Py_tp_repr, describe),
                         slot(Py_tp_members, members),
                         slot(Py_tp_getset, properties),
                         is_method ? slot(Py_tp_descr_get, bind_to) : PyType_Slot{},
                         {}};
  const auto flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_IMMUTABLETYPE |
                     Py_TPFLAGS_DISALLOW_INSTANTIATION | (is_method ? Py_TPFLAGS_METHOD_DESCRIPTOR : 0);
  PyType_Spec spec{name, sizeof(Function), 0, static_cast<unsigned>(flags), slots};
  return reinterpret_cast<PyTypeObject*>(checked(PyType_FromSpec(&spec)).release().ptr());
}

nb::object function_named(std::string_view name, Style style, nb::handle fallback = nb::none()) {
  const ArrayRef<Op> ops = ops_named(name);
  if (ops.empty()) fail(PyExc_AttributeError, "wick has no op '", name, "'");
  return new_function(nb::cast(name), ops, style, fallback);
}

nb::list op_names(bool methods_only) {
  nb::list names;
  std::string_view last;
  for (const Op& op : all_ops()) {
    if (base_name(op) != last && (op.is_method || !methods_only)) names.append(last = base_name(op));
  }
  return names;
}

}  // namespace

void add_functions(nb::module_& module) {
  using namespace nb::literals;
  function_type = new_type("wick.function", false);
  method_type = new_type("wick.method", true);
  module.def("op_names", op_names, "methods_only"_a = false);
  module.def("function", [](std::string_view name) { return function_named(name, Style::function); });
  module.def("packet", [](std::string_view name) { return function_named(name, Style::aten); });
  module.def(
      "method",
      [](std::string_view name, nb::handle fallback) { return function_named(name, Style::method, fallback); },
      "name"_a, "fallback"_a = nb::none());
  module.def("overloads", [](std::string_view name) {
    nb::list overloads;
    for (const Op& op : ops_named(name)) overloads.append(new_function(nb::str(op.name), op, Style::aten));
    return overloads;
  });
}

}  // namespace wick::python
