// What wick.cuda is made of: devices, streams, events and the memory pool.
#include <nanobind/stl/string.h>
#include <wick/cuda/memory.h>
#include <wick/cuda/stream.h>

#include "python/values.h"

namespace wick::python {
namespace {

using namespace nb::literals;
using cuda::CUDAEvent;
using MayWait = nb::call_guard<nb::gil_scoped_release>;

// None is the current device.
DeviceIndex gpu_from(nb::handle object) {
  const Device device = object.is_none() ? Device(kCUDA) : device_from(object);
  if (!device.is_cuda()) fail(PyExc_ValueError, "expected a CUDA device, got ", device);
  return device.index();
}

Stream stream_or_current(const Stream* stream) { return stream != nullptr ? *stream : cuda::getCurrentCUDAStream(); }

void add_devices(nb::module_& module) {
  using Properties = cuda::DeviceProperties;
  nb::class_<Properties>(module, "DeviceProperties")
      .def_ro("name", &Properties::name)
      .def_ro("major", &Properties::major)
      .def_ro("minor", &Properties::minor)
      .def_ro("multi_processor_count", &Properties::multiprocessors)
      .def_ro("total_memory", &Properties::total_bytes);
  const auto of_device = [&](const char* name, auto function) {
    const auto call = [function](nb::handle device) {
      const DeviceIndex index = gpu_from(device);
      const nb::gil_scoped_release released;
      return function(index);
    };
    module.def(name, call, "device"_a = nb::none());
  };
  of_device("cuda_set_device", cuda::set_device);
  of_device("cuda_synchronize", cuda::synchronize);
  of_device("cuda_device_properties", cuda::device_properties);
  of_device("cuda_memory_allocated", cuda::memory_allocated);
  of_device("cuda_memory_reserved", cuda::memory_reserved);
  of_device("cuda_current_stream", cuda::getCurrentCUDAStream);
  module.def("cuda_device_count", [] { return cuda::device_count(); });
  module.def("cuda_current_device", [] { return int{cuda::current_device()}; });
  module.def("cuda_empty_cache", cuda::empty_cache, MayWait());
  module.def("cuda_manual_seed", [](nb::handle seed) { cuda::manual_seed(seed_from(seed)); });
  module.def("cuda_manual_seed_all", [](nb::handle seed) { cuda::manual_seed_all(seed_from(seed)); });
}

void add_events(nb::module_& module) {
  const auto construct = [](CUDAEvent* self, bool enable_timing) {
    new (self) CUDAEvent(enable_timing ? CUDAEvent::kTimed : CUDAEvent::kUntimed);
  };
  const auto record = [](CUDAEvent& self, const Stream* stream) { self.record(stream_or_current(stream)); };
  const auto wait = [](const CUDAEvent& self, const Stream* stream) { self.block(stream_or_current(stream)); };
  nb::class_<CUDAEvent>(module, "Event")
      .def("__init__", construct, "enable_timing"_a = false)
      .def("record", record, "stream"_a = nb::none())
      .def("wait", wait, "stream"_a = nb::none())
      .def("query", &CUDAEvent::query)
      .def("synchronize", &CUDAEvent::synchronize, MayWait())
      .def("elapsed_time", &CUDAEvent::elapsed_time);
}

void add_streams(nb::module_& module) {
  const auto construct = [](Stream* self, nb::handle device, int priority) {
    new (self) Stream(cuda::getStreamFromPool(priority < 0, gpu_from(device)));
  };
  const auto wait_stream = [](const Stream& self, const Stream& other) {
    CUDAEvent reached;
    reached.record(other);
    reached.block(self);
  };
  const auto is_equal = [](const Stream& self, const Stream& other) { return self == other; };
  nb::class_<Stream>(module, "Stream")
      .def("__init__", construct, "device"_a = nb::none(), "priority"_a = 0)
      .def_prop_ro("device", &Stream::device)
      .def_prop_ro("cuda_stream", &Stream::id)
      .def("query", &Stream::query)
      .def("synchronize", &Stream::synchronize, MayWait())
      .def("wait_event", [](const Stream& self, const CUDAEvent& event) { event.block(self); })
      .def("wait_stream", wait_stream)
      .def("__eq__", is_equal, nb::is_operator())
      .def("__hash__", &Stream::id)
      .def("__repr__", [](const Stream& self) { return str('<', self, '>'); });
  const auto external = [](intptr_t handle, nb::handle device) {
    return cuda::getStreamFromExternal(reinterpret_cast<CUstream_st*>(handle), gpu_from(device));
  };
  module.def("cuda_external_stream", external, "stream_ptr"_a, "device"_a = nb::none());
  module.def("cuda_set_stream", cuda::setCurrentCUDAStream);
}

}  // namespace

void add_cuda(nb::module_& module) {
  add_devices(module);
  add_events(module);
  add_streams(module);
}

}  // namespace wick::python
