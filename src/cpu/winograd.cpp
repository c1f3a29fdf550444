// Each 6x6 patch of the input and each filter is transformed to 36 points. At each point, a matrix product of
// [tiles, input channels] by [input channels, output channels] follows, and its 36 results give a tile of 4x4 outputs.
// Vectors run across channels throughout, so contiguous images are transposed on the way in and out.
#include "cpu/winograd.h"

#include <wick/base/parallel.h>

#include <atomic>

#include "core/host_memory.h"
#include "cpu/cast.h"
#include "cpu/gemm_kernels.h"
#include "cpu/staging.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/winograd.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wick::cpu::HWY_NAMESPACE {
namespace {

using P = Pack<float>;

constexpr int kFilter = 3, kTile = 4, kPatch = kTile + kFilter - 1, kPoints = kPatch * kPatch,
              kTaps = kFilter * kFilter;
constexpr int64_t kLine = 16;        // Floats in a cache line, and the channels that are moved together.
constexpr int64_t kRunTiles = 16;    // The most tiles of a row that are moved together.
constexpr int64_t kBlockTiles = 24;  // Their points stay in the second-level cache.
constexpr int64_t kChunkDepth = 64;

// The points are 0, +-kA, +-kB and infinity. These round less than the usual 1 and 2, and are exact in binary.
constexpr float kA = 0.625F, kB = 1.5F, kA2 = kA * kA, kB2 = kB * kB;

struct InputTransform {
  static constexpr int kFrom = kPatch, kTo = kPatch;
  WICK_FN static void apply(P (&to)[kTo], const P (&d)[kFrom]) {
    const P even_a = fma(d[2], -kB2, d[4]), odd_a = fma(d[1], -kB2, d[3]);
    const P even_b = fma(d[2], -kA2, d[4]), odd_b = fma(d[1], -kA2, d[3]);
    to[0] = fma(d[0], kA2 * kB2, fma(d[2], -(kA2 + kB2), d[4]));
    to[1] = fma(odd_a, kA, even_a);
    to[2] = fma(odd_a, -kA, even_a);
    to[3] = fma(odd_b, kB, even_b);
    to[4] = fma(odd_b, -kB, even_b);
    to[5] = fma(d[1], kA2 * kB2, fma(d[3], -(kA2 + kB2), d[5]));
  }
};

struct FilterTransform {
  static constexpr int kFrom = kFilter, kTo = kPatch;
  WICK_FN static void apply(P (&to)[kTo], const P (&g)[kFrom]) {
    const P even_a = fma(g[2], kA2, g[0]), even_b = fma(g[2], kB2, g[0]);
    to[0] = g[0];
    to[1] = fma(g[1], kA, even_a);
    to[2] = fma(g[1], -kA, even_a);
    to[3] = fma(g[1], kB, even_b);
    to[4] = fma(g[1], -kB, even_b);
    to[5] = g[2];
  }
};

// The divisors of the interpolation are applied here, where they are paid once for all the input channels.
struct OutputTransform {
  static constexpr int kFrom = kPatch, kTo = kTile;
  WICK_FN static void apply(P (&to)[kTo], const P (&m)[kFrom]) {
    constexpr float kOverA = 1 / (2 * kA2 * (kA2 - kB2)), kOverB = 1 / (2 * kB2 * (kB2 - kA2));
    const P even_a = (m[1] + m[2]) * kOverA, odd_a = (m[1] - m[2]) * (kOverA * kA);
    const P even_b = (m[3] + m[4]) * kOverB, odd_b = (m[3] - m[4]) * (kOverB * kB);
    to[0] = fma(m[0], 1 / (kA2 * kB2), even_a + even_b);
    to[1] = odd_a + odd_b;
    to[2] = fma(even_a, kA2, even_b * kB2);
    to[3] = fma(odd_a, kA2, fma(odd_b, kB2, m[5]));
  }
};

// Applies a transform down the columns of a square, then along its rows.
template <class Transform, class Load, class Store>
WICK_FN void transform_square(Load load, Store store) {
  constexpr int kFrom = Transform::kFrom, kTo = Transform::kTo;
  P rows[kTo][kFrom], from[kFrom], to[kTo];
  HWY_UNROLL(6)
  for (int x = 0; x < kFrom; ++x) {
    HWY_UNROLL(6)
    for (int y = 0; y < kFrom; ++y) from[y] = load(y, x);
    Transform::apply(to, from);
    HWY_UNROLL(6)
    for (int y = 0; y < kTo; ++y) rows[y][x] = to[y];
  }
  HWY_UNROLL(6)
  for (int y = 0; y < kTo; ++y) {
    Transform::apply(to, rows[y]);
    HWY_UNROLL(6)
    for (int x = 0; x < kTo; ++x) store(y, x, to[x]);
  }
}

// A matrix for each point. An odd number of cache lines between them keeps them out of each other's sets.
class PointMatrices {
 public:
  PointMatrices(int64_t rows, int64_t row_stride)
      : row_stride(row_stride),
        point_stride(round_up(rows * row_stride, kLine) | kLine),
        memory_(kPoints * point_stride) {}
  float* at(int64_t row, int64_t column = 0) const { return memory_.data() + row * row_stride + column; }

  const int64_t row_stride, point_stride;

 private:
  Scratch<float> memory_;
};

class Winograd {
 public:
  explicit Winograd(const Convolution& c)
      : c_(c),
        kernels_(gemm_kernels(kFloat)),
        panel_(kernels_.panel_columns),
        panels_(ceil_div(c.group_outputs, panel_)),
        down_(ceil_div(c.window.height().output, kTile)),
        across_(ceil_div(c.window.width().output, kTile)),
        tiles_(c.batch * down_ * across_),
        biases_(panels_ * panel_) {
    std::fill_n(biases_.data(), panels_ * panel_, 0.0F);
    if (c.bias != nullptr) cast_loop(kFloat, c.dtype)(biases_.data(), c.bias, c.group_outputs);
  }

  // The smaller operand is transformed whole and shared. Each thread transforms its own part of the larger as it goes.
  // Both ways give the same values.
  bool run() {
    tiles_ < c_.group_outputs&& panels_ >= std::min<int64_t>(get_num_threads(), tiles_ / kTileRows) ? share_patches()
                                                                                                    : share_filters();
    return finite_.load(std::memory_order_relaxed);
  }

 private:
  // Tiles that are neighbours in a row.
  struct Run {
    int64_t image, y, x, tiles;
  };

  int64_t patch_stride() const { return round_up(c_.group_inputs, kLine) | (c_.group_inputs > 4 * kLine ? kLine : 0); }

  void share_patches() {
    const PointMatrices patches(tiles_, patch_stride());
    parallel_for(0, ceil_div(c_.group_inputs, kLine), 1, [&](int64_t first, int64_t last) {
      transform_patches(patches, {0, tiles_}, {first * kLine, std::min(last * kLine, c_.group_inputs)});
    });
    parallel_for(0, panels_, 1, [&](int64_t first, int64_t last) {
      const PointMatrices filters(std::min(kChunkDepth, c_.group_inputs), panel_), sums(tiles_, panel_);
      for (int64_t panel = first; panel < last; ++panel) {
        for_each_chunk([&](Span chunk) {
          transform_filters(filters, 0, panel, chunk);
          multiply(sums, patches, filters, 0, tiles_, panel, chunk);
        });
        transform_sums(sums, {0, tiles_}, panel);
      }
    });
  }

  void share_filters() {
    const int64_t depth = c_.group_inputs;
    const PointMatrices filters(panels_ * depth, panel_);
    parallel_for(0, panels_, 1, [&](int64_t first, int64_t last) {
      for (int64_t panel = first; panel < last; ++panel) {
        for_each_chunk([&](Span chunk) { transform_filters(filters, panel * depth + chunk.begin, panel, chunk); });
      }
    });
    const int64_t strips = ceil_div(tiles_, kTileRows);
    const int64_t blocks = std::min(strips, round_up(ceil_div(tiles_, kBlockTiles), get_num_threads()));
    parallel_for(0, blocks, 1, [&](int64_t first, int64_t last) {
      const PointMatrices patches(kBlockTiles, patch_stride()), sums(kBlockTiles, panel_);
      for (int64_t block = first; block < last; ++block) {
        const Span tiles{block * strips / blocks * kTileRows,
                         std::min((block + 1) * strips / blocks * kTileRows, tiles_)};
        transform_patches(patches, tiles, {0, depth});
        for (int64_t panel = 0; panel < panels_; ++panel) {
          for_each_chunk([&](Span chunk) {
            multiply(sums, patches, filters, panel * depth + chunk.begin, tiles.size(), panel, chunk);
          });
          transform_sums(sums, tiles, panel);
        }
      }
    });
  }

  template <class Visit>
  void for_each_chunk(const Visit& visit) const {
    for (int64_t first = 0; first < c_.group_inputs; first += kChunkDepth)
      visit(Span{first, std::min(first + kChunkDepth, c_.group_inputs)});
  }

  Run run_at(int64_t tile, int64_t end) const {
    const int64_t row = tile / across_, column = tile % across_;
    return {row / down_, row % down_ * kTile, column * kTile, std::min({kRunTiles, across_ - column, end - tile})};
  }

  int64_t columns_of(int64_t panel) const { return std::min(panel_, c_.group_outputs - panel * panel_); }

  // Part of an image, with a row for each pixel and a column for each channel.
  Tile pixels_of(std::byte* images, int64_t channels, int64_t pixels, int64_t image, int64_t pixel,
                 int64_t channel) const {
    const int64_t size = c_.itemsize(), row_bytes = c_.channels_last ? channels * size : size,
                  column_bytes = c_.channels_last ? size : pixels * size;
    return {images + image * channels * pixels * size + pixel * row_bytes + channel * column_bytes, c_.dtype, row_bytes,
            column_bytes};
  }

  void transform_patches(const PointMatrices& to, Span tiles, Span channels) const {
    constexpr int64_t kRow = (kRunTiles * kTile + kFilter - 1) * kLine;
    HWY_ALIGN float band[kPatch * kRow];
    const Axis &height = c_.window.height(), &width = c_.window.width();
    for (int64_t tile = tiles.begin; tile < tiles.end;) {
      const Run run = run_at(tile, tiles.end);
      const int64_t top = height.source(run.y), left = width.source(run.x), pixels = run.tiles * kTile + kFilter - 1;
      const Span ys = steps_within(top, 1, kPatch, height.input), xs = steps_within(left, 1, pixels, width.input);
      for (int64_t y = 0; y < kPatch; ++y) {
        const bool is_inside = y >= ys.begin && y < ys.end;
        std::fill_n(band + y * kRow, (is_inside ? xs.begin : pixels) * kLine, 0.0F);
        if (is_inside) std::fill(band + y * kRow + xs.end * kLine, band + y * kRow + pixels * kLine, 0.0F);
      }
      for (int64_t channel = channels.begin; channel < channels.end; channel += kLine) {
        const int64_t count = std::min(kLine, channels.end - channel);
        for (int64_t y = ys.begin; y < ys.end && xs.size() > 0; ++y) {
          copy_tile(Tile::dense(band + y * kRow + xs.begin * kLine, kFloat, kLine),
                    pixels_of(c_.input, c_.group_inputs, c_.window.input_pixels(), run.image,
                              (top + y) * width.input + left + xs.begin, channel),
                    xs.size(), count);
        }
        const int64_t point_stride = to.point_stride;
        for (int64_t i = 0; i < run.tiles; ++i) {
          for (int64_t lane = 0; lane < count; lane += P::kLanes) {
            const float* from = band + i * kTile * kLine + lane;
            float* point = to.at(tile - tiles.begin + i, channel + lane);
            transform_square<InputTransform>(
                [&](int y, int x) HWY_ATTR { return P::load(from + y * kRow + x * kLine); },
                [&](int, int, P value) HWY_ATTR { value.store(std::exchange(point, point + point_stride)); });
          }
        }
      }
      tile += run.tiles;
    }
  }

  // Writes one row for each input channel of the chunk, from `row` on.
  void transform_filters(const PointMatrices& to, int64_t row, int64_t panel, Span chunk) const {
    HWY_ALIGN float taps[kLine * kTaps * kLine];
    const int64_t size = c_.itemsize(), depth = c_.group_inputs, columns = columns_of(panel),
                  point_stride = to.point_stride;
    const int64_t tap_step = (c_.channels_last ? kLine : 1) * kLine,
                  channel_step = (c_.channels_last ? 1 : kTaps) * kLine;
    for (int64_t column = 0; column < columns; column += kLine) {
      const int64_t filters = std::min(kLine, columns - column);
      if (filters < kLine) std::fill(std::begin(taps), std::end(taps), 0.0F);
      std::byte* first = c_.weight + (panel * panel_ + column) * depth * kTaps * size;
      for (int64_t channel = chunk.begin; channel < chunk.end; channel += kLine) {
        const int64_t count = std::min(kLine, chunk.end - channel);
        const auto transpose = [&](float* into, int64_t offset, int64_t rows) {
          copy_large_tile(Tile::dense(into, kFloat, kLine),
                          {first + offset * size, c_.dtype, size, depth * kTaps * size}, rows, filters);
        };
        if (!c_.channels_last) transpose(taps, channel * kTaps, count * kTaps);
        for (int64_t tap = 0; tap < kTaps && c_.channels_last; ++tap)
          transpose(taps + tap * tap_step, tap * depth + channel, count);
        for (int64_t i = 0; i < count; ++i) {
          for (int64_t lane = 0; lane < filters; lane += P::kLanes) {
            const float* from = taps + i * channel_step + lane;
            float* point = to.at(row + channel - chunk.begin + i, column + lane);
            transform_square<FilterTransform>(
                [&](int y, int x) HWY_ATTR { return P::load(from + (y * kFilter + x) * tap_step); },
                [&](int, int, P value) HWY_ATTR { value.store(std::exchange(point, point + point_stride)); });
          }
        }
      }
    }
  }

  void multiply(const PointMatrices& sums, const PointMatrices& patches, const PointMatrices& filters,
                int64_t filter_row, int64_t tiles, int64_t panel, Span chunk) const {
    PanelProduct product{
        tiles, round_up(columns_of(panel), P::kLanes), chunk.size(), nullptr, patches.row_stride, 1, nullptr, panel_};
    Output output{.row_stride = panel_};
    for (int64_t point = 0; point < kPoints; ++point) {
      product.a = patches.at(0, chunk.begin) + point * patches.point_stride;
      product.panels = filters.at(filter_row) + point * filters.point_stride;
      output.data = sums.at(0) + point * sums.point_stride;
      if (chunk.begin > 0) output.accumulate();
      kernels_.multiply_panels(product, output);
    }
  }

  void transform_sums(const PointMatrices& sums, Span tiles, int64_t panel) {
    constexpr int64_t kRow = kRunTiles * kTile * kLine;
    HWY_ALIGN float band[kTile * kRow];
    const Axis &height = c_.window.height(), &width = c_.window.width();
    const int64_t columns = columns_of(panel), point_stride = sums.point_stride;
    P zeros = 0;  // NaN once any value is not finite.
    for (int64_t tile = tiles.begin; tile < tiles.end;) {
      const Run run = run_at(tile, tiles.end);
      for (int64_t column = 0; column < columns; column += kLine) {
        const int64_t count = std::min(kLine, columns - column), channel = panel * panel_ + column;
        for (int64_t i = 0; i < run.tiles; ++i) {
          for (int64_t lane = 0; lane < count; lane += P::kLanes) {
            const float* from = sums.at(tile - tiles.begin + i, column + lane);
            float* to = band + i * kTile * kLine + lane;
            const P bias = P::load(&biases_[channel + lane]);
            P total = 0;
            transform_square<OutputTransform>([&](int y, int x)
                                                  HWY_ATTR { return P::load(from + (y * kPatch + x) * point_stride); },
                                              [&](int y, int x, P value) HWY_ATTR {
                                                total = total + value;
                                                (value + bias).store(to + y * kRow + x * kLine);
                                              });
            zeros = fma(total, 0, zeros);
          }
        }
        const int64_t pixels = std::min(run.tiles * kTile, width.output - run.x);
        for (int64_t y = 0; y < std::min<int64_t>(kTile, height.output - run.y); ++y) {
          const Tile to = pixels_of(c_.output, c_.group_outputs, c_.window.output_pixels(), run.image,
                                    (run.y + y) * width.output + run.x, channel);
          const Tile from = Tile::dense(band + y * kRow, kFloat, kLine);
          c_.channels_last ? copy_tile(to, from, pixels, count)
                           : copy_tile(transposed(to), transposed(from), count, pixels);
        }
      }
      tile += run.tiles;
    }
    if (any_true(isnan(zeros))) finite_.store(false, std::memory_order_relaxed);
  }

  static Tile transposed(const Tile& tile) { return {tile.data, tile.dtype, tile.column_bytes, tile.row_bytes}; }

  const Convolution& c_;
  const GemmKernels& kernels_;
  int64_t panel_, panels_;
  int64_t down_, across_, tiles_;
  Scratch<float> biases_;
  std::atomic<bool> finite_ = true;
};

bool run_winograd(const Convolution& convolution) { return Winograd(convolution).run(); }

}  // namespace
}  // namespace wick::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wick::cpu {

bool suits_winograd(const Convolution& c) {
  const auto is_plain = [](const Axis& axis) { return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1; };
  const Window& window = c.window;
  if (c.transposed || c.dtype == kDouble || c.groups != 1 || std::min(c.group_inputs, c.group_outputs) < 16 ||
      !is_plain(window.height()) || !is_plain(window.width()) || !window.depth().is_identity() ||
      window.depth().input != 1) {
    return false;
  }
  // In multiplications for each pair of channels, with the transforms counted as so many more.
  const int64_t tiles = c.batch * ceil_div(window.height().output, 4) * ceil_div(window.width().output, 4);
  return tiles * (36 + 400 / c.group_inputs + 400 / c.group_outputs) + 200 < 9 * c.batch * window.output_pixels();
}

bool convolve_winograd(const Convolution& convolution) { return WICK_BEST(run_winograd)(convolution); }

}  // namespace wick::cpu
#endif
