// The arguments of the kernels in reduce.cuh.
#pragma once

#include "cuda/kernels/team.h"
#include "cuda/kernels/walk.h"

namespace wick::cuda {

// What one load of several neighbours holds.
enum class Loads : uint8_t {
  along_line,     // Elements of one output, all of which are contiguous. They may start and end anywhere.
  along_walk,     // Elements of one output.
  across_outputs  // One element of each of several outputs.
};

struct ReduceArguments {
  const char* input;
  char* results[2];  // Either may be null.
  char* partials;    // If each output is shared among the grid's y: the states, by block and then by output.
  int64_t outputs, length, splits;
  double parameter;
  bool takes_root;
  Teams teams;
  Walk<2> kept;  // The input, in bytes, and the results, in elements.
  Walk<1> reduced;
};

}  // namespace wick::cuda
