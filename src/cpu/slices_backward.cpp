// The gradients of softmax, of the loss that follows it, of running products, and of the norms.
#include <atomic>
#include <cmath>

#include "core/host_memory.h"
#include "cpu/backward.h"
#include "cpu/tiling.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/slices_backward.cpp"
#include <hwy/foreach_target.h>

#include "cpu/weights-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wick::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kStrip = 256;

template <class T>
WICK_FN Pack<T> probability_of(Pack<T> logarithm) {
  return weight_of(logarithm) * (1 / kLift);
}

// Calls visit(i, count) for each vector of a row. Unlike those of write_row, they do not overlap.
template <class T, class Visit>
WICK_FN void for_vectors(int64_t length, const Visit& visit) {
  constexpr int64_t kLanes = Pack<T>::kLanes;
  int64_t i = 0;
  for (; i + kLanes <= length; i += kLanes) visit(i, kLanes);
  if (i < length) visit(i, length - i);
}

template <class T>
HWY_NOINLINE double sum_of(const T* row, int64_t length) {
  return sum_row(row, length, [](Wide<T> x, int64_t) WICK_LAMBDA { return x; }).terms;
}

// The sum of (row - center) * other.
template <class T>
HWY_NOINLINE double centered_dot(const T* row, opmath_type<T> center, const T* other, int64_t length) {
  return sum_row(row, length,
                 [&](Wide<T> x, int64_t i) WICK_LAMBDA { return (x - center) * load_up_to(other + i, length); })
      .terms;
}

// Shares out the slices: one at a time if they are rows, and otherwise in strips of neighbours. Calls
// work(number of the first slice, offset of its first element, slices).
template <class Work>
void share_slices(const Slices& slices, const Work& work) {
  const int64_t inner = slices.inner, strips = ceil_div(inner, kStrip);
  const int64_t grain = ceil_div(kGrainElements, slices.length * std::min(inner, kStrip));
  parallel_for(0, slices.outer * strips, grain, [&](int64_t first, int64_t last) {
    for (int64_t task = first; task < last; ++task) {
      const int64_t outer = strips == 1 ? task : task / strips, column = (task - outer * strips) * kStrip;
      work(outer * inner + column, outer * slices.length * inner + column, std::min(kStrip, inner - column));
    }
  });
}

template <class P>
WICK_FN P softmax_slope(P y, P dy, P sum, bool logarithmic) {
  return logarithmic ? fma(probability_of(y), -sum, dy) : y * (dy - sum);
}

// For rows of a few vectors, where setting up a long sum would cost more than the row does.
template <class T>
void softmax_backward_short_rows(T* to, const T* y, const T* dy, int64_t rows, int64_t length, bool logarithmic) {
  using P = Wide<T>;
  constexpr int64_t kLanes = P::kLanes;
  const int64_t whole = (length - 1) / kLanes * kLanes;
  const auto present = first_lanes<opmath_type<T>>(length - whole);
  // A last vector may run on into the next rows, which are written later.
  for (int64_t left = rows * length; left > 0; left -= length, to += length, y += length, dy += length) {
    const P last_y = load_up_to(y + whole, left - whole), last_dy = load_up_to(dy + whole, left - whole);
    P sum = where(present, logarithmic ? last_dy : last_dy * last_y, P(0));
    for (int64_t i = 0; i < whole; i += kLanes)
      sum = fma(logarithmic ? P(1) : load_widened(y + i), load_widened(dy + i), sum);
    sum = hn::SumOfLanes(typename P::Tag(), sum.raw);
    for (int64_t i = 0; i < whole; i += kLanes)
      store_narrowed(softmax_slope(load_widened(y + i), load_widened(dy + i), sum, logarithmic), to + i);
    store_up_to(softmax_slope(last_y, last_dy, sum, logarithmic), to + whole, left - whole);
  }
}

template <class T>
void softmax_backward_as(const Slices& slices, const T* grad, bool logarithmic) {
  using P = Wide<T>;
  const int64_t length = slices.length, inner = slices.inner;
  if (inner == 1 && length <= 8 * P::kLanes) {
    return parallel_for(0, slices.outer, ceil_div(kGrainElements, length), [&](int64_t first, int64_t last) {
      const int64_t at = first * length;
      softmax_backward_short_rows(reinterpret_cast<T*>(slices.result) + at,
                                  reinterpret_cast<const T*>(slices.input) + at, grad + at, last - first, length,
                                  logarithmic);
    });
  }
  share_slices(slices, [&](int64_t, int64_t offset, int64_t width) HWY_ATTR {
    T* to = reinterpret_cast<T*>(slices.result) + offset;
    const T *output = reinterpret_cast<const T*>(slices.input) + offset, *from = grad + offset;
    const auto result = [&](int64_t i, int64_t count, P sum) WICK_LAMBDA {
      return softmax_slope(load_up_to(output + i, count), load_up_to(from + i, count), sum, logarithmic);
    };
    if (inner == 1) {
      const P sum = logarithmic ? sum_of(from, length) : centered_dot(output, 0, from, length);
      return write_row(to, length, [&](int64_t i, int64_t count) WICK_LAMBDA { return result(i, count, sum); });
    }
    HWY_ALIGN opmath_type<T> sums[kStrip] = {};
    for (int64_t row = 0; row < length * inner; row += inner) {
      for (int64_t i = 0; i < width; i += P::kLanes) {
        const P y = logarithmic ? P(1) : load_up_to(output + row + i, width - i);
        fma(y, load_up_to(from + row + i, width - i), P::load(sums + i)).store(sums + i);
      }
    }
    for (int64_t row = 0; row < length * inner; row += inner) {
      for (int64_t i = 0; i < width; i += P::kLanes)
        store_up_to(result(row + i, width - i, P::load(sums + i)), to + row + i, width - i);
    }
  });
}

// A factor's gradient is the product before it, times the later gradients, each carried back through the factors in
// between. Nothing is divided, so zeros are no special case.
template <class T>
bool running_product_backward_as(const Slices& slices, const T* products, const T* grad) {
  const int64_t inner = slices.inner, last = (slices.length - 1) * inner;
  std::atomic<bool> finite = true;
  share_slices(slices, [&](int64_t, int64_t offset, int64_t width) HWY_ATTR {
    T* HWY_RESTRICT to = reinterpret_cast<T*>(slices.result) + offset;
    const T *x = reinterpret_cast<const T*>(slices.input) + offset, *y = products + offset, *dy = grad + offset;
    const auto step = [&](int64_t at, double carried) WICK_LAMBDA {
      const double sum = dy[at] + carried;
      to[at] = static_cast<T>(sum * y[at - inner]);
      return sum * x[at];
    };
    double carried[kStrip];
    if (inner == 1) {
      double only = 0;
      for (int64_t at = last; at > 0; --at) only = step(at, only);
      carried[0] = only;
    } else {
      std::fill_n(carried, width, 0);
      for (int64_t row = last; row > 0; row -= inner) {
        for (int64_t i = 0; i < width; ++i) carried[i] = step(row + i, carried[i]);
      }
    }
    for (int64_t i = 0; i < width; ++i) {
      to[i] = static_cast<T>(dy[i] + carried[i]);
      if (!std::isfinite(carried[i])) finite.store(false, std::memory_order_relaxed);
    }
  });
  return finite.load(std::memory_order_relaxed);
}

template <class T>
WICK_FN T weight_of_class(const Labels& labels, int64_t target, int64_t classes) {
  WICK_CHECK_INDEX(target >= 0 && target < classes, "the target ", target, " is out of range for ", classes,
                   " classes");
  return labels.weights != nullptr ? static_cast<const T*>(labels.weights)[target] : 1;
}

template <class T>
LossTotals negative_log_likelihood_as(const Slices& slices, const int64_t* strides, const Labels& labels) {
  using Lane = opmath_type<T>;
  constexpr int64_t kBlock = 512;
  const int64_t inner = slices.inner, count = slices.outer * inner;
  const auto* scores = reinterpret_cast<const T*>(slices.input);
  auto* losses = reinterpret_cast<T*>(slices.result);
  SmallVector<LossTotals, 16> blocks(static_cast<size_t>(ceil_div(count, kBlock)));
  parallel_for(0, std::ssize(blocks), 1, [&](int64_t first, int64_t last) HWY_ATTR {
    for (int64_t block = first; block < last; ++block) {
      LossTotals totals;
      int64_t i = block * kBlock, outer = i / inner, column = i % inner;
      for (const int64_t end = std::min(i + kBlock, count); i < end; ++i) {
        Lane loss = 0;
        if (const int64_t target = labels.targets[i]; target != labels.ignored) {
          const Lane weight = weight_of_class<Lane>(labels, target, slices.length);
          loss = -static_cast<Lane>(scores[outer * strides[0] + target * strides[1] + column * strides[2]]) * weight;
          totals.loss += loss, totals.weight += weight;
        }
        if (losses != nullptr) losses[i] = loss;
        if (++column == inner) column = 0, ++outer;
      }
      blocks[static_cast<size_t>(block)] = totals;
    }
  });
  LossTotals totals;
  for (const LossTotals& block : blocks) totals.loss += block.loss, totals.weight += block.weight;
  return totals;
}

template <class T>
void negative_log_likelihood_backward_as(const Slices& slices, const Labels& labels, const T* grad, int64_t grad_step,
                                         double scale) {
  using P = Pack<T>;
  const int64_t length = slices.length, inner = slices.inner;
  share_slices(slices, [&](int64_t first, int64_t offset, int64_t width) HWY_ATTR {
    T* to = reinterpret_cast<T*>(slices.result) + offset;
    const int64_t* targets = labels.targets + first;
    HWY_ALIGN T factors[kStrip];
    for (int64_t i = 0; i < width; ++i) {
      factors[i] =
          targets[i] == labels.ignored
              ? 0
              : static_cast<T>(scale * grad[(first + i) * grad_step] * weight_of_class<T>(labels, targets[i], length));
    }
    // A strip is rows of `width` elements, and a slice by itself one row.
    const int64_t run = inner == 1 ? length : width;
    for (int64_t row = 0; row < (inner == 1 ? 1 : length * inner); row += inner) {
      if (slices.input == nullptr) {
        std::fill_n(to + row, run, T{0});
        continue;
      }
      const T* from = reinterpret_cast<const T*>(slices.input) + offset + row;
      const P only = factors[0];
      write_row(to + row, run, [&](int64_t i, int64_t count) WICK_LAMBDA {
        return probability_of(load_up_to(from + i, count)) * (inner == 1 ? only : load_up_to(factors + i, count));
      });
    }
    for (int64_t i = 0; i < width; ++i) {
      if (targets[i] != labels.ignored) to[targets[i] * inner + i] -= factors[i];
    }
  });
}

template <class T>
void normalize_rows_backward_as(const Slices& slices, const RowNormGradients& given) {
  using P = Pack<T>;
  const int64_t length = slices.length;
  const double share = 1.0 / static_cast<double>(length);
  const T* weight = static_cast<const T*>(given.weight);
  const auto do_row = [&](int64_t row, T* shares) HWY_ATTR {
    const T *x = reinterpret_cast<const T*>(slices.input) + row * length,
            *dy = static_cast<const T*>(given.grad) + row * length;
    // The mean is pivot + rest, which keeps the digits of a small spread.
    T pivot = 0;
    double rest = 0, rstd = 0;
    if (given.rstd != nullptr) {
      if (given.centers) pivot = static_cast<const T*>(given.mean)[row];
      rstd = static_cast<const T*>(given.rstd)[row];
    } else {
      if (given.centers) pivot = static_cast<T>(sum_of(x, length) * share);
      const RowSums sums = sum_row(x, length, [&](P value, int64_t) WICK_LAMBDA { return value - pivot; });
      if (given.centers) rest = sums.terms * share;
      rstd = 1 / std::sqrt(std::max(sums.squares * share - rest * rest, 0.0) + given.eps);
    }
    const P center = pivot, gain = rstd, offset = -rest * rstd;
    const auto standard = [&](int64_t i, int64_t count)
                              WICK_LAMBDA { return fma(load_up_to(x + i, count) - center, gain, offset); };
    P sums = 0, dots = 0;
    for_vectors<T>(length, [&](int64_t i, int64_t count) WICK_LAMBDA {
      const P grad = load_up_to(dy + i, count), factor = load_up_to(weight + i, count);
      P product = grad * standard(i, count);
      if (count < P::kLanes) product = where(first_lanes<T>(count), product, P(0));
      sums = fma(grad, factor, sums), dots = fma(product, factor, dots);
      if (shares == nullptr) return;
      store_up_to(load_up_to(shares + i, count) + product, shares + i, count);
      store_up_to(load_up_to(shares + length + i, count) + grad, shares + length + i, count);
    });
    if (slices.result == nullptr) return;
    const P level = P(hn::SumOfLanes(typename P::Tag(), sums.raw)) * (given.centers ? -share : 0),
            slope = P(hn::SumOfLanes(typename P::Tag(), dots.raw)) * -share;
    write_row(reinterpret_cast<T*>(slices.result) + row * length, length, [&](int64_t i, int64_t count) WICK_LAMBDA {
      return fma(standard(i, count), slope, fma(load_up_to(dy + i, count), load_up_to(weight + i, count), level)) *
             gain;
    });
  };
  const int64_t rows = ceil_div(slices.outer, given.blocks);
  parallel_for(0, given.blocks, ceil_div(kGrainElements, rows * length), [&](int64_t first, int64_t last) HWY_ATTR {
    for (int64_t block = first; block < last; ++block) {
      T* shares = given.shares != nullptr ? static_cast<T*>(given.shares) + block * 2 * length : nullptr;
      if (shares != nullptr) std::fill_n(shares, 2 * length, T{0});
      for (int64_t row = block * rows; row < std::min((block + 1) * rows, slices.outer); ++row) do_row(row, shares);
    }
  });
}

// One pass sums dy and dy * (x - mean) for each channel of each piece, and another writes
// dx = gain * dy + slope * (x - mean) + level. A piece is one sample's planes, or a run of channels-last pixels.
template <class T>
class ChannelNormBackward {
 public:
  ChannelNormBackward(const Slices& slices, const ChannelNormGradients& given)
      : slices_(slices),
        given_(given),
        channels_(slices.length),
        sets_(slices.outer / given.outer_per_moments),
        piece_rows_(slices.inner > 1 ? 1 : std::clamp<int64_t>(2 * kGrainElements / channels_, 32, 256)),
        pieces_per_set_(ceil_div(given.outer_per_moments, piece_rows_)),
        sums_(sets_ * pieces_per_set_ * 2 * channels_),
        table_(sets_ * kColumns * channels_) {}

  void run() const {
    for (int64_t set = 0, i = 0; set < sets_; ++set) {
      for (int64_t c = 0; c < channels_; c += given_.group_size)
        std::fill_n(column(set, kMean) + c, given_.group_size, static_cast<const Lane*>(given_.mean)[i++]);
    }
    share(&ChannelNormBackward::sum_plane, &ChannelNormBackward::sum_pixels);
    parallel_for(0, channels_ / given_.group_size,
                 ceil_div(kGrainElements, sets_ * pieces_per_set_ * given_.group_size),
                 [&](int64_t first, int64_t last) HWY_ATTR {
                   for (int64_t group = first; group < last; ++group) solve(group);
                 });
    if (slices_.result != nullptr) share(&ChannelNormBackward::write_plane, &ChannelNormBackward::write_pixels);
  }

 private:
  using P = Wide<T>;
  using Lane = opmath_type<T>;
  enum Column : uint8_t { kMean, kGain, kSlope, kLevel, kColumns };
  // Each takes a set of moments, a piece, and then a channel or a number of pixels.
  using Pass = void (ChannelNormBackward::*)(int64_t set, int64_t piece, int64_t) const;

  Lane* column(int64_t set, Column which) const { return table_.data() + (set * kColumns + which) * channels_; }
  Lane* sums_of(int64_t piece) const { return sums_.data() + piece * 2 * channels_; }
  const T* input(int64_t offset) const { return reinterpret_cast<const T*>(slices_.input) + offset; }
  const T* grad(int64_t offset) const { return static_cast<const T*>(given_.grad) + offset; }
  T* result(int64_t offset) const { return reinterpret_cast<T*>(slices_.result) + offset; }
  int64_t first_pixel(int64_t set, int64_t piece) const {
    return set * given_.outer_per_moments + (piece - set * pieces_per_set_) * piece_rows_;
  }

  void share(Pass on_plane, Pass on_pixels) const {
    const bool planar = slices_.inner > 1;
    const int64_t per_piece = planar ? channels_ : 1, elements = planar ? slices_.inner : piece_rows_ * channels_;
    parallel_for(0, sets_ * pieces_per_set_ * per_piece, ceil_div(kGrainElements, elements),
                 [&](int64_t first, int64_t last) {
                   for (int64_t piece = first / per_piece; first < last; ++piece) {
                     const int64_t set = piece / pieces_per_set_, start = piece * per_piece;
                     const int64_t pixels = (set + 1) * given_.outer_per_moments - first_pixel(set, piece);
                     for (; first < std::min(last, start + per_piece); ++first) {
                       planar ? (this->*on_plane)(set, piece, first - start)
                              : (this->*on_pixels)(set, piece, std::min(piece_rows_, pixels));
                     }
                   }
                 });
  }

  void sum_plane(int64_t set, int64_t piece, int64_t c) const {
    const int64_t offset = (piece * channels_ + c) * slices_.inner;
    sums_of(piece)[channels_ + c] =
        static_cast<Lane>(centered_dot(input(offset), column(set, kMean)[c], grad(offset), slices_.inner));
    sums_of(piece)[c] = static_cast<Lane>(sum_of(grad(offset), slices_.inner));
  }

  void sum_pixels(int64_t set, int64_t piece, int64_t pixels) const {
    const int64_t channels = channels_;
    Lane *sums = sums_of(piece), *dots = sums + channels;
    std::fill_n(sums, 2 * channels, Lane{0});
    // A few pixels at a time, so that the sums stay in registers and the reads nearly in order.
    for (int64_t pixel = 0; pixel < pixels; pixel += 8) {
      const int64_t offset = (first_pixel(set, piece) + pixel) * channels,
                    end = std::min<int64_t>(8, pixels - pixel) * channels;
      const T *x = input(offset), *dy = grad(offset);
      for_vectors<Lane>(channels, [&](int64_t c, int64_t count) WICK_LAMBDA {
        const P mean = load_up_to(column(set, kMean) + c, count);
        P sum = load_up_to(sums + c, count), dot = load_up_to(dots + c, count);
        for (int64_t i = c; i < end; i += channels) {
          const P value = load_up_to(dy + i, count);
          sum = sum + value, dot = fma(load_up_to(x + i, count) - mean, value, dot);
        }
        store_up_to(sum, sums + c, count);
        store_up_to(dot, dots + c, count);
      });
    }
  }

  void solve(int64_t group) const {
    const int64_t size = given_.group_size, first = group * size;
    const auto count = static_cast<double>(given_.outer_per_moments * size * slices_.inner);
    SmallVector<double, 64> totals(static_cast<size_t>(2 * size), 0);
    for (int64_t set = 0; set < sets_; ++set) {
      const double rstd = static_cast<const Lane*>(given_.rstd)[set * (channels_ / size) + group];
      double level = 0, slope = 0;
      for (int64_t i = 0, c = first; i < size; ++i, ++c) {
        double sum = 0, dot = 0;
        for (int64_t piece = set * pieces_per_set_; piece < (set + 1) * pieces_per_set_; ++piece)
          sum += sums_of(piece)[c], dot += sums_of(piece)[channels_ + c];
        totals[2 * i] += dot * rstd, totals[2 * i + 1] += sum;
        const double gain = given_.weight != nullptr ? static_cast<const Lane*>(given_.weight)[c] * rstd : rstd;
        column(set, kGain)[c] = static_cast<Lane>(gain);
        level -= gain * sum, slope -= gain * dot;
      }
      std::fill_n(column(set, kSlope) + first, size, static_cast<Lane>(slope * rstd * rstd / count));
      std::fill_n(column(set, kLevel) + first, size, static_cast<Lane>(level / count));
    }
    for (int64_t i = 0; i < size; ++i) {
      static_cast<Lane*>(given_.grad_weight)[first + i] = static_cast<Lane>(totals[2 * i]);
      static_cast<Lane*>(given_.grad_bias)[first + i] = static_cast<Lane>(totals[2 * i + 1]);
    }
  }

  void write_plane(int64_t set, int64_t piece, int64_t c) const {
    const int64_t offset = (piece * channels_ + c) * slices_.inner;
    const T *x = input(offset), *dy = grad(offset);
    const P mean = column(set, kMean)[c], gain = column(set, kGain)[c], slope = column(set, kSlope)[c],
            level = column(set, kLevel)[c];
    write_row(result(offset), slices_.inner, [&](int64_t i, int64_t count) WICK_LAMBDA {
      return fma(load_up_to(x + i, count) - mean, slope, fma(load_up_to(dy + i, count), gain, level));
    });
  }

  void write_pixels(int64_t set, int64_t piece, int64_t pixels) const {
    const int64_t channels = channels_;
    const Lane* table = column(set, kMean);
    for (int64_t offset = first_pixel(set, piece) * channels; pixels-- > 0; offset += channels) {
      const T *x = input(offset), *dy = grad(offset);
      write_row(result(offset), channels, [&](int64_t c, int64_t count) WICK_LAMBDA {
        const auto own = [&](Column which) WICK_LAMBDA { return load_up_to(table + which * channels + c, count); };
        return fma(load_up_to(x + c, count) - own(kMean), own(kSlope),
                   fma(load_up_to(dy + c, count), own(kGain), own(kLevel)));
      });
    }
  }

  const Slices& slices_;
  const ChannelNormGradients& given_;
  int64_t channels_, sets_, piece_rows_, pieces_per_set_;
  Scratch<Lane> sums_, table_;
};

void softmax_backward_any(const Slices& slices, const void* grad, bool logarithmic) {
  visit_floating(slices.dtype,
                 [&]<class T>() { softmax_backward_as(slices, static_cast<const T*>(grad), logarithmic); });
}

bool running_product_backward_any(const Slices& slices, const void* products, const void* grad) {
  return slices.dtype == kDouble ? running_product_backward_as(slices, static_cast<const double*>(products),
                                                               static_cast<const double*>(grad))
                                 : running_product_backward_as(slices, static_cast<const float*>(products),
                                                               static_cast<const float*>(grad));
}

LossTotals negative_log_likelihood_any(const Slices& slices, const int64_t* strides, const Labels& labels) {
  return visit_floating(slices.dtype,
                        [&]<class T>() { return negative_log_likelihood_as<T>(slices, strides, labels); });
}

void negative_log_likelihood_backward_any(const Slices& slices, const Labels& labels, const void* grad,
                                          int64_t grad_step, double scale) {
  slices.dtype == kDouble
      ? negative_log_likelihood_backward_as(slices, labels, static_cast<const double*>(grad), grad_step, scale)
      : negative_log_likelihood_backward_as(slices, labels, static_cast<const float*>(grad), grad_step, scale);
}

void normalize_rows_backward_any(const Slices& slices, const RowNormGradients& gradients) {
  slices.dtype == kDouble ? normalize_rows_backward_as<double>(slices, gradients)
                          : normalize_rows_backward_as<float>(slices, gradients);
}

void normalize_channels_backward_any(const Slices& slices, const ChannelNormGradients& gradients) {
  visit_floating(slices.dtype, [&]<class T>() { ChannelNormBackward<T>(slices, gradients).run(); });
}

}  // namespace
}  // namespace wick::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wick::cpu {

void softmax_backward(const Slices& slices, const void* grad, bool logarithmic) {
  WICK_BEST(softmax_backward_any)(slices, grad, logarithmic);
}
bool running_product_backward(const Slices& slices, const void* products, const void* grad) {
  return WICK_BEST(running_product_backward_any)(slices, products, grad);
}
LossTotals negative_log_likelihood(const Slices& slices, const int64_t* strides, const Labels& labels) {
  return WICK_BEST(negative_log_likelihood_any)(slices, strides, labels);
}
void negative_log_likelihood_backward(const Slices& slices, const Labels& labels, const void* grad, int64_t grad_step,
                                      double scale) {
  WICK_BEST(negative_log_likelihood_backward_any)(slices, labels, grad, grad_step, scale);
}
void normalize_rows_backward(const Slices& slices, const RowNormGradients& gradients) {
  WICK_BEST(normalize_rows_backward_any)(slices, gradients);
}
void normalize_channels_backward(const Slices& slices, const ChannelNormGradients& gradients) {
  WICK_BEST(normalize_channels_backward_any)(slices, gradients);
}

}  // namespace wick::cpu
#endif
