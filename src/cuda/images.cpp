// Launching the kernels that pool and resize.
#include "cuda/images.h"

#include "cuda/kernels/images.h"
#include "cuda/launch.h"
#include "cuda/plan.h"

namespace wick::cuda {
namespace {

ImageArguments arguments_for(const Images& images) {
  ImageArguments a{
      .window = images.window, .output = images.output, .input = images.input, .inner = Divisor(images.inner)};
  for (int d = 0; d < kAxes; ++d) a.output_sizes[d] = Divisor(images.window.axes[d].output);
  a.count = images.planes * images.window.output_pixels() * images.inner;
  return a;
}

// Int if every offset, and every coordinate that a window reaches, fits.
ScalarType index_dtype(const Images& images) {
  const Window& window = images.window;
  int64_t largest = images.planes * std::max(window.input_pixels(), window.output_pixels()) * images.inner;
  for (const Axis& axis : window.axes) largest = std::max(largest, axis.input + axis.padding + axis.extent());
  return largest <= kMaxNarrowIndex ? kInt : kLong;
}

}  // namespace

void max_pool(Device device, const Images& images, int64_t* indices) {
  ImageArguments a = arguments_for(images);
  a.indices = indices;
  launch(device, {"images.cuh", "max_pool"}, {images.dtype, index_dtype(images)}, grid_for(a.count), a);
}

void average_pool(Device device, const Images& images, const Averaging& averaging) {
  ImageArguments a = arguments_for(images);
  a.averaging = averaging;
  const ScalarType sum =
      images.dtype != kLong && averaging.has_large_boxes(images.window) ? kDouble : toOpMathType(images.dtype);
  launch(device, {"images.cuh", "average_pool"}, {images.dtype, index_dtype(images), sum}, grid_for(a.count), a);
}

void resize(Device device, const Images& images, const Resizing& resizing) {
  ImageArguments a = arguments_for(images);
  a.resizing = resizing;
  launch(device, {"images.cuh", "resize"}, {images.dtype, index_dtype(images)}, grid_for(a.count), a);
}

}  // namespace wick::cuda
