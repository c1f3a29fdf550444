// Locks that leave wick usable in the child of a fork, whatever the parent's other threads were doing.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

namespace wick {

// In a child it is free, whoever held it. For numbers, which do no harm if they were left half written.
class Mutex {
 public:
  void lock();
  void unlock();

 private:
  std::atomic<uint32_t> word_ = 0;  // Zero, or the generation of the process that locked it and a bit for waiters.
};

// A fork also waits until nobody holds it. For lists and tables, and only while no code of the user's runs.
class TableMutex {
 public:
  void lock();
  void unlock();

 private:
  Mutex mutex_;
};

// The process's one result of `make`, a lambda. It is never destroyed, since other threads and the destructors of
// statics may outlive main. A plain static would also hang a child that was forked while it was being made.
template <class Make>
auto& per_process(Make make) {
  using Object = decltype(make());
  static constinit std::atomic<Object*> object = nullptr;
  if (object == nullptr) [[unlikely]] {
    static constinit Mutex mutex;
    const std::lock_guard lock(mutex);
    if (object == nullptr) object = new Object(make());
  }
  return *object;
}

}  // namespace wick
