// Host memory for tensor data and for kernels' scratch space.
#pragma once

#include <wick/core/storage.h>

#include <cstddef>

namespace wick {

inline constexpr size_t kAlignment = 64;

// Uninitialised, and aligned to kAlignment. Throws OutOfMemoryError.
Memory allocate_host(size_t nbytes);

// An uninitialised array that lasts for a scope. Large ones come from the host cache, so they cost no page faults.
template <class T>
class Scratch {
 public:
  explicit Scratch(int64_t count) : memory_(allocate_host(static_cast<size_t>(count) * sizeof(T))) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { memory_.release(memory_.context); }

  T* data() const { return static_cast<T*>(memory_.data); }
  T& operator[](int64_t index) const { return data()[index]; }

 private:
  Memory memory_;
};

}  // namespace wick
