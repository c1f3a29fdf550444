// Both kernels combine whole rows, a vector at a time.
#include "cpu/bags.h"

#include <wick/base/parallel.h>

#include <algorithm>
#include <vector>

#include "core/host_memory.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/bags.cpp"
#include <hwy/foreach_target.h>

#include "cpu/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wick::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kGrain = 8192;

// The greatest element of each column of some rows, and the number of its row.
template <class T>
class ColumnMaxima {
 public:
  using Value = opmath_type<T>;
  using Index = hwy::MakeSigned<Value>;

  explicit ColumnMaxima(int64_t columns) : values(columns + kLanes), rows(columns + kLanes), columns_(columns) {}

  // Row number n starts at first + n * step.
  WICK_FN void find(const T* first, int64_t step, const int64_t* numbers, int64_t count) const {
    const int64_t columns = columns_;
    for (int64_t next = 0; next < columns; next += kLanes) {
      const int64_t column = std::max<int64_t>(std::min(next, columns - kLanes), 0);
      Wide<T> best = load_up_to(first + numbers[0] * step + column, columns);
      Pack<Index> row = numbers[0];
      for (int64_t k = 1; k < count; ++k) {
        const Wide<T> value = load_up_to(first + numbers[k] * step + column, columns);
        const PackMask<Value> stays = (value <= best) | isnan(best);
        best = where(stays, best, value);
        row = where(mask_cast<Index>(stays), row, Pack<Index>(numbers[k]));
      }
      best.store(values.data() + column);
      row.store(rows.data() + column);
    }
  }

  Scratch<Value> values;
  Scratch<Index> rows;

 private:
  static constexpr int64_t kLanes = Wide<T>::kLanes;
  int64_t columns_;
};

// The block of a long run that holds its first NaN, or else the first of its greatest values.
template <class T>
HWY_NOINLINE Span best_block(const T* values, Span columns) {
  using P = Wide<T>;
  constexpr int64_t kBlock = 4 * P::kLanes;
  const typename P::Tag tag;
  int64_t found = columns.begin;
  P best = -infinity<P>();
  for (int64_t next = columns.begin; next < columns.end; next += kBlock) {
    const int64_t x = std::min(next, columns.end - kBlock);
    P parts[4];
    unrolled<4>([&](int k) WICK_LAMBDA { parts[k] = load_widened(values + x + k * P::kLanes); });
    if (HWY_LIKELY(all_true((parts[0] <= best) & (parts[1] <= best) & (parts[2] <= best) & (parts[3] <= best))))
      continue;
    found = x;
    const P greatest = maximum(maximum(parts[0], parts[1]), maximum(parts[2], parts[3]));
    if (any_true(isnan(greatest))) break;
    best = hn::MaxOfLanes(tag, greatest.raw);
  }
  return {found, found + kBlock};
}

// The first column that holds the greatest of these values, or the first NaN. Only NaN takes a branch.
template <class T>
WICK_FN int64_t leftmost_greatest(const T* values, Span columns) {
  if (HWY_UNLIKELY(columns.size() > 12 * Wide<T>::kLanes)) columns = best_block(values, columns);
  T best = values[columns.begin];
  int64_t leftmost = columns.begin;
  bool has_nan = best != best;
  for (int64_t x = columns.begin + 1; x < columns.end; ++x) {
    const T value = values[x];
    leftmost = std::max(leftmost, x & -static_cast<int64_t>(value > best));
    best = value > best ? value : best;
    has_nan |= value != value;
  }
  if (HWY_LIKELY(!has_nan)) return leftmost;
  return std::find_if(values + columns.begin, values + columns.end, [](T value) { return value != value; }) - values;
}

// The first pixel that holds it, where the values come from different rows.
template <class T, class Index>
WICK_FN int64_t first_greatest(const T* values, const Index* row_starts, Span columns) {
  const T best = values[leftmost_greatest(values, columns)];
  uint64_t pixel = UINT64_MAX;
  for (int64_t x = columns.begin; x < columns.end; ++x) {
    const bool loses = HWY_UNLIKELY(best != best) ? values[x] == values[x] : values[x] < best;
    pixel = std::min(pixel, static_cast<uint64_t>(row_starts[x] + x) | -static_cast<uint64_t>(loses));
  }
  return static_cast<int64_t>(pixel);
}

template <class T>
void box_maxima_as(const Images& images, const Span* all_spans, int64_t plane_step, int64_t* all_indices) {
  const Window& window = images.window;
  const int64_t slices = window.depth().output, rows = window.height().output, width = window.width().output;
  const int64_t inner = images.inner, lines = slices * rows;
  const int64_t work = std::max(window.input_pixels() / lines, width) * inner;
  parallel_for(0, images.planes * lines, ceil_div(kGrain, work), [&](int64_t first, int64_t last) HWY_ATTR {
    const ColumnMaxima<T> maxima(inner == 1 ? window.width().input : inner);
    std::vector<int64_t> pixels;
    int64_t plane = first / lines, slice = first / rows % slices, row = first % rows;
    for (int64_t line = first; line < last; ++line) {
      const Span* spans = all_spans + plane * plane_step;
      const T* image = reinterpret_cast<const T*>(images.input) + plane * window.input_pixels() * inner;
      T* to = reinterpret_cast<T*>(images.output) + line * width * inner;
      int64_t* indices = all_indices + line * width * inner;
      const auto scan = [&](Span xs) HWY_ATTR {
        pixels.clear();
        for (int64_t z = spans[slice].begin; z < spans[slice].end; ++z) {
          for (int64_t y = spans[slices + row].begin; y < spans[slices + row].end; ++y) {
            for (int64_t x = xs.begin; x < xs.end; ++x) pixels.push_back(window.input_pixel(z, y, x));
          }
        }
        maxima.find(image, inner, pixels.data(), std::ssize(pixels));
      };
      const Span* across = spans + slices + rows;
      if (inner == 1 && spans[slice].size() * spans[slices + row].size() == 1) {
        const int64_t start = window.input_pixel(spans[slice].begin, spans[slices + row].begin, 0);
        for (int64_t x = 0, count = width; x < count; ++x) {
          const int64_t pixel = indices[x] = start + leftmost_greatest(image + start, across[x]);
          to[x] = image[pixel];
        }
      } else if (inner == 1) {
        scan({0, 1});
        const T* values = maxima.values.data();
        const auto* starts = maxima.rows.data();
        for (int64_t x = 0, count = width; x < count; ++x) {
          indices[x] = first_greatest(values, starts, across[x]);
          to[x] = image[indices[x]];
        }
      } else {
        for (int64_t x = 0; x < width; ++x) {
          scan(across[x]);
          std::copy_n(maxima.values.data(), inner, to + x * inner);
          std::copy_n(maxima.rows.data(), inner, indices + x * inner);
        }
      }
      if (++row < rows) continue;
      row = 0;
      if (++slice == slices) slice = 0, ++plane;
    }
  });
}

// The rows of one bag, without its padding.
template <class T>
struct Bag {
  using Value = opmath_type<T>;

  void read(const Bags& bags, int64_t number) {
    rows.clear();
    weights.clear();
    for (int64_t i = bags.bounds[number]; i < bags.bounds[number + 1]; ++i) {
      const int64_t row = bags.indices[i];
      WICK_CHECK_INDEX(row >= 0 && row < bags.table.sizes[0], "index ", row, " is out of range for a table of ",
                       bags.table.sizes[0], " rows");
      if (row == bags.padding) continue;
      __builtin_prefetch(bags.table.as<T>() + row * bags.table.strides[0]);
      rows.push_back(row);
      weights.push_back(bags.weights != nullptr ? static_cast<const Value*>(bags.weights)[i] : 1);
    }
  }

  // `count` columns, if that is less than a vector.
  template <int kVectors>
  WICK_FN void add_up(T* to, const T* table, int64_t step, int64_t count, Value divisor) const {
    constexpr int64_t kLanes = Wide<T>::kLanes;
    Wide<T> sums[kVectors];
    unrolled<kVectors>([&](int v) WICK_LAMBDA { sums[v] = 0; });
    for (size_t k = 0; k < rows.size(); ++k) {
      unrolled<kVectors>([&](int v) WICK_LAMBDA {
        sums[v] = fma(load_up_to(table + rows[k] * step + v * kLanes, count), weights[k], sums[v]);
      });
    }
    unrolled<kVectors>(
        [&](int v) WICK_LAMBDA { store_up_to(divisor == 1 ? sums[v] : sums[v] / divisor, to + v * kLanes, count); });
  }

  std::vector<int64_t> rows;
  std::vector<Value> weights;
};

template <class T>
void pool_bags_as(const Bags& bags) {
  constexpr int64_t kLanes = Wide<T>::kLanes;
  const int64_t columns = bags.table.sizes[1], step = bags.table.strides[0];
  const int64_t work = (bags.bounds[bags.count] / bags.count + 1) * (columns + kLanes);
  parallel_for(0, bags.count, ceil_div(2 * kGrain, work), [&](int64_t first, int64_t last) HWY_ATTR {
    const ColumnMaxima<T> maxima(bags.mode == Bags::kMax ? columns : 0);
    const T* table = bags.table.as<T>();
    Bag<T> bag;
    bag.rows.reserve(64);
    bag.weights.reserve(64);
    for (int64_t number = first; number < last; ++number) {
      bag.read(bags, number);
      const int64_t size = bags.sizes[number] = std::ssize(bag.rows);
      T* to = static_cast<T*>(bags.results) + number * columns;
      if (bags.mode == Bags::kMax && size > 0) {
        maxima.find(table, step, bag.rows.data(), size);
        for (int64_t c = 0; c < columns; c += kLanes)
          store_up_to(Wide<T>::load(&maxima.values[c]), to + c, columns - c);
        std::copy_n(maxima.rows.data(), columns, bags.sources + number * columns);
        continue;
      }
      if (bags.mode == Bags::kMax) std::fill_n(bags.sources + number * columns, columns, 0);
      const auto divisor = static_cast<opmath_type<T>>(bags.mode == Bags::kMean && size > 0 ? size : 1);
      int64_t next = 0;
      for (; next + 4 * kLanes <= columns; next += 4 * kLanes)
        bag.template add_up<4>(to + next, table + next, step, kLanes, divisor);
      for (; next < columns; next += kLanes) {
        const int64_t column = std::max<int64_t>(std::min(next, columns - kLanes), 0);
        bag.template add_up<1>(to + column, table + column, step, columns, divisor);
      }
    }
  });
}

void box_maxima_any(const Images& images, const Span* spans, int64_t plane_step, int64_t* indices) {
  (images.dtype == kDouble ? box_maxima_as<double> : box_maxima_as<float>)(images, spans, plane_step, indices);
}

void pool_bags_any(const Bags& bags) {
  visit_floating(bags.table.dtype, [&]<class T>() { pool_bags_as<T>(bags); });
}

}  // namespace
}  // namespace wick::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wick::cpu {
void box_maxima(const Images& images, const Span* spans, int64_t plane_step, int64_t* indices) {
  WICK_BEST(box_maxima_any)(images, spans, plane_step, indices);
}
void pool_bags(const Bags& bags) { WICK_BEST(pool_bags_any)(bags); }
}  // namespace wick::cpu
#endif
