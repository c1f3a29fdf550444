// Converting runs of elements from one dtype to another.
#pragma once

#include <wick/base/scalar_type.h>

namespace wick::cpu {

// Gives what `convert` gives for each element. The runs must not overlap.
using CastLoop = void (*)(void* to, const void* from, int64_t count);
CastLoop cast_loop(ScalarType to, ScalarType from);

}  // namespace wick::cpu
