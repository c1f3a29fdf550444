// An object for each thread, which is there whenever the thread can run code.
#pragma once

#include <pthread.h>
#include <wick/base/error.h>

#include <memory>
#include <utility>

namespace wick {

// This thread's result of `make`, a lambda. A plain thread_local would be gone by the time that the destructor of a
// user's static or thread_local calls an op. This goes after those, and the main thread's never does.
template <class Make>
auto& per_thread(Make make) {
  using Object = decltype(make());
  static constinit thread_local Object* object = nullptr;
  if (object == nullptr) [[unlikely]] {
    // A fork in the middle of pthread_once does the child no harm, unlike one in the initializer of a static.
    static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
    static constinit pthread_key_t key = -1U;
    pthread_once(&once, [] { pthread_key_create(&key, [](void*) { delete std::exchange(object, nullptr); }); });
    std::unique_ptr<Object> made(new Object(make()));
    WICK_CHECK_WITH(OutOfMemoryError, pthread_setspecific(key, made.get()) == 0, "cannot allocate a thread's memory");
    object = made.release();
  }
  return *object;
}

}  // namespace wick
