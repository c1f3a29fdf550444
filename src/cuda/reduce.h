// Reductions over any dimensions and strides.
#pragma once

#include <wick/core/device.h>

#include "iter/reduction_plan.h"

namespace wick::cuda {

void reduce(Device device, const ReductionPlan& plan, const ReductionCall& call);

}  // namespace wick::cuda
