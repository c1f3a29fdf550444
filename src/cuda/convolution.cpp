// Choosing between cuDNN and wick's own kernels. Those take small problems, where a call into cuDNN costs more than
// the arithmetic and its tiles leave most of the device idle, and whatever cuDNN cannot do.
#include "cuda/convolution.h"

#include <wick/context.h>

#include "cuda/kernels/convolution.h"
#include "cuda/launch.h"
#include "cuda/memory.h"
#include "cuda/plan.h"

namespace wick::cuda {
namespace {

// The most multiplications that are left to wick's kernels, when cuDNN could use tensor cores and when it could not.
constexpr double kSmallForTensorCores = 1.5e8, kSmallForPlainCores = 1e9;
constexpr double kSmallForDirect = 2e7;
// With fewer, most of a tile would be wasted.
constexpr int64_t kLeastTiledOutputs = 8;
constexpr int64_t kLeastSliceDepth = 4 * kTileDepth;

ConvolutionArguments arguments_for(const Convolution& c) {
  const Window& window = c.window;
  const auto side = c.transposed ? &Axis::input : &Axis::output;
  ConvolutionArguments a{.window = window, .output = c.output, .input = c.input, .weight = c.weight, .bias = c.bias};
  for (int d = 0; d < kAxes; ++d) {
    a.output_sizes[d] = Divisor(window.axes[d].*side);
    a.kernel_sizes[d] = Divisor(window.axes[d].kernel);
  }
  a.output_pixels = Divisor(c.transposed ? window.input_pixels() : window.output_pixels());
  a.input_pixels = c.transposed ? window.output_pixels() : window.input_pixels();
  a.output_channels = Divisor(c.output_channels());
  a.group_inputs = Divisor(c.group_inputs);
  a.group_outputs = Divisor(c.group_outputs);
  a.taps = Divisor(window.taps());
  a.batch = c.batch;
  a.groups = c.groups;
  a.count = c.batch * c.output_channels() * a.output_pixels.value;
  a.channels_last = c.channels_last;
  return a;
}

// Whether every offset, and every coordinate within the padding, fits in 32 bits.
bool is_narrow(const Convolution& c, const ConvolutionArguments& a) {
  int64_t largest = std::max(
      {a.count, c.batch * c.input_channels() * a.input_pixels, c.output_channels() * c.group_inputs * a.taps.value});
  for (const Axis& axis : c.window.axes) largest = std::max(largest, axis.input + 2 * axis.padding);
  return largest <= kMaxNarrowIndex;
}

// A product with few tiles is cut along its depth too, until every multiprocessor has work. A second kernel then adds
// the slices, always in the same order.
void convolve_by_tiles(Device device, const Convolution& c, ConvolutionArguments a, ScalarType index) {
  const int64_t depth = c.group_inputs * a.taps.value;
  const int64_t tiles =
      c.groups * ceil_div(c.group_outputs, kTileSide) * ceil_div(c.batch * a.output_pixels.value, kTileSide);
  const int64_t multiprocessors = device_properties(device.index()).multiprocessors;
  const int64_t wanted = std::clamp<int64_t>(2 * multiprocessors / tiles, 1, ceil_div(depth, kLeastSliceDepth));
  a.slice_depth = round_up(ceil_div(depth, wanted), kTileDepth);
  a.slices = ceil_div(depth, a.slice_depth);
  const auto launch_tiles = [&] {
    launch(device, {"convolution.cuh", "convolve_tiles"}, {c.dtype, index}, {{tiles, a.slices}, kTileThreads}, a);
  };
  if (a.slices == 1) return launch_tiles();
  const DeviceScratch<std::byte> sums(device,
                                      a.slices * a.count * static_cast<int64_t>(elementSize(toOpMathType(c.dtype))));
  a.sums = sums.data();
  launch_tiles();
  launch(device, {"convolution.cuh", "add_slices"}, {c.dtype, index}, grid_for(a.count), a);
}

}  // namespace

void convolve(Device device, const Convolution& c) {
  const ConvolutionArguments a = arguments_for(c);
  const ScalarType index = is_narrow(c, a) ? kInt : kLong;
  const bool is_tiled = !c.transposed && c.group_outputs >= kLeastTiledOutputs;
  const bool allows_tf32 = globalContext().allowTF32CuDNN();
  const double multiplications = static_cast<double>(a.count) * static_cast<double>(c.group_inputs * a.taps.value);
  const double small = !is_tiled                           ? kSmallForDirect
                       : c.dtype == kFloat && !allows_tf32 ? kSmallForPlainCores
                                                           : kSmallForTensorCores;
  // cuDNN's depthwise kernels are fast only for channels-last.
  const bool is_planar_depthwise = !is_tiled && !c.transposed && c.group_inputs == 1 && !c.channels_last;
  if (multiplications > small && index == kInt && !is_planar_depthwise && convolve_by_cudnn(device, c, allows_tf32)) {
    if (c.bias != nullptr) launch(device, {"convolution.cuh", "add_bias"}, {c.dtype, index}, grid_for(a.count), a);
  } else if (is_tiled) {
    convolve_by_tiles(device, c, a, index);
  } else {
    launch(device, {"convolution.cuh", "convolve_directly"}, {c.dtype, index, c.transposed}, grid_for(a.count), a);
  }
}

}  // namespace wick::cuda
