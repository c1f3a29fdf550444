// The vector loops of one reducer and dtype, from which reduce.cpp builds every reduction.
#pragma once

#include "iter/reduction_plan.h"

namespace wick::cpu {

// The states of a run of outputs, field by field. Loops work in whole vectors, so one more fits after the last.
struct alignas(64) States {
  static constexpr int64_t kBytes = 8192;
  std::byte bytes[kBytes + 64];
};

// Rows of contiguous elements.
struct Patch {
  const std::byte* data;
  int64_t row_bytes, rows, columns;
  int64_t position;  // Of the first element, along the direction that is reduced.
};

struct ReduceLoops {
  ScalarType input;  // What they read.
  ScalarType field;  // What the states and results hold.
  int fields;
  int64_t capacity;  // Of a States.
  int64_t lanes;     // Elements that fold_rows takes in one step.

  // Sets one state from each row.
  void (*fold_rows)(const ReductionCall& call, std::byte* states, const Patch& patch);
  // Takes each column into a state that has had `seen` steps.
  void (*fold_columns)(const ReductionCall& call, std::byte* states, const Patch& patch, int seen);
  void (*merge)(const ReductionCall& call, std::byte* states, const std::byte* others, int64_t count);
  // Writes the results that are not null. Returns whether all states stayed in range.
  bool (*finish)(const ReductionCall& call, const std::byte* states, std::byte* const* results, int64_t count);
};

// Positions are held in the compute dtype, which the caller chooses wide enough.
const ReduceLoops& reduce_loops(ReducerId reducer, ScalarType compute, ScalarType input);

}  // namespace wick::cpu
