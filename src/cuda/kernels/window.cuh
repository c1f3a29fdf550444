// Walking the taps of a window, in a kernel's own width of integers.
#pragma once

#include "cuda/kernels/kernel.cuh"
#include "cuda/kernels/walk.h"
#include "iter/window.h"

namespace wick::cuda {

// Leaves in `number` what is beyond the sizes.
template <class Index>
void peel_coordinates(Index& number, const Divisor (&sizes)[kAxes], Index (&coordinates)[kAxes]) {
#pragma unroll
  for (int d = kAxes - 1; d >= 0; --d) coordinates[d] = sizes[d].peel(number);
}

template <class Index>
bool is_below(Index position, int64_t size) {
  return static_cast<Wrapping<Index>>(position) < static_cast<Wrapping<Index>>(size);
}

// Calls visit(tap, position) for each tap along an axis that joins this output to some input.
template <bool kTransposed, class Index, class Visit>
void for_each_tap(const Axis& axis, Index out, Visit visit) {
  const auto stride = static_cast<Index>(axis.stride), dilation = static_cast<Index>(axis.dilation),
             padding = static_cast<Index>(axis.padding);
  for (Index tap = 0; tap < static_cast<Index>(axis.kernel); ++tap) {
    if constexpr (kTransposed) {
      const Index reach = out + padding - tap * dilation;
      if (reach >= 0 && reach % stride == 0 && is_below(reach / stride, axis.output)) visit(tap, reach / stride);
    } else {
      const Index position = out * stride - padding + tap * dilation;
      if (is_below(position, axis.input)) visit(tap, position);
    }
  }
}

}  // namespace wick::cuda
