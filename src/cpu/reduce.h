// Reductions over any dimensions and strides.
#pragma once

#include "iter/reduction_plan.h"

namespace wick::cpu {

// The order of operations follows from the plan alone, so no bit of a result depends on the number of threads.
void reduce(ReductionPlan& plan, const ReductionCall& call);

}  // namespace wick::cpu
