// Drawing from Philox.
#pragma once

#include "core/generator_state.h"
#include "iter/array.h"
#include "iter/distribution.h"

namespace wick::cuda {

// Fills a dense array of a real dtype, in memory order.
void draw(Device device, GeneratorState& generator, const Array& target, const Distribution& distribution);

}  // namespace wick::cuda
