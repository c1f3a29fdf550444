// Launches the kernel that draws random numbers.
#include "cuda/random.h"

#include <utility>

#include "cuda/kernels/random.h"
#include "cuda/launch.h"

namespace wick::cuda {
namespace {

// Each call gets an offset of its own. PyTorch accepts only multiples of 4 in a saved state.
PhiloxPosition reserve(GeneratorState& generator) {
  const std::lock_guard lock(generator.mutex);
  return {generator.seed, std::exchange(generator.philox_offset, generator.philox_offset + 4)};
}

}  // namespace

void draw(Device device, GeneratorState& generator, const Array& target, const Distribution& distribution) {
  constexpr const char* kLaws[] = {"Uniform", "Normal", "Exponential", "Bernoulli", "Integers", "Integers"};
  const bool wide = target.dtype == kDouble || distribution.kind >= Distribution::Kind::integers;
  const auto [seed, offset] = reserve(generator);
  launch(device, {"random.cuh", "draw"}, {kLaws[static_cast<int>(distribution.kind)], target.dtype, wide},
         grid_for(ceil_div(target.numel(), draws_per_thread(wide))),
         DrawArguments{target.data, target.numel(), seed, offset, distribution.a, distribution.b, distribution.low,
                       distribution.range});
}

}  // namespace wick::cuda
