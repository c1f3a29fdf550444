// The locks of fork.h, and what they do around a fork.
#include "base/fork.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace wick {
namespace {

constexpr uint32_t kHasWaiters = 1, kNextGeneration = 2;
constexpr uint32_t kForking = 1U << 31;

constinit std::atomic<uint32_t> generation = 0;               // Higher in each child; 0 until forks are watched.
alignas(64) constinit std::atomic<uint32_t> tables_held = 0;  // With kForking while a fork is under way.

// A fork that waits holds nobody up, so a thread that has one table may always take another.
void before_fork() {
  for (uint32_t none = 0; !tables_held.compare_exchange_strong(none, kForking); none = 0) sched_yield();
}

void in_parent() { tables_held -= kForking; }

void in_child() {
  tables_held = 0;
  generation += kNextGeneration;
}

uint32_t this_generation() {
  if (generation == 0) [[unlikely]] {
    static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, [] {
      pthread_atfork(before_fork, in_parent, in_child);
      generation = kNextGeneration;
    });
  }
  return generation;
}

void futex(std::atomic<uint32_t>* word, int operation, uint32_t value) {
  syscall(SYS_futex, word, operation, value, nullptr);
}

}  // namespace

void Mutex::lock() {
  const uint32_t held = this_generation(), awaited = held | kHasWaiters;
  if (uint32_t free = 0; word_.compare_exchange_strong(free, held, std::memory_order_acquire)) return;
  while ((word_.exchange(awaited, std::memory_order_acquire) | kHasWaiters) == awaited)
    futex(&word_, FUTEX_WAIT_PRIVATE, awaited);
}

void Mutex::unlock() {
  if ((word_.exchange(0, std::memory_order_release) & kHasWaiters) != 0) futex(&word_, FUTEX_WAKE_PRIVATE, 1);
}

void TableMutex::lock() {
  mutex_.lock();
  for (uint32_t seen = ++tables_held; (seen & kForking) != 0; seen = tables_held) sched_yield();
}

void TableMutex::unlock() {
  --tables_held;
  mutex_.unlock();
}

}  // namespace wick
