// Stands in for this folder in a build without oneDNN.
#include "onednn/onednn.h"

namespace wick::onednn {

void require() { WICK_THROW(NotImplementedError, "the mkldnn layout needs oneDNN, which this build of wick lacks"); }

std::shared_ptr<const ConvolutionPrimitive> find_convolution(const Convolution&, bool, int64_t) { return nullptr; }

}  // namespace wick::onednn
