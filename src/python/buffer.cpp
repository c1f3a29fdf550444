// The buffer protocol, both ways.
#include "python/buffer.h"

#include <wick/base/small_vector.h>
#include <wick/core/lending.h>
#include <wick/ops/creation.h>
#include <wick/ops/functions.h>

#include <cstring>

namespace wick::python {
namespace {

struct Format {
  const char* code;
  ScalarType dtype;
};

// An export uses a dtype's first code.
constexpr Format kFormats[] = {{"?", kBool},  {"B", kByte},   {"b", kChar},          {"h", kShort},
                               {"i", kInt},   {"l", kLong},   {"q", kLong},          {"e", kHalf},
                               {"f", kFloat}, {"d", kDouble}, {"Zf", kComplexFloat}, {"Zd", kComplexDouble}};

std::string_view code_of(const Py_buffer& view) {
  std::string_view code = view.format != nullptr ? view.format : "B";
  if (code.starts_with('@') || code.starts_with('=') || code.starts_with('<')) code.remove_prefix(1);
  return code;
}

ScalarType dtype_in(const Py_buffer& view) {
  for (const Format& format : kFormats) {
    if (format.code == code_of(view) && elementSize(format.dtype) == static_cast<size_t>(view.itemsize))
      return format.dtype;
  }
  return ScalarType::Undefined;
}

class Buffer {
 public:
  explicit Buffer(PyObject* object) {
    if (PyObject_GetBuffer(object, &view, PyBUF_RECORDS_RO) != 0) nb::raise_python_error();
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { PyBuffer_Release(&view); }

  Py_buffer view{};
};

// Nothing if a tensor cannot describe the memory.
std::optional<DimVector> strides_in_elements(const Py_buffer& view, ScalarType dtype) {
  DimVector strides(view.ndim);
  int64_t contiguous = 1;
  for (int d = view.ndim; d-- > 0; contiguous *= std::max<int64_t>(view.shape[d], 1)) {
    const int64_t bytes = view.strides != nullptr ? view.strides[d] : contiguous * view.itemsize;
    const bool is_valid = bytes >= 0 && bytes % view.itemsize == 0;
    if (!is_valid && view.shape[d] > 1 && view.len > 0) return std::nullopt;
    strides[d] = is_valid ? bytes / view.itemsize : contiguous;
  }
  const bool is_aligned = reinterpret_cast<uintptr_t>(view.buf) % elementSize(toRealValueType(dtype)) == 0;
  return is_aligned || view.len == 0 ? std::optional(strides) : std::nullopt;
}

// Keeps the storage, which the Python object gives up if set_ is called on it.
struct Export {
  Storage storage;
  SmallVector<Py_ssize_t, 8> shape, strides;
};

const char* export_code(ScalarType dtype) {
  for (const Format& format : kFormats) {
    if (format.dtype == dtype) return format.code;
  }
  fail(PyExc_BufferError, "the buffer protocol has no code for the dtype ", dtype);
}

bool has_order(const Py_buffer& view, int flags) {
  const auto asks = [&](int request) { return (flags & request) == request; };
  if (asks(PyBUF_C_CONTIGUOUS) || !asks(PyBUF_STRIDES)) return PyBuffer_IsContiguous(&view, 'C') != 0;
  if (asks(PyBUF_F_CONTIGUOUS)) return PyBuffer_IsContiguous(&view, 'F') != 0;
  return !asks(PyBUF_ANY_CONTIGUOUS) || PyBuffer_IsContiguous(&view, 'A') != 0;
}

int get_buffer(PyObject* self, Py_buffer* view, int flags) {
  *view = {};
  return guarded([&] {
    const Tensor& tensor = tensor_of(self);
    if (!tensor.is_cpu() || tensor.is_mkldnn())
      fail(PyExc_BufferError, "only a strided tensor on the CPU has a buffer");
    auto held = std::make_unique<Export>();
    held->storage = tensor.storage();
    for (int64_t d = 0; d < tensor.dim(); ++d) {
      held->shape.push_back(tensor.size(d));
      held->strides.push_back(tensor.size(d) > 1 ? tensor.stride(d) * tensor.element_size() : tensor.element_size());
    }
    const char* code = export_code(tensor.scalar_type());
    view->buf = tensor.data_ptr();
    view->len = static_cast<Py_ssize_t>(tensor.nbytes());
    view->itemsize = tensor.element_size();
    view->readonly = held->storage.is_read_only() ? 1 : 0;
    view->ndim = static_cast<int>(tensor.dim());
    view->format = (flags & PyBUF_FORMAT) != 0 ? const_cast<char*>(code) : nullptr;
    view->shape = held->shape.data();
    view->strides = held->strides.data();
    if ((flags & PyBUF_WRITABLE) != 0 && view->readonly != 0) fail(PyExc_BufferError, "the tensor is read-only");
    if (!has_order(*view, flags)) fail(PyExc_BufferError, "the tensor is not contiguous");
    if ((flags & PyBUF_STRIDES) != PyBUF_STRIDES) view->strides = nullptr;
    if ((flags & PyBUF_ND) != PyBUF_ND) {
      view->shape = nullptr;
      view->ndim = 1;
    }
    forbid_growth(held->storage);
    view->internal = held.release();
    view->obj = Py_NewRef(self);
    return 0;
  });
}

void release_buffer(PyObject*, Py_buffer* view) { delete static_cast<Export*>(view->internal); }

}  // namespace

bool load_single_element(PyObject* object, Scalar& number) {
  if (PyObject_CheckBuffer(object) == 0) return false;
  const Buffer buffer(object);
  const Py_buffer& view = buffer.view;
  if (view.ndim != 0) return false;
  alignas(16) std::byte element[16] = {};
  const ScalarType dtype = dtype_in(view);
  const bool is_unsigned = code_of(view).size() == 1 && std::strchr("HILQ", code_of(view)[0]) != nullptr;
  if (dtype == ScalarType::Undefined && !is_unsigned) return false;
  std::memcpy(element, view.buf, view.itemsize);
  number = Scalar::load(element, is_unsigned ? kLong : dtype);
  if (is_unsigned && number.cast<int64_t>() < 0) fail(PyExc_OverflowError, "the integer does not fit in 64 bits");
  return true;
}

Tensor tensor_from_buffer(PyObject* object, Sharing sharing) {
  auto buffer = std::make_unique<Buffer>(object);
  Py_buffer& view = buffer->view;
  const ScalarType dtype = dtype_in(view);
  if (dtype == ScalarType::Undefined)
    fail(PyExc_TypeError, "wick has no dtype for an array whose elements have the format '", code_of(view), "'");
  DimVector sizes;
  for (int d = 0; d < view.ndim; ++d) sizes.push_back(view.shape[d]);

  const std::optional<DimVector> strides = strides_in_elements(view, dtype);
  if (!strides) {
    if (sharing == Sharing::required)
      fail(PyExc_ValueError, "a tensor cannot share an array that has negative strides or is unaligned; copy it first");
    Tensor copy = empty(sizes, dtype);
    if (PyBuffer_ToContiguous(copy.data_ptr(), &view, view.len, 'C') != 0) nb::raise_python_error();
    return copy;
  }
  const Deleter give_back = [lent = buffer.get()](void*) { release_with_gil([&] { delete lent; }); };
  const Tensor tensor = from_blob(view.buf, sizes, *strides, give_back, dtype);
  return buffer.release()->view.readonly != 0 ? detail::read_only(tensor) : tensor;
}

void add_buffer_slots(std::vector<PyType_Slot>& slots) {
  slots.insert(slots.end(), {slot(Py_bf_getbuffer, get_buffer), slot(Py_bf_releasebuffer, release_buffer)});
}

}  // namespace wick::python
