// A bounded cache that threads may share. When it is full, the entry unused for longest goes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

namespace wick {

template <class Key, class Value>
class RecentCache {
 public:
  using Pointer = std::shared_ptr<const Value>;

  explicit RecentCache(size_t capacity) : capacity_(capacity) {}

  // `make` runs outside the lock, so two threads may both make a value; one is kept. It may return null.
  template <class Make>
  Pointer find_or_make(const Key& key, const Make& make) {
    std::unique_lock lock(mutex_);
    auto found = entries_.find(key);
    if (found == entries_.end()) {
      lock.unlock();
      Pointer made = make();
      lock.lock();
      if (entries_.size() >= capacity_) {
        const auto older = [](const auto& a, const auto& b) { return a.second.last_use < b.second.last_use; };
        entries_.erase(std::min_element(entries_.begin(), entries_.end(), older));
      }
      found = entries_.try_emplace(key, Entry{std::move(made)}).first;
    }
    found->second.last_use = ++uses_;
    return found->second.value;
  }

 private:
  struct Entry {
    Pointer value;
    uint64_t last_use = 0;
  };

  size_t capacity_;
  std::mutex mutex_;
  std::map<Key, Entry> entries_;
  uint64_t uses_ = 0;
};

}  // namespace wick
