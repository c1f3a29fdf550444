// Sorting, selecting and searching.
#pragma once

#include <wick/core/device.h>

#include "iter/sort_plan.h"

namespace wick::cuda {

void sort_rows(Device device, const SortPlan& plan);
void search_rows(Device device, const SearchPlan& plan);

}  // namespace wick::cuda
