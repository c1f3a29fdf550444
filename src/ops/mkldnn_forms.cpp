// The ops that keep a tensor in the mkldnn layout, by running the strided kernels on its memory. Those keep NaN, which
// oneDNN's relu does not. An op that returns nothing here is run on strided copies instead.
#include "ops/mkldnn.h"
#include "ops/pointwise.h"
#include "ops/support.h"

namespace wick::ops::mkldnn {
namespace {

bool is_mkldnn(const Operand& operand) { return operand.is_tensor() && operand.tensor().is_mkldnn(); }

// Applies op(a, b, into) to strided tensors over the operands' memory. The result has the format of the first operand
// that is in the layout.
template <class Op>
std::optional<Tensor> elementwise(Operand self, Operand other, Into into, const Op& op) {
  const Operand& first = is_mkldnn(self) ? self : other;
  const Tensor& lead = first.tensor();
  const ScalarType dtype = promoted_dtype({self, other});
  if ((into.target != nullptr && !is_mkldnn(self)) || toOpMathType(dtype) != kFloat || !lead.is_cpu())
    return std::nullopt;
  bool is_blocked = !has_strided_form(lead);
  for (const Operand& operand : {self, other}) {
    if (!operand.is_tensor() || broadcasts_to(operand.tensor().sizes(), lead.sizes())) continue;
    if (into.target != nullptr) return std::nullopt;
    is_blocked = false;
  }

  const auto memory_of = [&](const Operand& operand) {
    if (!operand.is_tensor()) return Tensor();
    const Tensor& tensor = operand.tensor();
    if (!is_blocked || tensor.dim() == 0) return readable(tensor);
    const bool fits = tensor.is_mkldnn() && tensor.sizes() == lead.sizes();
    return buffer_of(reblocked(fits ? tensor : readable(tensor).expand(lead.sizes()), block_of(lead)));
  };
  const Tensor a = memory_of(self), b = memory_of(other);
  const Operand left = a.defined() ? Operand(a) : self, right = b.defined() ? Operand(b) : other;
  if (into.target != nullptr) {
    op(left, right, Into::in_place(a));
    clear_padding(lead);
    return Tensor();
  }
  if (!is_blocked) return adopt_as_mkldnn(op(left, right, Into()));
  Tensor result = new_mkldnn(lead.sizes(), dtype, block_of(lead));
  const Tensor buffer = buffer_of(result);
  op(left, right, Into::out(buffer));
  clear_padding(result);
  return result;
}

Tensor readable_or_absent(OptionalTensor tensor) { return tensor ? readable(*tensor) : Tensor(); }

// The plain format can be given any sizes, so then the memory is shared, as in LibTorch.
Tensor with_sizes(const Tensor& self, IntArrayRef sizes) {
  const Tensor source = sizes == self.sizes() ? self : reblocked(self, 1);
  return opaque_tensor(Storage(*source.unsafeGetTensorImpl()->storage()), sizes);
}

// For working out the sizes that a view op gives, with no memory behind it.
Tensor shape_of(const Tensor& self) { return new_host_tensor({}, self.scalar_type()).expand(self.sizes()); }

}  // namespace

std::optional<Tensor> add(Operand self, Operand other, Operand alpha, Into into) {
  return elementwise(self, other, into, [&](Operand a, Operand b, Into to) { return ops::add(a, b, alpha, to); });
}

std::optional<Tensor> mul(Operand self, Operand other, Into into) {
  return elementwise(self, other, into, [](Operand a, Operand b, Into to) {
    return pointwise(FormulaId::Mul, {a, b}, to);
  });
}

std::optional<Tensor> relu(Operand self, Into into) {
  return elementwise(self, Scalar(false), into,
                     [](Operand a, Operand, Into to) { return pointwise(FormulaId::Relu, {a}, to); });
}

std::optional<Tensor> linear(const Tensor& input, const Tensor& weight, OptionalTensor bias) {
  const Tensor result = wick::linear(readable(input), readable(weight), readable_or_absent(bias));
  return input.is_mkldnn() ? adopt_as_mkldnn(result) : result;
}

std::optional<Tensor> batch_norm(const Tensor& input, OptionalTensor weight, OptionalTensor bias,
                                 OptionalTensor running_mean, OptionalTensor running_var, bool training,
                                 double momentum, double eps, bool cudnn_enabled) {
  // Statistics are one-dimensional and so plain, and an update in training reaches their own memory.
  const auto normalize = [&](const Tensor& values) {
    return wick::batch_norm(values, readable_or_absent(weight), readable_or_absent(bias),
                            readable_or_absent(running_mean), readable_or_absent(running_var), training, momentum, eps,
                            cudnn_enabled);
  };
  if (!input.is_mkldnn()) return normalize(input);
  // A blocked input becomes channels-last, which oneDNN's convolutions take as it is.
  return adopt_as_mkldnn(normalize(readable(has_strided_form(input) ? input : reblocked(input, input.size(1)))));
}

std::optional<Tensor> clone(const Tensor& self, std::optional<MemoryFormat> memory_format) {
  if (memory_format.value_or(MemoryFormat::Preserve) != MemoryFormat::Preserve) return std::nullopt;
  Tensor copy = new_mkldnn(self.sizes(), self.scalar_type(), block_of(self));
  copy_elements(kCPU, array_of(buffer_of(copy)), array_of(buffer_of(self)));
  return copy;
}

std::optional<Tensor> detach(const Tensor& self) { return with_sizes(self, self.sizes()); }

std::optional<Tensor> reshape(const Tensor& self, IntArrayRef shape) {
  return with_sizes(self, infer_sizes(shape, self.numel()));
}

std::optional<Tensor> flatten(const Tensor& self, int64_t start_dim, int64_t end_dim) {
  return with_sizes(self, shape_of(self).flatten(start_dim, end_dim).sizes());
}

std::optional<Tensor> transpose(const Tensor& self, int64_t dim0, int64_t dim1) {
  return reblocked(readable(self).transpose(dim0, dim1), 1);
}

}  // namespace wick::ops::mkldnn
