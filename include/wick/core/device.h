// Where a tensor's memory is.
#pragma once

#include <wick/base/error.h>

#include <cstdint>

namespace wick {

// Tensors live on the CPU or on CUDA. The others can be named, as programs do when they choose a device.
enum class DeviceType : int8_t { CPU = 0, CUDA = 1, Meta = 9, XPU = 12, MPS = 13 };
inline constexpr DeviceType kCPU = DeviceType::CPU, kCUDA = DeviceType::CUDA, kMeta = DeviceType::Meta,
                            kXPU = DeviceType::XPU, kMPS = DeviceType::MPS;

using DeviceIndex = int8_t;

class WICK_API Device {
 public:
  using Type = DeviceType;

  // An index of -1 means the current device of that type.
  constexpr Device(DeviceType type, DeviceIndex index = -1) : type_(type), index_(index) {}
  // "cpu", "cuda" or "cuda:1".
  Device(const std::string& name);
  Device(const char* name) : Device(std::string(name)) {}

  constexpr DeviceType type() const { return type_; }
  constexpr DeviceIndex index() const { return index_; }
  constexpr bool has_index() const { return index_ >= 0; }
  constexpr void set_index(DeviceIndex index) { index_ = index; }
  constexpr bool is_cpu() const { return type_ == kCPU; }
  constexpr bool is_cuda() const { return type_ == kCUDA; }
  constexpr bool is_mps() const { return type_ == kMPS; }
  std::string str() const;

  constexpr bool operator==(const Device&) const = default;

 private:
  DeviceType type_;
  DeviceIndex index_;
};

WICK_API std::ostream& operator<<(std::ostream& out, DeviceType type);
WICK_API std::ostream& operator<<(std::ostream& out, Device device);

}  // namespace wick

template <>
struct std::hash<wick::Device> {
  size_t operator()(wick::Device device) const noexcept {
    return static_cast<size_t>(device.type()) << 8 | static_cast<uint8_t>(device.index());
  }
};
