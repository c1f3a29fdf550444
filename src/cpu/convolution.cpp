// Choosing a route for a convolution, and putting it as matrix products or as layers. The route follows from the shapes
// alone.
#include "cpu/convolution.h"

#include <wick/base/parallel.h>

#include <cstring>
#include <numeric>
#include <optional>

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
constexpr int64_t kNarrowOutputs = 4;  // So few in a group would leave most of a vector empty.

// For each image and group: [output channels, pixels] = weight * patches, if all are contiguous.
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

// For a window of one tap that neither pads nor skips, in any format, and transposed or not.
void multiply_pixels(const Convolution& c) {
  Product product = weight_times_patches(c);
  if (c.transposed) product.a = {c.weight, c.dtype, 1, c.group_outputs, 0, product.a.group_stride};
  // Images of one pixel are in both formats, and as channels-last the whole batch is one product.
  if (!c.channels_last && product.columns > 1) return gemm(product);
  product.columns *= std::exchange(product.batches, 1);
  product.result = {c.output, c.dtype, 1, c.output_channels(), 0, c.group_outputs};
  product.b = {c.input, c.dtype, 1, c.input_channels(), 0, c.group_inputs};
  gemm(product.transposed());
}

void multiply_patches(const Convolution& c) {
  const Window& window = c.window;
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

Dims strides_of(const Dims& sizes, bool channels_last) {
  const int64_t pixel = channels_last ? sizes[1] : 1, row = sizes[4] * pixel, slice = sizes[3] * row;
  return {sizes[1] * sizes[2] * sizes[3] * sizes[4], channels_last ? 1 : sizes[2] * slice, slice, row, pixel};
}

Dims sizes_of(const Window& window, int64_t outer, int64_t channels, int64_t Axis::*size) {
  return {outer, channels, window.depth().*size, window.height().*size, window.width().*size};
}

Dims input_sizes(const Convolution& c) {
  return sizes_of(c.window, c.batch, c.input_channels(), c.transposed ? &Axis::output : &Axis::input);
}
Dims output_sizes(const Convolution& c) {
  return sizes_of(c.window, c.batch, c.output_channels(), c.transposed ? &Axis::input : &Axis::output);
}
StridedImages input_of(const Convolution& c) { return {c.input, c.dtype, strides_of(input_sizes(c), c.channels_last)}; }
StridedImages output_of(const Convolution& c) {
  return {c.output, c.dtype, strides_of(output_sizes(c), c.channels_last)};
}

void copy_array(const Array& to, const Array& from) {
  LoopPlan plan(to.sizes, {to, from});
  copy(plan);
}

// Gathering patches pays only if each then serves several output channels.
bool is_narrow(const Convolution& c) {
  if (c.group_inputs == 1) return c.groups > 1 || c.group_outputs == 1;
  return c.group_outputs <= kNarrowOutputs && c.window.taps() > 1 && c.window.width().output >= 4;
}

// With vectors along the rows of images.
void convolve_contiguous(const Convolution& c) { is_narrow(c) ? convolve_directly(c) : multiply_patches(c); }

// For channels-last arrays that cannot be a layer.
void convolve_as_contiguous(const Convolution& c) {
  const Dims weight_sizes = sizes_of(c.window, c.output_channels(), c.group_inputs, &Axis::kernel);
  const auto bytes = [&](const Dims& sizes) { return multiply_integers(sizes) * c.itemsize(); };
  const auto transpose = [&](std::byte* to, std::byte* from, const Dims& sizes, bool to_channels_last) {
    copy_array({to, c.dtype, sizes, strides_of(sizes, to_channels_last)},
               {from, c.dtype, sizes, strides_of(sizes, !to_channels_last)});
  };
  const Scratch<std::byte> input(bytes(input_sizes(c))), output(bytes(output_sizes(c))),
      weight(c.contiguous_weight ? 0 : bytes(weight_sizes));
  Convolution contiguous = c;
  contiguous.channels_last = false;
  contiguous.input = input.data();
  contiguous.output = output.data();
  transpose(contiguous.input, c.input, input_sizes(c), false);
  if (!c.contiguous_weight) transpose(contiguous.weight = weight.data(), c.weight, weight_sizes, false);
  convolve_contiguous(contiguous);
  transpose(c.output, contiguous.output, output_sizes(c), true);
}

bool is_for_winograd(const Window& window, int64_t batch, const Filters& filters) {
  return filters.groups() == 1 && suits_winograd(window, batch, filters.inputs(), filters.outputs());
}

void convolve_depthwise_from_any_input(Layer layer) {
  if (layer.input.strides[1] == 1 && layer.input.dtype == layer.output.dtype) return convolve_depthwise(layer);
  const Dims sizes = sizes_of(layer.window, layer.batch, layer.filters->outputs(), &Axis::input);
  const Scratch<std::byte> memory(multiply_integers(sizes) * static_cast<int64_t>(elementSize(layer.output.dtype)));
  const StridedImages given = std::exchange(layer.input, {memory.data(), layer.output.dtype, strides_of(sizes, true)});
  copy_array({layer.input.data, layer.input.dtype, sizes, layer.input.strides},
             {given.data, given.dtype, sizes, given.strides});
  convolve_depthwise(layer);
}

// Some taps along each axis: `first`, `first + step` and so on, as many as the window's kernel has.
struct TapRun {
  int64_t first, step;
};

std::vector<int64_t> number_taps(const Window& whole, const Window& part, const std::array<TapRun, kAxes>& runs) {
  const auto tap = [&](int d, int64_t i) { return runs[d].first + i * runs[d].step; };
  std::vector<int64_t> numbers;
  for (int64_t z = 0; z < part.depth().kernel; ++z) {
    for (int64_t y = 0; y < part.height().kernel; ++y) {
      const int64_t row = (tap(0, z) * whole.height().kernel + tap(1, y)) * whole.width().kernel;
      for (int64_t x = 0; x < part.width().kernel; ++x) numbers.push_back(row + tap(2, x));
    }
  }
  return numbers;
}

// For a part of the output. The caller tells the callback once all the parts are done.
Layer part_of_layer(const Layer& whole, const Window& window, const Filters& filters, const StridedImages& output) {
  Layer part{window, whole.batch, &filters, output, whole.input, whole.ending};
  part.ending.finished = {};
  if (part.ending.residual != nullptr)
    part.ending.residual += (output.data - whole.output.data) / int64_t{sizeof(float)};
  return part;
}

// Along one axis, neighbouring outputs whose taps within the input are the same. It has at least one tap.
struct Zone {
  Span outputs, taps;

  Axis part_of(const Axis& axis) const {
    return {axis.input,  outputs.size(), taps.size(),
            axis.stride, axis.dilation,  -axis.source(outputs.begin, taps.begin)};
  }
};
using Zones = std::array<SmallVector<Zone, 8>, kAxes>;

// Empty unless so many taps meet only padding, as on tiny images or with a large dilation, that leaving them out repays
// copying the weight for each zone.
Zones zones_worth_having(const Layer& layer) {
  // In multiplications, for each weight that is copied and for each zone.
  constexpr double kCopyCost = 8, kZoneCost = 300'000;
  constexpr int64_t kMostOutputs = 256;  // An axis with more is left whole.
  const Filters& filters = *layer.filters;
  const auto pairs = static_cast<double>(filters.groups() * filters.inputs() * filters.outputs());
  const double whole = pairs * static_cast<double>(layer.batch * layer.window.output_pixels() * filters.taps());
  if (filters.taps() == 1 || whole < 8 * kZoneCost) return {};
  Zones zones;
  double multiplying = pairs * static_cast<double>(layer.batch), copying = pairs * kCopyCost, starting = kZoneCost;
  for (int d = 0; d < kAxes; ++d) {
    const Axis& axis = layer.window.axes[d];
    if (axis.output > kMostOutputs) zones[d].push_back({{0, axis.output}, {0, axis.kernel}});
    for (int64_t out = 0; out < axis.output && axis.output <= kMostOutputs; ++out) {
      const Span within = axis.taps_within_input(out), taps = within.size() > 0 ? within : Span{0, 1};
      if (out == 0 || zones[d].back().taps.begin != taps.begin || zones[d].back().taps.end != taps.end)
        zones[d].push_back({{out, out}, taps});
      ++zones[d].back().outputs.end;
    }
    int64_t terms = 0, taps = 0;
    for (const Zone& zone : zones[d]) terms += zone.outputs.size() * zone.taps.size(), taps += zone.taps.size();
    multiplying *= static_cast<double>(terms);
    copying *= static_cast<double>(taps);
    starting *= static_cast<double>(zones[d].size());
  }
  return multiplying + copying + starting < 0.8 * whole ? zones : Zones();
}

void convolve_by_zones(const Layer& layer, const Zones& zones) {
  const Filters all = layer.filters->is_packed() ? *layer.filters : layer.filters->packed();
  const Window& whole = layer.window;
  for (const Zone& z : zones[0]) {
    for (const Zone& y : zones[1]) {
      for (const Zone& x : zones[2]) {
        const Window window{{z.part_of(whole.depth()), y.part_of(whole.height()), x.part_of(whole.width())}};
        const Filters filters =
            all.with_taps(number_taps(whole, window, {{{z.taps.begin, 1}, {y.taps.begin, 1}, {x.taps.begin, 1}}}));
        convolve_by_tiles(part_of_layer(layer, window, filters,
                                        layer.output.from(z.outputs.begin, y.outputs.begin, x.outputs.begin)));
      }
    }
  }
  layer.ending.report_all(layer.batch * whole.output_pixels(), all.groups() * all.outputs());
}

void convolve_layer(const Layer& layer) {
  if (layer.filters->is_depthwise()) return convolve_depthwise_from_any_input(layer);
  if (is_for_winograd(layer.window, layer.batch, *layer.filters) && convolve_winograd(layer)) return;
  const Zones zones = zones_worth_having(layer);
  zones[0].empty() ? convolve_by_tiles(layer) : convolve_by_zones(layer, zones);
}

// A layer transposes contiguous images on their way in and out, which only enough sums for each element repay.
bool prefers_layer(const Convolution& c) { return is_narrow(c) ? c.channels_last : !c.window.is_identity(); }

// Outputs that are a dilation apart read only inputs that are, so each such lattice is a plain convolution. This is the
// window of the largest, if Winograd's method then gains more than its tiles waste on the edges of so many images.
std::optional<Window> lattice_worth_having(const Convolution& c) {
  constexpr int64_t kTile = 4;
  Window lattice = c.window;
  int64_t count = 1;
  for (int d = 1; d < kAxes; ++d) {
    const Axis& axis = c.window.axes[d];
    const int64_t spacing = axis.dilation, outputs = ceil_div(axis.output, spacing);
    const bool wastes_much = 4 * round_up(outputs, kTile) * spacing > 5 * axis.output;
    if (axis.kernel != 3 || axis.stride != 1 || axis.padding % spacing != 0 || wastes_much) return std::nullopt;
    lattice.axes[d] = {
        .input = ceil_div(axis.input, spacing), .output = outputs, .kernel = 3, .padding = axis.padding / spacing};
    count *= spacing;
  }
  if (count == 1 || c.groups > 1 || !suits_winograd(lattice, c.batch * count, c.group_inputs, c.group_outputs))
    return std::nullopt;
  return lattice;
}

// The lattices become a batch of channels-last float images.
void convolve_by_lattices(const Convolution& c, const Window& lattice, const Filters& filters) {
  const int64_t down = c.window.height().dilation, across = c.window.width().dilation, batch = c.batch * down * across;
  const Dims inputs = sizes_of(lattice, batch, c.group_inputs, &Axis::input);
  const Dims outputs = sizes_of(lattice, batch, c.group_outputs, &Axis::output);
  const Scratch<float> input(multiply_integers(inputs)), output(multiply_integers(outputs));
  const StridedImages from{reinterpret_cast<std::byte*>(input.data()), kFloat, strides_of(inputs, true)};
  const StridedImages to{reinterpret_cast<std::byte*>(output.data()), kFloat, strides_of(outputs, true)};
  const auto move_rows = [&](const StridedImages& whole, const Dims& sizes, const StridedImages& parts,
                             const Dims& part, bool splits) {
    const int64_t rows = part[3] * down, channels = sizes[1];
    parallel_for(0, c.batch * rows, ceil_div(kGrainBytes, sizes[4] * channels), [&](int64_t first, int64_t last) {
      for (int64_t task = first * across; task < last * across; ++task) {
        const int64_t image = task / across / rows, y = task / across % rows, x = task % across;
        const int64_t count = y < sizes[3] ? ceil_div(std::max<int64_t>(sizes[4] - x, 0), across) : 0;
        const Matrices dense = parts.line(parts.offset((image * down + y % down) * across + x, 0, y / down, 0), 0);
        if (splits) std::fill(dense.at(count, 0).data, dense.at(part[4], 0).data, std::byte{0});
        if (count == 0) continue;
        Matrices spread = whole.line(whole.offset(image, 0, y, x), 0);
        spread.row_stride *= across;
        splits ? copy_matrix(dense, spread, count, channels) : copy_matrix(spread, dense, count, channels);
      }
    });
  };
  move_rows(input_of(c), input_sizes(c), from, inputs, true);
  convolve_layer({lattice, batch, &filters, to, from});
  move_rows(output_of(c), output_sizes(c), to, outputs, false);
}

void convolve_forward(const Convolution& c) {
  if (suits_layer(c) && prefers_layer(c)) {
    const Filters filters(c);
    if (const std::optional<Window> lattice = lattice_worth_having(c))
      return convolve_by_lattices(c, *lattice, filters);
    return convolve_layer({c.window, c.batch, &filters, output_of(c), input_of(c)});
  }
  if (c.window.is_identity() && !is_narrow(c)) return multiply_pixels(c);
  c.channels_last ? convolve_as_contiguous(c) : convolve_contiguous(c);
}

// Along one axis of a transposed convolution, the outputs `first`, `first + stride` and so on all meet the same taps,
// so they are an ordinary convolution with those taps reversed. No zero is ever multiplied in between.
struct AxisPhase {
  AxisPhase(const Axis& transposed, int64_t first) : first(first) {
    const int64_t common = std::gcd(transposed.stride, transposed.dilation);
    tap_step = transposed.stride / common;
    const auto reach = [&](int64_t tap) { return first + transposed.padding - tap * transposed.dilation; };
    last_tap = transposed.kernel - 1;
    while (last_tap >= 0 && reach(last_tap) % transposed.stride != 0) --last_tap;
    axis = {.input = transposed.output,
            .output = ceil_div(std::max<int64_t>(transposed.input - first, 0), transposed.stride),
            .kernel = last_tap < 0 ? 0 : last_tap / tap_step + 1,
            .dilation = transposed.dilation / common,
            .padding = -reach(last_tap) / transposed.stride};
  }

  TapRun taps() const { return {last_tap, -tap_step}; }

  Axis axis;
  int64_t first, last_tap, tap_step;
};

struct Phase {
  Window window() const { return {{axes[0].axis, axes[1].axis, axes[2].axis}}; }

  // Its part of the whole output.
  StridedImages part_of(StridedImages output, const Window& whole) const {
    output = output.from(axes[0].first, axes[1].first, axes[2].first);
    for (int d = 0; d < kAxes; ++d) output.strides[2 + d] *= whole.axes[d].stride;
    return output;
  }

  std::vector<int64_t> taps(const Window& whole) const {
    return number_taps(whole, window(), {axes[0].taps(), axes[1].taps(), axes[2].taps()});
  }

  AxisPhase axes[kAxes];
};

// Unless a stride exceeds its kernel, the same phases are visited for images of any size, though some may be empty.
template <class Visit>
void for_each_phase(const Window& window, const Visit& visit) {
  const auto count = [](const Axis& axis) { return std::min(axis.stride, std::max(axis.input, axis.kernel)); };
  for (int64_t z = 0; z < count(window.depth()); ++z) {
    for (int64_t y = 0; y < count(window.height()); ++y) {
      for (int64_t x = 0; x < count(window.width()); ++x)
        visit(Phase{{{window.depth(), z}, {window.height(), y}, {window.width(), x}}});
    }
  }
}

// Writes the contiguous weight of the ordinary convolution that a phase is.
void gather_weight(std::byte* to, const Convolution& whole, const Phase& phase) {
  const Dims sizes = sizes_of(phase.window(), whole.group_outputs, whole.group_inputs, &Axis::kernel);
  const Dims to_strides = strides_of(sizes, false);
  Dims strides =
      strides_of(sizes_of(whole.window, 1, whole.group_outputs, &Axis::kernel), whole.weight_channels_last());
  std::byte* from = whole.weight;
  for (int d = 0; d < kAxes; ++d) {
    from += phase.axes[d].last_tap * strides[2 + d] * whole.itemsize();
    strides[2 + d] *= -phase.axes[d].tap_step;
  }
  const int64_t grouped[] = {whole.groups, sizes[0], sizes[1], sizes[2], sizes[3], sizes[4]};
  copy_array({to,
              whole.dtype,
              grouped,
              {sizes[0] * to_strides[0], to_strides[0], to_strides[1], to_strides[2], to_strides[3], 1}},
             {from,
              whole.dtype,
              grouped,
              {sizes[1] * strides[0], strides[1], strides[0], strides[2], strides[3], strides[4]}});
}

// For what cannot be packed. The input may have been made contiguous, and is null if not.
void convolve_phase(const Convolution& whole, const Phase& phase, std::byte* contiguous_input) {
  Convolution part = whole;
  if (contiguous_input != nullptr) part.input = contiguous_input, part.channels_last = false;
  part.transposed = false;
  part.contiguous_weight = true;
  part.window = phase.window();
  if (part.window.output_pixels() == 0) return;

  const Dims sizes = output_sizes(part);
  const StridedImages output = phase.part_of(output_of(whole), whole.window);
  const Array target{output.data, whole.dtype, sizes, output.strides};
  if (part.window.taps() == 0) {
    return whole.bias == nullptr ? fill(target, 0)
                                 : copy_array(target, {whole.bias, whole.dtype, sizes, {0, 1, 0, 0, 0}});
  }

  const bool is_only_phase = part.window.output_pixels() == whole.window.input_pixels() && contiguous_input == nullptr;
  const Scratch<std::byte> weight(sizes[1] * whole.group_inputs * part.window.taps() * whole.itemsize());
  const Scratch<std::byte> result(is_only_phase ? 0 : target.numel() * whole.itemsize());
  gather_weight(part.weight = weight.data(), whole, phase);
  if (is_only_phase) return convolve_forward(part);
  part.output = result.data();
  convolve_forward(part);
  copy_array(target, {part.output, whole.dtype, sizes, output_of(part).strides});
}

bool is_depthwise(const Convolution& c) { return c.group_inputs == 1 && c.group_outputs == 1; }

bool has_channels_for_layer(const Convolution& c) {
  return is_depthwise(c) ? c.groups >= kLeastDepthwiseChannels : c.group_outputs > kNarrowOutputs;
}

void convolve_phases(const Convolution& c) {
  // Each phase would otherwise transpose the input and its result, unless it is a layer or one product.
  const auto overlaps = [](const Axis& axis) { return axis.kernel > axis.stride; };
  const bool is_layer = c.dtype != kDouble && has_channels_for_layer(c);
  const bool transposes =
      c.channels_last && !is_layer && (std::ranges::any_of(c.window.axes, overlaps) || is_depthwise(c));
  const Dims sizes = input_sizes(c);
  const Scratch<std::byte> input(transposes ? multiply_integers(sizes) * c.itemsize() : 0);
  if (transposes)
    copy_array({input.data(), c.dtype, sizes, strides_of(sizes, false)},
               {c.input, c.dtype, sizes, input_of(c).strides});
  for_each_phase(c.window, [&](const Phase& phase) { convolve_phase(c, phase, transposes ? input.data() : nullptr); });
}

// Phases would write a contiguous row one element at a time, so the output is made channels-last and then transposed.
void convolve_phases_as_channels_last(const Convolution& c) {
  const Dims sizes = output_sizes(c);
  const Scratch<std::byte> memory(multiply_integers(sizes) * c.itemsize());
  const StridedImages output{memory.data(), c.dtype, strides_of(sizes, true)};
  PackedConvolution(c).run(c.window, c.batch, output, input_of(c));
  copy_array({c.output, c.dtype, sizes, output_of(c).strides}, {output.data, c.dtype, sizes, output.strides});
}

}  // namespace

bool suits_layer(const Convolution& c) {
  const auto reaches_every_output = [](const Axis& axis) {
    return axis.kernel >= axis.stride && std::gcd(axis.stride, axis.dilation) == 1;
  };
  if (c.dtype == kDouble || (c.transposed && !std::ranges::all_of(c.window.axes, reaches_every_output))) return false;
  return has_channels_for_layer(c);
}

PackedConvolution::PackedConvolution(const Convolution& c) : is_transposed_(c.transposed) {
  if (!c.transposed) {
    filters_.push_back(Filters(c).packed());
    return;
  }
  std::vector<std::vector<int64_t>> taps;
  for_each_phase(c.window, [&](const Phase& phase) { taps.push_back(phase.taps(c.window)); });
  filters_ = Filters::of_taps(c, taps);
}

void PackedConvolution::run(const Window& window, int64_t batch, const StridedImages& output,
                            const StridedImages& input, const Ending& ending) const {
  const Layer whole{window, batch, filters_.data(), output, input, ending};
  if (!is_transposed_) return convolve_layer(whole);
  const Filters* filters = filters_.data();
  for_each_phase(window, [&](const Phase& phase) {
    const Layer part = part_of_layer(whole, phase.window(), *filters++, phase.part_of(output, window));
    if (part.window.output_pixels() > 0) convolve_layer(part);
  });
  ending.report_all(batch * window.input_pixels(), filters_[0].groups() * filters_[0].outputs());
}

void convolve(const Convolution& c) {
  if (!c.transposed) return convolve_forward(c);
  if (c.window.is_identity() && !is_narrow(c)) return multiply_pixels(c);
  if (suits_layer(c) && !c.channels_last && (is_depthwise(c) || !is_narrow(c)) && c.window.width().stride > 1)
    return convolve_phases_as_channels_last(c);
  if (suits_layer(c) && prefers_layer(c)) return PackedConvolution(c).run(c.window, c.batch, output_of(c), input_of(c));
  convolve_phases(c);
}

}  // namespace wick::cpu
