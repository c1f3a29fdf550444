// Gathering and scattering. Each action of an IndexPlan is a struct that fetches a value and then puts it.
#pragma once

#include "cuda/kernels/index.h"
#include "cuda/kernels/kernel.cuh"

namespace wick::cuda {

template <class T>
void add_atomically(T* to, T value) {
  if constexpr (is_complex<T>) {
    atomicAdd(&to->re, value.re);
    atomicAdd(&to->im, value.im);
  } else if constexpr (is_same<T, bool>) {
    if (value) *to = true;
  } else if constexpr (is_same<T, int64_t>) {
    atomicAdd(reinterpret_cast<unsigned long long*>(to), static_cast<unsigned long long>(value));
  } else if constexpr (sizeof(T) >= 4) {
    atomicAdd(to, value);
  } else {
    // There is no atomic sum so narrow, so the word around it is swapped.
    const auto address = reinterpret_cast<uint64_t>(to);
    auto* word = reinterpret_cast<uint32_t*>(address & ~uint64_t{3});
    const uint32_t shift = 8 * (address & 3), field = ((1U << 8 * sizeof(T)) - 1) << shift;
    for (uint32_t seen = 0, expected = 1; seen != expected;) {
      expected = seen;
      seen = atomicCAS(word, expected,
                       (expected & ~field) | ((expected + (static_cast<uint32_t>(value) << shift)) & field));
    }
  }
}

// What one step of the loop works on.
template <class T>
struct Site {
  T *plain, *indexed;
  int64_t offset;
  bool valid;
};

struct CheckIndex {
  template <class T>
  static T fetch(Site<T>) {
    return T();
  }
  template <class T>
  static void put(Site<T>, T) {}
};

// A bad index leaves an offset that no later one brings back into range.
struct LocateIndex {
  static int64_t fetch(Site<int64_t> site) { return site.valid ? *site.plain + site.offset : lowest<int64_t>(); }
  static void put(Site<int64_t> site, int64_t value) { *site.plain = value; }
};

struct ReadIndexed {
  template <class T>
  static T fetch(Site<T> site) {
    return site.valid ? site.indexed[site.offset] : T(0);
  }
  template <class T>
  static void put(Site<T> site, T value) {
    *site.plain = value;
  }
};

struct AssignIndexed {
  template <class T>
  static T fetch(Site<T> site) {
    return *site.plain;
  }
  template <class T>
  static void put(Site<T> site, T value) {
    if (site.valid) site.indexed[site.offset] = value;
  }
};

struct AddIndexed : AssignIndexed {
  template <class T>
  static void put(Site<T> site, T value) {
    if (site.valid) add_atomically(site.indexed + site.offset, value);
  }
};

// A thread does each stage for all its steps before the next, so that their loads are in flight together.
template <class Action, class T, class Index, int kCapacity>
void run_indexed(const IndexArguments<kCapacity>& arguments) {
  constexpr bool kChecks = is_same<Action, CheckIndex>;
  if (!kChecks && arguments.verdict != nullptr && *arguments.verdict != 0) return;
  const Index first = static_cast<Index>(blockIdx.x) * (kIndexThreads * kIndexSteps) + static_cast<Index>(threadIdx.x);
  const auto last = static_cast<Index>(arguments.numel - 1);
  Offsets<Index, 3> offsets[kIndexSteps];
  int64_t indices[kIndexSteps];
  Site<T> sites[kIndexSteps];
  T values[kIndexSteps];
#pragma unroll
  for (int step = 0; step < kIndexSteps; ++step) {
    const Index position = first + step * kIndexThreads;
    offsets[step] = arguments.walk.offsets(position < last ? position : last);
    indices[step] = load<int64_t>(arguments.index, offsets[step][2]);
  }
#pragma unroll
  for (int step = 0; step < kIndexSteps; ++step) {
    const int64_t given = indices[step], index = given < 0 && arguments.wraps ? given + arguments.size : given;
    const bool valid = static_cast<uint64_t>(index) < static_cast<uint64_t>(arguments.size);
    sites[step] = {reinterpret_cast<T*>(arguments.plain + offsets[step][0]),
                   reinterpret_cast<T*>(arguments.indexed + offsets[step][1]), valid ? index * arguments.stride : 0,
                   valid};
    values[step] = Action::fetch(sites[step]);
  }
#pragma unroll
  for (int step = 0; step < kIndexSteps; ++step) {
    if (first + step * kIndexThreads > last) return;
    Action::put(sites[step], values[step]);
    if (sites[step].valid) continue;
    arguments.faults.report(indices[step], arguments.size);
    if (kChecks && arguments.verdict != nullptr) *arguments.verdict = 1;
  }
}

}  // namespace wick::cuda
