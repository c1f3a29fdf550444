// wick.export's Program, whose call costs little more than the GIL's release.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <wick/program.h>

#include <sstream>

#include "python/ivalue.h"
#include "python/values.h"

namespace wick::python {
namespace {

using Tree = ProgramInfo::Tree;

IValue argument_from(PyObject* object) { return is_tensor(object) ? tensor_of(object) : ivalue_from(object); }

nb::object leaf_from(const IValue& value) {
  if (value.isTensor()) return checked(to_python(value.toTensor()));
  return value.isScalar() ? checked(to_python(value.toScalar())) : object_from(value);
}

// Unlike object_from, it knows the named tuples and the classes.
nb::object result_from(const IValue& value, const Tree& tree) {
  if (tree.kind == Tree::Kind::value) return leaf_from(value);
  const bool is_dict = tree.kind == Tree::Kind::dict;
  nb::list items;
  for (size_t i = 0; i < tree.children.size(); ++i) {
    const IValue item = is_dict           ? value.toGenericDict().at(tree.keys[i])
                        : value.isTuple() ? value.toTupleRef().elements()[i]
                                          : value.toList()[i];
    items.append(result_from(item, tree.children[i]));
  }
  if (tree.kind == Tree::Kind::list) return items;
  if (!is_dict && tree.keys.empty()) return nb::tuple(items);
  nb::dict fields;
  for (size_t i = 0; i < tree.keys.size(); ++i) {
    const IValue& key = tree.keys[i];
    fields[key.isString() ? nb::cast(key.toStringRef()) : leaf_from(key)] = items[i];
  }
  if (tree.class_name.empty()) return fields;
  const nb::object exports = nb::module_::import_("wick.export");
  return is_dict ? exports.attr("Record")(fields) : exports.attr("_named_tuple")(tree.class_name, fields);
}

template <class Work>
auto without_gil(const Work& work) {
  const AllowThreads allowed(AllowThreads::kLongWork);
  return work();
}

PyObject* call(PyObject* self, PyObject* arguments, PyObject* named) {
  return guarded([&] {
    const Program& program = *nb::inst_ptr<Program>(self);
    std::vector<IValue> positional;
    positional.reserve(PyTuple_GET_SIZE(arguments));
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(arguments); ++i)
      positional.push_back(argument_from(PyTuple_GET_ITEM(arguments, i)));
    std::vector<Keyword> keywords;
    const nb::object items = named != nullptr ? checked(PyDict_Items(named)) : nb::object();  // It keeps the names.
    for (size_t i = 0; named != nullptr && i < nb::len(items); ++i)
      keywords.push_back({nb::cast<std::string_view>(items[i][0]), argument_from(items[i][1].ptr())});
    if (!nb::inst_ready(self)) fail(PyExc_TypeError, "a Program comes from wick.export.load");
    const IValue result = without_gil([&] { return program.call(positional, keywords); });
    return result_from(result, program.info().result).release().ptr();
  });
}

// Each may be None.
ProgramOptions changed(ProgramOptions options, nb::handle device, nb::handle dtype) {
  if (!device.is_none()) options.device = device_from(device);
  if (!dtype.is_none() && !parse(dtype.ptr(), options.dtype.emplace()))
    fail(PyExc_TypeError, "expected a dtype, got ", Py_TYPE(dtype.ptr())->tp_name);
  return options;
}

Program converted(const Program& program, nb::handle device, nb::handle dtype) {
  if (ScalarType only{}; dtype.is_none() && parse(device.ptr(), only)) std::swap(device, dtype);
  const ProgramOptions options = changed(program.options(), device, dtype);
  return without_gil([&] { return program.to(options); });
}

Program load(const nb::bytes& source, bool is_path, nb::handle device, nb::handle dtype, bool optimize) {
  const ProgramOptions options = changed({.optimize = optimize}, device, dtype);
  std::string text(source.c_str(), source.size());
  return without_gil([&] {
    if (is_path) return load_program(text, options);
    std::istringstream stream(std::move(text));
    return load_program(stream, options);
  });
}

nb::dict state_dict(const Program& program) {
  const std::vector<Tensor> tensors = without_gil([&] { return program.weights(); });
  nb::dict named;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const ProgramInfo::Weight& weight = program.info().weights[i];
    if (weight.kind != ProgramInfo::Weight::Kind::constant) named[nb::cast(weight.name)] = tensors[i];
  }
  return named;
}

}  // namespace

void add_program(nb::module_& module) {
  using namespace nb::literals;
  static const PyType_Slot slots[] = {slot(Py_tp_call, call), {}};
  nb::class_<Program>(module, "Program", nb::type_slots(slots), "An exported model. Call it as the model was called.")
      .def_prop_ro("signature", [](const Program& program) { return program.info().signature; })
      .def("__repr__",
           [](const Program& program) { return "<wick.export.Program " + escaped(program.info().signature) + ">"; })
      .def("text", &Program::text, "A line for each step that it runs.")
      .def("to", converted, "device"_a = nb::none(), "dtype"_a = nb::none(), "A new program, with repacked weights.")
      .def("state_dict", state_dict, "Its parameters and buffers, read again from the file.");
  module.def("load_program", load, "source"_a, "is_path"_a, "device"_a.none(), "dtype"_a.none(), "optimize"_a);
}

}  // namespace wick::python
