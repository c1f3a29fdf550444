// The thread pool.
//
// A caller offers its job to idle workers and starts on it at once. When no chunk is left it takes back the offers
// that nobody accepted, so it never waits for a thread that is asleep, descheduled or busy with another caller's job.
// A worker keeps off its caller's core, and rests while other callers or other processes need its own.
#include <pthread.h>
#include <sched.h>
#include <wick/base/error.h>
#include <wick/base/parallel.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <ctime>
#include <thread>

#include "base/cpu_quota.h"

namespace wick {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr int kMaxThreads = 256;
constexpr int kMaxChunksPerThread = 8;
constexpr auto kSpinTime = 500us;  // Longer than the gaps between the ops of a model.

constexpr int kOutside = -1;
[[gnu::tls_model("initial-exec")]] constinit thread_local int thread_number = kOutside;
constinit std::atomic<int> thread_count = 0;         // 0 until first asked for.
alignas(64) constinit std::atomic<int> callers = 0;  // The threads whose jobs are under way.

int usable_cores() {
  cpu_set_t allowed;
  const int64_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : kMaxThreads;
  return static_cast<int>(std::min<int64_t>({cores, cpu_quota(), kMaxThreads}));
}

int default_thread_count() {
  if (const char* text = std::getenv("OMP_NUM_THREADS")) {
    if (const long count = std::strtol(text, nullptr, 10); count > 0) {
      return static_cast<int>(std::min<long>(count, kMaxThreads));
    }
  }
  return usable_cores();
}

// Keeps this thread off one core, if it may use another. The scheduler tends to wake a thread on the core of its waker,
// above all in a virtual machine, and can then take many milliseconds to part the two.
class AwayFrom {
 public:
  explicit AwayFrom(int core) {
    if (core < 0 || sched_getaffinity(0, sizeof allowed_, &allowed_) != 0) return;
    others_ = allowed_;
    CPU_CLR(core, &others_);
    is_away_ = CPU_COUNT(&others_) > 0 && sched_setaffinity(0, sizeof others_, &others_) == 0;
  }
  AwayFrom(const AwayFrom&) = delete;
  AwayFrom& operator=(const AwayFrom&) = delete;
  ~AwayFrom() {
    // An affinity that someone else has set in the meantime stands.
    cpu_set_t current;
    if (is_away_ && sched_getaffinity(0, sizeof current, &current) == 0 && CPU_EQUAL(&current, &others_))
      sched_setaffinity(0, sizeof allowed_, &allowed_);
  }

 private:
  cpu_set_t allowed_{}, others_{};
  bool is_away_ = false;
};

// Spins for a few microseconds, and tells whether the condition came to hold.
template <class Condition>
bool spin_until(Condition condition) {
  for (int i = 0; i < 256; ++i) {
    if (condition()) return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");
#endif
  }
  return false;
}

class Job {
 public:
  Job(int64_t begin, int64_t length, int threads, int chunks_per_thread, detail::RangeFunction function,
      const void* context)
      : function_(function),
        context_(context),
        begin_(begin),
        chunk_length_(length / (int64_t{threads} * chunks_per_thread)),
        longer_chunks_(length % (int64_t{threads} * chunks_per_thread)),
        threads_(threads),
        chunks_per_thread_(chunks_per_thread) {
    for (int i = 0; i < threads; ++i) shares_[i] = {0, 0};
  }

  // A thread starts on the same share in every job, which finds its data in that core's cache, then helps the others.
  // It takes their chunks from the far end, so that the same few change cores from job to job.
  void work(int thread) noexcept {
    thread_number = thread;
    try {
      for (int turn = 0, owner = thread; turn < threads_; ++turn, owner = owner + 1 == threads_ ? 0 : owner + 1) {
        for (int count = 0; claim(shares_[owner]); ++count) {
          const int taken = turn == 0 ? count : chunks_per_thread_ - 1 - std::atomic_ref(shares_[owner].stolen)++;
          const int64_t chunk = int64_t{owner} * chunks_per_thread_ + taken;
          function_(context_, start_of(chunk), start_of(chunk + 1));
        }
      }
    } catch (...) {
      if (!failed_.exchange(true)) failure_ = std::current_exception();
    }
    thread_number = kOutside;
  }

  const void* context() const { return context_; }

  // Each line that another core has written is a wait of its own, unless they are all asked for at once.
  static void prefetch(const Job* job, const void* context, int thread) {
    __builtin_prefetch(job);
    __builtin_prefetch(&job->shares_[thread], 1);
    for (int line = 0; line < 3; ++line) __builtin_prefetch(static_cast<const std::byte*>(context) + 64 * line);
  }

  void rethrow_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  struct alignas(64) Share {
    int claimed, stolen;  // Plain ints, so that unused shares cost nothing to construct.
  };

  bool claim(Share& share) const {
    const std::atomic_ref claimed(share.claimed);
    return claimed.load(std::memory_order_relaxed) < chunks_per_thread_ && !failed_.load(std::memory_order_relaxed) &&
           claimed.fetch_add(1, std::memory_order_relaxed) < chunks_per_thread_;
  }

  // The longer chunks are spread evenly, so that the threads' shares are equal.
  int64_t start_of(int64_t chunk) const {
    return begin_ + chunk * chunk_length_ + chunk * longer_chunks_ / (int64_t{threads_} * chunks_per_thread_);
  }

  detail::RangeFunction function_;
  const void* context_;
  int64_t begin_, chunk_length_, longer_chunks_;
  int threads_, chunks_per_thread_;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;
  Share shares_[kMaxThreads];
};

class alignas(64) Worker {
 public:
  void offer(Job& job, int number, int caller_core) {
    if (is_resting()) return;
    caller_core_.store(caller_core, std::memory_order_relaxed);
    if (!started_.load(std::memory_order_relaxed)) start(number);
    std::byte* idle = nullptr;
    context_hint_.store(job.context(), std::memory_order_relaxed);
    if (slot_.compare_exchange_strong(idle, offered(job)) && asleep_.load() != 0) {
      asleep_.store(0);
      asleep_.notify_one();
    }
  }

  // Afterwards this worker no longer touches the job.
  void withdraw(Job& job, Clock::time_point job_start) {
    std::byte* expected = offered(job);
    if (slot_.load(std::memory_order_relaxed) == expected && slot_.compare_exchange_strong(expected, nullptr)) return;
    const auto has_left = [&] { return slot_.load(std::memory_order_acquire) != offered(job) + kAccepted; };
    if (spin_until(has_left)) return;
    const auto wait_start = Clock::now();
    const auto ran_before = time_on_core();
    while (!spin_until(has_left)) std::this_thread::yield();
    // A long job gains more from this worker than it loses by a wait.
    const auto waited = Clock::now() - wait_start;
    if (waited > 1ms && waited > 3 * (wait_start - job_start)) note_stall(waited - (time_on_core() - ran_before));
  }

  // No job is offered to it for that long, or for at least half as long if it is resting already.
  void rest(Clock::duration time) {
    const auto now = Clock::now();
    if (rest_end_.load(std::memory_order_relaxed) < now + time / 2) rest_end_ = now + time;
  }

  // For the child of a fork, which has none of the threads.
  void forget() {
    slot_ = nullptr;
    asleep_ = 0;
    started_ = false;
    rest_end_ = kNever;
  }

 private:
  static constexpr int kAccepted = 1;
  static constexpr Clock::time_point kNever{};
  static std::byte* offered(Job& job) { return reinterpret_cast<std::byte*>(&job); }

  void start(int number);

  bool is_resting() {
    const auto end = rest_end_.load(std::memory_order_relaxed);
    if (end == kNever) return false;
    if (Clock::now() < end) return true;
    rest_end_ = kNever;
    return false;
  }

  Clock::duration time_on_core() const {
    timespec time{};
    clock_gettime(clock_, &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
  }

  // It lost its core while it held a chunk. Once is chance, but twice means that the core is shared: it then rests for
  // long enough that such stalls take a small part of the time.
  void note_stall(Clock::duration lost) {
    if (lost < 1ms) return;
    const auto now = Clock::now();
    const auto pause = std::min<Clock::duration>(12 * lost, 50ms);
    if (now < suspect_until_.exchange(now + pause + 50ms)) rest(pause);
  }

  void wait_for_offer() {
    const auto has_offer = [&] { return slot_.load() != nullptr; };
    if (sched_getcpu() == caller_core_) const AwayFrom moves(caller_core_);
    if (spin_until(has_offer)) return;
    const auto deadline = Clock::now() + kSpinTime;
    while (Clock::now() < deadline && sched_getcpu() != caller_core_) {
      if (spin_until(has_offer)) return;
    }
    const AwayFrom away(caller_core_);
    asleep_.store(1);
    if (!has_offer()) asleep_.wait(1);
    asleep_.store(0);
  }

  [[noreturn]] void serve(int number) {
    pthread_setname_np(pthread_self(), "wick");
    if (clockid_t clock = 0; pthread_getcpuclockid(pthread_self(), &clock) == 0) clock_ = clock;
    for (;;) {
      wait_for_offer();
      std::byte* job = slot_.load(std::memory_order_relaxed);
      if (job == nullptr) continue;
      Job::prefetch(reinterpret_cast<Job*>(job), context_hint_.load(std::memory_order_relaxed), number);
      if (!slot_.compare_exchange_strong(job, job + kAccepted)) continue;
      reinterpret_cast<Job*>(job)->work(number);
      slot_.store(nullptr, std::memory_order_release);
    }
  }

  std::atomic<std::byte*> slot_ = nullptr;  // Null, the address of an offered job, or that plus kAccepted.
  std::atomic<const void*> context_hint_ = nullptr;
  std::atomic<int> asleep_ = 0, caller_core_ = -1;

  // These seldom change, so they stay in each caller's cache.
  alignas(64) std::atomic<bool> started_ = false;
  std::atomic<Clock::time_point> rest_end_ = kNever, suspect_until_ = kNever;
  std::atomic<clockid_t> clock_ = 0;
};

constinit Worker workers[kMaxThreads];  // By thread number; 0 is the caller, and unused.

void Worker::start(int number) {
  static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    pthread_atfork(nullptr, nullptr, [] {
      for (Worker& worker : workers) worker.forget();
      callers = 0;
    });
  });
  if (started_.exchange(true)) return;
  try {
    std::thread([this, number] { serve(number); }).detach();
  } catch (const std::exception&) {
    started_ = false;  // There is no room for a thread. The others do its share.
  }
}

// Each further caller needs a core, so one more worker rests. Small jobs go to the first workers, so the last do.
void make_room_for(int caller_count, Clock::duration job_time) {
  static constinit std::atomic<int> cores = 0;
  if (cores == 0) cores = usable_cores();
  const auto pause = std::clamp<Clock::duration>(4 * job_time, 4ms, 50ms);  // Until after the next job, if one follows.
  for (int i = std::max(cores - caller_count + 1, 1); i < get_num_threads(); ++i) workers[i].rest(pause);
}

}  // namespace

int get_num_threads() {
  int count = thread_count.load(std::memory_order_relaxed);
  if (count == 0) [[unlikely]] {
    thread_count.compare_exchange_strong(count, default_thread_count());
    count = thread_count.load();
  }
  return count;
}

void set_num_threads(int count) {
  WICK_CHECK(count > 0, "set_num_threads: needs a positive count, got ", count);
  thread_count = std::min(count, kMaxThreads);
}

int get_thread_num() { return std::max(thread_number, 0); }
bool in_parallel_region() { return thread_number != kOutside; }

void detail::run_in_parallel(int64_t begin, int64_t end, int64_t grain, RangeFunction function, const void* context) {
  const int64_t grains = (end - begin) / std::max<int64_t>(grain, 1);
  const int threads = in_parallel_region() ? 1 : static_cast<int>(std::min<int64_t>(get_num_threads(), grains));
  if (threads <= 1) return function(context, begin, end);

  const auto chunks_per_thread = static_cast<int>(std::clamp<int64_t>(grains / threads / 4, 1, kMaxChunksPerThread));
  Job job(begin, end - begin, threads, chunks_per_thread, function, context);
  for (int i = 1, core = sched_getcpu(); i < threads; ++i) workers[i].offer(job, i, core);
  const auto start = Clock::now();
  const int caller_count = ++callers;
  job.work(0);
  --callers;
  for (int i = 1; i < threads; ++i) workers[i].withdraw(job, start);
  if (caller_count > 1) make_room_for(caller_count, Clock::now() - start);
  job.rethrow_failure();
}

}  // namespace wick
