// Host allocation, and the bounded cache of large buffers.
#include "core/host_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "base/fork.h"
#include "base/sanitizer.h"

namespace wick {
namespace {

constexpr size_t kSmallestCached = size_t{32} << 10;
constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kMaxBytes = size_t{1} << 56;

// Stands in the first kAlignment bytes of a large buffer.
struct Buffer {
  size_t capacity;  // With this header.
};

// Eight sizes to each doubling, so at most an eighth is wasted.
size_t size_class(size_t nbytes) {
  const size_t step = std::bit_floor(nbytes) / 8;
  return (nbytes + step - 1) / step * step;
}

std::byte* align_up(void* address, size_t alignment) {
  return static_cast<std::byte*>(address) + (0 - reinterpret_cast<uintptr_t>(address)) % alignment;
}

// Buffers of a huge page or more are mapped on a huge-page boundary, where the system can back them with such pages.
Buffer* create_buffer(size_t capacity) {
  if (capacity < kHugePage) {
    void* memory = std::aligned_alloc(kAlignment, capacity);
    return memory != nullptr ? new (memory) Buffer{capacity} : nullptr;
  }
  void* mapping = mmap(nullptr, capacity + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  std::byte* start = align_up(mapping, kHugePage);
  const auto skipped = static_cast<size_t>(start - static_cast<std::byte*>(mapping));
  if (skipped > 0) munmap(mapping, skipped);
  munmap(start + capacity, kHugePage - skipped);
  madvise(start, capacity, MADV_HUGEPAGE);
  return new (start) Buffer{capacity};
}

void destroy_buffer(Buffer* buffer) {
  if (buffer->capacity < kHugePage) {
    std::free(buffer);
  } else {
    munmap(buffer, buffer->capacity);
  }
}

class BufferCache {
 public:
  static BufferCache& instance() {
    return per_process([] { return BufferCache(); });
  }

  // The most recently freed buffer of that capacity, which is the likeliest to be in the processor's cache.
  Buffer* take(size_t capacity) {
    const std::lock_guard lock(mutex_);
    for (size_t i = count_; i-- > 0;) {
      if (entries_[i].capacity == capacity) return remove(i);
    }
    return nullptr;
  }

  void give(Buffer* buffer) {
    const std::lock_guard lock(mutex_);
    if (buffer->capacity > limit_) return destroy_buffer(buffer);
    if (count_ == kMaxEntries) destroy_buffer(remove(0));
    entries_[count_++] = {buffer, buffer->capacity};
    bytes_ += buffer->capacity;
    evict_down_to(limit_);
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    evict_down_to(0);
  }

  void set_limit(size_t limit) {
    const std::lock_guard lock(mutex_);
    limit_ = limit;
    evict_down_to(limit);
  }

  size_t bytes() const { return bytes_; }
  size_t limit() const { return limit_; }

 private:
  static constexpr size_t kMaxEntries = 256;
  struct Entry {
    Buffer* buffer;
    size_t capacity;
  };

  BufferCache() {
    const auto installed = static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
    limit_ = std::min(size_t{512} << 20, installed / 16);
  }

  Buffer* remove(size_t index) {
    const Entry entry = entries_[index];
    std::copy(entries_ + index + 1, entries_ + count_, entries_ + index);
    --count_;
    bytes_ -= entry.capacity;
    return entry.buffer;
  }

  void evict_down_to(size_t bytes) {
    while (bytes_ > bytes) destroy_buffer(remove(0));
  }

  TableMutex mutex_;
  Entry entries_[kMaxEntries]{};  // Oldest first.
  size_t count_ = 0;
  std::atomic<size_t> bytes_ = 0, limit_;
};

Memory try_allocate(size_t nbytes) {
  if (kAddressSanitizer) {
    void* block = nullptr;
    if (posix_memalign(&block, kAlignment, nbytes) != 0) return {};
    if (nbytes == 0) poison(block, 1);  // The sanitizer gives at least one byte.
    return {block, std::free, block};
  }
  if (nbytes < kSmallestCached) {
    // Aligning by hand keeps to malloc's fast path, which aligned_alloc leaves.
    void* block = std::malloc(nbytes + kAlignment);
    return block != nullptr ? Memory{align_up(block, kAlignment), std::free, block} : Memory{};
  }
  const size_t capacity = size_class(nbytes + kAlignment);
  Buffer* buffer = BufferCache::instance().take(capacity);
  if (buffer == nullptr) buffer = create_buffer(capacity);
  if (buffer == nullptr) return {};
  const auto release = [](void* context) { BufferCache::instance().give(static_cast<Buffer*>(context)); };
  return {reinterpret_cast<std::byte*>(buffer) + kAlignment, release, buffer};
}

}  // namespace

Memory allocate_host(size_t nbytes) {
  if (nbytes <= kMaxBytes) {
    if (const Memory memory = try_allocate(nbytes); memory.data != nullptr) return memory;
    host_cache::empty_cache();
    if (const Memory memory = try_allocate(nbytes); memory.data != nullptr) return memory;
  }
  WICK_THROW(OutOfMemoryError, "cannot allocate ", nbytes, " bytes of host memory");
}

size_t host_cache::cached_bytes() { return BufferCache::instance().bytes(); }
size_t host_cache::limit_bytes() { return BufferCache::instance().limit(); }
void host_cache::set_limit_bytes(size_t limit) { BufferCache::instance().set_limit(limit); }
void host_cache::empty_cache() { BufferCache::instance().clear(); }

}  // namespace wick
