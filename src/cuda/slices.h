// Scans, softmax and the norms, for the dtypes of cpu/slices.h. All but a long scan take one launch.
#pragma once

#include <wick/core/device.h>

#include "iter/slices.h"

namespace wick::cuda {

void scan(Device device, const Slices& slices, Scan kind);
void softmax(Device device, const Slices& slices, bool logarithmic);
void normalize_rows(Device device, const Slices& slices, const RowNorm& norm);
void normalize_channels(Device device, const Slices& slices, const ChannelNorm& norm);

}  // namespace wick::cuda
