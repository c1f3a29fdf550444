// Writing a large result past the caches, which spares reading each of its lines first.
#pragma once

#include <cstddef>
#include <cstdint>

namespace wick::cpu {

// Whether a result of this size would be gone from the last-level cache before it is read again.
bool outgrows_cache(int64_t nbytes);

// So short that computing one block overlaps with sending off the one before.
inline constexpr int64_t kStreamedBytes = 1024;

void stream_block(std::byte* to, const std::byte* block);
// Other threads may not see the blocks until this is called.
void finish_streaming();

// Fills elements `first` to `last` of `out` by calls of write(to, first, count). If they are only copied, and stand
// from `ready` on, most need no call.
template <class Write>
void write_streamed(std::byte* out, int64_t itemsize, int64_t first, int64_t last, const Write& write,
                    const std::byte* ready = nullptr) {
  if (reinterpret_cast<uintptr_t>(out + first * itemsize) % 64 == 0) {
    alignas(64) std::byte block[kStreamedBytes];
    for (const int64_t count = kStreamedBytes / itemsize; first + count <= last; first += count) {
      if (ready == nullptr) write(block, first, count);
      stream_block(out + first * itemsize, ready == nullptr ? block : ready + first * itemsize);
    }
    finish_streaming();
  }
  if (first < last) write(out + first * itemsize, first, last - first);
}

}  // namespace wick::cpu
