// Launches the kernels that keep what a mask picks.
#include "cuda/compact.h"

#include "cuda/kernels/compact.h"
#include "cuda/launch.h"
#include "cuda/plan.h"

namespace wick::cuda {
namespace {

static_assert(kMaskThreads * kFlagsPerThread == CountedMask::kBlock && kMaxMaskRank == kMaxDim);

MaskArguments arguments_for(const CountedMask& mask) { return {mask.flags, mask.numel, mask.blocks(), mask.starts}; }
Grid grid_over(const CountedMask& mask) { return {mask.blocks(), kMaskThreads}; }

}  // namespace

void count_flags(Device device, const CountedMask& mask) {
  launch(device, {"compact.cuh", "count_flags"}, {}, grid_over(mask), arguments_for(mask));
  launch(device, {"compact.cuh", "accumulate_flags"}, {}, {1, mask.blocks() > 1024 ? 1024 : 256}, arguments_for(mask));
}

void compact(Device device, std::byte* to, const Array& source, const CountedMask& mask) {
  launch(device, {"compact.cuh", "compact"}, {dtype_of_size(source.itemsize())}, grid_over(mask),
         CompactArguments{arguments_for(mask), to, source.data});
}

void list_flags(Device device, int64_t* to, IntArrayRef sizes, const CountedMask& mask) {
  ListArguments arguments{arguments_for(mask), to, static_cast<int>(sizes.size())};
  for (size_t d = 0; d < sizes.size(); ++d) arguments.sizes[d] = Divisor(sizes[d]);
  launch(device, {"compact.cuh", "list_flags"}, {mask.numel <= kMaxNarrowIndex ? kInt : kLong}, grid_over(mask),
         arguments);
}

}  // namespace wick::cuda
