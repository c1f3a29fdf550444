// The register-blocked loops of matrix products.
#include "cpu/gemm_kernels.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "cpu/prefetch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/gemm_kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/gemm_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wick::cpu::HWY_NAMESPACE {
namespace {

// A tile of one vector needs more rows, to keep as many multiplications in flight as the processor can start.
constexpr int kNarrowTileRows = kSumsInFlight;
constexpr int64_t kBandRows = 96;

// Narrow integers are computed as int32. Their signs do not matter, as only the low bits of a sum are kept.
template <class Stored>
using Computed = std::conditional_t<std::is_unsigned_v<Stored>, int32_t, opmath_type<Stored>>;

template <class Stored>
WICK_FN Pack<Computed<Stored>> load_computed(const Stored* from) {
  if constexpr (std::is_unsigned_v<Stored>) {
    using Tag = typename Pack<Computed<Stored>>::Tag;
    return hn::PromoteTo(Tag(), hn::LoadU(hn::Rebind<Stored, Tag>(), from));
  } else {
    return load_widened(from);
  }
}

// As visit_stored, for integers too.
template <class T, class F>
WICK_FN void visit_any_stored(ScalarType dtype, const F& f) {
  if constexpr (std::is_same_v<T, int32_t>) {
    if (elementSize(dtype) == 1) return f.template operator()<uint8_t>();
    if (elementSize(dtype) == 2) return f.template operator()<uint16_t>();
  }
  visit_stored<T>(dtype, f);
}

// The first `count` elements, then zeros.
template <class Stored>
HWY_NOINLINE Pack<Computed<Stored>> load_part(const Stored* from, int64_t count) {
  using P = Pack<Computed<Stored>>;
  if constexpr (sizeof(Stored) <= 2) {
    using Bits = hwy::UnsignedFromSize<sizeof(Stored)>;
    const hn::Rebind<Bits, typename P::Tag> tag;
    Bits lanes[P::kLanes];
    hn::StoreU(hn::LoadN(tag, reinterpret_cast<const Bits*>(from), static_cast<size_t>(count)), tag, lanes);
    return load_computed(reinterpret_cast<const Stored*>(lanes));
  } else {
    return P::load(from, count, 0);
  }
}

template <class T>
struct TypedOutput {
  WICK_FN explicit TypedOutput(const Output& output)
      : data(static_cast<T*>(output.data)),
        row_stride(output.row_stride),
        addend(static_cast<const T*>(output.addend)),
        addend_row_stride(output.addend_row_stride),
        addend_column_stride(output.addend_column_stride),
        alpha(output.alpha.cast<T>()),
        beta(output.beta.cast<T>()) {}

  WICK_FN TypedOutput at(int64_t row, int64_t column) const {
    TypedOutput moved = *this;
    moved.data += row * row_stride + column;
    if (addend != nullptr) moved.addend += row * addend_row_stride + column * addend_column_stride;
    return moved;
  }

  WICK_FN Pack<T> scaled(Pack<T> sums) const { return sums * alpha; }
  WICK_FN Pack<T> scaled(Pack<T> sums, Pack<T> added) const { return fma(sums, alpha, added * beta); }

  T* data;
  int64_t row_stride;
  const T* addend;
  int64_t addend_row_stride, addend_column_stride;
  T alpha, beta;
};

template <class T>
HWY_NOINLINE void finish_block(const T* sums, int64_t sums_row_stride, int64_t rows, int64_t columns,
                               const TypedOutput<T> first) {
  using P = Pack<T>;
  const int64_t whole = columns & -P::kLanes, rest = columns - whole;
  for (int64_t row = 0; row < rows; ++row, sums += sums_row_stride) {
    const TypedOutput<T> out = first.at(row, 0);
    const auto value = [&](int64_t column, auto load) HWY_ATTR {
      if (out.addend == nullptr) return out.scaled(load(sums + column));
      return out.scaled(load(sums + column),
                        out.addend_column_stride == 0 ? P(*out.addend) : load(out.addend + column));
    };
    for (int64_t column = 0; column < whole; column += P::kLanes) {
      value(column, [](const T* from) HWY_ATTR { return P::load(from); }).store(out.data + column);
    }
    if (rest > 0)
      value(whole, [&](const T* from) HWY_ATTR { return P::load(from, rest); }).store(out.data + whole, rest);
  }
}

template <class T>
void finish(const void* sums, int64_t sums_row_stride, int64_t rows, int64_t columns, const Output& output) {
  finish_block(static_cast<const T*>(sums), sums_row_stride, rows, columns, TypedOutput<T>(output));
}

// Products by panels.

// Each lane of a and of b holds two bfloat16, neighbours in depth, and both products are added.
struct PairedTerms {
  using P = Pack<float>;

  WICK_FN static P add(P a, P b, P sums) {
#if HWY_TARGET == HWY_AVX3
    // Its intrinsic would need a fourth copy of every kernel. It takes subnormal factors and sums as zero.
    asm("vdpbf16ps %2, %1, %0" : "+v"(sums.raw.raw) : "v"(a.raw.raw), "v"(b.raw.raw));
#else
    for (const bool odd : {true, false})
      sums = fma(widen_alternate(bits_of(a), odd), widen_alternate(bits_of(b), odd), sums);
#endif
    return sums;
  }
};

// The rarer products make do with fewer shapes of tile.
template <class T, class Terms>
constexpr bool kHasAllShapes = std::is_floating_point_v<T>&& std::is_same_v<Terms, PlainTerms>;

// A tile that reads a panel of the compute type, and writes to an Output.
template <class T, class Terms, int kRows, int kVectors>
struct Tile : TileSums<T, kRows, kVectors, Terms> {
  using Sums = TileSums<T, kRows, kVectors, Terms>;
  using P = Pack<T>;
  using Sums::kColumns, Sums::sums;

  WICK_FN Tile() {}

  WICK_FN void add_term(const T* a, const int64_t (&offsets)[kRows], const T* b) {
    Sums::add_term(a, offsets, [&](int v) WICK_LAMBDA { return P::load(b + v * P::kLanes); });
  }

  WICK_FN void store(const TypedOutput<T>& out, int64_t rows, int64_t columns) const {
    const auto store_all = [&](T* to, int64_t stride, auto value) WICK_LAMBDA {
      for_each_in_tile<kRows, kVectors>([&](int i, int v) WICK_LAMBDA {
        value(sums[i][v], i, v * P::kLanes).store(to + v * P::kLanes);
        if (v == kVectors - 1) to += stride;
      });
    };
    if (rows < kRows || columns < kColumns) {
      HWY_ALIGN T spilled[kRows * kColumns];
      store_all(spilled, kColumns, [](P sum, int, int64_t) WICK_LAMBDA { return sum; });
      finish_block(spilled, kColumns, rows, columns, out);
    } else if (out.addend == nullptr) {
      store_all(out.data, out.row_stride, [&](P sum, int, int64_t) WICK_LAMBDA { return out.scaled(sum); });
    } else if (out.addend_column_stride == 0) {
      store_all(out.data, out.row_stride, [&](P sum, int i, int64_t) WICK_LAMBDA {
        return out.scaled(sum, out.addend[i * out.addend_row_stride]);
      });
    } else {
      store_all(out.data, out.row_stride, [&](P sum, int i, int64_t j) WICK_LAMBDA {
        return out.scaled(sum, P::load(out.addend + i * out.addend_row_stride + j));
      });
    }
  }
};

// Strips of a against panels of b, where all the tiles have one shape.
template <class T>
struct TileGrid {
  const T* a;
  const T* b;
  int64_t strips, panels;
  int64_t rows, columns, depth;  // Of one tile.
  int64_t a_row_stride, a_column_stride, b_row_stride;
  int64_t ahead;  // From a strip to the one that is fetched meanwhile, or 0.
  Upcoming* upcoming;
};

WICK_FN void fetch_some(Upcoming& upcoming) {
  for (int64_t left = upcoming.lines_per_step; left > 0; --left) {
    __builtin_prefetch(upcoming.run + upcoming.line * kCacheLine, 0, 2);
    if (++upcoming.line < upcoming.lines_per_run) continue;
    upcoming.line = 0;
    upcoming.run += upcoming.stride_bytes;
    --upcoming.runs;
  }
}

// A strip stays in the first-level cache while the panels stream past it from the second.
template <class T, class Terms, int kRows, int kVectors>
void multiply_tiles(const TileGrid<T>& grid, const TypedOutput<T>& output) {
  constexpr int64_t kPerLine = kCacheLine / sizeof(T);
  const int64_t a_step = grid.a_column_stride, b_step = grid.b_row_stride;
  int64_t offsets[kRows];
  // A missing row repeats the last.
  for_each_in_tile<kRows, 1>([&](int i, int)
                                 WICK_LAMBDA { offsets[i] = std::min<int64_t>(i, grid.rows - 1) * grid.a_row_stride; });
  for (int64_t strip = 0; strip < grid.strips; ++strip) {
    const T* b = grid.b;
    for (int64_t panel = 0; panel < grid.panels; ++panel) {
      const T* a = grid.a + strip * kRows * grid.a_row_stride;
      const TypedOutput<T> out = output.at(strip * kRows, panel * kPanelColumns<T>);
      for_each_in_tile<kRows, 1>([&](int i, int) WICK_LAMBDA {
        for (int64_t j = kVectors * Pack<T>::kLanes - 1; j >= 0; j -= kPerLine)
          prefetch_for_writing(out.data + i * out.row_stride + j);
      });
      Tile<T, Terms, kRows, kVectors> tile;
      int64_t left = grid.depth;
      constexpr bool kIsUsualTile = kHasAllShapes<T, Terms> && kRows == kTileRows && kVectors == kPanelVectors;
      if (kIsUsualTile && grid.upcoming != nullptr && grid.upcoming->runs > 0) {
        Upcoming upcoming = *grid.upcoming;
        for (; left >= Upcoming::kTermsPerStep && upcoming.runs > 0; left -= Upcoming::kTermsPerStep) {
          fetch_some(upcoming);
          HWY_UNROLL(2)
          for (int64_t k = 0; k < Upcoming::kTermsPerStep; ++k, a += a_step, b += b_step) tile.add_term(a, offsets, b);
        }
        *grid.upcoming = upcoming;
      } else if (panel == 0 && grid.ahead != 0) {
        for (; left >= kPerLine; left -= kPerLine) {
          for_each_in_tile<kRows, 1>([&](int i, int)
                                         WICK_LAMBDA { __builtin_prefetch(a + grid.ahead + offsets[i], 0, 2); });
          HWY_UNROLL(2)
          for (int64_t k = 0; k < kPerLine; ++k, a += a_step, b += b_step) tile.add_term(a, offsets, b);
        }
      }
      for (; left > 0; --left, a += a_step, b += b_step) tile.add_term(a, offsets, b);
      tile.store(out, grid.rows, grid.columns);
    }
  }
}

// The smallest tile that covers the rows and columns.
template <class T, class Terms, int kVectors = kPanelVectors>
auto tiles_for(int64_t rows, int64_t columns) -> decltype(&multiply_tiles<T, Terms, kTileRows, 1>) {
  if constexpr (kVectors > 1) {
    if (columns <= (kVectors - 1) * Pack<T>::kLanes) return tiles_for<T, Terms, kVectors - 1>(rows, columns);
  }
  if constexpr (kHasAllShapes<T, Terms>) {
    if (rows <= 2) return multiply_tiles<T, Terms, 2, kVectors>;
    if (rows <= 4) return multiply_tiles<T, Terms, 4, kVectors>;
    if (rows > kTileRows) return multiply_tiles<T, Terms, kNarrowTileRows, 1>;
  }
  return multiply_tiles<T, Terms, kTileRows, kVectors>;
}

template <class T, class Terms = PlainTerms>
void multiply_panels(const PanelProduct& product, const Output& output) {
  constexpr int64_t kWidth = kPanelColumns<T>;
  const TypedOutput<T> typed(output);
  const int64_t depth = product.depth, whole_panels = product.columns / kWidth, rest = product.columns % kWidth;
  const auto multiply_rows = [&](int64_t first, int64_t strips, int64_t rows, int64_t first_panel, int64_t panels,
                                 int64_t columns) HWY_ATTR {
    if (strips == 0 || panels == 0 || columns == 0) return;
    const TileGrid<T> grid{static_cast<const T*>(product.a) + first * product.a_row_stride,
                           static_cast<const T*>(product.panels) + first_panel * depth * kWidth,
                           strips,
                           panels,
                           rows,
                           columns,
                           depth,
                           product.a_row_stride,
                           product.a_column_stride,
                           columns == kWidth ? kWidth : product.last_panel_stride,
                           product.a_is_cached || first_panel > 0 ? 0 : rows * product.a_row_stride,
                           product.upcoming};
    tiles_for<T, Terms>(rows, columns)(grid, typed.at(first, first_panel * kWidth));
  };
  // A band of rows is still in the cache when the last, narrower panel comes to it.
  for (int64_t row = 0; row < product.rows; row += kBandRows) {
    const int64_t band = std::min(kBandRows, product.rows - row);
    for (const bool is_rest : {false, true}) {
      const int64_t first_panel = is_rest ? whole_panels : 0, panels = is_rest ? 1 : whole_panels,
                    columns = is_rest ? rest : kWidth;
      const bool is_narrow = kHasAllShapes<T, Terms> && columns <= Pack<T>::kLanes;
      const int64_t height = is_narrow ? kNarrowTileRows : kTileRows;
      int64_t strips = is_narrow ? band / kNarrowTileRows : band / kTileRows, left = band - strips * height;
      // Two strips of 4 are quicker than one of 6 and one of 2, which waits on its own sums.
      const bool evens_out = kHasAllShapes<T, Terms> && !is_narrow && strips > 0 && left == 2;
      if (evens_out) --strips;
      multiply_rows(row, strips, height, first_panel, panels, columns);
      if (left > 0)
        multiply_rows(row + strips * height, evens_out ? 2 : 1, evens_out ? 4 : left, first_panel, panels, columns);
    }
  }
}

template <class T>
void pack_rows(void* panels, const Matrices& b, int64_t depth, int64_t panel_count) {
  visit_stored<T>(b.dtype, [&]<class Stored>() HWY_ATTR {
    // Rows read side by side. They and those fetched ahead may all fall in one set of the cache.
    constexpr int64_t kBand = 4;
    const int64_t stride = b.row_stride;
    for (int64_t first = 0; first < depth; first += kBand) {
      const int64_t band = std::min(kBand, depth - first);
      for (int64_t panel = 0; panel < panel_count; ++panel) {
        const Stored* from = reinterpret_cast<const Stored*>(b.data) + first * stride + panel * kPanelColumns<T>;
        T* to = static_cast<T*>(panels) + (panel * depth + first) * kPanelColumns<T>;
        for (int64_t k = 0; k < band; ++k, from += stride, to += kPanelColumns<T>) {
          __builtin_prefetch(from + kBand * stride);
          HWY_UNROLL(4)
          for (int64_t j = 0; j < kPanelColumns<T>; j += Pack<T>::kLanes) load_widened(from + j).store(to + j);
        }
      }
    }
  });
}

// Products of few rows.

// Integers wrap.
template <class T>
WICK_FN void add_lanes(T& sum, Pack<T> lanes) {
  sum = hwy::AddWithWraparound(sum, hn::ReduceSum(typename Pack<T>::Tag(), lanes.raw));
}

// Adds the dot products of kRows rows of a with the columns `first`, `first + spacing` and so on.
template <class Stored, int kRows, int kColumns>
void add_dot_tile(const ThinProduct& product, int64_t row, int64_t first, int64_t spacing) {
  using T = Computed<Stored>;
  using P = Pack<T>;
  const int64_t depth = product.depth, a_stride = product.a_row_stride, columns = product.columns;
  const T* a = static_cast<const T*>(product.a) + row * a_stride;
  const Stored* b[kColumns];
  P sums[kRows][kColumns];
  HWY_UNROLL(8)
  for (int j = 0; j < kColumns; ++j) {
    const int64_t column = std::min(first + j * spacing, columns - 1);
    b[j] = reinterpret_cast<const Stored*>(product.b.data) + column * product.b.column_stride;
    HWY_UNROLL(4)
    for (int i = 0; i < kRows; ++i) sums[i][j] = 0;
  }
  const auto add_terms = [&](int64_t k, auto load) WICK_LAMBDA {
    P lines[kColumns];
    HWY_UNROLL(8)
    for (int j = 0; j < kColumns; ++j) lines[j] = load(b[j] + k);
    HWY_UNROLL(4)
    for (int i = 0; i < kRows; ++i) {
      const P factors = load(a + i * a_stride + k);
      HWY_UNROLL(8)
      for (int j = 0; j < kColumns; ++j) sums[i][j] = fma(factors, lines[j], sums[i][j]);
    }
  };
  const int64_t rest = depth % P::kLanes;
  if (rest > 0) add_terms(0, [&](const auto* from) HWY_ATTR { return load_part(from + depth - rest, rest); });
  int64_t k = 0;
  if constexpr (std::is_same_v<Stored, BFloat16> && kRows == 1) {
    for (; k + 2 * P::kLanes <= depth; k += 2 * P::kLanes) {
      const typename P::Tag tag;
      const auto low = hn::LoadU(tag, a + k), high = hn::LoadU(tag, a + k + P::kLanes);
      const P even = hn::ConcatEven(tag, high, low), odd = hn::ConcatOdd(tag, high, low);
      for_each_in_tile<1, kColumns>([&](int, int j) WICK_LAMBDA {
        const Pack<uint32_t> pairs = load_pairs(b[j] + k);
        sums[0][j] = fma(odd, widen_alternate(pairs, true), fma(even, widen_alternate(pairs, false), sums[0][j]));
      });
    }
  }
  for (; k < depth - rest; k += P::kLanes) add_terms(k, [](const auto* from) HWY_ATTR { return load_computed(from); });
  const int64_t out_stride = product.sums_row_stride;
  T* out = static_cast<T*>(product.sums) + row * out_stride;
  HWY_UNROLL(8)
  for (int j = 0; j < kColumns; ++j) {
    const int64_t column = first + j * spacing;
    if (column >= columns) break;
    HWY_UNROLL(4)
    for (int i = 0; i < kRows; ++i) add_lanes(out[i * out_stride + column], sums[i][j]);
  }
}

// The columns of a tile lie far apart, so that each goes on where the last tile's ended: a few long streams of memory.
template <class Stored, int kRows, int kColumns>
void add_dot_tiles(const ThinProduct& product) {
  const int64_t spacing = ceil_div(product.columns, kColumns);
  for (int64_t first = 0; first < spacing; ++first) {
    int64_t row = 0;
    for (; row + kRows <= product.rows; row += kRows)
      add_dot_tile<Stored, kRows, kColumns>(product, row, first, spacing);
    if constexpr (kRows == 4) {
      if (product.rows - row == 3) add_dot_tile<Stored, 3, kColumns>(product, row, first, spacing);
      if (product.rows - row == 2) add_dot_tile<Stored, 2, kColumns>(product, row, first, spacing);
      if (product.rows - row == 1) add_dot_tile<Stored, 1, kColumns>(product, row, first, spacing);
    }
  }
}

template <class T>
void add_dots(const ThinProduct& product) {
  visit_any_stored<T>(product.b.dtype, [&]<class Stored>() HWY_ATTR {
    if constexpr (std::is_floating_point_v<T>) {
      if (product.rows > 1) return add_dot_tiles<Stored, 4, 3>(product);
    }
    add_dot_tiles<Stored, 1, 6>(product);
  });
}

template <class T>
void add_dot(void* sum, const void* a, const void* b, ScalarType dtype, int64_t depth) {
  visit_any_stored<T>(dtype, [&]<class Stored>() HWY_ATTR {
    using P = Pack<T>;
    const Stored *const x = static_cast<const Stored*>(a), *const y = static_cast<const Stored*>(b);
    P sums[4] = {0, 0, 0, 0};
    int64_t k = 0;
    while (k + 4 * P::kLanes <= depth) {
      for_each_in_tile<4, 1>([&](int i, int) WICK_LAMBDA {
        sums[i] = fma(load_computed(x + k), load_computed(y + k), sums[i]);
        k += P::kLanes;
      });
    }
    P total = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    for (; k + P::kLanes <= depth; k += P::kLanes) total = fma(load_computed(x + k), load_computed(y + k), total);
    if (k < depth) total = fma(load_part(x + k, depth - k), load_part(y + k, depth - k), total);
    add_lanes(*static_cast<T*>(sum), total);
  });
}

// Adds to each row of sums its share of kBand rows of b, `spacing` apart from row `k` on, kVectors at a time.
template <class Stored, int kBand, int kVectors, class Load>
WICK_FN void add_band(const ThinProduct& product, int64_t k, int64_t spacing, int64_t first, int64_t last, Load load) {
  using T = Computed<Stored>;
  using P = Pack<T>;
  const int64_t rows = product.rows, out_stride = product.sums_row_stride;
  const Stored* b[kBand];
  T factors[kMaxThinRows][kBand];
  for (int i = 0; i < kBand; ++i, k += spacing) {
    b[i] = reinterpret_cast<const Stored*>(product.b.data) + k * product.b.row_stride;
    for (int64_t row = 0; row < rows; ++row)
      factors[row][i] = static_cast<const T*>(product.a)[row * product.a_row_stride + k];
  }
  T* const out = static_cast<T*>(product.sums);
  const auto sweep = [&](int64_t row_count) WICK_LAMBDA {
    for (int64_t column = first; column < last; column += kVectors * P::kLanes) {
      P lines[kBand][kVectors], sums[kVectors];
      for_each_in_tile<kBand, kVectors>([&](int i, int v)
                                            WICK_LAMBDA { lines[i][v] = load(b[i] + column + v * P::kLanes); });
      for (int64_t row = 0; row < row_count; ++row) {
        for_each_in_tile<kBand, kVectors>([&](int i, int v) WICK_LAMBDA {
          const P factor = factors[row][i];
          sums[v] = i == 0 ? factor * lines[i][v] : fma(factor, lines[i][v], sums[v]);
        });
        for_each_in_tile<1, kVectors>([&](int, int v) WICK_LAMBDA {
          T* to = out + row * out_stride + column + v * P::kLanes;
          (P::load(to) + sums[v]).store(to);
        });
      }
    }
  };
  if (kVectors > 1 && rows == 1) return sweep(1);  // Here the factors stay in registers.
  sweep(rows);
}

template <class Stored, int kBand>
void add_whole_band(const ThinProduct& product, int64_t k, int64_t spacing) {
  constexpr int64_t kLanes = Pack<Computed<Stored>>::kLanes;
  const int64_t columns = product.columns, paired = columns & -(2 * kLanes);
  add_band<Stored, kBand, 2>(product, k, spacing, 0, paired,
                             [](const Stored* from) HWY_ATTR { return load_computed(from); });
  for (int64_t column = paired; column < columns; column += kLanes) {
    add_band<Stored, kBand, 1>(product, k, spacing, column, column + 1, [&](const Stored* from) HWY_ATTR {
      return load_part(from, std::min(kLanes, columns - column));
    });
  }
}

// The rows of a band lie far apart, for the same reason as the columns of a tile of dot products.
template <class T>
void add_scaled_rows(const ThinProduct& product) {
  visit_any_stored<T>(product.b.dtype, [&]<class Stored>() HWY_ATTR {
    constexpr int kBand = 6;
    const int64_t spacing = product.depth / kBand;
    for (int64_t k = 0; k < spacing; ++k) add_whole_band<Stored, kBand>(product, k, spacing);
    for (int64_t k = kBand * spacing; k < product.depth; ++k) add_whole_band<Stored, 1>(product, k, 0);
  });
}

// Tiny products.

template <class T, size_t kCount>
WICK_FN hn::Vec<hn::CappedTag<T, kCount>> load_strided(const T* from, int64_t stride) {
  const hn::CappedTag<T, kCount> tag;
  if constexpr (kCount == 1) {
    return hn::LoadU(tag, from);
  } else {
    return hn::Combine(tag, load_strided<T, kCount / 2>(from + kCount / 2 * stride, stride),
                       load_strided<T, kCount / 2>(from, stride));
  }
}

// From kHalf to twice as many elements in one vector: the first kHalf and the last, which may overlap.
template <class T, size_t kHalf>
struct ShortRow {
  using Tag = hn::CappedTag<T, 2 * kHalf>;
  using HalfTag = hn::Half<Tag>;

  WICK_FN hn::Vec<Tag> load(const T* from, int64_t stride) const {
    if (HWY_LIKELY(stride == 1))
      return hn::Combine(Tag(), hn::LoadU(HalfTag(), from + upper), hn::LoadU(HalfTag(), from));
    return hn::Combine(Tag(), load_strided<T, kHalf>(from + upper * stride, stride),
                       load_strided<T, kHalf>(from, stride));
  }
  WICK_FN void store(hn::Vec<Tag> values, T* to) const {
    hn::StoreU(hn::LowerHalf(HalfTag(), values), HalfTag(), to);
    hn::StoreU(hn::UpperHalf(HalfTag(), values), HalfTag(), to + upper);
  }

  int64_t upper;  // Where the second half starts.
};

// Some columns of a run of matrices.
struct TinyRun {
  int64_t group, first_batch, batches, first_column, columns;
};

// The columns of b stay in registers while the rows of a go by.
template <class T, size_t kHalf, int kDepth>
void multiply_tiny_run(const Product& product, const TinyRun& run) {
  const ShortRow<T, kHalf> line{run.columns - static_cast<int64_t>(kHalf)};
  const typename ShortRow<T, kHalf>::Tag tag;
  const auto start = [&](const Matrices& of, int64_t column) WICK_LAMBDA {
    return reinterpret_cast<T*>(of.data) + run.group * of.group_stride + run.first_batch * of.batch_stride +
           column * of.column_stride;
  };
  const Matrices &a = product.a, &b = product.b, &result = product.result, &addend = product.addend;
  const T *left = start(a, 0), *right = start(b, run.first_column);
  const T* added = addend.data != nullptr ? start(addend, run.first_column) : nullptr;
  T* to = start(result, run.first_column);
  const auto alpha = hn::Set(tag, product.alpha.cast<T>()), beta = hn::Set(tag, product.beta.cast<T>());
  const int64_t rows = product.rows, a_row_stride = a.row_stride, a_column_stride = a.column_stride,
                out_stride = result.row_stride;
  for (int64_t batch = 0; batch < run.batches;
       ++batch, left += a.batch_stride, right += b.batch_stride, to += result.batch_stride) {
    hn::Vec<decltype(tag)> lines[kDepth];
    HWY_UNROLL(8)
    for (int k = 0; k < kDepth; ++k) lines[k] = line.load(right + k * b.row_stride, b.column_stride);
    const T* factors = left;
    T* out = to;
    for (int64_t row = 0; row < rows; ++row, factors += a_row_stride, out += out_stride) {
      auto sum = hn::Mul(hn::Set(tag, *factors), lines[0]);
      HWY_UNROLL(8)
      for (int k = 1; k < kDepth; ++k) sum = hn::MulAdd(hn::Set(tag, factors[k * a_column_stride]), lines[k], sum);
      if (HWY_LIKELY(added == nullptr)) {
        line.store(hn::Mul(sum, alpha), out);
      } else {
        const auto terms =
            line.load(added + batch * addend.batch_stride + row * addend.row_stride, addend.column_stride);
        line.store(hn::MulAdd(sum, alpha, hn::Mul(terms, beta)), out);
      }
    }
  }
}

template <class T, size_t kHalf, int... kLess>
WICK_FN void multiply_tiny_columns(const Product& product, const TinyRun& run,
                                   std::integer_sequence<int, kLess...> depths) {
  if constexpr (kHalf > 1) {
    if (run.columns <= static_cast<int64_t>(kHalf)) return multiply_tiny_columns<T, kHalf / 2>(product, run, depths);
  }
  static constexpr decltype(&multiply_tiny_run<T, kHalf, 1>) kByDepth[] = {multiply_tiny_run<T, kHalf, kLess + 1>...};
  kByDepth[product.depth - 1](product, run);
}

template <class T>
void multiply_tiny(const Product& product, int64_t group, int64_t first, int64_t last) {
  constexpr int64_t kWidest = std::min<int64_t>(Pack<T>::kLanes, 32 / sizeof(T));
  for (int64_t column = 0; column < product.columns; column += kWidest) {
    const TinyRun run{group, first, last - first, column, std::min(kWidest, product.columns - column)};
    multiply_tiny_columns<T, kWidest / 2>(product, run, std::make_integer_sequence<int, kMaxTinyDepth>());
  }
}

template <class T>
constexpr GemmKernels kIntegerKernels{Pack<T>::kLanes, kPanelColumns<T>,   multiply_panels<T>, finish<T>,
                                      add_dots<T>,     add_scaled_rows<T>, add_dot<T>};
template <class T>
constexpr GemmKernels kFloatingKernels{Pack<T>::kLanes, kPanelColumns<T>, multiply_panels<T>,
                                       finish<T>,       add_dots<T>,      add_scaled_rows<T>,
                                       add_dot<T>,      pack_rows<T>,     multiply_tiny<T>};

const GemmKernels* find_paired_kernels() {
  static constexpr GemmKernels kPaired{Pack<float>::kLanes, kPanelColumns<float>, multiply_panels<float, PairedTerms>,
                                       finish<float>};
#if HWY_TARGET == HWY_AVX3
  if (!__builtin_cpu_supports("avx512bf16")) return nullptr;
#endif
  return &kPaired;
}

// Intel's processors start the instruction so seldom that two plain multiplications are as quick.
bool are_pairs_quicker() {
#if HWY_TARGET == HWY_AVX3
  return __builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd");
#else
  return false;
#endif
}

const GemmKernels& find_kernels(ScalarType compute) {
  if (compute == kFloat) return kFloatingKernels<float>;
  if (compute == kDouble) return kFloatingKernels<double>;
  return compute == kInt ? kIntegerKernels<int32_t> : kIntegerKernels<int64_t>;
}

}  // namespace
}  // namespace wick::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wick::cpu {
const GemmKernels& gemm_kernels(ScalarType compute) { return WICK_BEST(find_kernels)(compute); }
const GemmKernels* paired_kernels() { return WICK_BEST(find_paired_kernels)(); }
bool prefers_paired_kernels() { return WICK_BEST(are_pairs_quicker)(); }
}  // namespace wick::cpu
#endif
