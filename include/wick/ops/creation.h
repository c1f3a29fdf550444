// Tensors from the program's own data.
#pragma once

#include <wick/core/tensor.h>

#include <functional>

namespace wick {

using Deleter = std::function<void(void*)>;

// A tensor over memory that the caller keeps. The deleter, if any, runs when the last view of it is gone, and not if
// this throws.
WICK_API Tensor from_blob(void* data, IntArrayRef sizes, const TensorOptions& options = {});
WICK_API Tensor from_blob(void* data, IntArrayRef sizes, Deleter deleter, const TensorOptions& options = {});
WICK_API Tensor from_blob(void* data, IntArrayRef sizes, IntArrayRef strides, const TensorOptions& options = {});
WICK_API Tensor from_blob(void* data, IntArrayRef sizes, IntArrayRef strides, Deleter deleter,
                          const TensorOptions& options = {});

namespace detail {
inline Tensor read_only(Tensor tensor) {
  tensor.unsafeGetTensorImpl()->storage()->make_read_only();
  return tensor;
}
}  // namespace detail

// Over const memory, the tensor is read-only: an op that would write to it throws.
template <class T>
requires std::is_const_v<T> Tensor from_blob(T* data, IntArrayRef sizes, IntArrayRef strides,
                                             const TensorOptions& options = {}) {
  return detail::read_only(from_blob(const_cast<std::remove_const_t<T>*>(data), sizes, strides, options));
}
template <class T>
requires std::is_const_v<T> Tensor from_blob(T* data, IntArrayRef sizes, const TensorOptions& options = {}) {
  return detail::read_only(from_blob(const_cast<std::remove_const_t<T>*>(data), sizes, options));
}

// What `tensor` accepts: a number, a container of numbers, or braced lists of them to any depth.
class WICK_API TensorData {
  template <class T>
  using Stored = std::conditional_t<std::is_integral_v<T> && (sizeof(T) > 2), int64_t, T>;

 public:
  TensorData() = default;
  template <class T>
  requires std::convertible_to<T, Scalar> && requires { CppTypeToScalarType<Stored<T>>::value; }
  TensorData(T value) : form_(Form::number), number_(value), dtype_(dtype_of<Stored<T>>) {}
  TensorData(std::initializer_list<TensorData> items)
      : items_(std::data(items)), length_(static_cast<int64_t>(items.size())) {}
  template <class Container, class T = typename Container::value_type>
  requires requires(const Container& values) {
    values.data();
    CppTypeToScalarType<T>::value;
  }
  TensorData(const Container& values)
      : form_(Form::array), array_(values.data()), length_(static_cast<int64_t>(values.size())), dtype_(dtype_of<T>) {}

  Tensor to_tensor(const TensorOptions& options) const;

 private:
  enum class Form : uint8_t { list, number, array };

  ScalarType common_dtype() const;
  void write(std::byte*& to, ScalarType dtype, IntArrayRef sizes) const;

  Form form_ = Form::list;
  const TensorData* items_ = nullptr;
  Scalar number_;
  const void* array_ = nullptr;
  int64_t length_ = 0;
  ScalarType dtype_ = ScalarType::Undefined;
};

// A copy of the data. Unless the options say otherwise, `int` and wider give Long, and floats the default dtype.
inline Tensor tensor(const TensorData& data, const TensorOptions& options = {}) { return data.to_tensor(options); }

template <std::same_as<std::vector<bool>> Bits>
Tensor tensor(const Bits& bits, const TensorOptions& options = {}) {
  return wick::tensor(std::vector<uint8_t>(bits.begin(), bits.end()), TensorOptions(kBool).merge_in(options));
}

}  // namespace wick
