// Attention in one pass over the keys, in memory that does not grow with their square.
#pragma once

#include "iter/attention.h"

namespace wick::cpu {

void attention(const Attention& attention);

}  // namespace wick::cpu
