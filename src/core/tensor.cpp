// The methods of Tensor that read its properties.
#include <wick/core/tensor.h>

#include "core/geometry.h"

namespace wick {
namespace {

template <class E>
[[noreturn]] void throw_from(const char* op, const std::string& cause) {
  E error(cause);
  error.set_op(op);
  throw error;
}

}  // namespace

bool Tensor::is_contiguous(MemoryFormat format) const {
  if (format == MemoryFormat::Contiguous || format == MemoryFormat::Preserve) return is_contiguous();
  return has_format(sizes(), impl_->strides(), format);
}

bool Tensor::is_non_overlapping_and_dense() const { return is_contiguous() || is_dense(sizes(), strides()); }

MemoryFormat Tensor::suggest_memory_format() const {
  return dim() == 4 || dim() == 5 ? likely_format(sizes(), impl_->strides()) : MemoryFormat::Contiguous;
}

std::string Tensor::toString() const {
  if (!defined()) return "UndefinedType";
  return str(is_mkldnn() ? "Mkldnn" : "", is_cuda() ? "CUDA" : "CPU", scalar_type(), "Type");
}

Tensor Tensor::_base() const {
  if (!is_view()) throw_from<Error>("_base", "the tensor is not a view");
  impl_->base()->retain();
  return adopt(impl_->base());
}

void* Tensor::mutable_data_ptr() const {
  void* data = data_ptr();
  if (impl_->storage()->is_read_only()) throw_from<Error>("mutable_data_ptr", "the tensor's memory is read-only");
  return data;
}

void Tensor::refuse(const char* what) const {
  throw_from<Error>(
      what, defined() ? "a tensor in the mkldnn layout has none; call to_dense() first" : "the tensor is undefined");
}

void Tensor::refuse_dim(int64_t dim, const char* what) const {
  throw_from<IndexError>(what, str("dimension ", dim, " is out of range for a tensor of sizes ", sizes()));
}

void Tensor::refuse_dtype(ScalarType asked) const {
  throw_from<Error>("data_ptr", str("asked for ", asked, ", but the tensor holds ", scalar_type()));
}

void Tensor::check_accessor(size_t dims, int64_t max_offset) const {
  if (dims != sizes().size()) {
    throw_from<Error>("accessor", str("asked for ", dims, " dimensions, but the tensor has sizes ", sizes()));
  }
  if (max_offset < INT64_MAX && std::max(numel(), checked_extent(sizes(), strides())) > max_offset) {
    throw_from<Error>("accessor", str("a tensor of sizes ", sizes(), " needs 64-bit indices"));
  }
}

}  // namespace wick
