// Drawing from the Mersenne Twister, in PyTorch's order. The numbers do not depend on the thread count.
#pragma once

#include "core/generator_state.h"
#include "iter/array.h"
#include "iter/distribution.h"

namespace wick::cpu {

// Fills a dense array of a real dtype, in memory order.
void draw(GeneratorState& generator, const Array& target, const Distribution& distribution);

// Writes 0 to count - 1 in a random order.
void draw_permutation(GeneratorState& generator, int64_t* to, int64_t count);

}  // namespace wick::cpu
