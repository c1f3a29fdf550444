// Choosing a route for a convolution, and putting it as matrix products. The route follows from the shapes alone.
#include "cpu/convolution.h"

#include <wick/base/parallel.h>

#include <cstring>
#include <numeric>

#include "core/host_memory.h"
#include "cpu/copy.h"
#include "cpu/patches.h"
#include "cpu/sliding.h"
#include "cpu/winograd.h"

namespace wick::cpu {
namespace {

// As many images are staged at once as fit in this, so that they are still in the cache when they are multiplied.
constexpr int64_t kStagedBytes = 4 << 20;
constexpr int64_t kGrainBytes = 16 << 10;

// For each image and group: [output channels, pixels] = weight * patches.
Product weight_times_patches(const Convolution& c) {
  const int64_t pixels = c.window.output_pixels(), depth = c.group_inputs * c.window.taps(), rows = c.group_outputs;
  return {.rows = rows,
          .columns = pixels,
          .depth = depth,
          .batches = c.batch,
          .groups = c.groups,
          .result = {c.output, c.dtype, pixels, 1, c.output_channels() * pixels, rows * pixels},
          .a = {c.weight, c.dtype, depth, 1, 0, rows * depth},
          .b = {c.input, c.dtype, pixels, 1, c.groups * depth * pixels, depth * pixels},
          .addend = {c.bias, c.dtype, 1, 0, 0, rows}};
}

void convolve_contiguous(const Convolution& c) {
  const Window& window = c.window;
  if (window.is_identity()) return gemm(weight_times_patches(c));

  const Staging staging(window, {window.depth().output, window.height().output, window.width().output});
  const ScalarType staged_dtype = toOpMathType(c.dtype);
  const auto itemsize = static_cast<int64_t>(elementSize(staged_dtype));
  const int64_t plane_bytes = staging.size() * itemsize, image_bytes = checked_mul(plane_bytes, c.input_channels());
  const int64_t at_once = std::clamp<int64_t>(kStagedBytes / image_bytes, 1, c.batch),
                margin = kStagingMargin * itemsize;
  const Scratch<std::byte> buffer(at_once * image_bytes + 2 * margin);
  std::byte* planes = buffer.data() + margin;
  const StagedImages staged{c, staging, planes};
  const auto write = [&](const OperandBlock& block) { write_patch_columns(staged, block); };

  for (int64_t image = 0; image < c.batch; image += at_once) {
    Product product = weight_times_patches(c);
    product.batches = std::min(at_once, c.batch - image);
    product.result.data += image * product.result.batch_stride * c.itemsize();
    parallel_for(0, product.batches * c.input_channels(), kGrainBytes / plane_bytes, [&](int64_t first, int64_t last) {
      for (int64_t plane = first; plane < last; ++plane) {
        std::byte* to = planes + plane * plane_bytes;
        if (image == 0 && staging.has_padding()) std::memset(to, 0, static_cast<size_t>(plane_bytes));
        staging.stage(to, c.input + (image * c.input_channels() + plane) * window.input_pixels() * c.itemsize(),
                      c.dtype);
      }
    });
    // With one tap, what was staged is already the matrix of patches.
    product.b.data = planes;
    product.b.dtype = staged_dtype;
    window.taps() == 1 ? gemm(product) : gemm(product, {.b = OperandSource::from(write)});
  }
}

// For each group: [pixels of the whole batch, output channels] = patches * transposed weight.
void convolve_channels_last(const Convolution& c) {
  const int64_t depth = c.group_inputs * c.window.taps(), columns = c.group_outputs;
  const Product product{.rows = c.batch * c.window.output_pixels(),
                        .columns = columns,
                        .depth = depth,
                        .groups = c.groups,
                        .result = {c.output, c.dtype, c.output_channels(), 1, 0, columns},
                        .a = {c.input, c.dtype, c.input_channels(), 1, 0, c.group_inputs},
                        .b = {c.weight, c.dtype, 1, depth, 0, columns * depth},
                        .addend = {c.bias, c.dtype, 0, 1, 0, columns}};
  const auto write = [&](const OperandBlock& block) { write_patch_rows(c, block); };
  c.window.is_identity() ? gemm(product) : gemm(product, {.a = OperandSource::from(write)});
}

// The strides of [outer, channels, depth, height, width] in either format.
using Dims = std::array<int64_t, 5>;
Dims strides_of(const Dims& sizes, bool channels_last) {
  const int64_t pixel = channels_last ? sizes[1] : 1, row = sizes[4] * pixel, slice = sizes[3] * row;
  return {sizes[1] * sizes[2] * sizes[3] * sizes[4], channels_last ? 1 : sizes[2] * slice, slice, row, pixel};
}

void copy_array(const Array& to, const Array& from) {
  LoopPlan plan(to.sizes, {to, from});
  copy(plan);
}

// Gathering patches pays only if each then serves several output channels.
bool is_narrow(const Convolution& c) {
  if (c.group_inputs == 1) return c.groups > 1 || c.group_outputs == 1;
  return c.group_outputs <= 4 && c.window.taps() > 1 && c.window.width().output >= 4;
}

// A narrow group cannot fill a vector across its channels, so channels-last arrays are transposed there and back.
void convolve_narrow(const Convolution& c) {
  if (!c.channels_last || c.group_inputs * c.group_outputs == 1) return convolve_directly(c);
  const Dims input_sizes{c.batch, c.input_channels(), 1, 1, c.window.input_pixels()};
  const Dims weight_sizes{c.output_channels(), c.group_inputs, 1, 1, c.window.taps()};
  const Dims output_sizes{c.batch, c.output_channels(), 1, 1, c.window.output_pixels()};
  const auto bytes = [&](const Dims& sizes) { return multiply_integers(sizes) * c.itemsize(); };
  const auto transpose = [&](std::byte* to, std::byte* from, const Dims& sizes, bool to_channels_last) {
    copy_array({to, c.dtype, sizes, strides_of(sizes, to_channels_last)},
               {from, c.dtype, sizes, strides_of(sizes, !to_channels_last)});
  };
  const Scratch<std::byte> input(bytes(input_sizes)), weight(bytes(weight_sizes)), output(bytes(output_sizes));
  Convolution contiguous = c;
  contiguous.channels_last = false;
  contiguous.input = input.data();
  contiguous.weight = weight.data();
  contiguous.output = output.data();
  transpose(contiguous.input, c.input, input_sizes, false);
  transpose(contiguous.weight, c.weight, weight_sizes, false);
  convolve_directly(contiguous);
  transpose(c.output, contiguous.output, output_sizes, true);
}

void convolve_forward(const Convolution& c) {
  if (is_narrow(c)) return convolve_narrow(c);
  if (suits_winograd(c) && convolve_winograd(c)) return;
  // Images of one pixel are in both formats, and as channels-last the whole batch is one product.
  const bool one_pixel = c.window.is_identity() && c.window.input_pixels() == 1;
  c.channels_last || one_pixel ? convolve_channels_last(c) : convolve_contiguous(c);
}

// Along one axis of a transposed convolution, the outputs `first`, `first + stride` and so on all meet the same taps,
// so they are an ordinary convolution with those taps reversed. No zero is ever multiplied in between.
struct Phase {
  Phase(const Axis& transposed, int64_t first) {
    const int64_t common = std::gcd(transposed.stride, transposed.dilation);
    tap_step = transposed.stride / common;
    const auto reach = [&](int64_t tap) { return first + transposed.padding - tap * transposed.dilation; };
    last_tap = transposed.kernel - 1;
    while (last_tap >= 0 && reach(last_tap) % transposed.stride != 0) --last_tap;
    axis = {.input = transposed.output,
            .output = ceil_div(transposed.input - first, transposed.stride),
            .kernel = last_tap < 0 ? 0 : last_tap / tap_step + 1,
            .dilation = transposed.dilation / common,
            .padding = -reach(last_tap) / transposed.stride};
  }

  Axis axis;
  int64_t last_tap, tap_step;
};

// The weight of a transposed convolution as [groups * outputs, inputs, kernel...], with the inputs innermost, so that a
// phase can take its taps in whole cache lines.
class TurnedWeight {
 public:
  explicit TurnedWeight(const Convolution& c)
      : c_(c),
        sizes_{c.output_channels(), c.group_inputs, c.window.depth().kernel, c.window.height().kernel,
               c.window.width().kernel},
        memory_(multiply_integers(sizes_) * c.itemsize()) {
    const int64_t inputs = c.group_inputs, outputs = c.group_outputs, taps = c.window.taps(), filter = outputs * taps;
    const int64_t sizes[] = {c.groups, outputs, taps, inputs};
    copy_array({memory_.data(), c.dtype, sizes, {filter * inputs, taps * inputs, inputs, 1}},
               {c.weight,
                c.dtype,
                sizes,
                {filter * inputs, c.channels_last ? 1 : taps, c.channels_last ? outputs : 1, filter}});
  }

  void gather(const Phase (&phases)[kAxes], std::byte* to) const {
    Dims sizes = sizes_, strides = strides_of(sizes_, true);
    std::byte* from = memory_.data();
    for (int d = 0; d < kAxes; ++d) {
      from += phases[d].last_tap * strides[2 + d] * c_.itemsize();
      strides[2 + d] *= -phases[d].tap_step;
      sizes[2 + d] = phases[d].axis.kernel;
    }
    copy_array({to, c_.dtype, sizes, strides_of(sizes, c_.channels_last)}, {from, c_.dtype, sizes, strides});
  }

 private:
  const Convolution& c_;
  Dims sizes_;
  Scratch<std::byte> memory_;
};

void convolve_phase(const Convolution& whole, const TurnedWeight& turned, const Coordinates& first) {
  const Window& window = whole.window;
  const Phase phases[] = {{window.depth(), first[0]}, {window.height(), first[1]}, {window.width(), first[2]}};
  Convolution part = whole;
  part.transposed = false;
  part.window = {{phases[0].axis, phases[1].axis, phases[2].axis}};

  const Dims sizes{whole.batch, whole.output_channels(), phases[0].axis.output, phases[1].axis.output,
                   phases[2].axis.output};
  Dims strides =
      strides_of({1, sizes[1], window.depth().input, window.height().input, window.width().input}, whole.channels_last);
  Array target{whole.output, whole.dtype, sizes, strides};
  for (int d = 0; d < kAxes; ++d) {
    target.data += first[d] * strides[2 + d] * whole.itemsize();
    strides[2 + d] *= window.axes[d].stride;
  }
  if (part.window.taps() == 0) {
    return whole.bias == nullptr ? fill(target, 0)
                                 : copy_array(target, {whole.bias, whole.dtype, sizes, {0, 1, 0, 0, 0}});
  }

  const bool is_only_phase = part.window.output_pixels() == window.input_pixels();
  const Scratch<std::byte> weight(sizes[1] * whole.group_inputs * part.window.taps() * whole.itemsize());
  const Scratch<std::byte> result(is_only_phase ? 0 : target.numel() * whole.itemsize());
  part.weight = weight.data();
  turned.gather(phases, part.weight);
  if (is_only_phase) return convolve_forward(part);
  part.output = result.data();
  convolve_forward(part);
  copy_array(target, {part.output, whole.dtype, sizes, strides_of(sizes, whole.channels_last)});
}

}  // namespace

void convolve(const Convolution& convolution) {
  if (!convolution.transposed) return convolve_forward(convolution);
  const TurnedWeight turned(convolution);
  const auto phases = [&](int d) {
    return std::min(convolution.window.axes[d].stride, convolution.window.axes[d].input);
  };
  for (int64_t z = 0; z < phases(0); ++z) {
    for (int64_t y = 0; y < phases(1); ++y) {
      for (int64_t x = 0; x < phases(2); ++x) convolve_phase(convolution, turned, {z, y, x});
    }
  }
}

}  // namespace wick::cpu
