// Between IValues and the C++ types of ops' parameters and results, for the generated registry.
#pragma once

#include <wick/base/small_vector.h>
#include <wick/ops/registry.h>

#include <forward_list>

namespace wick {

// One slot for each argument in the schema; null where it was left out.
class BoxedArguments {
 public:
  BoxedArguments(const Op& op, ArrayRef<IValue> positional, ArrayRef<Keyword> keywords);

  // What an argument of type T is returned as. Optionals are made on the spot, so they cannot be references.
  template <class T>
  using Unboxed = std::conditional_t<std::is_same_v<std::remove_cvref_t<T>, Tensor>, T, std::remove_cvref_t<T>>;

  template <class T>
  Unboxed<T> get(size_t position) const;
  template <class T>
  Unboxed<T> get(size_t position, const std::type_identity_t<T>& otherwise) const {
    return slots_[position] != nullptr ? get<T>(position) : otherwise;
  }
  // From dtype, layout, device and pin_memory.
  TensorOptions options(size_t position, TensorOptions otherwise) const;

 private:
  template <class T>
  const T& held(size_t position) const;
  [[noreturn]] void refuse(size_t position) const;

  const Op& op_;
  SmallVector<const IValue*, 16> slots_;
  mutable std::forward_list<IValue> converted_;
};

namespace ops {

template <class T>
std::vector<IValue> box(T result) {
  return {IValue(std::move(result))};
}

template <class... T>
std::vector<IValue> box(std::tuple<T...> results) {
  return std::apply([](auto&... each) { return std::vector<IValue>{IValue(each)...}; }, results);
}

}  // namespace ops
}  // namespace wick
