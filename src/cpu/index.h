// Gathering and scattering.
#pragma once

#include "iter/index_plan.h"

namespace wick::cpu {

// Writes to one element happen in the order of the loop, whatever the number of threads. Throws at a bad index.
void run_indexed(IndexPlan& plan);

}  // namespace wick::cpu
