// Between the pointers and slots of Op::invoke and ops' C++ types, for the generated registry.
#pragma once

#include <wick/ops/registry.h>

namespace wick::ops {

template <class T>
struct Unboxed {
  // Writing goes through a tensor's handle, which stays as it is.
  static T& from(const void* value) { return *static_cast<T*>(const_cast<void*>(value)); }
};

template <class T>
struct Unboxed<std::optional<T>> {
  static std::optional<T> from(const void* value) {
    return value != nullptr ? std::optional<T>(Unboxed<T>::from(value)) : std::nullopt;
  }
};

template <class T>
struct Unboxed<OptionalArrayRef<T>> : Unboxed<std::optional<ArrayRef<T>>> {};

template <>
struct Unboxed<OptionalTensor> {
  static OptionalTensor from(const void* value) {
    return value != nullptr ? OptionalTensor(Unboxed<Tensor>::from(value)) : OptionalTensor();
  }
};

template <size_t N>
struct Unboxed<std::array<bool, N>> {
  static std::array<bool, N> from(const void* value) {
    const ArrayRef<bool> given = Unboxed<ArrayRef<bool>>::from(value);
    WICK_CHECK_WITH(TypeError, given.size() == N, "needs a list of ", N, " bools, got ", given.size());
    std::array<bool, N> flags{};
    for (size_t i = 0; i < N; ++i) flags[i] = given[i];
    return flags;
  }
};

template <class Parameter>
decltype(auto) unbox(const void* value) {
  return Unboxed<std::remove_cvref_t<Parameter>>::from(value);
}

// From dtype, layout, device and pin_memory.
inline TensorOptions unbox_options(const void* const* values) {
  // Most are absent, and each choice is a copy that stalls on the one before.
  TensorOptions options;
  if (const auto dtype = unbox<std::optional<ScalarType>>(values[0])) options = options.dtype(dtype);
  if (const auto layout = unbox<std::optional<Layout>>(values[1])) options = options.layout(layout);
  if (const auto device = unbox<std::optional<Device>>(values[2])) options = options.device(device);
  if (const auto pinned = unbox<std::optional<bool>>(values[3])) options = options.pinned_memory(pinned);
  return options;
}

inline void box(ResultSlot*, Tensor&) {}

template <class T>
void box(ResultSlot* slot, T result) {
  slot->put(std::move(result));
}

template <class... T>
void box(ResultSlot* slots, std::tuple<T...> results) {
  std::apply([&](auto&... each) { (box(slots++, std::forward<T>(each)), ...); }, results);
}

}  // namespace wick::ops
