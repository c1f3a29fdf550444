// Scans, softmax and the norms.
#pragma once

#include "iter/slices.h"

namespace wick::cpu {

// For Long, Float and Double. Floats are accumulated as doubles.
void scan(const Slices& slices, Scan kind);

// The rest are for floating dtypes.
void softmax(const Slices& slices, bool logarithmic);
void normalize_rows(const Slices& slices, const RowNorm& norm);
void normalize_channels(const Slices& slices, const ChannelNorm& norm);
// The same for a sample's groups, which it measures as it goes. It writes the moments, in the dtype of the arithmetic.
void normalize_groups(const Slices& slices, const ChannelNorm& norm, void* means, void* variances);

}  // namespace wick::cpu
