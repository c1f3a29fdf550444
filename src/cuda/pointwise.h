// Running a formula over operands of any strides and dtypes.
#pragma once

#include <wick/core/device.h>

#include "iter/loop_plan.h"
#include "iter/pointwise_call.h"

namespace wick::cuda {

void pointwise(Device device, const PointwiseCall& call, LoopPlan& plan);

}  // namespace wick::cuda
