// Sorting, selecting and searching.
#pragma once

#include "iter/sort_plan.h"

namespace wick::cpu {

void sort_rows(const SortPlan& plan);
void search_rows(const SearchPlan& plan);

}  // namespace wick::cpu
