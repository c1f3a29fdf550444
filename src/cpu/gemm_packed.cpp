// Packing a constant matrix, and multiplying by it.
//
// A block of a's rows stays in the second-level cache, and all of its strips meet one panel before any meets the next.
// So each panel comes from memory once for the block, and is fetched bit by bit while the one before it is in use.
#include "cpu/gemm_packed.h"

#include <wick/base/parallel.h>

#include <algorithm>

#include "base/arithmetic.h"
#include "core/host_memory.h"
#include "cpu/gemm.h"
#include "cpu/gemm_kernels.h"
#include "cpu/prefetch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/gemm_packed.cpp"
#include <hwy/foreach_target.h>

#include "cpu/gemm_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wick::cpu::HWY_NAMESPACE {
namespace {

using P = Pack<float>;

constexpr int64_t kWidth = kPanelColumns<float>;
constexpr int64_t kFinishedElements = 8192;  // So many are handed to the callback at once.
// In multiplications of a vector. Less is not worth another thread.
constexpr int64_t kLeastWorkPerThread = 12000;

// Some rows of a times some panels of one slab.
struct Pass {
  int64_t rows, columns, depth;
  const float* a;
  int64_t a_row_stride;
  const std::byte* panels;
  const std::byte* next;  // The panel that will be wanted after the last of these.
  float* result;
  int64_t result_row_stride;
  const float* bias;
  const float* addend;
  int64_t addend_row_stride;
  bool clamps;
  float low, high;
};

// Two vectors of bfloat16 are read as their even and their odd columns, so their sums must be put back in order.
template <class Stored, int kVectors>
constexpr bool kAlternates = std::is_same_v<Stored, BFloat16>&& kVectors % 2 == 0;

template <int kVectors, class Stored>
WICK_FN P load_vector(const Stored* line, int v) {
  if constexpr (kAlternates<Stored, kVectors>) {
    return widen_alternate(load_pairs(line + (v & -2) * P::kLanes), v % 2 != 0);
  } else {
    return load_widened(line + v * P::kLanes);
  }
}

template <class Stored, int kRows, int kVectors>
WICK_FN void restore_order(TileSums<float, kRows, kVectors>& tile) {
  if constexpr (kAlternates<Stored, kVectors>) {
    for_each_in_tile<kRows, kVectors / 2>([&](int i, int v) WICK_LAMBDA {
      const P even = tile.sums[i][2 * v], odd = tile.sums[i][2 * v + 1];
      tile.sums[i][2 * v] = hn::InterleaveWholeLower(P::Tag(), even.raw, odd.raw);
      tile.sums[i][2 * v + 1] = hn::InterleaveWholeUpper(P::Tag(), even.raw, odd.raw);
    });
  }
}

// Finishes kRows by kVectors vectors of sums. `load` and `store` know how much of a vector exists.
template <int kRows, int kVectors, class Sum, class Load, class Store>
WICK_FN void finish_sums(const Pass& pass, int64_t row, int64_t column, Sum sum, Load load, Store store) {
  const auto each = [](auto action) WICK_LAMBDA { for_each_in_tile<kRows, kVectors>(action); };
  if (const float* bias = pass.bias)
    each([&](int i, int v) WICK_LAMBDA { sum(i, v) = sum(i, v) + load(bias + column + v * P::kLanes); });
  if (pass.addend != nullptr) {
    const int64_t stride = pass.addend_row_stride;
    const float* from = pass.addend + row * stride + column;
    each([&](int i, int v) WICK_LAMBDA { sum(i, v) = sum(i, v) + load(from + i * stride + v * P::kLanes); });
  }
  if (pass.clamps) {
    const P low = pass.low, high = pass.high;
    each([&](int i, int v) WICK_LAMBDA { sum(i, v) = clamped(sum(i, v), low, high); });
  }
  const int64_t stride = pass.result_row_stride;
  float* to = pass.result + row * stride + column;
  each([&](int i, int v) WICK_LAMBDA { store(sum(i, v), to + i * stride + v * P::kLanes); });
}

// For a tile that reaches past the last row or column.
HWY_NOINLINE void finish_edge(const Pass& pass, int64_t row, int64_t column, P* sums, int64_t rows, int64_t vectors) {
  for (int64_t v = 0; v < vectors && column < pass.columns; ++v, column += P::kLanes) {
    const int64_t count = std::min(P::kLanes, pass.columns - column);
    for (int64_t i = 0; i < std::min(rows, pass.rows - row); ++i) {
      finish_sums<1, 1>(
          pass, row + i, column, [&](int, int) WICK_LAMBDA -> P& { return sums[i * vectors + v]; },
          [&](const float* from) WICK_LAMBDA { return P::load(from, count); },
          [&](P value, float* to) WICK_LAMBDA { value.store(to, count); });
    }
  }
}

// Finishes the kVectors vectors of each row of a tile from number `first` on.
template <int kVectors, int kRows, int kAllVectors>
WICK_FN void finish_tile(const Pass& pass, int64_t row, int64_t column, TileSums<float, kRows, kAllVectors>& tile,
                         int first = 0) {
  const auto sum = [&](int i, int v) WICK_LAMBDA -> P& { return tile.sums[i][first + v]; };
  if (row + kRows <= pass.rows && column + kVectors * P::kLanes <= pass.columns) [[likely]] {
    return finish_sums<kRows, kVectors>(
        pass, row, column, sum, [](const float* from) WICK_LAMBDA { return P::load(from); },
        [](P value, float* to) WICK_LAMBDA { value.store(to); });
  }
  P spilled[kRows * kVectors];
  for_each_in_tile<kRows, kVectors>([&](int i, int v) WICK_LAMBDA { spilled[i * kVectors + v] = sum(i, v); });
  finish_edge(pass, row, column, spilled, kRows, kVectors);
}

// One or two rows meet several panels at once. These lie far apart, so that each goes on where the last tile's ended:
// memory is at its fastest with a few long streams.
constexpr int panels_at_once(int64_t rows) { return rows > 2 ? 1 : (kSumsInFlight / kPanelVectors) >> (rows - 1); }

template <class Stored, int kRows>
void multiply_few_rows(const Pass& pass) {
  constexpr int kStreams = panels_at_once(kRows);
  const int64_t depth = pass.depth, panels = ceil_div(pass.columns, kWidth), spacing = ceil_div(panels, kStreams);
  int64_t offsets[kRows];
  for_each_in_tile<kRows, 1>([&](int i, int) WICK_LAMBDA { offsets[i] = i * pass.a_row_stride; });
  for (int64_t first = 0; first < spacing; ++first) {
    const Stored* b[kStreams];
    for_each_in_tile<kStreams, 1>([&](int s, int) WICK_LAMBDA {
      b[s] = reinterpret_cast<const Stored*>(pass.panels) + std::min(first + s * spacing, panels - 1) * depth * kWidth;
    });
    TileSums<float, kRows, kStreams * kPanelVectors> tile;
    const float* a = pass.a;
    for (int64_t k = 0; k < depth; ++k) {
      tile.add_term(a + k, offsets, [&](int v) WICK_LAMBDA {
        return load_vector<kPanelVectors>(b[v / kPanelVectors] + k * kWidth, v % kPanelVectors);
      });
    }
    restore_order<Stored>(tile);
    for_each_in_tile<kStreams, 1>([&](int s, int) WICK_LAMBDA {
      const int64_t panel = first + s * spacing;
      if (panel < panels) finish_tile<kPanelVectors>(pass, 0, panel * kWidth, tile, s * kPanelVectors);
    });
  }
}

// Brings the next panel to the second-level cache at an even pace, both of its halves at once. A step goes with two
// terms of a strip, and covers at most a row of the panel in each half.
struct Lookahead {
  const std::byte* next;
  int64_t half_bytes, pace_bytes;

  template <int64_t kRowBytes>
  WICK_FN void step() {
    int64_t done = 0;
    do {
      __builtin_prefetch(next + done, 0, 2);
      __builtin_prefetch(next + done + half_bytes, 0, 2);
      done += kCacheLine;
    } while (kRowBytes > kCacheLine && done < pace_bytes);
    next += pace_bytes;
  }
};

template <class Stored, int kRows, int kVectors>
void multiply_strips(const Pass& pass, int64_t row, int64_t strips, int64_t column, Lookahead& lookahead) {
  const int64_t depth = pass.depth;
  Lookahead ahead = lookahead;
  for (; strips > 0; --strips, row += kRows) {
    int64_t offsets[kRows];
    for_each_in_tile<kRows, 1>([&](int i, int) WICK_LAMBDA {
      // Only narrow tiles can have missing rows, which repeat the last.
      offsets[i] = (kVectors == kPanelVectors ? i : std::min<int64_t>(i, pass.rows - row - 1)) * pass.a_row_stride;
    });
    for (int64_t i = row; i < row + kRows; ++i) {
      for (int64_t j = column; j < column + kVectors * P::kLanes; j += kCacheLine / int64_t{sizeof(float)}) {
        prefetch_for_writing(pass.result + i * pass.result_row_stride + j);
        if (pass.addend != nullptr) __builtin_prefetch(pass.addend + i * pass.addend_row_stride + j);
      }
    }
    const float* a = pass.a + row * pass.a_row_stride;
    const Stored* b = reinterpret_cast<const Stored*>(pass.panels) + column * depth;
    TileSums<float, kRows, kVectors> tile;
    const auto add_term = [&]() WICK_LAMBDA {
      tile.add_term(a, offsets, [&](int v) WICK_LAMBDA { return load_vector<kVectors>(b, v); });
      a = opaque(a + 1);
      b += kWidth;
    };
    if (depth % 2 != 0) add_term();
    const float* const end = a + (depth & -2);
    while (a != end) {
      ahead.step<kWidth * sizeof(Stored)>();
      add_term();
      add_term();
    }
    restore_order<Stored>(tile);
    finish_tile<kVectors>(pass, row, column, tile);
  }
  lookahead = ahead;
}

using StripsFunction = void (*)(const Pass&, int64_t, int64_t, int64_t, Lookahead&);

template <class Stored, int kVectors = kPanelVectors - 1>
StripsFunction narrow_strips_for(int64_t columns) {
  if constexpr (kVectors > 1) {
    if (columns <= (kVectors - 1) * P::kLanes) return narrow_strips_for<Stored, kVectors - 1>(columns);
  }
  return multiply_strips<Stored, kTileRows, kVectors>;
}

template <class Stored>
void multiply_many_rows(const Pass& pass) {
  static constexpr StripsFunction kByHeight[] = {
      multiply_strips<Stored, 3, kPanelVectors>, multiply_strips<Stored, 4, kPanelVectors>,
      multiply_strips<Stored, 5, kPanelVectors>, multiply_strips<Stored, kTileRows, kPanelVectors>};
  constexpr int64_t kRowBytes = kWidth * sizeof(Stored);
  // Strips of nearly one height, since a low one would wait on its own sums.
  const int64_t strips = ceil_div(pass.rows, kTileRows), height = pass.rows / strips, taller = pass.rows % strips;
  const int64_t pace_bytes = ceil_div(kRowBytes, strips);
  for (int64_t column = 0; column < pass.columns; column += kWidth) {
    const int64_t left = pass.columns - column;
    Lookahead ahead{left > kWidth ? pass.panels + (column / kWidth + 1) * pass.depth * kRowBytes : pass.next,
                    pass.depth * kRowBytes / 2, pace_bytes};
    if (left <= kWidth - P::kLanes) return narrow_strips_for<Stored>(left)(pass, 0, strips, column, ahead);
    if (taller > 0) kByHeight[height - 2](pass, 0, taller, column, ahead);
    kByHeight[height - 3](pass, taller * (height + 1), strips - taller, column, ahead);
  }
}

// The part of the result from `row` and `first` on.
void multiply_block(const PackedProduct& p, const PackedMatrix& b, int64_t row, int64_t rows, int64_t first,
                    int64_t last) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  for (int64_t k = 0; k < b.depth(); k += b.slab_depth()) {
    const int64_t depth = b.rows_in_slab(k);
    const bool begins = k == 0, ends = k + depth == b.depth(), reports = ends && p.finished.call != nullptr;
    const bool is_cut = reports && rows * (last - first) > kFinishedElements;
    const int64_t step = is_cut ? round_up(ceil_div(kFinishedElements, rows), kWidth) : last - first;
    for (int64_t column = first; column < last; column += step) {
      const int64_t end = std::min(column + step, last);
      float* const result = p.result + row * p.result_row_stride + column;
      const float* residual = p.residual != nullptr ? p.residual + row * p.residual_row_stride + column : nullptr;
      const Pass pass{.rows = rows,
                      .columns = end - column,
                      .depth = depth,
                      .a = p.a + row * p.a_row_stride + k,
                      .a_row_stride = p.a_row_stride,
                      .panels = b.panel_at(k, column),
                      .next = end < last ? b.panel_at(k, end)
                              : ends     ? b.panel_at(0, last < b.columns() ? last : 0)
                                         : b.panel_at(k + depth, first),
                      .result = result,
                      .result_row_stride = p.result_row_stride,
                      .bias = begins && p.bias != nullptr ? p.bias + column : nullptr,
                      .addend = begins ? residual : result,
                      .addend_row_stride = begins ? p.residual_row_stride : p.result_row_stride,
                      .clamps = ends && (p.low != -kInfinity || p.high != kInfinity),
                      .low = p.low,
                      .high = p.high};
      visit_stored<float>(b.dtype(), [&]<class Stored>() HWY_ATTR {
        if (rows == 1) return multiply_few_rows<Stored, 1>(pass);
        rows == 2 ? multiply_few_rows<Stored, 2>(pass) : multiply_many_rows<Stored>(pass);
      });
      if (reports) p.finished.call(p.finished.context, row, rows, column, end - column);
    }
  }
}

// The rows, in blocks of nearly one height.
class RowBlocks {
 public:
  RowBlocks(int64_t rows, const PackedMatrix& b) : rows_(rows) {
    if (rows <= kLeastRows) return;
    const int64_t row_bytes = b.slab_depth() * int64_t{sizeof(float)};
    count_ = ceil_div(rows, std::clamp(second_level_cache_bytes() / 2 / row_bytes, kLeastRows, kMostRows));
  }

  int64_t count() const { return count_; }
  void multiply(const PackedProduct& product, const PackedMatrix& b, int64_t block, int64_t first, int64_t last) const {
    if (count_ == 1) return multiply_block(product, b, 0, rows_, first, last);
    multiply_block(product, b, start(block), start(block + 1) - start(block), first, last);
  }

 private:
  static constexpr int64_t kLeastRows = 8 * kTileRows, kMostRows = 16 * kTileRows;

  int64_t start(int64_t block) const { return block * rows_ / count_; }

  int64_t rows_, count_ = 1;
};

void multiply_columns(const PackedProduct& product, const PackedMatrix& b, int64_t first, int64_t last) {
  const RowBlocks blocks(product.rows, b);
  for (int64_t block = 0; block < blocks.count(); ++block) blocks.multiply(product, b, block, first, last);
}

void multiply_shared(const PackedProduct& product, const PackedMatrix& b) {
  // Reading a part of b costs about as much as multiplying three rows by it.
  const auto work_for = [&](int64_t rows, int64_t columns) { return (rows + 3) * b.depth() * columns / P::kLanes; };
  if (work_for(product.rows, b.columns()) < 2 * kLeastWorkPerThread)
    return multiply_columns(product, b, 0, b.columns());
  const RowBlocks blocks(product.rows, b);
  const int64_t width = panels_at_once(product.rows) * kWidth, across = ceil_div(b.columns(), width);
  // Streams of memory take a while to get up to speed, so a thread's share is cut into few ranges.
  const int64_t grain = std::max(ceil_div(kLeastWorkPerThread, work_for(product.rows / blocks.count(), width)),
                                 blocks.count() * across / get_num_threads() / (product.rows <= 2 ? 8 : 16));
  parallel_for(
      0, blocks.count() * across, grain, [&b, product, blocks, width, across](int64_t first, int64_t last) HWY_ATTR {
        for (int64_t count = 0; first < last; first += count) {
          const int64_t part = first % across;
          count = std::min(last - first, across - part);
          blocks.multiply(product, b, first / across, part * width, std::min((part + count) * width, b.columns()));
        }
      });
}

}  // namespace
}  // namespace wick::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wick::cpu {
namespace {

// Two panels of a slab leave most of the second-level cache to a.
int64_t slab_depth_for(int64_t depth, int64_t panel_columns) {
  const int64_t deepest = panel_columns <= 16 ? 768 : 512;
  return std::min(depth, round_up(ceil_div(depth, ceil_div(depth, deepest)), 16));
}

}  // namespace

// Calls function(panel, first row, first column, rows, columns).
template <class Function>
void PackedMatrix::for_each_panel(const Function& function) const {
  const int64_t panels = padded_columns_ / panel_columns_, grain = ceil_div(32768, slab_depth_ * panel_columns_);
  parallel_for(0, ceil_div(depth_, slab_depth_) * panels, grain, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      const int64_t row = i / panels * slab_depth_, column = i % panels * panel_columns_;
      function(Matrices{panel_at(row, column), dtype_, panel_columns_, 1}, row, column, rows_in_slab(row),
               std::min(panel_columns_, columns_ - column));
    }
  });
}

PackedMatrix::PackedMatrix(const Matrices& from, int64_t depth, int64_t columns)
    : depth_(depth),
      columns_(columns),
      dtype_(isReducedFloatingType(from.dtype) ? from.dtype : kFloat),
      itemsize_(static_cast<int64_t>(elementSize(dtype_))),
      panel_columns_(gemm_panel_columns(kFloat)),
      padded_columns_(round_up(columns, panel_columns_)),
      slab_depth_(slab_depth_for(depth, panel_columns_)) {
  const Memory memory = allocate_host(static_cast<size_t>(checked_mul(depth, padded_columns_ * itemsize_)));
  data_ = static_cast<std::byte*>(memory.data);
  owner_ = {memory.context, memory.release};
  for_each_panel([&](const Matrices& panel, int64_t row, int64_t column, int64_t rows, int64_t count) {
    if (count < panel_columns_) std::fill_n(panel.data, rows * panel_columns_ * itemsize_, std::byte{0});
    copy_matrix(panel, from.at(row, column), rows, count);
  });
}

void PackedMatrix::copy_to(const Matrices& to) const {
  for_each_panel([&](const Matrices& panel, int64_t row, int64_t column, int64_t rows, int64_t count) {
    copy_matrix(to.at(row, column), panel, rows, count);
  });
}

void PackedMatrix::copy_column(int64_t column, void* to, ScalarType dtype) const {
  const int64_t lane = column % panel_columns_;
  const Matrices line{static_cast<std::byte*>(to), dtype, depth_, 1};
  for (int64_t row = 0; row < depth_; row += slab_depth_) {
    const Matrices panel{panel_at(row, column - lane), dtype_, panel_columns_, 1};
    copy_matrix(line.at(0, row), panel.at(0, lane).transposed(), 1, rows_in_slab(row));
  }
}

void gemm(const PackedProduct& product, const PackedMatrix& b) {
  if (product.rows > 0) WICK_BEST(multiply_shared)(product, b);
}

void gemm_serial(const PackedProduct& product, const PackedMatrix& b, int64_t first_column, int64_t last_column) {
  if (product.rows > 0) WICK_BEST(multiply_columns)(product, b, first_column, last_column);
}

}  // namespace wick::cpu
#endif
