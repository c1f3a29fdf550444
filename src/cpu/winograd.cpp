// Each patch of the input and each filter is transformed to a grid of points. At each point, a matrix product of
// [tiles, input channels] by [input channels, output channels] follows, and its results give a tile of 4x4 outputs.
//
// Transformed filters take four times the room, and reading them from memory would take longer than making them. So
// they are made as they are needed, one row of points for a few channels, and never leave the first-level cache.
#include "cpu/winograd.h"

#include <wick/base/parallel.h>

#include <atomic>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/winograd.cpp"
#include <hwy/foreach_target.h>

#include "cpu/layer-inl.h"
#include "cpu/winograd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wick::cpu::HWY_NAMESPACE {
namespace {

using P = Floats;

constexpr int kTaps = 3, kTile = 4, kMostPoints = 9;
constexpr int kFilterPoints = 6;         // Along an axis. Any later points share the last one's filter.
constexpr int64_t kChunk = kLineFloats;  // Input channels that are moved and summed at once.
constexpr int64_t kRunTiles = 8;         // The most tiles of a row that are moved together.
// A band holds a chunk of channels for the inputs of a run of tiles, or a panel of them for its outputs.
constexpr int64_t kInputBandRow = (2 * kRunTiles * kTile + 1) * kChunk;
constexpr int64_t kOutputBandRow = kRunTiles * kTile * kFilterColumns;
// Enough to repay transforming the filters again for each block.
constexpr int64_t kBlockTiles = 32;

// A scheme is the three transforms of one axis. It has as many points as a tile has inputs.

// For an axis along which the kernel has one tap.
struct Flat {
  static constexpr int kTaps = 1, kOutputs = 1, kPoints = 1, kFilters = 1;
  WICK_FN static void input(P* to, const P* d) { to[0] = d[0]; }
  WICK_FN static void filter(P* to, const P* g) { to[0] = g[0]; }
  WICK_FN static void output(P* to, const P* m) { to[0] = m[0]; }
};

// The outer taps meet the even inputs by F(4, 2) at 0, +-1, kA and infinity. The middle one meets the odd ones as
// usual.
struct StrideTwo {
  static constexpr int kTaps = 3, kStride = 2, kOutputs = kTile, kPoints = kMostPoints, kFilters = kFilterPoints;
  static constexpr float kA = 0.5F;

  WICK_FN static void input(P* to, const P* d) {
    const P odd = fma(d[4], -kA, d[6]), even = fma(d[2], -kA, d[4]), step = d[6] - d[2];
    to[0] = fma(d[4] - d[0], -kA, step);
    to[1] = odd + even;
    to[2] = odd - even;
    to[3] = step;
    to[4] = fma(step, -kA, d[8] - d[4]);
    for_each_in_tile<kTile, 1>([&](int i, int) WICK_LAMBDA { to[5 + i] = d[2 * i + 1]; });
  }
  WICK_FN static void filter(P* to, const P* g) {
    to[0] = g[0];
    to[1] = g[0] + g[2];
    to[2] = g[0] - g[2];
    to[3] = fma(g[2], kA, g[0]);
    to[4] = g[2];
    to[5] = g[1];
  }
  WICK_FN static void output(P* to, const P* m) {
    constexpr float kOverOne = 1 / (2 * (1 - kA)), kOverMinusOne = -1 / (2 * (1 + kA)),
                    kOverA = 1 / (kA * (kA * kA - 1));
    const P one = m[1] * kOverOne, even = fma(m[2], kOverMinusOne, one), odd = fma(m[2], -kOverMinusOne, one);
    to[0] = fma(m[0], 1 / kA, fma(m[3], kOverA, even)) + m[5];
    to[1] = fma(m[3], kOverA * kA, odd) + m[6];
    to[2] = fma(m[3], kOverA * kA * kA, even) + m[7];
    to[3] = fma(m[3], kOverA * kA * kA * kA, odd) + (m[4] + m[8]);
  }
};

// From a band to the rows of a matrix for each point.
template <class Y, class X>
void transform_patches(float* points, int64_t point_step, const float* band, int64_t tiles, int64_t channels) {
  for (; tiles > 0; --tiles, band += kTile * X::kStride * kChunk, points += kChunk) {
    for (int64_t lane = 0; lane < channels; lane += P::kLanes) {
      P rows[Y::kPoints][X::kPoints], from[kMostPoints], to[kMostPoints];
      repeat<X::kPoints>([&](int x) WICK_LAMBDA {
        repeat<Y::kPoints>([&](int y) WICK_LAMBDA { from[y] = P::load(band + y * kInputBandRow + x * kChunk + lane); });
        Y::input(to, from);
        repeat<Y::kPoints>([&](int y) WICK_LAMBDA { rows[y][x] = to[y]; });
      });
      float* point = points + lane;
      for (const auto& row : rows) {
        X::input(to, row);
        repeat<X::kPoints>([&](int x) WICK_LAMBDA { to[x].store(std::exchange(point, point + point_step)); });
      }
    }
  }
}

// From rows of a panel to a panel for each point of row kRow.
template <class Y, class X, int kRow>
void transform_filters(float* points, const float* panel, int64_t channels, int64_t width) {
  for (; channels > 0; --channels, panel += Y::kTaps * kTaps * width, points += kFilterPoints * kFilterColumns) {
    // What a narrower panel lacks repeats its last vector, and is never stored.
    repeat<kFilterVectors>([&](int v) WICK_LAMBDA {
      const float* taps = opaque(panel + std::min(v * P::kLanes, width - P::kLanes));
      P row[kTaps], from[kTaps], to[kFilterPoints];
      repeat<kTaps>([&](int x) WICK_LAMBDA {
        repeat<Y::kTaps>([&](int y) WICK_LAMBDA { from[y] = P::load(taps + (y * kTaps + x) * width); });
        Y::filter(to, from);
        row[x] = to[kRow];
      });
      X::filter(to, row);
      repeat<kFilterPoints>([&](int x) WICK_LAMBDA { to[x].store(points + x * kFilterColumns + v * P::kLanes); });
    });
  }
}

// From one row of a matrix for each point to a band. Returns zeros, or NaN if any value is not finite.
template <class Y, class X>
P transform_sums(float* band, const float* points, int64_t point_step, const float* biases, int64_t width) {
  P zeros = 0;
  for (int64_t lane = 0; lane < width; lane += P::kLanes) {
    P columns[kTile][Y::kPoints], from[kMostPoints], to[kTile];
    const float* point = points + lane;
    for (int y = 0; y < Y::kPoints; ++y) {
      repeat<X::kPoints>([&](int x) WICK_LAMBDA { from[x] = P::load(std::exchange(point, point + point_step)); });
      X::output(to, from);
      repeat<kTile>([&](int x) WICK_LAMBDA { columns[x][y] = to[x]; });
    }
    const P bias = P::load(biases + lane);
    repeat<kTile>([&](int x) WICK_LAMBDA {
      Y::output(to, columns[x]);
      P total = to[0];
      repeat<Y::kOutputs>([&](int y) WICK_LAMBDA {
        if (y > 0) total = total + to[y];
        (to[y] + bias).store(band + y * kOutputBandRow + x * kFilterColumns + lane);
      });
      zeros = fma(total, 0, zeros);
    });
  }
  return zeros;
}

// The schemes of the height and the width.
struct Method {
  template <class Y, class X, int... kRows>
  static constexpr Method of(std::integer_sequence<int, kRows...>) {
    return {Y::kOutputs,         Y::kPoints, X::kPoints, transform_patches<Y, X>, {transform_filters<Y, X, kRows>...},
            transform_sums<Y, X>};
  }
  template <class Y, class X>
  static constexpr Method of() {
    return of<Y, X>(std::make_integer_sequence<int, Y::kFilters>());
  }

  int64_t tile_height, rows, columns;  // The latter two count points.
  decltype(&transform_patches<Flat, StrideOne>) patches;
  decltype(&transform_filters<Flat, StrideOne, 0>) filters[kFilterPoints];
  decltype(&transform_sums<Flat, StrideOne>) sums;
};

const Method& method_for(const Window& window) {
  static constexpr Method kMethods[2][2] = {{Method::of<Flat, StrideOne>(), Method::of<Flat, StrideTwo>()},
                                            {Method::of<StrideOne, StrideOne>(), Method::of<StrideTwo, StrideTwo>()}};
  return kMethods[window.height().kernel == 1 ? 0 : 1][window.width().stride - 1];
}

// The tiles of a block, in strips of 4 or 5. With sums as short as a chunk, taller ones are slower. The first `taller`
// strips have 5, and the last may reach past the tiles.
struct TileStrips {
  static constexpr int kHeight = 4;

  explicit TileStrips(int64_t tiles)
      : taller(tiles % kHeight <= tiles / kHeight ? tiles % kHeight : 0), count(ceil_div(tiles - taller, kHeight)) {}
  int64_t rows() const { return count * kHeight + taller; }

  int64_t taller, count;
};

// A row of points, for one chunk of channels and one panel.
struct RowProduct {
  TileStrips strips;
  int64_t points, depth;
  const float* filters;
  int64_t patch_gap, sum_gap;  // From the end of one point's matrix to the next.
  bool accumulates;
  int64_t pace_bytes;
};

struct Cursor {
  const float* patches;
  float* sums;
  const std::byte* ahead;  // Filters that are wanted soon, which are fetched at an even pace.
};

template <int kRows>
WICK_FN void multiply_strip(const RowProduct& product, const float* filters, Cursor& at) {
  int64_t offsets[kRows];
  repeat<kRows>([&](int i) WICK_LAMBDA { offsets[i] = i * kChunk; });
  TileSums<float, kRows, kFilterVectors> tile;
  const auto add_term = [&](int64_t k) WICK_LAMBDA {
    tile.add_term(at.patches + k, offsets, [&](int v) WICK_LAMBDA {
      return P::load(filters + k * kFilterPoints * kFilterColumns + v * P::kLanes);
    });
  };
  if (product.depth == kChunk) [[likely]] {
    repeat<kChunk / 2>([&, pace_bytes = product.pace_bytes](int step) WICK_LAMBDA {
      __builtin_prefetch(at.ahead, 0, 2);
      at.ahead = opaque(at.ahead + pace_bytes);
      add_term(2 * step);
      add_term(2 * step + 1);
    });
  } else {
    HWY_UNROLL(1)
    for (int64_t k = 0; k < product.depth; ++k) add_term(k);
  }
  const auto each = [&](auto action) WICK_LAMBDA {
    for_each_in_tile<kRows, kFilterVectors>(
        [&](int i, int v) WICK_LAMBDA { action(tile.sums[i][v], at.sums + i * kFilterColumns + v * P::kLanes); });
  };
  if (product.accumulates) each([](P& sum, const float* earlier) WICK_LAMBDA { sum = sum + P::load(earlier); });
  each([](P sum, float* to) WICK_LAMBDA { sum.store(to); });
  at.patches += kRows * kChunk;
  at.sums += kRows * kFilterColumns;
}

// Leaves the cursor at the next row.
HWY_NOINLINE void multiply_row(const RowProduct& product, Cursor& cursor) {
  Cursor at = cursor;
  for (int64_t x = 0; x < product.points; ++x, at.patches += product.patch_gap, at.sums += product.sum_gap) {
    const float* filters = product.filters + std::min<int64_t>(x, kFilterPoints - 1) * kFilterColumns;
    int64_t strip = 0;
    for (; strip < product.strips.taller; ++strip) multiply_strip<TileStrips::kHeight + 1>(product, filters, at);
    for (; strip < product.strips.count; ++strip) multiply_strip<TileStrips::kHeight>(product, filters, at);
  }
  cursor = at;
}

// An odd number of cache lines between the points' matrices keeps them out of each other's sets.
int64_t point_step_for(int64_t floats) { return round_up(floats, kLineFloats) | kLineFloats; }

class Winograd {
 public:
  explicit Winograd(const Layer& layer)
      : layer_(layer),
        filters_(layer.filters),
        method_(method_for(layer.window)),
        points_(method_.rows * method_.columns),
        chunks_(ceil_div(filters_->inputs(), kChunk)),
        down_(ceil_div(layer.window.height().output, method_.tile_height)),
        across_(ceil_div(layer.window.width().output, kTile)) {}

  // Threads that share a block each transform its patches, which is quicker than fetching them from another core. No
  // value depends on the blocks.
  bool run() {
    const int64_t tiles = layer_.batch * down_ * across_, threads = get_num_threads(), panels = filters_->panels();
    int64_t blocks = std::max<int64_t>((tiles + kBlockTiles / 2) / kBlockTiles, 1);
    if (blocks >= threads || blocks * panels < threads)
      blocks = std::min(round_up(blocks, threads), std::max<int64_t>(tiles / TileStrips::kHeight, 1));
    const auto start_of = [&](int64_t block) {
      return block == blocks ? tiles : block * (tiles / TileStrips::kHeight) / blocks * TileStrips::kHeight;
    };
    const Filters filters = blocks > 1 && !filters_->is_packed() ? filters_->packed() : *filters_;
    filters_ = &filters;
    parallel_for(0, blocks * panels, std::min(panels, blocks * panels / threads) / 4,
                 [&](int64_t first, int64_t last) HWY_ATTR {
                   for (int64_t count = 0; first < last && is_finite_.load(std::memory_order_relaxed); first += count) {
                     const int64_t block = first / panels, panel = first % panels;
                     count = std::min(last - first, panels - panel);
                     convolve_block({start_of(block), start_of(block + 1)}, {panel, panel + count});
                   }
                 });
    return is_finite_.load(std::memory_order_relaxed);
  }

 private:
  // Its patches are [chunks][points][tiles][kChunk], and the sums of a panel are [points][tiles][kFilterColumns].
  struct Block {
    Span tiles;
    float* patches = nullptr;
    TileStrips strips{tiles.size()};
    int64_t patch_step = point_step_for(strips.rows() * kChunk),
            sum_step = point_step_for(strips.rows() * kFilterColumns);
  };

  // Tiles that are neighbours in a row.
  struct Run {
    int64_t image, y, x, tiles;
  };

  Run run_at(int64_t tile, int64_t end) const {
    const int64_t row = tile / across_, column = tile % across_;
    return {row / down_, row % down_ * method_.tile_height, column * kTile,
            std::min({kRunTiles, across_ - column, end - tile})};
  }

  void convolve_block(Span tiles, Span panels) {
    ThreadMemory memory;
    Block block{tiles};
    const int64_t patch_floats = chunks_ * points_ * block.patch_step;
    block.patches = memory.take<float>(patch_floats);
    float* sums = memory.take<float>(points_ * block.sum_step);
    // Spare rows never reach the output, but subnormal leftovers in them would slow the others.
    if (block.strips.rows() > tiles.size()) std::fill_n(block.patches, patch_floats, 0.0F);
    prepare_patches(block);
    for (int64_t i = panels.begin; i < panels.end; ++i) {
      multiply(sums, block, filters_->panel(i));
      deliver(sums, block, filters_->panel(i));
    }
  }

  void prepare_patches(const Block& block) const {
    HWY_ALIGN float band[kMostPoints * kInputBandRow];
    const Axis &height = layer_.window.height(), &width = layer_.window.width();
    for (int64_t tile = block.tiles.begin; tile < block.tiles.end;) {
      const Run run = run_at(tile, block.tiles.end);
      const int64_t top = height.source(run.y), left = width.source(run.x);
      const int64_t pixels = (run.tiles * kTile - 1) * width.stride + kTaps;
      const Span ys = steps_within(top, 1, method_.rows, height.input), xs = steps_within(left, 1, pixels, width.input);
      for (int64_t y = 0; y < method_.rows; ++y) {
        float* row = band + y * kInputBandRow;
        const bool is_inside = y >= ys.begin && y < ys.end;
        std::fill_n(row, (is_inside ? xs.begin : pixels) * kChunk, 0.0F);
        if (is_inside) std::fill(row + xs.end * kChunk, row + pixels * kChunk, 0.0F);
      }
      for (int64_t channel = 0; channel < filters_->inputs(); channel += kChunk) {
        const int64_t count = std::min(kChunk, filters_->inputs() - channel);
        for (int64_t y = ys.begin; y < ys.end && xs.size() > 0; ++y) {
          load_pixels(band + y * kInputBandRow + xs.begin * kChunk, kChunk,
                      layer_.input.line(layer_.input.offset(run.image, 0, top + y, left + xs.begin), channel),
                      xs.size(), count);
        }
        float* chunk = block.patches + channel / kChunk * points_ * block.patch_step;
        method_.patches(chunk + (tile - block.tiles.begin) * kChunk, block.patch_step, band, run.tiles, count);
      }
      tile += run.tiles;
    }
  }

  void multiply(float* sums, const Block& block, const Filters::Panel& panel) const {
    HWY_ALIGN float spare[kChunk * kTaps * kTaps * kFilterColumns], points[kChunk * kFilterPoints * kFilterColumns];
    const int64_t two_channels_bytes = 2 * filters_->taps() * panel.width * int64_t{sizeof(float)};
    RowProduct product{.strips = block.strips,
                       .points = method_.columns,
                       .filters = points,
                       .patch_gap = block.patch_step - block.strips.rows() * kChunk,
                       .sum_gap = block.sum_step - block.strips.rows() * kFilterColumns,
                       .pace_bytes = std::min(kCacheLine, ceil_div(two_channels_bytes, points_ * block.strips.count))};
    Cursor cursor{block.patches};
    for (Span chunk{0, 0}; chunk.begin < filters_->inputs(); chunk.begin = chunk.end) {
      chunk.end = std::min(chunk.begin + kChunk, filters_->inputs());
      const float* taps = filters_->read(panel, chunk, spare);
      product.depth = chunk.size();
      product.accumulates = chunk.begin > 0;
      cursor.sums = sums;
      cursor.ahead = filters_->following(panel, chunk, 1);
      for (int64_t y = 0; y < method_.rows; ++y) {
        if (y < kFilterPoints) method_.filters[y](points, taps, chunk.size(), panel.width);
        multiply_row(product, cursor);
      }
    }
  }

  void deliver(const float* sums, const Block& block, const Filters::Panel& panel) {
    HWY_ALIGN float band[kTile * kOutputBandRow];
    const StridedImages& output = layer_.output;
    const Ending& ending = layer_.ending;
    P zeros = 0;
    for (int64_t tile = block.tiles.begin; tile < block.tiles.end;) {
      const Run run = run_at(tile, block.tiles.end);
      for (int64_t i = 0; i < run.tiles; ++i, ++tile, sums += kFilterColumns) {
        zeros = zeros + method_.sums(band + i * kTile * kFilterColumns, sums, block.sum_step,
                                     filters_->biases() + panel.first_output, panel.width);
      }
      const int64_t pixels = std::min(run.tiles * kTile, layer_.window.width().output - run.x);
      for (int64_t y = 0; y < std::min(method_.tile_height, layer_.window.height().output - run.y); ++y) {
        const int64_t offset = output.offset(run.image, 0, run.y + y, run.x);
        float* row = band + y * kOutputBandRow;
        if (!output.has_float_pixels()) {
          store_pixels(output.line(offset, panel.first_output), row, kFilterColumns, pixels, panel.columns);
          continue;
        }
        const P low = ending.low, high = ending.high;
        for (int64_t x = 0, place = offset + panel.first_output; x < pixels; ++x, place += output.strides[4]) {
          finish_pixel(reinterpret_cast<float*>(output.data) + place, row + x * kFilterColumns,
                       ending.residual != nullptr ? ending.residual + place : nullptr, panel.columns, low, high);
        }
      }
    }
    if (any_true(isnan(zeros))) is_finite_.store(false, std::memory_order_relaxed);
  }

  const Layer& layer_;
  const Filters* filters_;
  const Method& method_;
  int64_t points_, chunks_;
  int64_t down_, across_;  // In tiles.
  std::atomic<bool> is_finite_ = true;
};

bool run_winograd(const Layer& layer) { return Winograd(layer).run(); }

}  // namespace
}  // namespace wick::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wick::cpu {

bool suits_winograd(const Window& window, int64_t batch, int64_t inputs, int64_t outputs) {
  const Axis &height = window.height(), &width = window.width();
  const auto has_scheme = [&](const Axis& axis) {
    return axis.kernel == 3 && axis.dilation == 1 && axis.stride == width.stride && axis.stride <= 2;
  };
  const bool is_flat = height.kernel == 1;
  if (std::min(inputs, outputs) < 16 || !has_scheme(width) || !(is_flat || has_scheme(height)) ||
      !window.depth().is_identity() || window.depth().input != 1) {
    return false;
  }
  // In multiplications for each pair of channels, with the transforms counted as so many more.
  const auto side = static_cast<double>(3 * width.stride + 3), points = is_flat ? side : side * side;
  const int64_t tiles = batch * ceil_div(height.output, is_flat ? 1 : 4) * ceil_div(width.output, 4);
  const double per_point = 1.08 + 11 / static_cast<double>(inputs) + 11 / static_cast<double>(outputs);
  return points * per_point * static_cast<double>(std::max<int64_t>(tiles, 4)) + (is_flat ? 20 : 150) <
         static_cast<double>(window.taps() * batch * window.output_pixels());
}

bool convolve_winograd(const Layer& layer) {
  if (!WICK_BEST(run_winograd)(layer)) return false;
  layer.ending.report_all(layer.batch * layer.window.output_pixels(), layer.filters->outputs());
  return true;
}

}  // namespace wick::cpu
#endif
