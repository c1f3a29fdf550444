// One reserved range of addresses, handed out in order and reused by exact size.
#include "device_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "block.h"

namespace emulator {
namespace {

constexpr size_t kRangeBytes = 4 * kDeviceBytes, kGuardBytes = 256, kMostPoisoned = 4 << 20;
constexpr unsigned char kPoison = 0xFF, kGuard = 0xFE;

struct Arena {
  unsigned char* start = static_cast<unsigned char*>(
      mmap(nullptr, kRangeBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  size_t used = 0, in_use = 0;
  int openings = 0;
  std::map<const unsigned char*, size_t> live;
  std::multimap<size_t, unsigned char*> spare;
};

Arena& arena() {
  static auto* one = new Arena;
  return *one;
}

size_t footprint(size_t nbytes) { return (nbytes + 3 * kGuardBytes - 1) / kGuardBytes * kGuardBytes; }

}  // namespace

std::recursive_mutex& big_lock() {
  static auto* lock = new std::recursive_mutex;
  return *lock;
}

DeviceAccess::DeviceAccess() {
  if (arena().openings++ == 0 && mprotect(arena().start, arena().used, PROT_READ | PROT_WRITE) != 0)
    die("cannot open device memory");
}
DeviceAccess::~DeviceAccess() {
  if (--arena().openings == 0) mprotect(arena().start, arena().used, PROT_NONE);
}

void* allocate(size_t nbytes) {
  const std::lock_guard lock(big_lock());
  Arena& all = arena();
  if (nbytes > kDeviceBytes - all.in_use) return nullptr;
  unsigned char* data = all.start + all.used + kGuardBytes;
  if (const auto spare = all.spare.find(footprint(nbytes)); spare != all.spare.end()) {
    data = all.spare.extract(spare).mapped();
  } else {
    all.used += footprint(nbytes);
    if (all.used > kRangeBytes) die("out of addresses");
  }
  all.live[data] = nbytes;
  all.in_use += nbytes;
  const DeviceAccess access;
  std::memset(data - kGuardBytes, kGuard, kGuardBytes);
  std::memset(data, kPoison, std::min(nbytes, kMostPoisoned));
  std::memset(data + nbytes, kGuard, kGuardBytes);
  return data;
}

void release(void* block) {
  const DeviceAccess access;
  auto* data = static_cast<unsigned char*>(block);
  const auto live = arena().live.extract(data);
  if (live.empty()) die("a block was freed twice");
  const size_t nbytes = live.mapped();
  for (const unsigned char* guard : {data - kGuardBytes, data + nbytes}) {
    if (std::count(guard, guard + kGuardBytes, kGuard) != kGuardBytes) die("a kernel wrote outside a block of memory");
  }
  arena().in_use -= nbytes;
  arena().spare.emplace(footprint(nbytes), data);
}

size_t bytes_in_use() {
  const std::lock_guard lock(big_lock());
  return arena().in_use;
}

bool is_allocated(const void* data, size_t nbytes) {
  const std::lock_guard lock(big_lock());
  const auto* first = static_cast<const unsigned char*>(data);
  auto block = arena().live.upper_bound(first);
  if (block == arena().live.begin()) return false;
  --block;
  return first + nbytes <= block->first + block->second;
}

}  // namespace emulator
