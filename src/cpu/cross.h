// Cross products of many vectors.
#pragma once

#include "iter/loop_plan.h"

namespace wick::cpu {

// The operands are the first components of the results and of the two factors, all Float, Double or Long. For each,
// `steps` counts the elements from one component to the next.
void cross(const LoopPlan& plan, const int64_t* steps);

}  // namespace wick::cpu
