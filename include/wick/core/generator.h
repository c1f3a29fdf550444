// Streams of random numbers: PyTorch's Mersenne Twister on the CPU, and Philox on CUDA.
#pragma once

#include <wick/core/device.h>

#include <memory>
#include <mutex>

namespace wick {

class Tensor;
struct GeneratorState;

inline constexpr uint64_t default_rng_seed_val = 67280421310721;

// Copies share one stream. Any number of threads may use it at once: an op takes its numbers in one piece.
class WICK_API Generator {
 public:
  Generator() = default;
  explicit Generator(Device device, uint64_t seed = default_rng_seed_val);

  bool defined() const { return state_ != nullptr; }
  bool operator==(const Generator&) const = default;
  Device device() const;
  Generator clone() const;

  uint64_t current_seed() const;
  void set_current_seed(uint64_t seed) const;
  // Restarts from an unpredictable seed, and returns that.
  uint64_t seed() const;

  // A CPU tensor of bytes, laid out as PyTorch's is.
  Tensor get_state() const;
  void set_state(const Tensor& state) const;

  // LibTorch asks its callers to hold this. Here it guards nothing but their own code.
  std::mutex& mutex() const;

  GeneratorState& state() const;

 private:
  std::shared_ptr<GeneratorState> state_;
};

// What ops use when given no generator. Until it is seeded, it starts from an unpredictable seed.
// A CUDA device with no index stands for the first.
WICK_API const Generator& default_generator(Device device);

// Seeds the default generators of all devices.
WICK_API void manual_seed(uint64_t seed);

// LibTorch's names for the same.

struct CPUGeneratorImpl {};
template <std::same_as<CPUGeneratorImpl> Impl>
Generator make_generator(uint64_t seed = default_rng_seed_val) {
  return Generator(kCPU, seed);
}

namespace detail {
inline Generator createCPUGenerator(uint64_t seed = default_rng_seed_val) { return Generator(kCPU, seed); }
inline const Generator& getDefaultCPUGenerator() { return default_generator(kCPU); }
}  // namespace detail

namespace cuda {
// These leave the CPU's generator alone. The first seeds only the current device's.
WICK_API void manual_seed(uint64_t seed);
WICK_API void manual_seed_all(uint64_t seed);
}  // namespace cuda

}  // namespace wick
