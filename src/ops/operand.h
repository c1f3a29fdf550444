// The arguments of a pointwise op.
#pragma once

#include <wick/core/tensor.h>

namespace wick::ops {

// Borrows a tensor or a scalar; or neither, for an optional argument that was left out.
class Operand {
 public:
  Operand(const Tensor& tensor) : address_(reinterpret_cast<const std::byte*>(&tensor) + kTensorTag) {}
  Operand(const Scalar& scalar) : address_(reinterpret_cast<const std::byte*>(&scalar)) {}
  Operand(OptionalTensor tensor) : address_(tensor ? Operand(*tensor).address_ : nullptr) {}
  Operand(const std::optional<Scalar>& scalar) : address_(scalar ? Operand(*scalar).address_ : nullptr) {}

  explicit operator bool() const { return address_ != nullptr; }
  bool is_tensor() const { return (reinterpret_cast<uintptr_t>(address_) & kTensorTag) != 0; }
  const Tensor& tensor() const { return *reinterpret_cast<const Tensor*>(address_ - kTensorTag); }
  const Scalar& scalar() const { return *reinterpret_cast<const Scalar*>(address_); }
  ScalarType dtype() const { return is_tensor() ? tensor().scalar_type() : scalar().type(); }

  // A scalar, or a tensor of no dimensions on the CPU. It goes to any device by value.
  bool is_value() const { return !is_tensor() || (tensor().dim() == 0 && tensor().is_cpu()); }
  Scalar value() const { return is_tensor() ? Scalar::load(tensor().data_ptr(), dtype()) : scalar(); }

 private:
  // One word travels in a register. Two would be copied through the stack, at a quarter of the cost of a tiny op.
  static constexpr int kTensorTag = 1;
  const std::byte* address_;
};

// Where the result goes. With a target, the op returns an undefined tensor.
struct Into {
  const Tensor* target = nullptr;
  bool may_resize = false;

  static Into in_place(const Tensor& self) { return {&self, false}; }
  static Into out(const Tensor& out) { return {&out, true}; }
};

}  // namespace wick::ops
