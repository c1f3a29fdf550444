// Devices, layouts and options as text.
#include <wick/core/options.h>

#include <charconv>

namespace wick {
namespace {

constexpr std::pair<DeviceType, std::string_view> kDeviceNames[] = {
    {kCPU, "cpu"}, {kCUDA, "cuda"}, {kMeta, "meta"}, {kXPU, "xpu"}, {kMPS, "mps"}};

Device parse_device(std::string_view text) {
  const size_t colon = text.find(':');
  DeviceIndex index = -1;
  if (colon != std::string_view::npos) {
    const char* end = text.data() + text.size();
    const auto parsed = std::from_chars(text.data() + colon + 1, end, index);
    WICK_CHECK(parsed.ec == std::errc() && parsed.ptr == end && index >= 0, "Device: bad index in '", text, "'");
  }
  for (const auto& [type, name] : kDeviceNames) {
    if (text.substr(0, colon) == name) return {type, index};
  }
  WICK_THROW(Error, "Device: expected a name such as 'cpu', 'cuda' or 'cuda:1', got '", text, "'");
}

}  // namespace

Device::Device(const std::string& name) : Device(parse_device(name)) {}

std::string Device::str() const { return wick::str(*this); }

std::ostream& operator<<(std::ostream& out, DeviceType type) {
  for (const auto& [known, name] : kDeviceNames) {
    if (known == type) return out << name;
  }
  return out << "unknown";
}

std::ostream& operator<<(std::ostream& out, Device device) {
  out << device.type();
  return device.has_index() ? out << ':' << static_cast<int>(device.index()) : out;
}

std::ostream& operator<<(std::ostream& out, Layout layout) { return out << (layout == kMkldnn ? "Mkldnn" : "Strided"); }

std::ostream& operator<<(std::ostream& out, MemoryFormat format) {
  switch (format) {
    case MemoryFormat::Preserve: return out << "Preserve";
    case MemoryFormat::ChannelsLast: return out << "ChannelsLast";
    case MemoryFormat::ChannelsLast3d: return out << "ChannelsLast3d";
    default: return out << "Contiguous";
  }
}

std::ostream& operator<<(std::ostream& out, const TensorOptions& options) {
  const auto mark = [](bool chosen) { return chosen ? "" : " (default)"; };
  const auto flag = [](bool set) { return set ? "true" : "false (default)"; };
  const std::optional<MemoryFormat> format = options.memory_format_opt();
  return out << str("TensorOptions(dtype=", options.dtype(), mark(options.has_dtype()), ", device=", options.device(),
                    mark(options.has_device()), ", layout=", options.layout(), mark(options.has_layout()),
                    ", requires_grad=", flag(options.requires_grad()),
                    ", pinned_memory=", flag(options.pinned_memory()),
                    ", memory_format=", format ? str(*format) : "(nullopt)", ")");
}

}  // namespace wick
