// Each thread runs as far as it can before the next starts, and each warp likewise, so a missing barrier shows.
#include "block.h"

#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

uint3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {
namespace {

constexpr int kMaxThreads = 1024, kLanes = 32, kPoison = 0xFF, kGuardBytes = 256;
constexpr size_t kStackBytes = 256 << 10;

// For __builtin_setjmp, which unlike swapcontext makes no system call.
struct Place {
  void* words[5];
};

enum class State : char { ready, in_exchange, at_barrier, finished };

struct Fiber {
  Place place;
  bool has_stack;
  State state;
  uint3 index;
  unsigned mask;
  unsigned long word;
};

Fiber fibers[kMaxThreads];
Fiber* running;
Place scheduler;
Entry grid_entry;
const void* grid_arguments;
int barrier_votes;
unsigned long exchanged[kLanes];
alignas(16) unsigned char shared[kMaxSharedBytes + kGuardBytes];

[[gnu::noinline]] void jump_to(Place& place) { __builtin_longjmp(place.words, 1); }

[[gnu::noinline]] void stop_as(State state) {
  running->state = state;
  if (__builtin_setjmp(running->place.words) == 0) jump_to(scheduler);
}

void run_threads_for_ever() {
  while (true) {
    grid_entry(grid_arguments);
    stop_as(State::finished);
  }
}

[[gnu::noinline]] void start(Fiber& fiber) {
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp =
      mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  context.uc_stack.ss_size = kStackBytes;
  makecontext(&context, run_threads_for_ever, 0);
  fiber.has_stack = true;
  setcontext(&context);
}

[[gnu::noinline]] void resume(Fiber& fiber) {
  running = &fiber;
  threadIdx = fiber.index;
  if (__builtin_setjmp(scheduler.words) == 0) running->has_stack ? jump_to(running->place) : start(*running);
}

// Frees one set of lanes that have all reached an exchange. Returns whether there was one.
bool complete_exchange(Fiber* warp, int lanes) {
  for (int first = 0; first < lanes; ++first) {
    if (warp[first].state != State::in_exchange) continue;
    const unsigned mask = warp[first].mask;
    if (((mask >> first) & 1) == 0) die("a lane left itself out of the mask of a warp function");
    const auto takes_part = [&](int lane) {
      return lane < lanes && ((mask >> lane) & 1) != 0 && warp[lane].state != State::finished;
    };
    bool all_arrived = true;
    for (int lane = 0; lane < lanes; ++lane)
      all_arrived &= !takes_part(lane) || (warp[lane].state == State::in_exchange && warp[lane].mask == mask);
    if (!all_arrived) continue;
    for (int lane = 0; lane < kLanes; ++lane) {
      exchanged[lane] = takes_part(lane) ? warp[lane].word : 0xFFFEAD00FFFEAD00;
      if (takes_part(lane)) warp[lane].state = State::ready;
    }
    return true;
  }
  return false;
}

void run_block(int threads) {
  for (int t = 0; t < threads; ++t) fibers[t].state = State::ready;
  for (bool any_waiting = true; any_waiting;) {
    for (int first = 0; first < threads; first += kLanes) {
      const int lanes = std::min(kLanes, threads - first);
      do {
        for (int t = first; t < first + lanes; ++t) {
          if (fibers[t].state == State::ready) resume(fibers[t]);
        }
      } while (complete_exchange(fibers + first, lanes));
    }
    any_waiting = false;
    barrier_votes = 0;
    for (Fiber* fiber = fibers; fiber != fibers + threads; ++fiber) {
      if (fiber->state == State::in_exchange) die("a warp function waits for lanes that never call it");
      if (fiber->state != State::at_barrier) continue;
      fiber->state = State::ready;
      barrier_votes += static_cast<int>(fiber->word);
      any_waiting = true;
    }
  }
}

uint3 index_in(uint3 extent, size_t number) {
  return {static_cast<unsigned>(number % extent.x), static_cast<unsigned>(number / extent.x % extent.y),
          static_cast<unsigned>(number / extent.x / extent.y)};
}

}  // namespace

int barrier(bool predicate) {
  running->word = predicate ? 1 : 0;
  stop_as(State::at_barrier);
  return barrier_votes;
}

const unsigned long* exchange(unsigned mask, unsigned long word) {
  running->mask = mask;
  running->word = word;
  stop_as(State::in_exchange);
  return exchanged;
}

void* shared_memory() { return shared; }

void run_grid(Entry entry, const void* arguments, uint3 blocks, uint3 threads, size_t shared_bytes) {
  grid_entry = entry;
  grid_arguments = arguments;
  gridDim = blocks;
  blockDim = threads;
  const unsigned count = threads.x * threads.y * threads.z;
  for (unsigned t = 0; t < count; ++t) fibers[t].index = index_in(threads, t);
  unsigned char* guard = shared + shared_bytes;
  for (size_t b = 0; b < size_t{blocks.x} * blocks.y * blocks.z; ++b) {
    blockIdx = index_in(blocks, b);
    std::memset(shared, kPoison, shared_bytes + kGuardBytes);
    run_block(static_cast<int>(count));
    if (std::count(guard, guard + kGuardBytes, kPoison) != kGuardBytes)
      die("a kernel wrote past its dynamic shared memory");
  }
}

void die(const char* reason) {
  std::fprintf(stderr, "CUDA emulator: %s\n", reason);
  std::abort();
}

}  // namespace emulator
