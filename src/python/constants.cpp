// The classes dtype, layout, memory_format, device and Generator.
#include <nanobind/stl/string.h>

#include "python/values.h"

namespace wick::python {
namespace {

// There is one object for each value, so `is` compares them.
template <class Enum>
struct Constant {
  Enum value;
  const char* name;

  static inline PyTypeObject* type = nullptr;
  static inline PyObject* objects[kScalarTypeSlots] = {};
};

template <class Enum>
nb::class_<Constant<Enum>> add_class(nb::module_& module, const char* name) {
  nb::class_<Constant<Enum>> type(module, name, nb::is_final());
  type.attr("__module__") = "wick";
  Constant<Enum>::type = reinterpret_cast<PyTypeObject*>(type.ptr());
  return type.def("__repr__", [](const Constant<Enum>& self) { return str("wick.", self.name); })
      .def("__reduce__", [](const Constant<Enum>& self) { return self.name; });
}

template <class Enum>
void add_values(nb::module_& module, std::initializer_list<Constant<Enum>> constants) {
  for (const Constant<Enum>& constant : constants) {
    const nb::handle object = nb::cast(constant, nb::rv_policy::copy).release();
    module.attr(constant.name) = object;
    Constant<Enum>::objects[static_cast<int>(constant.value)] = object.ptr();
  }
}

template <class Enum>
bool parse_constant(PyObject* object, Enum& value) {
  if (Py_TYPE(object) != Constant<Enum>::type || !nb::inst_ready(object)) return false;
  value = nb::inst_ptr<Constant<Enum>>(object)->value;
  return true;
}

template <class Enum>
PyObject* constant_for(Enum value) {
  return Py_NewRef(Constant<Enum>::objects[static_cast<int>(value)]);
}

void add_dtypes(nb::module_& module) {
  using Self = const Constant<ScalarType>&;
  add_class<ScalarType>(module, "dtype")
      .def_prop_ro("itemsize", [](Self self) { return elementSize(self.value); })
      .def_prop_ro("is_floating_point", [](Self self) { return isFloatingType(self.value); })
      .def_prop_ro("is_complex", [](Self self) { return isComplexType(self.value); })
      .def_prop_ro("is_signed", [](Self self) { return isSignedType(self.value); })
      .def("to_real", [](Self self) { return checked(to_python(toRealValueType(self.value))); })
      .def("to_complex", [](Self self) { return checked(to_python(toComplexType(self.value))); });
  add_values<ScalarType>(module, {{kBool, "bool"},
                                  {kByte, "uint8"},
                                  {kChar, "int8"},
                                  {kShort, "int16"},
                                  {kInt, "int32"},
                                  {kLong, "int64"},
                                  {kHalf, "float16"},
                                  {kBFloat16, "bfloat16"},
                                  {kFloat, "float32"},
                                  {kDouble, "float64"},
                                  {kComplexFloat, "complex64"},
                                  {kComplexDouble, "complex128"}});
  module.def("get_default_dtype", [] { return checked(to_python(get_default_dtype_as_scalartype())); });
  module.def("set_default_dtype", [](Self dtype) { set_default_dtype(dtype.value); });
}

Device gpu_number(int64_t index) {
  WICK_CHECK(index >= 0 && index <= INT8_MAX, "device: there can be no device number ", index);
  return {kCUDA, static_cast<DeviceIndex>(index)};
}

void add_device(nb::module_& module) {
  using namespace nb::literals;
  const auto construct = [](Device* self, nb::handle type, nb::handle index) {
    Device device = device_from(type);
    if (!index.is_none()) {
      WICK_CHECK(!device.has_index(), "device: ", device, " has an index already");
      device.set_index(device_from(index).index());
    }
    new (self) Device(device);
  };
  nb::class_<Device>(module, "device", nb::is_final())
      .def("__init__", construct, "type"_a, "index"_a = nb::none())
      .def_prop_ro("type", [](Device self) { return str(self.type()); })
      .def_prop_ro("index", [](Device self) { return self.has_index() ? nb::cast(int{self.index()}) : nb::none(); })
      .def("__str__", &Device::str)
      .def("__repr__",
           [](Device self) {
             return str("device(type='", self.type(), "'", self.has_index() ? str(", index=", int{self.index()}) : "",
                        ")");
           })
      .def(
          "__eq__", [](Device self, Device other) { return self == other; }, nb::is_operator())
      .def("__hash__", [](Device self) { return static_cast<int>(self.type()) * 256 + self.index() + 1; })
      .def("__reduce__", [](Device self) { return nb::make_tuple(nb::type<Device>(), nb::make_tuple(self.str())); })
      .attr("__module__") = "wick";
}

void add_generator(nb::module_& module) {
  using namespace nb::literals;
  using Self = nb::pointer_and_handle<Generator>;
  nb::class_<Generator>(module, "Generator", nb::is_final())
      .def(
          "__init__", [](Generator* self, nb::handle device) { new (self) Generator(device_from(device)); },
          "device"_a = "cpu")
      .def_prop_ro("device", &Generator::device)
      .def("initial_seed", &Generator::current_seed)
      .def("seed", &Generator::seed)
      .def("get_state", &Generator::get_state)
      .def("clone_state", &Generator::clone)
      .def("manual_seed",
           [](Self self, nb::handle seed) {
             self.p->set_current_seed(seed_from(seed));
             return nb::borrow(self.h);
           })
      .def("set_state",
           [](Self self, const Tensor& state) {
             self.p->set_state(state);
             return nb::borrow(self.h);
           })
      .def("__getstate__", [](const Generator& self) { return nb::make_tuple(self.device(), self.get_state()); })
      .def("__setstate__",
           [](Generator* self, const nb::tuple& state) {
             const Generator restored(nb::cast<Device>(state[0]));
             restored.set_state(nb::cast<Tensor>(state[1]));
             new (self) Generator(restored);
           })
      .attr("__module__") = "wick";
  module.def("default_generator", [](nb::handle device) { return Generator(default_generator(device_from(device))); });
  module.def("manual_seed", [](nb::handle seed) { manual_seed(seed_from(seed)); });
}

}  // namespace

bool parse(PyObject* object, ScalarType& dtype) {
  if (parse_constant(object, dtype)) return true;
  if (!PyType_Check(object)) return false;
  const auto* type = reinterpret_cast<PyTypeObject*>(object);
  dtype = type == &PyFloat_Type     ? kDouble
          : type == &PyLong_Type    ? kLong
          : type == &PyBool_Type    ? kBool
          : type == &PyComplex_Type ? kComplexDouble
                                    : ScalarType::Undefined;
  return dtype != ScalarType::Undefined;
}

bool parse(PyObject* object, Layout& layout) { return parse_constant(object, layout); }
bool parse(PyObject* object, MemoryFormat& format) { return parse_constant(object, format); }

bool parse(PyObject* object, Device& device) {
  if (std::string_view name; parse(object, name)) {
    device = Device(std::string(name));
  } else if (int64_t index = 0; parse(object, index)) {
    device = gpu_number(index);
  } else {
    return nb::try_cast(nb::handle(object), device, false);
  }
  return true;
}

Device device_from(nb::handle object) {
  Device device = kCPU;
  if (!parse(object.ptr(), device))
    fail(PyExc_TypeError, "expected a device, its name or its number, got ", Py_TYPE(object.ptr())->tp_name);
  return device;
}

uint64_t seed_from(nb::handle seed) {
  const nb::object integer = checked(PyNumber_Index(seed.ptr()));
  int64_t small = 0;
  const uint64_t bits = nb::try_cast(integer, small) ? small : PyLong_AsUnsignedLongLong(integer.ptr());
  if (PyErr_Occurred() != nullptr) nb::raise_python_error();
  return bits;
}

bool parse(PyObject* object, Generator& generator) { return nb::try_cast(nb::handle(object), generator, false); }

PyObject* to_python(ScalarType dtype) noexcept { return constant_for(dtype); }
PyObject* to_python(Layout layout) noexcept { return constant_for(layout); }
PyObject* to_python(Device device) noexcept {
  return guarded([&] { return nb::cast(device, nb::rv_policy::copy).release().ptr(); });
}

void add_constants(nb::module_& module) {
  add_dtypes(module);
  add_class<Layout>(module, "layout");
  add_values<Layout>(module, {{kStrided, "strided"}, {kMkldnn, "_mkldnn"}});
  add_class<MemoryFormat>(module, "memory_format");
  add_values<MemoryFormat>(module, {{MemoryFormat::Contiguous, "contiguous_format"},
                                    {MemoryFormat::Preserve, "preserve_format"},
                                    {MemoryFormat::ChannelsLast, "channels_last"},
                                    {MemoryFormat::ChannelsLast3d, "channels_last_3d"}});
  add_device(module);
  add_generator(module);
}

}  // namespace wick::python
