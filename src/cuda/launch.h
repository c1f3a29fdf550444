// Launching a kernel. Each instance of its template is compiled when it is first launched.
#pragma once

#include <wick/base/array_ref.h>
#include <wick/base/scalar_type.h>
#include <wick/cuda/device.h>

#include "base/arithmetic.h"

namespace wick::cuda {

// A function `void name(const Arguments&)` in namespace wick::cuda, in a file of kernels/. Both are string literals.
struct Kernel {
  const char* file;
  const char* name;
};

// A dtype stands for its element type, and a string literal for the type or constant that it names.
class TemplateArgument {
 public:
  TemplateArgument() = default;
  TemplateArgument(ScalarType dtype) : TemplateArgument(kDtype, static_cast<int64_t>(dtype)) {}
  TemplateArgument(const char* name) : TemplateArgument(kName, reinterpret_cast<int64_t>(name)) {}
  TemplateArgument(bool flag) : TemplateArgument(flag ? "true" : "false") {}
  template <std::integral T>
  TemplateArgument(T number) : TemplateArgument(kNumber, static_cast<int64_t>(number)) {}
  // The parameter is of the enumeration's own type.
  template <class T>
  requires std::is_enum_v<T> TemplateArgument(T value) : TemplateArgument(kEnumerator, static_cast<int64_t>(value)) {}

  uint64_t bits() const { return static_cast<uint64_t>(bits_); }
  std::string text() const;
  bool operator==(const TemplateArgument&) const = default;

 private:
  enum Kind : uint8_t { kDtype, kName, kNumber, kEnumerator };
  TemplateArgument(Kind kind, int64_t value) : bits_(value << 2 | kind) {}

  int64_t bits_;
};

struct Extent {
  Extent(int64_t x_, int64_t y_ = 1, int64_t z_ = 1) : x(x_), y(y_), z(z_) {}
  int64_t x, y, z;
};

inline constexpr int64_t kMaxBlocksX = INT32_MAX, kMaxBlocksYZ = 65535;

struct Grid {
  Extent blocks, threads;
  int64_t shared_bytes = 0;  // Of dynamic shared memory.
};

// A thread for each item. If no grid is that large, the kernel's for_each_index makes up the difference.
inline Grid grid_for(int64_t items, int64_t threads = 256) {
  const int64_t blocks = ceil_div(items, threads);
  return {blocks < kMaxBlocksX ? blocks : kMaxBlocksX, threads};
}

void launch_bytes(Device device, Kernel kernel, ArrayRef<TemplateArgument> instance, const Grid& grid,
                  const void* arguments, size_t nbytes);

// Queues the kernel on the device's current stream. Its Arguments may also be a leading part of these.
template <class Arguments>
void launch(Device device, Kernel kernel, ArrayRef<TemplateArgument> instance, const Grid& grid,
            const Arguments& arguments) {
  static_assert(std::is_trivially_copyable_v<Arguments>);
  launch_bytes(device, kernel, instance, grid, &arguments, sizeof(arguments));
}

}  // namespace wick::cuda
