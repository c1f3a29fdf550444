// DLPack capsules, both ways. python/wick/_exchange.py has the protocol around them.
#include <dlpack/dlpack.h>
#include <wick/base/small_vector.h>
#include <wick/core/lending.h>
#include <wick/ops/creation.h>

#include "python/buffer.h"

namespace wick::python {
namespace {

template <class Managed>
constexpr bool kIsVersioned = std::is_same_v<Managed, DLManagedTensorVersioned>;
template <class Managed>
constexpr const char* kFreshName = kIsVersioned<Managed> ? "dltensor_versioned" : "dltensor";
template <class Managed>
constexpr const char* kUsedName = kIsVersioned<Managed> ? "used_dltensor_versioned" : "used_dltensor";

DLDataType dlpack_type(ScalarType dtype) {
  const DLDataTypeCode code = dtype == kBool          ? kDLBool
                              : dtype == kByte        ? kDLUInt
                              : dtype == kBFloat16    ? kDLBfloat
                              : isFloatingType(dtype) ? kDLFloat
                              : isComplexType(dtype)  ? kDLComplex
                                                      : kDLInt;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * elementSize(dtype)), 1};
}

ScalarType dtype_from(DLDataType type) {
  for (int number = 0; number < kScalarTypeSlots; ++number) {
    const auto dtype = static_cast<ScalarType>(number);
    const DLDataType known = dlpack_type(dtype);
    if (known.bits != 0 && known.code == type.code && known.bits == type.bits && type.lanes == 1) return dtype;
  }
  fail(PyExc_BufferError, "from_dlpack: wick has no dtype with DLPack's code ", int{type.code}, " and ", int{type.bits},
       " bits");
}

Device device_from(DLDevice device) {
  if (device.device_type == kDLCPU || device.device_type == kDLCUDAHost) return kCPU;
  if (device.device_type != kDLCUDA)
    fail(PyExc_BufferError, "from_dlpack: wick cannot use DLPack's device type ", int{device.device_type});
  return {kCUDA, static_cast<DeviceIndex>(device.device_id)};
}

template <class Managed>
struct Export {
  Managed managed{};
  Storage storage;
  DimVector sizes, strides;
};

template <class Managed>
void drop_unused(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, kFreshName<Managed>) == 0) return;
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule, kFreshName<Managed>));
  managed->deleter(managed);
}

template <class Managed>
nb::object to_capsule(const Tensor& tensor, bool is_copy) {
  if (tensor.is_mkldnn()) fail(PyExc_BufferError, "only a strided tensor can be exported; call to_dense first");
  std::unique_ptr<Export<Managed>> held(
      new Export<Managed>{{}, tensor.storage(), DimVector(tensor.sizes()), DimVector(tensor.strides())});
  Managed& managed = held->managed;
  if constexpr (kIsVersioned<Managed>) {
    managed.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
    managed.flags = (held->storage.is_read_only() ? DLPACK_FLAG_BITMASK_READ_ONLY : 0) |
                    (is_copy ? DLPACK_FLAG_BITMASK_IS_COPIED : 0);
  } else if (held->storage.is_read_only()) {
    fail(PyExc_BufferError, "the tensor is read-only, which DLPack cannot say before version 1.0");
  }
  managed.manager_ctx = held.get();
  managed.deleter = [](Managed* self) { delete static_cast<Export<Managed>*>(self->manager_ctx); };
  managed.dl_tensor = {tensor.data_ptr(),
                       tensor.is_cuda() ? DLDevice{kDLCUDA, tensor.get_device()} : DLDevice{kDLCPU, 0},
                       static_cast<int32_t>(tensor.dim()),
                       dlpack_type(tensor.scalar_type()),
                       held->sizes.data(),
                       held->strides.data(),
                       0};
  nb::object capsule = checked(PyCapsule_New(&managed, kFreshName<Managed>, drop_unused<Managed>));
  forbid_growth(held.release()->storage);
  return capsule;
}

DimVector strides_of(const DLTensor& source) {
  DimVector strides(source.ndim);
  int64_t contiguous = 1;
  for (int d = source.ndim; d-- > 0; contiguous *= std::max<int64_t>(source.shape[d], 1)) {
    const bool is_given = source.strides != nullptr && (source.strides[d] >= 0 || source.shape[d] > 1);
    strides[d] = is_given ? source.strides[d] : contiguous;
    if (strides[d] < 0) fail(PyExc_BufferError, "from_dlpack: a tensor cannot have negative strides; copy it first");
  }
  return strides;
}

// On failure the capsule stays unused, and so frees what it holds.
template <class Managed>
Tensor from_capsule(PyObject* capsule) {
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule, kFreshName<Managed>));
  bool is_read_only = false;
  if constexpr (kIsVersioned<Managed>) {
    if (managed->version.major != DLPACK_MAJOR_VERSION)
      fail(PyExc_BufferError, "from_dlpack: cannot read version ", managed->version.major, " of DLPack");
    is_read_only = (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0;
  }
  const DLTensor& source = managed->dl_tensor;
  const ScalarType dtype = dtype_from(source.dtype);
  const IntArrayRef sizes(source.shape, static_cast<size_t>(source.ndim));
  std::byte* data = static_cast<std::byte*>(source.data) + source.byte_offset;
  if (reinterpret_cast<uintptr_t>(data) % elementSize(toRealValueType(dtype)) != 0 && multiply_integers(sizes) > 0)
    fail(PyExc_BufferError, "from_dlpack: the memory is not aligned for its dtype; copy it first");
  const Deleter give_back = [managed](void*) {
    if (managed->deleter != nullptr) release_with_gil([&] { managed->deleter(managed); });
  };
  const Tensor tensor =
      from_blob(data, sizes, strides_of(source), give_back, TensorOptions(dtype).device(device_from(source.device)));
  PyCapsule_SetName(capsule, kUsedName<Managed>);
  return is_read_only ? detail::read_only(tensor) : tensor;
}

}  // namespace

void add_dlpack(nb::module_& module) {
  module.def("to_capsule", [](const Tensor& tensor, bool versioned, bool is_copy) {
    return versioned ? to_capsule<DLManagedTensorVersioned>(tensor, is_copy)
                     : to_capsule<DLManagedTensor>(tensor, is_copy);
  });
  module.def("from_capsule", [](nb::handle capsule) {
    if (PyCapsule_IsValid(capsule.ptr(), kFreshName<DLManagedTensorVersioned>) != 0)
      return from_capsule<DLManagedTensorVersioned>(capsule.ptr());
    if (PyCapsule_IsValid(capsule.ptr(), kFreshName<DLManagedTensor>) == 0)
      fail(PyExc_RuntimeError, "from_dlpack: needs an object with __dlpack__, or a capsule that has not been used");
    return from_capsule<DLManagedTensor>(capsule.ptr());
  });
}

}  // namespace wick::python
