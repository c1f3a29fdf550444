// The arguments of the kernels in scan.cuh and normalize.cuh. iter/slices.h says what the sizes mean.
#pragma once

#include "cuda/kernels/team.h"
#include "cuda/kernels/walk.h"

namespace wick::cuda {

struct SliceArguments {
  void* result;
  const void* input;
  int64_t slices, length;
  Divisor inner;
  Teams teams;
};

// Each team takes one chunk of a slice, and `slices` counts those.
struct ScanArguments : SliceArguments {
  int64_t chunk_length;
  Divisor chunks;
  const void* totals;  // Of sizes [outer, chunks, inner]: the running totals at the ends of the chunks. May be null.
};

struct RowNormArguments : SliceArguments {
  const void *weight, *bias;
  double eps;
  bool centers;
};

struct ChannelNormArguments {
  void* result;
  const void *input, *mean, *variance, *weight, *bias;
  double eps;
  int64_t tasks, outer, groups;
  Divisor across;  // Loads in a plane, or in a pixel.
  Divisor channels, group_size, outer_per_moments;
};

}  // namespace wick::cuda
