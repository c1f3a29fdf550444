// What this build and this machine offer.
#pragma once

#include <wick/base/macros.h>

#include <string>

namespace wick {

// "AVX512", "AVX2" or "DEFAULT": the instruction set that the CPU kernels use.
WICK_API std::string get_cpu_capability();

}  // namespace wick
