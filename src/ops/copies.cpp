// Copying, converting and reading out.
#include "cpu/copy.h"
#include "cuda/copy.h"
#include "ops/boundary.h"
#include "ops/devices.h"
#include "ops/support.h"

namespace wick::ops {
namespace {

// `to` and `from` do not overlap, and `from` broadcasts to `to`.
void copy_apart(const Tensor& to, const Tensor& from, bool non_blocking) {
  if (to.numel() == 0) return;
  if (to.is_cpu() && from.is_cpu() && to.is_contiguous() && from.is_contiguous() && to.numel() == from.numel()) {
    return cpu::copy_contiguous(to.data_ptr(), to.scalar_type(), from.data_ptr(), from.scalar_type(), to.numel());
  }
  if (to.device() != from.device()) return copy_across(to, from, non_blocking);
  copy_elements(to.device(), array_of(to), array_of(from));
}

// Whether the strides are those of a new contiguous tensor, in the dimensions of size 1 too.
bool is_row_major(const Tensor& tensor) {
  int64_t stride = 1;
  for (size_t d = tensor.sizes().size(); d-- > 0; stride *= tensor.sizes()[d]) {
    if (tensor.strides()[d] != stride) return false;
  }
  return true;
}

Tensor copied(const Tensor& self, ScalarType dtype, Device device, MemoryFormat format, bool non_blocking = false,
              bool pinned = false) {
  const bool row_major = format == MemoryFormat::Contiguous || (format == MemoryFormat::Preserve && is_row_major(self));
  Tensor result = row_major && !pinned ? new_tensor(self.sizes(), dtype, device)
                                       : new_tensor(self.sizes(), strides_like(self, format), dtype, device, pinned);
  copy_apart(result, self, non_blocking);
  return result;
}

}  // namespace

Scalar checked_fill_value(const Scalar& value, ScalarType dtype) {
  if (dtype == kByte) return value.toByte();
  value.check_fits(dtype);
  return value;
}

void copy_(Tensor& self, const Tensor& src, bool non_blocking) {
  WICK_CHECK(broadcasts_to(src.sizes(), self.sizes()), "sizes ", src.sizes(), " do not broadcast to ", self.sizes());
  if (self.dtype() == src.dtype() && same_elements(array_of(self), array_of(src))) return;
  check_no_self_overlap(self);
  copy_apart(self, apart_from(self, src), non_blocking);
}

void fill_(Tensor& self, const Scalar& value) {
  const Scalar checked = checked_fill_value(value, self.scalar_type());
  if (self.numel() > 0) WICK_RUN(self.device(), fill, array_of(self), checked);
}

void fill_(Tensor& self, const Tensor& value) {
  WICK_CHECK(value.dim() == 0, "the value must have no dimensions, got sizes ", value.sizes());
  value.is_cpu() ? self.fill_(value.to(self.scalar_type()).item()) : self.copy_(value);
}

void zero_(Tensor& self) { ops::fill_(self, 0); }

Tensor clone(const Tensor& self, std::optional<MemoryFormat> memory_format) {
  return copied(self, self.scalar_type(), self.device(), memory_format.value_or(MemoryFormat::Preserve));
}

Tensor contiguous(const Tensor& self, MemoryFormat memory_format) {
  if (self.is_contiguous(memory_format)) return self;
  WICK_CHECK(memory_format != MemoryFormat::Preserve, "there is no memory format to preserve");
  return copied(self, self.scalar_type(), self.device(), memory_format);
}

Tensor _to_copy(const Tensor& self, TensorOptions options, bool non_blocking,
                std::optional<MemoryFormat> memory_format) {
  return ops::to(self, options, non_blocking, true, memory_format);
}

Tensor to(const Tensor& self, TensorOptions options, bool non_blocking, bool copy,
          std::optional<MemoryFormat> memory_format) {
  check_options(options);
  const ScalarType dtype = options.dtype_opt().value_or(self.scalar_type());
  const Layout layout = options.layout_opt().value_or(self.layout());
  const MemoryFormat format = memory_format.value_or(options.memory_format_opt().value_or(MemoryFormat::Preserve));
  const Device device = options.device_opt().value_or(self.device());
  const bool same_device =
      device.type() == self.device().type() && (device.is_cpu() || !device.has_index() || device == self.device());
  if (!copy && dtype == self.scalar_type() && same_device && layout == self.layout() &&
      (!options.pinned_memory() || self.is_pinned()) &&
      (format == MemoryFormat::Preserve || self.suggest_memory_format() == format)) {
    return self;
  }
  if (self.is_mkldnn() || layout == kMkldnn) {
    // A conversion that the layout cannot hold gives a strided tensor, unless the layout was asked for.
    const Tensor converted = self.to_dense().to(options.layout(kStrided), non_blocking, false, memory_format);
    const bool stays = layout == kMkldnn && converted.is_cpu() && toOpMathType(dtype) == kFloat;
    return stays || options.layout_opt() == kMkldnn ? converted.to_mkldnn() : converted;
  }
  // Only a copy to pinned memory can leave the host free.
  const bool pinned = options.pinned_memory() || (non_blocking && self.is_cuda() && device.is_cpu());
  return copied(self, dtype, same_device ? self.device() : device, format, non_blocking, pinned);
}

Tensor to(const Tensor& self, Device device, ScalarType dtype, bool non_blocking, bool copy,
          std::optional<MemoryFormat> memory_format) {
  return ops::to(self, TensorOptions(dtype).device(device), non_blocking, copy, memory_format);
}

Tensor to(const Tensor& self, ScalarType dtype, bool non_blocking, bool copy,
          std::optional<MemoryFormat> memory_format) {
  if (copy || memory_format || self.is_mkldnn() || elementSize(dtype) == 0)
    return ops::to(self, TensorOptions(dtype), non_blocking, copy, memory_format);
  return dtype == self.scalar_type() ? self : copied(self, dtype, self.device(), MemoryFormat::Preserve);
}

Tensor to(const Tensor& self, const Tensor& other, bool non_blocking, bool copy,
          std::optional<MemoryFormat> memory_format) {
  return ops::to(self, other.device(), other.scalar_type(), non_blocking, copy, memory_format);
}

Tensor type_as(const Tensor& self, const Tensor& other) { return self.to(other); }

Scalar item(const Tensor& self) {
  WICK_CHECK(self.numel() == 1, "needs a tensor of one element, got sizes ", self.sizes());
  return self.is_cpu() ? Scalar::load(self.data_ptr(), self.scalar_type()) : self.cpu().item();
}

bool is_nonzero(const Tensor& self) { return self.item().toBool(); }

}  // namespace wick::ops
