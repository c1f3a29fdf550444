// A tile of sums is a few output pixels by one panel of filters. Its inputs are read where they lie, each at a pixel's
// offset plus a tap's, so no patch is ever gathered. The images are cut into boxes that suit the second-level cache,
// and the inputs of a box are first staged only if they need padding, widening or another format.
#include "cpu/layer.h"

#include <wick/base/parallel.h>

#include <utility>

#include "base/per_thread.h"
#include "base/sanitizer.h"
#include "cpu/prefetch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/layer.cpp"
#include <hwy/foreach_target.h>

#include "cpu/layer-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wick::cpu::HWY_NAMESPACE {
namespace {

using P = Floats;

constexpr int64_t kMostDepth = 2304;   // Longer sums are made in parts.
constexpr int64_t kBlockRows = 512;    // Panels of fewer rows are used several at a time.
constexpr int64_t kSlabChannels = 64;  // Of the inputs of narrow groups, staged at once.
// In multiplications of a vector. Less is not worth another thread.
constexpr int64_t kLeastWorkPerThread = 12000;

// Where a panel of filters is narrower than the registers allow, a tile is taller.
constexpr int kMostRows = kFilterVectors < kPanelVectors ? 8 : 6, kLeastRows = 4;

// The tables of a box go on so far past its pixels, for tiles that do and for prefetching.
constexpr int64_t kSparePixels = kLeastRows + kMostRows;

// Rows cut into strips of nearly one height, since a low one would wait on its own sums. The first `taller` strips have
// one row more. If there are very few rows, the last strip reaches past them.
struct Strips {
  explicit Strips(int64_t rows)
      : count(ceil_div(rows, kMostRows)),
        height(std::max<int64_t>(rows / count, kLeastRows)),
        taller(std::max<int64_t>(rows - count * height, 0)) {}
  int64_t height_of(int64_t strip) const { return height + (strip < taller ? 1 : 0); }

  int64_t count, height, taller;
};

// How a row of a panel finds its input, from that of the pixel.
enum class Reading : uint8_t { in_order, by_offsets };

// The pixels of a box against a block of panels of one width.
struct Pass {
  int64_t pixels, columns, depth;
  const float* input;
  const int64_t *sources, *offsets;  // For each pixel, and for each row of a panel.
  const float* panels;
  const float* biases;  // Or null.
  const float* addend;  // Or null. It is laid out as the output.
  float* output;
  const int64_t* places;
  bool clamps;
  float low, high;
  const std::byte* ahead;  // The next block, which is fetched at so many bytes a term.
  int64_t pace_bytes;
};

// For a tile that reaches past the last pixel or channel.
HWY_NOINLINE void finish_edge(const Pass& pass, int64_t pixel, int64_t column, const float* sums, int64_t rows) {
  for (int64_t i = 0; i < std::min(rows, pass.pixels - pixel); ++i) {
    const int64_t place = pass.places[pixel + i] + column;
    finish_pixel(pass.output + place, sums + i * kFilterColumns, pass.addend != nullptr ? pass.addend + place : nullptr,
                 std::min(kFilterColumns, pass.columns - column), pass.clamps ? pass.low : -infinity<P>(),
                 pass.clamps ? pass.high : infinity<P>());
  }
}

template <int kRows, int kVectors>
WICK_FN void finish_tile(const Pass& pass, int64_t pixel, int64_t column, P (&sums)[kRows][kVectors]) {
  const auto each = [](auto action) WICK_LAMBDA { for_each_in_tile<kRows, kVectors>(action); };
  if (pixel + kRows > pass.pixels || column + kVectors * P::kLanes > pass.columns) [[unlikely]] {
    HWY_ALIGN float spilled[kRows * kFilterColumns];
    each([&](int i, int v) WICK_LAMBDA { sums[i][v].store(spilled + i * kFilterColumns + v * P::kLanes); });
    return finish_edge(pass, pixel, column, spilled, kRows);
  }
  int64_t places[kRows];
  for_each_in_tile<kRows, 1>([&](int i, int) WICK_LAMBDA { places[i] = pass.places[pixel + i]; });
  if (pass.addend != nullptr) {
    const float* addend = pass.addend + column;
    each([&](int i, int v) WICK_LAMBDA { sums[i][v] = sums[i][v] + P::load(addend + places[i] + v * P::kLanes); });
  }
  if (pass.clamps) {
    const P low = pass.low, high = pass.high;
    each([&](int i, int v) WICK_LAMBDA { sums[i][v] = clamped(sums[i][v], low, high); });
  }
  float* output = pass.output + column;
  each([&](int i, int v) WICK_LAMBDA { sums[i][v].store(output + places[i] + v * P::kLanes); });
}

template <int kRows, int64_t kWidth>
WICK_FN void fetch_outputs(const Pass& pass, int64_t pixel, int64_t column) {
  const auto each_line = [&](const float* first, auto fetch) WICK_LAMBDA {
    for_each_in_tile<kRows, (kWidth + kLineFloats - 1) / kLineFloats>(
        [&](int i, int line) WICK_LAMBDA { fetch(first + column + pass.places[pixel + i] + line * kLineFloats); });
  };
  each_line(pass.output, [](const float* line) WICK_LAMBDA { prefetch_for_writing(line); });
  if (pass.addend != nullptr) each_line(pass.addend, [](const float* line) WICK_LAMBDA { __builtin_prefetch(line); });
}

// Not inlined, since GCC would hoist all of its addresses out of the loops around it, only to spill them.
template <Reading kReading, int kRows, int kVectors>
HWY_NOINLINE void convolve_tile(Pass& pass, int64_t pixel, int64_t column) {
  constexpr int64_t kWidth = kVectors * P::kLanes;
  int64_t sources[kRows];
  for_each_in_tile<kRows, 1>([&](int i, int) WICK_LAMBDA { sources[i] = pass.sources[pixel + i]; });
  // Another core may have had these lines last, and a short sum ends before they can arrive. So it asks a strip ahead.
  if (pixel == 0) fetch_outputs<kRows, kWidth>(pass, pixel, column);
  fetch_outputs<kRows, kWidth>(pass, pixel + kRows, column);
  TileSums<float, kRows, kVectors> tile;
  if (const float* biases = pass.biases) {
    for_each_in_tile<kRows, kVectors>([&](int i, int v)
                                          WICK_LAMBDA { tile.sums[i][v] = P::load(biases + column + v * P::kLanes); });
  }
  const float *input = pass.input, *row = pass.panels + column * pass.depth;
  const float* const end = row + pass.depth * kWidth;
  const int64_t* offset = pass.offsets;
  const std::byte* ahead = pass.ahead;
  HWY_UNROLL(1)
  for (const int64_t pace_bytes = pass.pace_bytes; row != end; row += kWidth, ahead += pace_bytes) {
    __builtin_prefetch(ahead, 0, 2);
    const float* from = opaque(kReading == Reading::in_order ? input : input + *offset++);
    tile.add_term(from, sources, [&](int v) WICK_LAMBDA { return P::load(row + v * P::kLanes); });
    if constexpr (kReading == Reading::in_order) input = from + 1;
  }
  pass.ahead = ahead;
  finish_tile(pass, pixel, column, tile.sums);
}

template <Reading kReading, int... kShapes>
void convolve_pass(Pass& pass, const Strips& strips, int64_t width, std::integer_sequence<int, kShapes...>) {
  static constexpr void (*kByShape[])(Pass&, int64_t, int64_t) = {
      convolve_tile<kReading, kLeastRows + kShapes / kFilterVectors, 1 + kShapes % kFilterVectors>...};
  for (int64_t strip = 0, pixel = 0; strip < strips.count; ++strip) {
    const int64_t height = strips.height_of(strip);
    const auto convolve = kByShape[(height - kLeastRows) * kFilterVectors + width / P::kLanes - 1];
    for (int64_t column = 0; column < pass.columns; column += width) convolve(pass, pixel, column);
    pixel += height;
  }
}

// A box has four dimensions: the images of the batch, and the three axes.
constexpr int kBoxDims = 1 + kAxes;
using Box = std::array<Span, kBoxDims>;

// Along one dimension, a box's inputs are staged as they lie, or else as one run for each tap if that takes less room.
struct StagedAxis {
  StagedAxis() = default;
  StagedAxis(const Axis& axis, int64_t outputs)
      : by_tap(axis.kernel * outputs < (outputs - 1) * axis.stride + axis.extent()),
        runs(by_tap ? axis.kernel : 1),
        run_length(by_tap ? outputs : (outputs - 1) * axis.stride + axis.extent()) {}

  bool by_tap = false;
  int64_t runs = 1, run_length = 1;
};

class TiledConvolution {
 public:
  TiledConvolution(const Layer& layer, const Filters& filters)
      : layer_(layer),
        filters_(&filters),
        axes_{{layer.batch, layer.batch}, layer.window.depth(), layer.window.height(), layer.window.width()},
        depth_channels_(ceil_div(filters.inputs(), ceil_div(filters.inputs() * filters.taps(), kMostDepth))),
        block_panels_(std::max<int64_t>(kBlockRows / (filters.inputs() * filters.taps()), 1)),
        offsets_(depth_channels_ * filters.taps()) {
    choose_slabs();
    is_staged_ = needs_staging();
    cut_boxes();
    lay_out_input();
  }

  void run() {
    // Packing as they go would make every box pack the whole weight again.
    const Filters filters = boxes_ > 1 && !filters_->is_packed() ? filters_->packed() : *filters_;
    filters_ = &filters;
    const int64_t panels = filters.panels(), tasks = boxes_ * panels;
    const int64_t work = (box_pixels_ + 3) * (filters.inputs() * filters.taps() + 8) * kFilterVectors;
    int64_t grain = ceil_div(kLeastWorkPerThread, work);
    // Each range stages its inputs anew, so ranges are no shorter than a slab unless threads would stand idle.
    if (is_staged_) grain = std::max(grain, std::min(slab_panels_, tasks / get_num_threads()) / 4);
    parallel_for(0, tasks, grain, [&](int64_t first, int64_t last) HWY_ATTR {
      const Buffers buffers(*this);
      for (int64_t count = 0; first < last; first += count) {
        const int64_t panel = first % panels;
        count = std::min(last - first, panels - panel);
        convolve_box(buffers, box_at(first / panels), {panel, panel + count});
      }
    });
  }

 private:
  struct Buffers {
    explicit Buffers(const TiledConvolution& c) {
      const int64_t entries = c.box_pixels_ + kSparePixels,
                    block = c.sums_step() * c.depth_channels_ * c.filters_->taps();
      sources = memory.take<int64_t>(entries);
      places = memory.take<int64_t>(entries);
      places_in_sums = memory.take<int64_t>(entries);
      staged = memory.take<float>(c.is_staged_ ? c.staged_size_ : 0);
      panels = memory.take<float>(c.filters_->is_packed() ? 0 : block);
      sums = memory.take<float>(c.layer_.output.has_float_pixels() ? 0 : c.box_pixels_ * c.sums_step());
    }

    ThreadMemory memory;
    int64_t *sources, *places, *places_in_sums;
    float *staged, *panels, *sums;
  };

  int64_t sums_step() const { return block_panels_ * kFilterColumns; }

  // A slab is the panels whose inputs are staged together.
  void choose_slabs() {
    const Filters& filters = *filters_;
    const int64_t groups = std::min(ceil_div(kSlabChannels, filters.inputs()), filters.groups());
    slab_panels_ = groups * filters.panels_per_group();
    slab_channels_ = groups * filters.inputs();
    block_panels_ = std::min(block_panels_, filters.panels_per_group());
  }

  bool needs_staging() const {
    const auto is_padded = [](const Axis& axis) {
      return axis.padding > 0 || axis.source(axis.output - 1, axis.kernel - 1) >= axis.input;
    };
    if (layer_.input.dtype != kFloat || std::ranges::any_of(axes_, is_padded)) return true;
    // The taps of wide pixels, or the planes of many channels, may well fall in the same sets of the cache.
    return filters_->inputs() > 4 && (filters_->taps() > 1 || !layer_.input.has_float_pixels());
  }

  // A box is whole in the dimensions after the one that is cut, and one output thick in those before it.
  void cut_boxes() {
    int64_t inputs = slab_channels_;
    for (const Axis& axis : axes_) inputs *= std::min(axis.stride, axis.kernel);
    const int64_t pixel_bytes = (inputs + slab_panels_ * kFilterColumns) * int64_t{sizeof(float)};
    const int64_t wanted = std::max(second_level_cache_bytes() / 2 / pixel_bytes, kLeastBoxPixels);
    int64_t inner = 1;
    for (cut_ = kBoxDims - 1; cut_ > 0 && inner * axes_[cut_].output <= wanted; --cut_) inner *= axes_[cut_].output;
    // Keep to the first dimension that has anything to cut.
    while (cut_ < kBoxDims - 1 && axes_[cut_].output == 1) inner /= axes_[++cut_].output;
    const int64_t length = axes_[cut_].output, threads = get_num_threads();
    int64_t outer = 1;
    for (int d = 0; d < cut_; ++d) outer *= axes_[d].output;
    parts_ = ceil_div(length, wanted / inner);
    if (outer == 1 && (parts_ > 1 || filters_->panels() < 4 * threads) && length * inner >= 4 * kMostRows * threads)
      parts_ = std::min(length, round_up(parts_, threads));
    boxes_ = outer * parts_;
    box_pixels_ = ceil_div(length, parts_) * inner;
  }

  Box box_at(int64_t index) const {
    Box box;
    for (int d = kBoxDims; d-- > 0;) {
      const int64_t length = axes_[d].output, parts = d > cut_ ? 1 : d == cut_ ? parts_ : length, part = index % parts;
      box[d] = d < cut_ ? Span{part, part + 1} : Span{part * length / parts, (part + 1) * length / parts};
      index /= parts;
    }
    return box;
  }

  void lay_out_input() {
    const Dims& strides = layer_.input.strides;
    int64_t tap_steps[kBoxDims];
    // An odd number of cache lines keeps neighbouring pixels out of each other's sets.
    staged_size_ =
        slab_channels_ < 4 * kLineFloats ? slab_channels_ : round_up(slab_channels_, kLineFloats) | kLineFloats;
    for (int d = kBoxDims; d-- > 0;) {
      const Axis& axis = axes_[d];
      const StagedAxis staged(axis, d > cut_ ? axis.output : d == cut_ ? ceil_div(axis.output, parts_) : 1);
      const int64_t step = is_staged_ ? staged_size_ : strides[d == 0 ? 0 : d + 1];
      const bool by_tap = is_staged_ && staged.by_tap;
      staged_axes_[d] = staged;
      steps_[d] = step;
      output_steps_[d] = step * (by_tap || axis.output == 1 ? 1 : axis.stride);
      tap_steps[d] = step * (by_tap ? staged.run_length : axis.kernel == 1 ? 0 : axis.dilation);
      if (is_staged_) staged_size_ = checked_mul(staged_size_, staged.runs * staged.run_length);
    }
    channel_step_ = is_staged_ ? 1 : strides[1];
    reading_ = filters_->taps() == 1 && channel_step_ == 1 ? Reading::in_order : Reading::by_offsets;
    if (reading_ == Reading::in_order) return;
    int64_t* offset = offsets_.data();
    for (int64_t z = 0; z < axes_[1].kernel; ++z) {
      for (int64_t y = 0; y < axes_[2].kernel; ++y) {
        for (int64_t x = 0; x < axes_[3].kernel; ++x)
          *offset++ = z * tap_steps[1] + y * tap_steps[2] + x * tap_steps[3];
      }
    }
    for (const int64_t taps = filters_->taps(); offset < &offsets_[0] + depth_channels_ * taps; ++offset)
      *offset = offset[-taps] + channel_step_;
  }

  // Returns how many there are.
  int64_t list_pixels(const Buffers& buffers, const Box& box) const {
    int64_t corner = 0, count = 0, *sources = buffers.sources, *places = buffers.places;
    for (int d = 0; d < kBoxDims && !is_staged_; ++d) corner += axes_[d].source(box[d].begin) * steps_[d];
    const int64_t source_step = output_steps_[3], place_step = layer_.output.strides[4];
    for (int64_t n = 0; n < box[0].size(); ++n) {
      for (int64_t z = 0; z < box[1].size(); ++z) {
        for (int64_t y = 0; y < box[2].size(); ++y, count += box[3].size()) {
          const int64_t source = corner + n * output_steps_[0] + z * output_steps_[1] + y * output_steps_[2];
          const int64_t place =
              layer_.output.offset(box[0].begin + n, box[1].begin + z, box[2].begin + y, box[3].begin);
          for (int64_t x = 0, width = box[3].size(); x < width; ++x) {
            sources[count + x] = source + x * source_step;
            places[count + x] = place + x * place_step;
          }
        }
      }
    }
    std::fill_n(sources + count, kSparePixels, sources[count - 1]);
    std::fill_n(places + count, kSparePixels, places[count - 1]);
    for (int64_t i = 0; i < count + kSparePixels && !layer_.output.has_float_pixels(); ++i)
      buffers.places_in_sums[i] = i * sums_step();
    return count;
  }

  // Fills what lies from dimension `d` on.
  void stage(float* to, int64_t offset, const Box& box, Span channels, int d = 0) const {
    const Axis& axis = axes_[d];
    const StagedAxis& staged = staged_axes_[d];
    const int64_t step = steps_[d], spacing = staged.by_tap ? axis.stride : 1;
    const int64_t stride = layer_.input.strides[d == 0 ? 0 : d + 1];
    const int64_t length = staged.by_tap ? box[d].size() : (box[d].size() - 1) * axis.stride + axis.extent();
    for (int64_t run = 0; run < staged.runs; ++run, to += staged.run_length * step) {
      const int64_t first = axis.source(box[d].begin, run);
      const Span inside = steps_within(first, spacing, length, axis.input);
      std::fill_n(to, inside.begin * step, 0.0F);
      std::fill(to + inside.end * step, to + length * step, 0.0F);
      if (d < kBoxDims - 1) {
        for (int64_t i = inside.begin; i < inside.end; ++i)
          stage(to + i * step, offset + (first + i * spacing) * stride, box, channels, d + 1);
      } else if (inside.size() > 0) {
        Matrices line = layer_.input.line(offset + (first + inside.begin * spacing) * stride, channels.begin);
        line.row_stride *= spacing;
        load_pixels(to + inside.begin * step, step, line, inside.size(), channels.size());
      }
    }
  }

  Span outputs_of(Span panels) const {
    const Filters::Panel last = filters_->panel(panels.end - 1);
    return {filters_->panel(panels.begin).first_output, last.first_output + last.columns};
  }

  Span inputs_of(Span panels) const {
    return {filters_->panel(panels.begin).group * filters_->inputs(),
            (filters_->panel(panels.end - 1).group + 1) * filters_->inputs()};
  }

  void convolve_box(const Buffers& buffers, const Box& box, Span panels) const {
    const int64_t pixels = list_pixels(buffers, box), per_group = filters_->panels_per_group();
    const int64_t whole_panels = filters_->outputs() / kFilterColumns;
    for (Span slab{panels.begin, 0}; slab.begin < panels.end; slab.begin = slab.end) {
      slab.end = std::min(round_up(slab.begin + 1, slab_panels_), panels.end);
      const Span channels = inputs_of(slab);
      if (is_staged_) stage(buffers.staged, 0, box, channels);
      for (Span block{slab.begin, 0}; block.begin < slab.end; block.begin = block.end) {
        // A narrower panel goes alone.
        const int64_t alike = std::max<int64_t>(whole_panels - block.begin % per_group, 1);
        block.end = std::min(block.begin + std::min(alike, block_panels_), slab.end);
        const int64_t channel = inputs_of(block).begin;
        convolve_block(buffers, pixels, block,
                       is_staged_ ? buffers.staged + (channel - channels.begin)
                                  : reinterpret_cast<const float*>(layer_.input.data) + channel * channel_step_);
      }
      if (const TileCallback& finished = layer_.ending.finished; finished.call != nullptr) {
        const Span outputs = outputs_of(slab);
        const int64_t first = box[0].begin * layer_.window.output_pixels() +
                              layer_.window.output_pixel(box[1].begin, box[2].begin, box[3].begin);
        finished.call(finished.context, first, pixels, outputs.begin, outputs.size());
      }
    }
  }

  void convolve_block(const Buffers& buffers, int64_t pixels, Span block, const float* input) const {
    const Filters& filters = *filters_;
    const Ending& ending = layer_.ending;
    const Filters::Panel first = filters.panel(block.begin);
    const Strips strips(pixels);
    const bool is_in_place = layer_.output.has_float_pixels();
    float* output = is_in_place ? reinterpret_cast<float*>(layer_.output.data) + first.first_output : buffers.sums;
    const float* residual = ending.residual != nullptr ? ending.residual + first.first_output : nullptr;
    for (Span channels{0, 0}; channels.begin < filters.inputs(); channels.begin = channels.end) {
      channels.end = std::min(channels.begin + depth_channels_, filters.inputs());
      const int64_t depth = channels.size() * filters.taps();
      const float* panels = filters.read(first, channels, buffers.panels);
      for (int64_t i = 1; i < block.size() && !filters.is_packed(); ++i)
        filters.read(filters.panel(block.begin + i), channels, &buffers.panels[i * depth * first.width]);
      Pass pass{.pixels = pixels,
                .columns = block.size() * first.columns,
                .depth = depth,
                .input = input + channels.begin * channel_step_,
                .sources = buffers.sources,
                .offsets = offsets_.data(),
                .panels = panels,
                .biases = channels.begin == 0 ? filters.biases() + first.first_output : nullptr,
                .addend = channels.begin == 0 ? residual : output,
                .output = output,
                .places = is_in_place ? buffers.places : buffers.places_in_sums,
                .clamps = channels.end == filters.inputs() && ending.clamps(),
                .low = ending.low,
                .high = ending.high,
                .ahead = filters.following(first, channels, block.size()),
                .pace_bytes = std::min(kCacheLine, ceil_div(first.width * sizeof(float), strips.count))};
      constexpr auto kShapes = std::make_integer_sequence<int, (kMostRows - kLeastRows + 1) * kFilterVectors>();
      reading_ == Reading::in_order ? convolve_pass<Reading::in_order>(pass, strips, first.width, kShapes)
                                    : convolve_pass<Reading::by_offsets>(pass, strips, first.width, kShapes);
    }
    if (!is_in_place) deliver(buffers, pixels, outputs_of(block));
  }

  // Copies the sums out in runs of evenly spaced pixels.
  void deliver(const Buffers& buffers, int64_t pixels, Span outputs) const {
    const int64_t* places = buffers.places;
    for (int64_t first = 0, last = 1; first < pixels; first = last++) {
      while (last < pixels && places[last] - places[last - 1] == layer_.output.strides[4]) ++last;
      store_pixels(layer_.output.line(places[first], outputs.begin), &buffers.sums[first * sums_step()], sums_step(),
                   last - first, outputs.size());
    }
  }

  const Layer& layer_;
  const Filters* filters_;
  Axis axes_[kBoxDims];
  int64_t depth_channels_, block_panels_;  // The input channels and the panels of a block.
  int64_t slab_panels_ = 0, slab_channels_ = 0;

  int cut_ = 0;
  int64_t parts_ = 1, boxes_ = 1, box_pixels_ = 1;

  bool is_staged_ = false;
  StagedAxis staged_axes_[kBoxDims];
  int64_t staged_size_ = 0;
  // In what the kernels read: from one input to the next, and from the inputs of one output to those of the next.
  int64_t steps_[kBoxDims]{}, output_steps_[kBoxDims]{}, channel_step_ = 1;
  Reading reading_ = Reading::in_order;
  Scratch<int64_t> offsets_;
};

void run_tiles(const Layer& layer) { TiledConvolution(layer, *layer.filters).run(); }

}  // namespace
}  // namespace wick::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wick::cpu {

std::byte* ThreadMemory::take_bytes(int64_t nbytes) {
  constexpr int64_t kKeptBytes = 4 << 20;  // Pages that a thread never uses cost nothing.
  if (kAddressSanitizer || nbytes > kKeptBytes - used_bytes_) return large_.emplace_front(nbytes).data();
  const auto& kept = per_thread([] { return Scratch<std::byte>(kKeptBytes); });
  return kept.data() + std::exchange(used_bytes_, used_bytes_ + round_up(nbytes, kAlignment));
}

void Ending::report_all(int64_t pixels, int64_t channels) const {
  if (finished.call == nullptr) return;
  parallel_for(0, pixels, ceil_div(4096, channels),
               [&](int64_t first, int64_t last) { finished.call(finished.context, first, last - first, 0, channels); });
}

void convolve_by_tiles(const Layer& layer) { WICK_BEST(run_tiles)(layer); }

}  // namespace wick::cpu
#endif
