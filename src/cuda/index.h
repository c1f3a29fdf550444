// Gathering and scattering.
#pragma once

#include <wick/core/device.h>

#include "iter/index_plan.h"

namespace wick::cuda {

// Writes to one element happen in any order. A bad index is reported as a fault.
void run_indexed(Device device, IndexPlan& plan);

}  // namespace wick::cuda
