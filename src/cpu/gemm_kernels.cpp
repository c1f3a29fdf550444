// The register-blocked loops of matrix products.
#include "cpu/gemm_kernels.h"

#include <algorithm>

#include "base/arithmetic.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/gemm_kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/float16-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wick::cpu::HWY_NAMESPACE {
namespace {

// A tile's sums take 12 of 16 registers, or 24 of 32.
constexpr int kPanelVectors = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;
// A tile of one vector needs more rows, to keep as many multiplications in flight as the processor can start.
constexpr int kNarrowTileRows = 8;
constexpr int64_t kCacheLine = 64;

template <class T>
constexpr int64_t kPanelColumns = Pack<T>::kLanes* kPanelVectors;

// Calls `f.template operator()<Stored>()` with the type of a dtype that is computed as T.
template <class T, class F>
WICK_FN void visit_stored(ScalarType dtype, const F& f) {
  if constexpr (std::is_same_v<T, float>) {
    if (dtype == kHalf) return f.template operator()<Half>();
    if (dtype == kBFloat16) return f.template operator()<BFloat16>();
  }
  f.template operator()<T>();
}

// The first `count` elements, then zeros.
template <class Stored>
HWY_NOINLINE Pack<opmath_type<Stored>> load_part(const Stored* from, int64_t count) {
  using P = Pack<opmath_type<Stored>>;
  if constexpr (sizeof(Stored) == 2) {
    Stored lanes[P::kLanes];
    hn::StoreU(hn::LoadN(NarrowTag(), &from->x, static_cast<size_t>(count)), NarrowTag(), &lanes->x);
    return load_widened(lanes);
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
                               const TypedOutput<T>& output) {
  using P = Pack<T>;
  const TypedOutput<T> first = output;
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

// A few rows of a, which stay in the first-level cache while the panels stream past them from the second.
template <class T>
struct Strip {
  const T* a;
  int64_t rows, depth, row_stride, column_stride;
  int64_t ahead;  // From here to the strip that is to be fetched meanwhile, or 0.
};

template <class T, int kRows, int kVectors>
void multiply_tile(const Strip<T>& strip, const T* b, int64_t b_stride, int64_t columns, const TypedOutput<T>& output) {
  using P = Pack<T>;
  const int64_t rows = strip.rows, step = strip.column_stride, ahead = strip.ahead;
  const T* a = strip.a;
  int64_t offsets[kRows];
  P sums[kRows][kVectors];
  HWY_UNROLL(8)
  for (int i = 0; i < kRows; ++i) {
    offsets[i] = std::min<int64_t>(i, rows - 1) * strip.row_stride;  // A missing row repeats the last.
    __builtin_prefetch(output.data + i * output.row_stride + kVectors * P::kLanes - 1, 1);
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) sums[i][v] = 0;
  }

  const auto add_term = [&]() HWY_ATTR __attribute__((always_inline)) {
    P line[kVectors];
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) line[v] = P::load(b + v * P::kLanes);
    HWY_UNROLL(8)
    for (int i = 0; i < kRows; ++i) {
      const P factor = a[offsets[i]];
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) sums[i][v] = fma(factor, line[v], sums[i][v]);
    }
    a += step;
    b += b_stride;
  };
  int64_t left = strip.depth;
  if (ahead != 0) {
    constexpr int64_t kPerLine = kCacheLine / sizeof(T);
    for (; left >= kPerLine; left -= kPerLine) {
      HWY_UNROLL(8)
      for (int i = 0; i < kRows; ++i) __builtin_prefetch(a + ahead + offsets[i], 0, 2);
      HWY_UNROLL(2)
      for (int64_t k = 0; k < kPerLine; ++k) add_term();
    }
  }
  for (; left > 0; --left) add_term();

  const auto for_each_sum = [&](auto action) HWY_ATTR __attribute__((always_inline)) {
    HWY_UNROLL(8)
    for (int i = 0; i < kRows; ++i) {
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) action(i, v * P::kLanes, sums[i][v]);
    }
  };
  if (rows < kRows || columns < kVectors * P::kLanes ||
      (output.addend != nullptr && output.addend_column_stride == 0)) {
    HWY_ALIGN T spilled[kRows][kVectors * P::kLanes];
    for_each_sum([&](int i, int64_t j, P sum) HWY_ATTR { sum.store(&spilled[i][j]); });
    return finish_block(spilled[0], kVectors * P::kLanes, rows, columns, output);
  }
  const TypedOutput<T> out = output;
  if (out.addend == nullptr) {
    for_each_sum([&](int i, int64_t j, P sum) HWY_ATTR { out.scaled(sum).store(out.data + i * out.row_stride + j); });
  } else {
    for_each_sum([&](int i, int64_t j, P sum) HWY_ATTR {
      out.scaled(sum, P::load(out.addend + i * out.addend_row_stride + j)).store(out.data + i * out.row_stride + j);
    });
  }
}

// The smallest tile that covers the rows and columns. Integers make do with fewer shapes.
template <class T, int kVectors = kPanelVectors>
auto tile_for(int64_t rows, int64_t columns) -> decltype(&multiply_tile<T, kTileRows, 1>) {
  if constexpr (kVectors > 1) {
    if (columns <= (kVectors - 1) * Pack<T>::kLanes) return tile_for<T, kVectors - 1>(rows, columns);
  }
  if constexpr (std::is_floating_point_v<T>) {
    if (rows <= 2) return multiply_tile<T, 2, kVectors>;
    if (rows <= 4) return multiply_tile<T, 4, kVectors>;
    if (rows > kTileRows) return multiply_tile<T, kNarrowTileRows, 1>;
  }
  return multiply_tile<T, kTileRows, kVectors>;
}

template <class T>
void multiply_panels(const PanelProduct& product, const Output& output) {
  const auto [rows, columns, depth, a, row_stride, column_stride, panels, last_panel_stride] = product;
  const TypedOutput<T> typed(output);
  const int64_t most_rows = std::is_floating_point_v<T> && columns <= Pack<T>::kLanes ? kNarrowTileRows : kTileRows;
  for (int64_t row = 0; row < rows;) {
    const int64_t left = rows - row;
    // Two strips of 4 are quicker than 6 and 2, where the second waits on its own sums.
    const int64_t count = left <= most_rows ? left : left <= 8 ? 4 : most_rows;
    Strip<T> strip{static_cast<const T*>(a) + row * row_stride,
                   count,
                   depth,
                   row_stride,
                   column_stride,
                   column_stride == 1 && count < left ? count * row_stride : 0};
    const auto whole_tile = tile_for<T>(count, kPanelColumns<T>);
    const T* panel = static_cast<const T*>(panels);
    int64_t column = 0;
    for (; column + kPanelColumns<T> < columns; column += kPanelColumns<T>, panel += depth * kPanelColumns<T>) {
      whole_tile(strip, panel, kPanelColumns<T>, kPanelColumns<T>, typed.at(row, column));
      strip.ahead = 0;
    }
    tile_for<T>(count, columns - column)(strip, panel, last_panel_stride, columns - column, typed.at(row, column));
    row += count;
  }
}

template <class T>
void pack_rows(void* panels, const Matrices& b, int64_t depth, int64_t panel_count) {
  visit_stored<T>(b.dtype, [&]<class Stored>() HWY_ATTR {
    constexpr int64_t kBand = 8;  // Rows read side by side, which is as many as the processor fetches ahead well.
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

// Adds the dot products of kRows rows of a with the columns `first`, `first + spacing` and so on.
template <class Stored, int kRows, int kColumns>
void add_dot_tile(const ThinProduct& product, int64_t row, int64_t first, int64_t spacing) {
  using T = opmath_type<Stored>;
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
  const auto add_terms = [&](int64_t k, auto load) HWY_ATTR __attribute__((always_inline)) {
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
  for (int64_t k = 0; k < depth - rest; k += P::kLanes) {
    add_terms(k, [](const auto* from) HWY_ATTR { return load_widened(from); });
  }
  const int64_t out_stride = product.sums_row_stride;
  T* out = static_cast<T*>(product.sums) + row * out_stride;
  HWY_UNROLL(8)
  for (int j = 0; j < kColumns; ++j) {
    const int64_t column = first + j * spacing;
    if (column >= columns) break;
    HWY_UNROLL(4)
    for (int i = 0; i < kRows; ++i) out[i * out_stride + column] += hn::ReduceSum(typename P::Tag(), sums[i][j].raw);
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
  visit_stored<T>(product.b.dtype, [&]<class Stored>() HWY_ATTR {
    if (product.rows == 1) return add_dot_tiles<Stored, 1, 6>(product);
    add_dot_tiles<Stored, 4, 3>(product);
  });
}

// Adds to each row of sums its share of kBand rows of b, from column `first` to `last`, kVectors at a time.
template <class Stored, int kBand, int kVectors, class Load>
WICK_FN void add_band(const ThinProduct& product, int64_t k, int64_t first, int64_t last, Load load) {
  using T = opmath_type<Stored>;
  using P = Pack<T>;
  const int64_t rows = product.rows, a_stride = product.a_row_stride, b_stride = product.b.row_stride;
  const int64_t out_stride = product.sums_row_stride;
  const Stored* b = reinterpret_cast<const Stored*>(product.b.data) + k * b_stride;
  const T* first_a = static_cast<const T*>(product.a) + k;
  T* first_out = static_cast<T*>(product.sums);
  for (int64_t column = first; column < last; column += kVectors * P::kLanes) {
    P lines[kBand][kVectors];
    HWY_UNROLL(8)
    for (int i = 0; i < kBand; ++i) {
      HWY_UNROLL(2)
      for (int v = 0; v < kVectors; ++v) {
        const Stored* from = b + i * b_stride + column + v * P::kLanes;
        if (v * P::kLanes * sizeof(Stored) % kCacheLine == 0) __builtin_prefetch(from + kBand * b_stride);
        lines[i][v] = load(from);
      }
    }
    const T* a = first_a;
    T* out = first_out + column;
    for (int64_t row = 0; row < rows; ++row, a += a_stride, out += out_stride) {
      P sums[kVectors];
      HWY_UNROLL(8)
      for (int i = 0; i < kBand; ++i) {
        const P factor = a[i];
        HWY_UNROLL(2)
        for (int v = 0; v < kVectors; ++v) sums[v] = i == 0 ? factor * lines[i][v] : fma(factor, lines[i][v], sums[v]);
      }
      HWY_UNROLL(2)
      for (int v = 0; v < kVectors; ++v) (P::load(out + v * P::kLanes) + sums[v]).store(out + v * P::kLanes);
    }
  }
}

template <class Stored, int kBand>
void add_whole_band(const ThinProduct& product, int64_t k) {
  constexpr int64_t kLanes = Pack<opmath_type<Stored>>::kLanes;
  const int64_t columns = product.columns, paired = columns & -(2 * kLanes);
  add_band<Stored, kBand, 2>(product, k, 0, paired, [](const Stored* from) HWY_ATTR { return load_widened(from); });
  for (int64_t column = paired; column < columns; column += kLanes) {
    add_band<Stored, kBand, 1>(product, k, column, column + 1, [&](const Stored* from) HWY_ATTR {
      return load_part(from, std::min(kLanes, columns - column));
    });
  }
}

template <class T>
void add_scaled_rows(const ThinProduct& product) {
  visit_stored<T>(product.b.dtype, [&]<class Stored>() HWY_ATTR {
    constexpr int kBand = 6;
    int64_t k = 0;
    for (; k + kBand <= product.depth; k += kBand) add_whole_band<Stored, kBand>(product, k);
    for (; k < product.depth; ++k) add_whole_band<Stored, 1>(product, k);
  });
}

// Tiny products.

template <class T>
WICK_FN T* first_of_group(const Matrices& matrices, int64_t group) {
  return reinterpret_cast<T*>(matrices.data) + group * matrices.group_stride;
}

// Up to four elements with any stride. Built in registers, since a vector load cannot take its value from smaller
// stores.
template <class Tag, class T>
WICK_FN hn::Vec<Tag> load_few(Tag tag, const T* from, int64_t stride, int64_t count) {
  constexpr int64_t kLanes = HWY_MAX_LANES_D(Tag);
  if (stride == 1 && count == kLanes) return hn::LoadU(tag, from);
  if (count == 1) return hn::Set(tag, *from);
  if constexpr (kLanes == 2) {
    return hn::InterleaveLower(tag, hn::Set(tag, from[0]), hn::Set(tag, from[stride]));
  } else {
    const auto lane = [&](int64_t i) HWY_ATTR { return hn::Set(tag, from[std::min(i, count - 1) * stride]); };
    return hn::ConcatUpperLower(tag, hn::OddEven(lane(3), lane(2)), hn::OddEven(lane(1), lane(0)));
  }
}

// A few columns of b stay in registers while the rows of a go by.
template <class T, int kDepth>
void multiply_tiny_of_depth(const Product& product, int64_t group, int64_t first, int64_t last) {
  const hn::CappedTag<T, 4> tag;
  constexpr int64_t kLanes = HWY_MAX_LANES_D(decltype(tag));
  const Matrices a = product.a, b = product.b, result = product.result, addend = product.addend;
  const int64_t rows = product.rows, columns = product.columns;
  const auto alpha = hn::Set(tag, product.alpha.cast<T>()), beta = hn::Set(tag, product.beta.cast<T>());
  for (int64_t column = 0; column < columns; column += kLanes) {
    const int64_t count = std::min(kLanes, columns - column);
    for (int64_t batch = first; batch < last; ++batch) {
      const auto start = [&](const Matrices& of)
                             HWY_ATTR { return first_of_group<T>(of, group) + batch * of.batch_stride; };
      hn::Vec<decltype(tag)> lines[kDepth];
      HWY_UNROLL(8)
      for (int k = 0; k < kDepth; ++k) {
        lines[k] = load_few(tag, start(b) + k * b.row_stride + column * b.column_stride, b.column_stride, count);
      }
      const T* factors = start(a);
      T* out = start(result) + column;
      for (int64_t row = 0; row < rows; ++row, factors += a.row_stride, out += result.row_stride) {
        auto sum = hn::Mul(hn::Set(tag, *factors), lines[0]);
        HWY_UNROLL(8)
        for (int k = 1; k < kDepth; ++k) sum = hn::MulAdd(hn::Set(tag, factors[k * a.column_stride]), lines[k], sum);
        if (addend.data == nullptr) {
          sum = hn::Mul(sum, alpha);
        } else {
          const T* added = start(addend) + row * addend.row_stride + column * addend.column_stride;
          sum = hn::MulAdd(sum, alpha, hn::Mul(load_few(tag, added, addend.column_stride, count), beta));
        }
        hn::StoreN(sum, tag, out, static_cast<size_t>(count));
      }
    }
  }
}

template <class T>
void multiply_tiny(const Product& product, int64_t group, int64_t first, int64_t last) {
  static constexpr decltype(&multiply_tiny<T>) kByDepth[kMaxTinyDepth] = {
      multiply_tiny_of_depth<T, 1>, multiply_tiny_of_depth<T, 2>, multiply_tiny_of_depth<T, 3>,
      multiply_tiny_of_depth<T, 4>, multiply_tiny_of_depth<T, 5>, multiply_tiny_of_depth<T, 6>,
      multiply_tiny_of_depth<T, 7>, multiply_tiny_of_depth<T, 8>};
  kByDepth[product.depth - 1](product, group, first, last);
}

template <class T>
constexpr GemmKernels kIntegerKernels{Pack<T>::kLanes, kPanelColumns<T>, multiply_panels<T>, finish<T>};
template <class T>
constexpr GemmKernels kFloatingKernels{Pack<T>::kLanes, kPanelColumns<T>, multiply_panels<T>, finish<T>,
                                       pack_rows<T>,    add_dots<T>,      add_scaled_rows<T>, multiply_tiny<T>};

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
}  // namespace wick::cpu
#endif
