// Stores that pass the caches by, and the size from which they pay.
#include "cpu/streaming.h"

#include <hwy/cache_control.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "cpu/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/streaming.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace wick::cpu::HWY_NAMESPACE {
namespace {

void stream_vectors(std::byte* to, const std::byte* block) {
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::ScalableTag<uint8_t> tag;
  HWY_UNROLL(4)
  for (size_t i = 0; i < kStreamedBytes; i += hn::Lanes(tag)) {
    hn::Stream(hn::LoadU(tag, reinterpret_cast<const uint8_t*>(block + i)), tag, reinterpret_cast<uint8_t*>(to + i));
  }
}

}  // namespace
}  // namespace wick::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wick::cpu {
namespace {

// Of the cache that one core uses, or 0. For AMD's processors, sysconf gives the sum of all on the socket.
int64_t third_level_cache_bytes() {
  std::FILE* file = std::fopen("/sys/devices/system/cpu/cpu0/cache/index3/size", "re");
  if (file == nullptr) return 0;
  char kibibytes[16] = {};
  const bool has_read = std::fgets(kibibytes, sizeof kibibytes, file) != nullptr;
  return std::fclose(file) == 0 && has_read ? std::strtoll(kibibytes, nullptr, 10) << 10 : 0;
}

}  // namespace

bool outgrows_cache(int64_t nbytes) {
  constexpr int64_t kSmallestCache = 8 << 20;
  // Only on x86 do Highway's streaming stores differ from plain ones.
  if (HWY_ARCH_X86 == 0 || nbytes <= kSmallestCache) return false;
  static constinit std::atomic<int64_t> known = -1;
  int64_t cache_bytes = known.load(std::memory_order_relaxed);
  if (cache_bytes < 0) known.store(cache_bytes = third_level_cache_bytes(), std::memory_order_relaxed);
  return cache_bytes > 0 && nbytes > cache_bytes - cache_bytes / 8;
}

void stream_block(std::byte* to, const std::byte* block) { WICK_BEST(stream_vectors)(to, block); }

void finish_streaming() { hwy::FlushStream(); }

}  // namespace wick::cpu
#endif
