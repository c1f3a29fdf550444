// The arguments of a pointwise op.
#pragma once

#include <wick/core/tensor.h>

namespace wick::ops {

// Borrows a tensor or a scalar; or neither, for an optional argument that was left out.
class Operand {
 public:
  Operand(const Tensor& tensor) : tensor_(&tensor) {}
  Operand(const Scalar& scalar) : scalar_(&scalar) {}
  Operand(OptionalTensor tensor) : tensor_(tensor.operator->()) {}
  Operand(const std::optional<Scalar>& scalar) : scalar_(scalar ? &*scalar : nullptr) {}

  explicit operator bool() const { return tensor_ != nullptr || scalar_ != nullptr; }
  bool is_tensor() const { return tensor_ != nullptr; }
  const Tensor& tensor() const { return *tensor_; }
  ScalarType dtype() const { return is_tensor() ? tensor_->scalar_type() : scalar_->type(); }

  // A scalar, or a tensor of no dimensions on the CPU. It goes to any device by value.
  bool is_value() const { return !is_tensor() || (tensor_->dim() == 0 && tensor_->is_cpu()); }
  Scalar value() const { return is_tensor() ? Scalar::load(tensor_->data_ptr(), dtype()) : *scalar_; }
  const Scalar& scalar() const { return *scalar_; }

 private:
  const Tensor* tensor_ = nullptr;
  const Scalar* scalar_ = nullptr;
};

// Where the result goes. With a target, the op returns an undefined tensor.
struct Into {
  const Tensor* target = nullptr;
  bool may_resize = false;

  static Into in_place(const Tensor& self) { return {&self, false}; }
  static Into out(const Tensor& out) { return {&out, true}; }
};

}  // namespace wick::ops
