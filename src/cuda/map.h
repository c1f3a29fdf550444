// The one launcher of element-wise kernels.
#pragma once

#include "cuda/launch.h"
#include "iter/loop_plan.h"

namespace wick::cuda {

// Operand 0 of the plan becomes `function` of the others, computed in `compute`. Bit k of `immediates` is set if
// operand k is one value in host memory. `file` is map.cuh, or one that includes it and defines the function.
void map(Device device, const char* file, const char* function, ScalarType compute, LoopPlan& plan,
         unsigned immediates);

}  // namespace wick::cuda
