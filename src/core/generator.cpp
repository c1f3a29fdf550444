// Seeding, saving and restoring generators, and the default one of each device.
#include <algorithm>
#include <array>
#include <cstring>
#include <random>

#include "core/blocks.h"
#include "core/generator_state.h"

namespace wick {
namespace {

// PyTorch's layout of a CPU generator's state, so that a checkpoint from either library restores in the other.
struct SavedTwister {
  uint64_t seed;
  int32_t left;  // One more than the number of unused words.
  int32_t seeded;
  uint64_t next;
  uint64_t words[Twister::kWords];
  double unused_x, spare_normal, unused_rho;
  int32_t has_spare_normal, padding;
  uint64_t unused_float_normal;
};
static_assert(sizeof(SavedTwister) == 5056);

template <class Saved>
Tensor to_bytes(const Saved& saved) {
  Tensor bytes = new_host_tensor(static_cast<int64_t>(sizeof saved), kByte);
  std::memcpy(bytes.data_ptr(), &saved, sizeof saved);
  return bytes;
}

template <class Saved>
Saved from_bytes(const Tensor& bytes) {
  WICK_CHECK(bytes.scalar_type() == kByte && bytes.is_cpu() && bytes.is_contiguous() && bytes.nbytes() == sizeof(Saved),
             "set_state: needs a contiguous CPU tensor of ", sizeof(Saved), " bytes, got dtype ", bytes.scalar_type(),
             " and sizes ", bytes.sizes());
  Saved saved;
  std::memcpy(&saved, bytes.data_ptr(), sizeof saved);
  return saved;
}

uint64_t unpredictable_seed() {
  std::random_device source;
  const uint64_t high = source();
  return (high << 32 | source()) >> 11;  // 53 bits, which survive a trip through a double.
}

// Made on first use, so that seeding needs no driver.
class CudaGenerators {
 public:
  static CudaGenerators& instance() {
    return per_process([] { return CudaGenerators(); });
  }

  const Generator& of(Device device) {
    const std::lock_guard lock(mutex_);
    Generator& generator = generators_[device.index()];
    if (!generator.defined()) generator = Generator(device, seed_ ? *seed_ : unpredictable_seed());
    return generator;
  }

  void seed_all(uint64_t seed) {
    const std::lock_guard lock(mutex_);
    seed_ = seed;
    for (const Generator& generator : generators_) {
      if (generator.defined()) generator.set_current_seed(seed);
    }
  }

 private:
  TableMutex mutex_;
  std::optional<uint64_t> seed_;
  std::array<Generator, INT8_MAX + 1> generators_;
};

}  // namespace

Twister::Twister(uint64_t seed) {
  words[0] = static_cast<uint32_t>(seed);
  for (uint32_t i = 1; i < kWords; ++i) words[i] = 1812433253 * (words[i - 1] ^ (words[i - 1] >> 30)) + i;
}

Generator::Generator(Device device, uint64_t seed) : state_(std::make_shared<GeneratorState>(device, seed)) {
  WICK_CHECK(device.is_cpu() || device.is_cuda(), "there is no generator for the device ", device);
}

GeneratorState& Generator::state() const {
  WICK_CHECK(defined(), "the generator is undefined");
  return *state_;
}

Device Generator::device() const { return state().device; }
std::mutex& Generator::mutex() const { return state().users_mutex; }

Generator Generator::clone() const {
  Generator twin(device());
  twin.set_state(get_state());
  return twin;
}

uint64_t Generator::current_seed() const {
  const std::lock_guard lock(state().mutex);
  return state_->seed;
}

void Generator::set_current_seed(uint64_t seed) const {
  const std::lock_guard lock(state().mutex);
  state_->seed = seed;
  state_->twister = Twister(seed);
  state_->philox_offset = 0;
}

uint64_t Generator::seed() const {
  const uint64_t fresh = unpredictable_seed();
  set_current_seed(fresh);
  return fresh;
}

Tensor Generator::get_state() const {
  const std::lock_guard lock(state().mutex);
  if (state_->device.is_cuda()) return to_bytes(PhiloxPosition{state_->seed, state_->philox_offset});
  const Twister& twister = state_->twister;
  SavedTwister saved{.seed = state_->seed,
                     .left = static_cast<int32_t>(Twister::kWords + 1 - twister.used),
                     .seeded = 1,
                     .next = static_cast<uint64_t>(twister.used),
                     .spare_normal = twister.spare_normal.value_or(0),
                     .has_spare_normal = twister.spare_normal ? 1 : 0};
  std::copy_n(twister.words, Twister::kWords, saved.words);
  return to_bytes(saved);
}

void Generator::set_state(const Tensor& bytes) const {
  const std::lock_guard lock(state().mutex);
  if (state_->device.is_cuda()) {
    const auto saved = from_bytes<PhiloxPosition>(bytes);
    state_->seed = saved.seed;
    state_->philox_offset = saved.offset;
    return;
  }
  const auto saved = from_bytes<SavedTwister>(bytes);
  WICK_CHECK(saved.seeded == 1 && saved.left >= 1 && saved.left <= Twister::kWords,
             "set_state: these bytes are not the state of a generator");
  state_->seed = saved.seed;
  Twister& twister = state_->twister;
  std::copy_n(saved.words, Twister::kWords, twister.words);
  twister.used = Twister::kWords + 1 - saved.left;
  twister.spare_normal = saved.has_spare_normal != 0 ? std::optional(saved.spare_normal) : std::nullopt;
}

const Generator& default_generator(Device device) {
  if (device.is_cuda()) return CudaGenerators::instance().of(device.has_index() ? device : Device(kCUDA, 0));
  WICK_CHECK(device.is_cpu(), "there is no generator for the device ", device);
  return per_process([] { return Generator(kCPU, unpredictable_seed()); });
}

void manual_seed(uint64_t seed) {
  default_generator(kCPU).set_current_seed(seed);
  cuda::manual_seed_all(seed);
}

void cuda::manual_seed_all(uint64_t seed) { CudaGenerators::instance().seed_all(seed); }

}  // namespace wick
