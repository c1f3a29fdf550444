// What every kernel starts from: its entry point, its place in the grid, and exchanges within a warp or a block.
#pragma once

#include "cuda/kernels/elements.cuh"

namespace wick::cuda {

template <class Arguments>
Arguments arguments_of(void (*)(const Arguments&));

// A template argument of any enumeration type.
template <int kValue>
struct Enumerator {
  template <class Enum>
  constexpr operator Enum() const {
    return static_cast<Enum>(kValue);
  }
};

constexpr int kWarpSize = 32;
constexpr unsigned kWholeWarp = 0xFFFFFFFFU;

inline int thread_in_block() { return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z); }
inline int lane_in_warp() { return thread_in_block() % kWarpSize; }

// Shares the indices from 0 to `count` among the threads of a one-dimensional grid of any size.
template <class Index, class Body>
void for_each_index(Index count, Body body) {
  const int64_t step = int64_t{gridDim.x} * blockDim.x;
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += step) body(static_cast<Index>(i));
}

// The tests' emulator has its own of these.
#ifdef __CUDA_ARCH__
// Where the GPU allows, a kernel is launched while the one before it drains. It must touch no memory before this.
inline void await_earlier_work() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// The launcher writes one of these for each instance of a kernel.
#define WICK_ENTRY(entry, max_threads, argument_bytes, ...)                                                   \
  namespace wick::cuda {                                                                                      \
  extern "C" __global__ void __launch_bounds__(max_threads)                                                   \
      entry(const __grid_constant__ decltype(arguments_of(&__VA_ARGS__)) arguments) {                         \
    static_assert(sizeof(arguments) <= (argument_bytes), "the kernel takes more arguments than it is given"); \
    await_earlier_work();                                                                                     \
    __VA_ARGS__(arguments);                                                                                   \
  }                                                                                                           \
  }

inline void* dynamic_shared_bytes() {
  extern __shared__ Vector<char, 16> memory[];
  return memory;
}
#endif

// The block's Grid::shared_bytes, aligned to 16.
template <class T>
T* dynamic_shared() {
  return static_cast<T*>(dynamic_shared_bytes());
}

// Passes a plain value of any type through an exchange of 32-bit words.
template <class T, class Exchange>
T by_words(T value, Exchange exchange) {
  uint32_t words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &value, sizeof(T));
#pragma unroll
  for (uint32_t& word : words) word = exchange(word);
  memcpy(&value, words, sizeof(T));
  return value;
}

// Another lane's value. Every lane of the warp must make the call.
template <class T>
T shuffle(T value, int lane, int width = kWarpSize) {
  return by_words(value, [=](uint32_t word) { return __shfl_sync(kWholeWarp, word, lane, width); });
}
template <class T>
T shuffle_xor(T value, int bits, int width = kWarpSize) {
  return by_words(value, [=](uint32_t word) { return __shfl_xor_sync(kWholeWarp, word, bits, width); });
}
template <class T>
T shuffle_up(T value, int distance, int width = kWarpSize) {
  return by_words(value, [=](uint32_t word) { return __shfl_up_sync(kWholeWarp, word, distance, width); });
}
template <class T>
T shuffle_down(T value, int distance, int width = kWarpSize) {
  return by_words(value, [=](uint32_t word) { return __shfl_down_sync(kWholeWarp, word, distance, width); });
}

// Gives each lane the combination of its group of `width` lanes, a power of two. `combine` must be commutative.
template <class T, class Combine>
T warp_reduce(T value, Combine combine, int width = kWarpSize) {
#pragma unroll
  for (int bit = kWarpSize / 2; bit > 0; bit /= 2) {
    if (bit < width) value = combine(value, shuffle_xor(value, bit));
  }
  return value;
}

// The same over a block of whole warps. Every thread must make the call.
template <class T, class Combine>
T block_reduce(T value, T identity, Combine combine) {
  __shared__ Vector<Vector<char, 16>, (kWarpSize * sizeof(T) + 15) / 16> bytes;
  T* partials = reinterpret_cast<T*>(&bytes);
  const int warps = blockDim.x * blockDim.y * blockDim.z / kWarpSize, lane = lane_in_warp();
  value = warp_reduce(value, combine);
  __syncthreads();  // An earlier call may still be reading.
  if (lane == 0) partials[thread_in_block() / kWarpSize] = value;
  __syncthreads();
  return warp_reduce(lane < warps ? partials[lane] : identity, combine);
}

}  // namespace wick::cuda
