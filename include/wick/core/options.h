// Layouts, memory formats, and the bundle of choices that makes a new tensor.
#pragma once

#include <wick/base/scalar_type.h>
#include <wick/core/device.h>

#include <optional>

namespace wick {

enum class Layout : int8_t { Strided = 0, Mkldnn = 3 };
inline constexpr Layout kStrided = Layout::Strided, kMkldnn = Layout::Mkldnn;

enum class MemoryFormat : int8_t { Contiguous, Preserve, ChannelsLast, ChannelsLast3d };

WICK_API std::ostream& operator<<(std::ostream& out, Layout layout);
WICK_API std::ostream& operator<<(std::ostream& out, MemoryFormat format);

// Each choice may be left open. A call with an argument returns a copy with that choice made; without, the choice.
class TensorOptions {
 public:
  constexpr TensorOptions() = default;
  constexpr TensorOptions(ScalarType dtype) : dtype_(dtype) {}
  constexpr TensorOptions(TypeMeta dtype) : dtype_(dtype.toScalarType()) {}
  constexpr TensorOptions(Layout layout) : layout_(layout) {}
  constexpr TensorOptions(MemoryFormat format) : memory_format_(format) {}
  constexpr TensorOptions(Device device) : device_(device) {}
  constexpr TensorOptions(DeviceType type, DeviceIndex index = -1) : device_(Device(type, index)) {}
  // A template, so that the literal 0 is not taken for a null string.
  template <std::convertible_to<std::string> Name>
  TensorOptions(const Name& device) : device_(Device(device)) {}

  [[nodiscard]] constexpr TensorOptions dtype(std::optional<ScalarType> dtype) const {
    return with(&TensorOptions::dtype_, dtype);
  }
  template <class T>
  [[nodiscard]] constexpr TensorOptions dtype() const {
    return dtype(dtype_of<T>);
  }
  [[nodiscard]] constexpr TensorOptions device(std::optional<Device> device) const {
    return with(&TensorOptions::device_, device);
  }
  [[nodiscard]] constexpr TensorOptions device(DeviceType type, DeviceIndex index) const {
    return device(Device(type, index));
  }
  [[nodiscard]] constexpr TensorOptions layout(std::optional<Layout> layout) const {
    return with(&TensorOptions::layout_, layout);
  }
  [[nodiscard]] constexpr TensorOptions memory_format(std::optional<MemoryFormat> format) const {
    return with(&TensorOptions::memory_format_, format);
  }
  [[nodiscard]] constexpr TensorOptions requires_grad(std::optional<bool> required) const {
    return with(&TensorOptions::requires_grad_, required);
  }
  [[nodiscard]] constexpr TensorOptions pinned_memory(std::optional<bool> pinned) const {
    return with(&TensorOptions::pinned_memory_, pinned);
  }

  TypeMeta dtype() const { return dtype_ ? TypeMeta(*dtype_) : get_default_dtype(); }
  constexpr Device device() const { return device_.value_or(kCPU); }
  constexpr Layout layout() const { return layout_.value_or(kStrided); }
  constexpr bool requires_grad() const { return requires_grad_.value_or(false); }
  constexpr bool pinned_memory() const { return pinned_memory_.value_or(false); }

  constexpr std::optional<ScalarType> dtype_opt() const { return dtype_; }
  constexpr std::optional<Device> device_opt() const { return device_; }
  constexpr std::optional<Layout> layout_opt() const { return layout_; }
  constexpr std::optional<MemoryFormat> memory_format_opt() const { return memory_format_; }
  constexpr bool has_dtype() const { return dtype_.has_value(); }
  constexpr bool has_device() const { return device_.has_value(); }
  constexpr bool has_layout() const { return layout_.has_value(); }

  // These options, overridden by each choice that `other` makes.
  [[nodiscard]] constexpr TensorOptions merge_in(TensorOptions other) const {
    if (!other.dtype_) other.dtype_ = dtype_;
    if (!other.device_) other.device_ = device_;
    if (!other.layout_) other.layout_ = layout_;
    if (!other.memory_format_) other.memory_format_ = memory_format_;
    if (!other.requires_grad_) other.requires_grad_ = requires_grad_;
    if (!other.pinned_memory_) other.pinned_memory_ = pinned_memory_;
    return other;
  }

 private:
  template <class T>
  constexpr TensorOptions with(T TensorOptions::*choice, T value) const {
    TensorOptions changed = *this;
    changed.*choice = value;
    return changed;
  }

  std::optional<ScalarType> dtype_;
  std::optional<Device> device_;
  std::optional<Layout> layout_;
  std::optional<MemoryFormat> memory_format_;
  std::optional<bool> requires_grad_;
  std::optional<bool> pinned_memory_;
};

WICK_API std::ostream& operator<<(std::ostream& out, const TensorOptions& options);

constexpr TensorOptions dtype(ScalarType dtype) { return dtype; }
template <class T>
constexpr TensorOptions dtype() {
  return dtype_of<T>;
}
constexpr TensorOptions device(Device device) { return device; }
constexpr TensorOptions layout(Layout layout) { return layout; }
constexpr TensorOptions memory_format(MemoryFormat format) { return format; }
constexpr TensorOptions requires_grad(bool required = true) { return TensorOptions().requires_grad(required); }

}  // namespace wick
