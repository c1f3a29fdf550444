// Copying, filling and joining on one device. Each does what its namesake in cpu/copy.h does.
#pragma once

#include <wick/base/scalar.h>
#include <wick/core/device.h>

#include "iter/loop_plan.h"
#include "iter/piece.h"

namespace wick::cuda {

void copy(Device device, LoopPlan& plan);
void fill(Device device, const Array& target, const Scalar& value);
void iota(Device device, const Array& target, int64_t start, int64_t step);
void concatenate(Device device, std::byte* to, ArrayRef<Piece> pieces, int64_t rows);

}  // namespace wick::cuda
