// One sweep folds the taps of many outputs at once. Its vectors run across the channels where a pixel has enough of
// them, and otherwise along the rows of a staged plane.
#include "cpu/sliding.h"

#include <wick/base/parallel.h>

#include "core/host_memory.h"
#include "cpu/cast.h"
#include "cpu/resample.h"
#include "cpu/staging.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/sliding.cpp"
#include <hwy/foreach_target.h>

#include "cpu/float16-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wick::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kGrainTaps = 16384;

struct Tap {
  int64_t offset;  // In the elements that are swept.
  int64_t number;  // In the kernel.
};

// A grid of outputs that have the same taps. Across channels, rows are pixels of one line and columns are channels.
// Otherwise they are the rows and columns of one channel.
struct Grid {
  bool across_channels;
  int64_t plane, channel;  // The channel counts within the plane's `inner`.
  Coordinates corner;
  int64_t rows, columns;
  ArrayRef<Tap> taps;
  // The taps come in ladders of so many, each tap a row below the last, so that neighbouring rows share their loads.
  int64_t ladder = 1;
};

// A fold gives a state for each vector of outputs, steps it through the taps, and makes the result of it.
template <class T>
struct Maximum {
  static constexpr T kPadding =
      std::is_integral_v<T> ? std::numeric_limits<T>::lowest() : -std::numeric_limits<T>::infinity();

  void enter(const Grid&) {}
  WICK_FN Pack<T> start() const { return kPadding; }
  WICK_FN Pack<T> step(Pack<T> best, Pack<T> value, int64_t) const {
    return where((value > best) | isnan(value), value, best);
  }
  WICK_FN Pack<T> finish(Pack<T> best, int64_t, int64_t) const { return best; }
};

template <class T>
class IndexedMaximum {
 public:
  static constexpr T kPadding = Maximum<T>::kPadding;
  using Number = hwy::MakeSigned<T>;
  struct State {
    Pack<T> best;
    Pack<Number> mark;  // Of the tap that gave it, or -1 while nothing has beaten the padding.
  };

  IndexedMaximum(const Images& images, int64_t* indices) : images_(images), indices_(indices) {
    const Window& window = images.window;
    for (int64_t z = 0; z < window.depth().extent(); z += window.depth().dilation) {
      for (int64_t y = 0; y < window.height().extent(); y += window.height().dilation) {
        for (int64_t x = 0; x < window.width().extent(); x += window.width().dilation) {
          tap_pixels_.push_back(window.input_pixel(z, y, x));
        }
      }
    }
    marks_are_pixels_ = tap_pixels_.back() < std::numeric_limits<Number>::max() - kLanes * window.width().stride;
  }

  void enter(const Grid& grid) {
    const Window& window = images_.window;
    const auto [z, y, x] = grid.corner;
    const bool across = grid.across_channels;
    grid_ = &grid;
    to_ = indices_ + (grid.plane * window.output_pixels() + window.output_pixel(z, y, x)) * images_.inner +
          (across ? 0 : grid.channel);
    first_ = window.input_pixel(window.depth().source(z), window.height().source(y), window.width().source(x));
    row_ = across ? Step{images_.inner, window.width().stride}
                  : Step{window.width().output * images_.inner, window.height().stride * window.width().input};
    column_ = across ? Step{1, 0} : Step{images_.inner, window.width().stride};
    stores_vectors_ = marks_are_pixels_ && column_.to == 1 && grid.columns >= kLanes;
  }
  WICK_FN State start() const { return {kPadding, -1}; }
  WICK_FN State step(State state, Pack<T> value, int64_t tap) const {
    const PackMask<T> wins = (value > state.best) | isnan(value);
    const Pack<Number> mark = marks_are_pixels_ ? tap_pixels_[static_cast<size_t>(tap)] : tap;
    return {where(wins, value, state.best), where(mask_cast<Number>(wins), mark, state.mark)};
  }
  WICK_FN Pack<T> finish(State state, int64_t row, int64_t column) const {
    int64_t* to = to_ + row * row_.to + column * column_.to;
    const int64_t first = first_ + row * row_.pixels + column * column_.pixels;
    if (!stores_vectors_ || any_true(state.mark < 0)) {
      Number marks[kLanes];
      state.mark.store(marks);
      write_one_by_one(to, first, marks, row, column);
      return state.best;
    }
    const Pack<Number> pixels = state.mark + Pack<Number>(hn::Iota(typename Pack<Number>::Tag(), 0)) * column_.pixels;
    if constexpr (sizeof(Number) < sizeof(int64_t)) {
      using Long = Pack<int64_t>;
      (Long(hn::PromoteLowerTo(Long::Tag(), pixels.raw)) + first).store(to);
      (Long(hn::PromoteUpperTo(Long::Tag(), pixels.raw)) + first).store(to + Long::kLanes);
    } else {
      (pixels + first).store(to);
    }
    return state.best;
  }

 private:
  static constexpr int64_t kLanes = Pack<T>::kLanes;

  // From one row or column of a grid to the next: among the indices, and among the pixels that they name.
  struct Step {
    int64_t to, pixels;
  };

  HWY_NOINLINE void write_one_by_one(int64_t* to, int64_t first, const Number* marks, int64_t row,
                                     int64_t column) const {
    const bool across = grid_->across_channels;
    const auto [z, y, x] = grid_->corner;
    for (int64_t lane = 0; lane < std::min(kLanes, grid_->columns - column);
         ++lane, to += column_.to, first += column_.pixels) {
      if (const int64_t mark = marks[lane]; mark >= 0) {
        *to = first + (marks_are_pixels_ ? mark : tap_pixels_[static_cast<size_t>(mark)]);
      } else {
        *to = across ? first_pixel(z, y, x + row) : first_pixel(z, y + row, x + column + lane);
      }
    }
  }

  HWY_NOINLINE int64_t first_pixel(int64_t z, int64_t y, int64_t x) const {
    const Window& window = images_.window;
    const auto first = [](const Axis& axis, int64_t out) {
      return std::clamp<int64_t>(axis.source(out, axis.taps_within_input(out).begin), 0, axis.input - 1);
    };
    return window.input_pixel(first(window.depth(), z), first(window.height(), y), first(window.width(), x));
  }

  const Images& images_;
  int64_t* indices_;
  SmallVector<int64_t, 32> tap_pixels_;
  bool marks_are_pixels_;  // If those might not fit, a mark is the tap's number.
  const Grid* grid_ = nullptr;
  int64_t* to_ = nullptr;
  int64_t first_ = 0;
  Step row_{}, column_{};
  bool stores_vectors_ = false;
};

template <class T>
struct Average {
  static constexpr T kPadding = 0;

  void enter(const Grid& grid) {
    const bool across = grid.across_channels;
    factor = counts[0][grid.corner[0]] * (across ? counts[1][grid.corner[1]] : 1);
    row_counts = across ? counts[2] + grid.corner[2] : counts[1] + grid.corner[1];
    column_counts = across ? nullptr : counts[2] + grid.corner[2];
  }
  WICK_FN Pack<T> start() const { return 0; }
  WICK_FN Pack<T> step(Pack<T> sum, Pack<T> value, int64_t) const { return sum + value; }
  WICK_FN Pack<T> finish(Pack<T> sum, int64_t row, int64_t column) const {
    const Pack<T> count = factor * row_counts[row];
    return sum / (column_counts != nullptr ? count * Pack<T>::load(column_counts + column) : count);
  }

  const T* counts[kAxes];  // For each output of each axis.
  T factor;
  const T *row_counts, *column_counts;
};

// Along the rows of a plane. The weights are [channels][taps].
template <class T>
struct WeightedSum {
  static constexpr T kPadding = 0;

  void enter(const Grid& grid) { channel = grid.plane % channels; }
  WICK_FN Pack<T> start() const { return biases[channel]; }
  WICK_FN Pack<T> step(Pack<T> sum, Pack<T> value, int64_t tap) const {
    return fma(value, weights[channel * taps + tap], sum);
  }
  WICK_FN Pack<T> finish(Pack<T> sum, int64_t, int64_t) const { return sum; }

  const T *weights, *biases;
  int64_t channels, taps;
  int64_t channel = 0;
};

template <class T>
struct Rows {
  T* data;
  int64_t step;
};

// The last vector of a row overlaps the one before it. A row shorter than a vector must have room for one.
template <int kRows, int kLadder, class T, class Fold>
WICK_FN void sweep_rows(const Fold& fold, const Grid& grid, int64_t row, const Rows<T> to, const Rows<T> from) {
  constexpr int64_t kLanes = Pack<opmath_type<T>>::kLanes;
  const ArrayRef<Tap> taps = grid.taps;
  const int64_t columns = grid.columns, last = std::max<int64_t>(columns - kLanes, 0);
  for (int64_t next = 0; next < columns; next += kLanes) {
    const int64_t column = std::min(next, last);
    decltype(fold.start()) states[kRows];
    HWY_UNROLL(8)
    for (auto& state : states) state = fold.start();
    const T* corner = from.data + row * from.step + column;
    for (const Tap* tap = taps.begin(); tap < taps.end(); tap += kLadder) {
      const T* line = corner + tap->offset;
      HWY_UNROLL(16)
      for (int i = 0; i < kRows + kLadder - 1; ++i, line += from.step) {
        const auto values = load_widened(line);
        HWY_UNROLL(8)
        for (int rung = 0; rung < kLadder; ++rung) {
          if (rung <= i && i - rung < kRows) states[i - rung] = fold.step(states[i - rung], values, tap[rung].number);
        }
      }
    }
    HWY_UNROLL(8)
    for (int i = 0; i < kRows; ++i) {
      store_narrowed(fold.finish(states[i], row + i, column), to.data + (row + i) * to.step + column);
    }
  }
}

// The last rows overlap those before them.
template <int kRows, int kLadder, class T, class Fold>
HWY_NOINLINE void sweep_bands(const Fold& fold, const Grid& grid, const Rows<T> to, const Rows<T> from) {
  for (int64_t row = 0; row < grid.rows; row += kRows)
    sweep_rows<kRows, kLadder>(fold, grid, std::min(row, grid.rows - kRows), to, from);
}

// Every output meets its taps in the same order, however many rows go together.
template <class T, class Fold>
void sweep(Fold& fold, const Grid& grid, const Rows<T> to, const Rows<T> from) {
  fold.enter(grid);
  constexpr int64_t kLanes = Pack<opmath_type<T>>::kLanes;
  constexpr bool kConvolves = std::is_same_v<Fold, WeightedSum<float>>;
  if constexpr (kConvolves || std::is_same_v<Fold, Maximum<opmath_type<T>>>) {
    if (grid.rows == 1 && grid.columns >= 4 * kLanes) {
      // One long row goes as many of one vector each, whose sums do not wait for each other.
      const int64_t last = grid.columns - kLanes;
      const Grid vectors{.rows = grid.columns / kLanes, .columns = kLanes, .taps = grid.taps};
      sweep_bands<4, 1, T>(fold, vectors, {to.data, kLanes}, {from.data, kLanes});
      if (last % kLanes != 0)
        sweep_bands<1, 1, T>(fold, {.rows = 1, .columns = kLanes, .taps = grid.taps}, {to.data + last, 0},
                             {from.data + last, 0});
      return;
    }
  }
  if constexpr (kConvolves) {
    constexpr int kRows = 7;  // With the weights of the longest ladder, they fill 16 registers.
    if (grid.rows >= kRows && grid.ladder == 3) return sweep_bands<kRows, 3>(fold, grid, to, from);
    if (grid.rows >= kRows && grid.ladder == 5) return sweep_bands<kRows, 5>(fold, grid, to, from);
    if (grid.rows >= kRows && grid.ladder == 7) return sweep_bands<kRows, 7>(fold, grid, to, from);
  }
  grid.rows >= 4 ? sweep_bands<4, 1>(fold, grid, to, from) : sweep_bands<1, 1>(fold, grid, to, from);
}

int64_t ladder_along(const Axis& axis) { return axis.stride == 1 && axis.dilation == 1 ? axis.kernel : 1; }

// Cuts each slice of each output plane into equal boxes of at most the given sizes.
class Boxes {
 public:
  Boxes(const Window& window, int64_t max_rows, int64_t max_columns)
      : window_(window),
        down_(ceil_div(window.height().output, std::max<int64_t>(max_rows, 1))),
        across_(ceil_div(window.width().output, std::max<int64_t>(max_columns, 1))),
        sizes_{1, ceil_div(window.height().output, down_), ceil_div(window.width().output, across_)} {}

  const Coordinates& sizes() const { return sizes_; }
  int64_t per_plane() const { return window_.depth().output * down_ * across_; }

  // Sets the grid's corner, rows and columns.
  void locate(int64_t box, Grid& grid) const {
    grid.corner =
        box == 0 ? Coordinates{}
                 : Coordinates{box / across_ / down_, box / across_ % down_ * sizes_[1], box % across_ * sizes_[2]};
    grid.rows = std::min(sizes_[1], window_.height().output - grid.corner[1]);
    grid.columns = std::min(sizes_[2], window_.width().output - grid.corner[2]);
  }

 private:
  const Window& window_;
  int64_t down_, across_;
  Coordinates sizes_;
};

template <class T>
using Sweep = void (*)(void* fold, const Grid& grid, Rows<T> to, Rows<T> from);

// The channels of a group, each output of which folds the taps of all its inputs. For pooling, both are 1.
struct Group {
  int64_t inputs = 1, outputs = 1;
  bool takes_any_order = false;
};

// `images` counts the channels of the input. Unless its `inner` is 1, a group has one input and one output.
template <class T>
class PlaneWalk {
 public:
  PlaneWalk(const Images& images, const Group& group)
      : images_(images), group_(group), boxes_(boxes_for(images.window, group.inputs)) {}

  int64_t tasks() const { return images_.planes * images_.inner / group_.inputs * boxes_.per_plane(); }
  int64_t taps_per_task() const {
    return boxes_.sizes()[1] * std::max<int64_t>(boxes_.sizes()[2], 16) * images_.window.taps() * group_.inputs *
           group_.outputs;
  }

  void run(int64_t first, int64_t last, T padding, Sweep<T> sweep, void* fold) const {
    Staging staging(images_.window, boxes_.sizes());
    const int64_t width = std::max(boxes_.sizes()[2], Pack<T>::kLanes),
                  room = group_.inputs * staging.size() + kStagingMargin;
    const Scratch<T> staged(room + boxes_.sizes()[1] * width);
    std::fill_n(staged.data(), room, padding);

    Grid grid{.across_channels = false, .ladder = group_.takes_any_order ? ladder_along(images_.window.height()) : 1};
    const SmallVector<Tap, 64> taps = list_taps(staging, grid.ladder);
    grid.taps = taps;
    const int64_t per_plane = boxes_.per_plane(), inner = images_.inner, pixels = images_.window.input_pixels();
    // The channels of a box come one after another, since they share cache lines.
    grid.channel = first % inner;
    int64_t box = first / inner % per_plane, plane = first / inner / per_plane;
    for (int64_t task = first; task < last; ++task) {
      if (task == first || (per_plane > 1 && grid.channel == 0)) {
        boxes_.locate(box, grid);
        if (per_plane > 1) staging.move_to(grid.corner);
        if (task > first && staging.has_padding()) std::fill_n(staged.data(), room, padding);
      }
      for (int64_t i = 0; i < group_.inputs; ++i) {
        const int64_t offset = (plane * group_.inputs + i) * pixels * inner + grid.channel;
        staging.stage(staged.data() + i * staging.size(), images_.input + offset * images_.itemsize(), images_.dtype,
                      inner);
      }
      for (int64_t i = 0; i < group_.outputs; ++i) {
        grid.plane = plane * group_.outputs + i;
        deliver(grid, sweep, fold, {staged.data(), staging.step(1)}, {staged.data() + room, width});
      }
      if (++grid.channel < inner) continue;
      grid.channel = 0;
      if (++box == per_plane) box = 0, ++plane;
    }
  }

 private:
  // Small enough to stay in the nearer caches, unless the rows that two boxes share would then outweigh the others.
  static Boxes boxes_for(const Window& window, int64_t inputs) {
    constexpr int64_t kElements = 16384;
    const int64_t columns = std::min(window.width().output, std::max<int64_t>(kElements / 8 / inputs, 64));
    const auto spread = [](const Axis& axis) { return std::min(axis.stride, axis.kernel); };
    const int64_t rows = kElements / (inputs * columns * spread(window.width()) * spread(window.height()));
    return {window, std::max(rows, 7 * std::min<int64_t>(window.height().kernel / spread(window.height()), 4)),
            columns};
  }

  SmallVector<Tap, 64> list_taps(const Staging& staging, int64_t ladder) const {
    const int64_t count = images_.window.taps(), width = images_.window.width().kernel;
    SmallVector<Tap, 64> taps;
    for (int64_t i = 0; i < group_.inputs; ++i) {
      for (int64_t top = 0; top < count; top += ladder * width) {
        for (int64_t x = 0; x < width; ++x) {
          for (int64_t rung = 0, tap = top + x; rung < ladder; ++rung, tap += width) {
            taps.push_back({i * staging.size() + staging.tap_offsets()[static_cast<size_t>(tap)], i * count + tap});
          }
        }
      }
    }
    return taps;
  }

  void deliver(const Grid& grid, Sweep<T> sweep, void* fold, Rows<T> from, Rows<T> spare) const {
    const Window& window = images_.window;
    const int64_t inner = images_.inner, itemsize = images_.itemsize();
    const int64_t pixel =
        grid.plane * window.output_pixels() + window.output_pixel(grid.corner[0], grid.corner[1], grid.corner[2]);
    std::byte* to = images_.output + (pixel * inner + grid.channel) * itemsize;
    if (inner == 1 && images_.dtype == dtype_of<T> && grid.columns >= Pack<T>::kLanes) {
      return sweep(fold, grid, {reinterpret_cast<T*>(to), window.width().output}, from);
    }
    sweep(fold, grid, spare, from);
    copy_large_tile({to, images_.dtype, window.width().output * inner * itemsize, inner * itemsize},
                    Tile::dense(spare.data, dtype_of<T>, spare.step), grid.rows, grid.columns);
  }

  const Images& images_;
  Group group_;
  Boxes boxes_;
};

// The taps of one output that fall within the input, with offsets from the start of the plane.
void list_taps(const Images& images, const Coordinates& out, SmallVector<Tap, 64>& taps) {
  const Window& window = images.window;
  const Axis &depth = window.depth(), &height = window.height(), &width = window.width();
  const Span zs = depth.taps_within_input(out[0]), ys = height.taps_within_input(out[1]),
             xs = width.taps_within_input(out[2]);
  taps.clear();
  for (int64_t z = zs.begin; z < zs.end; ++z) {
    for (int64_t y = ys.begin; y < ys.end; ++y) {
      for (int64_t x = xs.begin; x < xs.end; ++x) {
        const int64_t pixel =
            window.input_pixel(depth.source(out[0], z), height.source(out[1], y), width.source(out[2], x));
        taps.push_back({pixel * images.inner, (z * height.kernel + y) * width.kernel + x});
      }
    }
  }
}

template <class T>
class PixelWalk {
 public:
  explicit PixelWalk(const Images& images) : images_(images), boxes_(images.window, 1, kGrainTaps / images.inner) {}

  int64_t tasks() const { return images_.planes * boxes_.per_plane(); }
  int64_t taps_per_task() const { return boxes_.sizes()[2] * images_.inner * images_.window.taps(); }

  void run(int64_t first, int64_t last, opmath_type<T> /*padding*/, Sweep<T> sweep, void* fold) const {
    const Window& window = images_.window;
    const Axis& width = window.width();
    const int64_t inner = images_.inner;
    // The outputs whose windows lie within the width share their taps. Each of the others has its own.
    const Span whole = steps_within(width.source(0), width.stride, width.output, width.input - width.extent() + 1);
    SmallVector<Tap, 64> taps;
    for (int64_t task = first; task < last; ++task) {
      Grid grid{.across_channels = true, .plane = task / boxes_.per_plane()};
      boxes_.locate(task % boxes_.per_plane(), grid);
      const int64_t end = grid.corner[2] + std::exchange(grid.columns, inner);
      T* plane = reinterpret_cast<T*>(images_.input) + grid.plane * window.input_pixels() * inner;
      for (int64_t& x = grid.corner[2]; x < end; x += grid.rows) {
        grid.rows = x >= whole.begin && x < whole.end ? std::min(whole.end, end) - x : 1;
        list_taps(images_, grid.corner, taps);
        grid.taps = taps;
        const int64_t pixel =
            grid.plane * window.output_pixels() + window.output_pixel(grid.corner[0], grid.corner[1], x);
        sweep(fold, grid, {reinterpret_cast<T*>(images_.output) + pixel * inner, inner}, {plane, width.stride * inner});
      }
    }
  }

 private:
  const Images& images_;
  Boxes boxes_;
};

// Each range of tasks gets its own copy of the fold.
template <class T, template <class> class Walk, class Fold>
void share(const Walk<T>& walk, const Fold& fold) {
  parallel_for(0, walk.tasks(), ceil_div(kGrainTaps, walk.taps_per_task()), [&](int64_t first, int64_t last) {
    Fold own = fold;
    const auto erased = [](void* context, const Grid& grid, Rows<T> to, Rows<T> from) {
      sweep(*static_cast<Fold*>(context), grid, to, from);
    };
    walk.run(first, last, Fold::kPadding, erased, &own);
  });
}

template <class T>
bool has_vector_of_channels(const Images& images) {
  return std::is_floating_point_v<T> && images.inner >= Pack<T>::kLanes;
}

template <class T, class Fold>
void slide_across_channels(const Images& images, const Fold& fold) {
  if constexpr (std::is_same_v<T, float>) {
    if (images.dtype == kHalf) return share(PixelWalk<Half>(images), fold);
    if (images.dtype == kBFloat16) return share(PixelWalk<BFloat16>(images), fold);
  }
  if constexpr (std::is_floating_point_v<T>) share(PixelWalk<T>(images), fold);
}

template <class T, class Fold>
void slide(const Images& images, const Fold& fold) {
  has_vector_of_channels<T>(images) ? slide_across_channels<T>(images, fold) : share(PlaneWalk<T>(images, {}), fold);
}

template <class T>
void max_pool_as(const Images& images, int64_t* indices) {
  indices == nullptr ? slide<T>(images, Maximum<T>()) : slide<T>(images, IndexedMaximum<T>(images, indices));
}

template <class T>
void average_pool_as(const Images& images, const Averaging& averaging) {
  const Window& window = images.window;
  const Scratch<T> counts(window.depth().output + window.height().output + window.width().output + kStagingMargin);
  Average<T> fold{};
  T* next = counts.data();
  for (int d = 0; d < kAxes; ++d) {
    fold.counts[d] = next;
    for (int64_t out = 0; out < window.axes[d].output; ++out) *next++ = static_cast<T>(averaging.count(window, d, out));
  }
  std::fill_n(next, kStagingMargin, T{1});
  slide<T>(images, fold);
}

template <class T>
void convolve_directly_as(const Convolution& c) {
  const int64_t channels = c.output_channels(), taps = c.group_inputs * c.window.taps();
  const Images images{c.window, c.dtype, c.batch * c.input_channels(), 1, c.output, c.input};
  const Scratch<T> weights(channels * (taps + 1));
  T* biases = weights.data() + channels * taps;
  c.bias != nullptr ? cast_loop(dtype_of<T>, c.dtype)(biases, c.bias, channels)
                    : void(std::fill_n(biases, channels, T{0}));
  cast_loop(dtype_of<T>, c.dtype)(weights.data(), c.weight, channels * taps);
  share(PlaneWalk<T>(images, {c.group_inputs, c.group_outputs, true}),
        WeightedSum<T>{weights.data(), biases, channels, taps});
}

void max_pool_any(const Images& images, int64_t* indices) {
  if (images.dtype == kLong) return max_pool_as<int64_t>(images, indices);
  images.dtype == kDouble ? max_pool_as<double>(images, indices) : max_pool_as<float>(images, indices);
}

void average_pool_any(const Images& images, const Averaging& averaging) {
  if (images.dtype == kLong) return average_pool_as<int64_t>(images, averaging);
  images.dtype == kDouble ? average_pool_as<double>(images, averaging) : average_pool_as<float>(images, averaging);
}

void convolve_directly_any(const Convolution& convolution) {
  convolution.dtype == kDouble ? convolve_directly_as<double>(convolution) : convolve_directly_as<float>(convolution);
}

}  // namespace
}  // namespace wick::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wick::cpu {

void max_pool(const Images& images, int64_t* indices) { WICK_BEST(max_pool_any)(images, indices); }

void average_pool(const Images& images, const Averaging& averaging) {
  if (averaging.has_large_boxes(images.window) && images.dtype != kLong) return average_boxes(images, averaging);
  WICK_BEST(average_pool_any)(images, averaging);
}

void convolve_directly(const Convolution& convolution) { WICK_BEST(convolve_directly_any)(convolution); }

}  // namespace wick::cpu
#endif
