// Placing tensors in an arena.
#include "core/arena.h"

#include <algorithm>
#include <mutex>
#include <vector>

#include "base/sanitizer.h"
#include "core/host_memory.h"

namespace wick {
namespace {

[[gnu::tls_model("initial-exec")]] constinit thread_local Arena* current = nullptr;

}  // namespace

// It lasts until its arena has let go of it and its last tensor has died, on whichever thread.
class Arena::Region {
 public:
  explicit Region(size_t capacity) : memory_(allocate_host(capacity)), capacity_(capacity) {}
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  ~Region() { memory_.release(memory_.context); }

  size_t capacity() const { return capacity_; }

  Memory take(size_t nbytes) {
    const size_t length = kAlignment + (nbytes + kAlignment - 1) / kAlignment * kAlignment;
    const std::lock_guard lock(mutex_);
    taken_.reserve(taken_.size() + 1);
    size_t start = 0;
    auto next = taken_.begin();
    for (; next != taken_.end() && next->start - start < length; ++next) start = next->end;
    // One that lies beyond the end holds its place all the same, so that the size needed is known exactly.
    const bool fits = start + length <= capacity_ && !kAddressSanitizer;
    const Memory piece =
        fits ? Memory{static_cast<std::byte*>(memory_.data) + start} : allocate_host(kAlignment + nbytes);
    poison(static_cast<Header*>(piece.data) + 1, kAlignment - sizeof(Header));
    taken_.insert(next, {start, start + length});
    needed_ = std::max(needed_, start + length);
    return {static_cast<std::byte*>(piece.data) + kAlignment, give_back, new (piece.data) Header{this, start, piece}};
  }

  // The capacity of the region that should take its place, or 0 if it will do for another run.
  size_t successor_capacity() {
    const std::lock_guard lock(mutex_);
    const size_t needed = std::exchange(needed_, 0);
    // After some runs that used little of it, it shrinks.
    recent_peak_ = needed * 4 < capacity_ ? std::max(recent_peak_, needed) : 0;
    small_runs_ = recent_peak_ > 0 ? small_runs_ + 1 : 0;
    if (small_runs_ == kPatience) return recent_peak_;
    return needed > capacity_ || !taken_.empty() ? std::max(needed, capacity_) : 0;
  }

  void abandon() {
    std::unique_lock lock(mutex_);
    abandoned_ = true;
    delete_if_done(lock);
  }

 private:
  static constexpr int kPatience = 256;
  struct Span {
    size_t start, end;
  };
  // Stands before each tensor's data.
  struct Header {
    Region* region;
    size_t start;
    Memory piece;
  };
  static_assert(sizeof(Header) <= kAlignment);

  static void give_back(void* context) {
    const Header header = *static_cast<Header*>(context);
    if (header.piece.release != nullptr) header.piece.release(header.piece.context);
    std::unique_lock lock(header.region->mutex_);
    std::erase_if(header.region->taken_, [&](const Span& span) { return span.start == header.start; });
    header.region->delete_if_done(lock);
  }

  void delete_if_done(std::unique_lock<std::mutex>& lock) {
    if (!abandoned_ || !taken_.empty()) return;
    lock.unlock();
    delete this;
  }

  const Memory memory_;
  const size_t capacity_;
  std::mutex mutex_;
  std::vector<Span> taken_;  // In order of address.
  size_t needed_ = 0, recent_peak_ = 0;
  int small_runs_ = 0;
  bool abandoned_ = false;
};

Arena::Arena() : region_(new Region(0)) {}

Arena::~Arena() { region_->abandon(); }

void Arena::reset() {
  if (const size_t capacity = region_->successor_capacity()) std::exchange(region_, new Region(capacity))->abandon();
}

size_t Arena::bytes() const { return region_->capacity(); }

Arena::Scope::Scope(Arena* arena) : previous_(std::exchange(current, arena)) {}

Arena::Scope::~Scope() { current = previous_; }

Memory allocate_tensor_data(size_t nbytes) {
  constexpr size_t kLargest = size_t{1} << 40;  // Beyond it, sums of lengths could overflow.
  return current != nullptr && nbytes < kLargest ? current->region_->take(nbytes) : allocate_host(nbytes);
}

}  // namespace wick
