// Normalizing rows by their own moments, and channels by given ones.
#include <cmath>
#include <optional>

#include "core/host_memory.h"
#include "cpu/cast.h"
#include "cpu/slices.h"
#include "cpu/tiling.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/normalize.cpp"
#include <hwy/foreach_target.h>

#include "cpu/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wick::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kGrain = 2 * kGrainElements;

// An array as the dtype of T, copied only if it has another. A null one stays null.
template <class T>
class Converted {
 public:
  Converted(const std::byte* data, ScalarType dtype, int64_t count) : data_(reinterpret_cast<const T*>(data)) {
    if (data == nullptr || dtype == dtype_of<T>) return;
    cast_loop(dtype_of<T>, dtype)(copy_.emplace(count).data(), data, count);
    data_ = copy_->data();
  }
  const T* data() const { return data_; }

 private:
  const T* data_;
  std::optional<Scratch<T>> copy_;
};

// The moments of x * scale - pivot.
template <class Lane>
struct RowMoments {
  Lane scale = 1, pivot = 0;
  double mean = 0, variance = 0;

  void set(RowSums sums, double share, bool centers) {
    mean = centers ? sums.terms * share : 0;
    variance = sums.squares * share - mean * mean;
  }
  Lane row_mean() const { return static_cast<Lane>((pivot + mean) / scale); }
  Lane row_variance() const { return static_cast<Lane>(std::max(variance, 0.0) / scale / scale); }
  bool lost_digits() const { return mean * mean > variance; }
  bool overflowed() const { return !(variance < std::numeric_limits<double>::infinity()); }
};

// Measures again: scaled down if the squares overflowed, and from the mean if that swamped the spread.
template <class T, class Lane>
HWY_NOINLINE RowMoments<Lane> remeasure(const T* row, int64_t length, bool centers, RowMoments<Lane> moments) {
  for (int attempt = 0; attempt < 3; ++attempt) {
    if (moments.lost_digits()) {
      moments.pivot = static_cast<Lane>(moments.pivot + moments.mean);
    } else if (moments.overflowed() && attempt == 0) {
      moments.scale = static_cast<Lane>(sizeof(Lane) == 4 ? 0x1p-80 : 0x1p-540);
    } else {
      break;
    }
    const Pack<Lane> scale = moments.scale, shift = -moments.pivot;
    moments.set(sum_row(row, length, [&](Pack<Lane> x, int64_t) WICK_LAMBDA { return fma(x, scale, shift); }),
                1.0 / static_cast<double>(length), centers);
  }
  return moments;
}

template <class T>
WICK_FN RowMoments<opmath_type<T>> measure_once(const T* row, int64_t length, double share, bool centers) {
  RowMoments<opmath_type<T>> moments;
  moments.set(sum_row(row, length, [](Wide<T> x, int64_t) WICK_LAMBDA { return x; }), share, centers);
  return moments;
}

template <class T, class Lane>
void normalize_some_rows(T* to, const T* from, int64_t rows, int64_t length, const Lane* weight, const Lane* bias,
                         const RowNorm norm, Lane* means, int64_t to_variances) {
  using P = Pack<Lane>;
  const double share = 1.0 / static_cast<double>(length);
  for (int64_t row = 0; row < rows; ++row, to += length, from += length) {
    RowMoments<Lane> moments = measure_once(from, length, share, norm.centers);
    const bool plain = !moments.lost_digits() && !moments.overflowed();
    if (!plain) moments = remeasure(from, length, norm.centers, moments);
    if (means != nullptr) means[row] = moments.row_mean(), means[row + to_variances] = moments.row_variance();
    // With no spread there is no overflow to avoid, and a scaled eps could vanish.
    const double eps = moments.variance == 0 ? norm.eps : norm.eps * moments.scale * moments.scale;
    const double inverse = 1 / std::sqrt(moments.variance + eps);
    const P scale = moments.scale, shift = -moments.pivot, gain = inverse, offset = -moments.mean * inverse;
    write_row(to, length, [&](int64_t i, int64_t count) WICK_LAMBDA {
      const P x = load_up_to(from + i, count), standard = fma(plain ? x : fma(x, scale, shift), gain, offset);
      if (weight == nullptr) return bias == nullptr ? standard : standard + load_up_to(bias + i, count);
      const P factor = load_up_to(weight + i, count);
      return bias == nullptr ? standard * factor : fma(standard, factor, load_up_to(bias + i, count));
    });
  }
}

template <class T>
void normalize_rows_as(const Slices& slices, const RowNorm& norm) {
  const int64_t length = slices.length;
  const Converted<opmath_type<T>> weight(norm.weight, norm.parameter_dtype, length),
      bias(norm.bias, norm.parameter_dtype, length);
  auto* const means = reinterpret_cast<opmath_type<T>*>(norm.moments);
  parallel_for(0, slices.outer, ceil_div(kGrain, length), [&](int64_t first, int64_t last) {
    normalize_some_rows(reinterpret_cast<T*>(slices.result) + first * length,
                        reinterpret_cast<const T*>(slices.input) + first * length, last - first, length, weight.data(),
                        bias.data(), norm, means == nullptr ? means : means + first, slices.outer);
  });
}

// Each result is (x - mean) * gain + bias. Subtracting first keeps the digits when the mean is large.
template <class T>
class ChannelNormalizer {
 public:
  ChannelNormalizer(const Slices& slices, const ChannelNorm& norm)
      : slices_(slices),
        norm_(norm),
        groups_(slices.length / norm.group_size),
        mean_(norm.mean, norm.moment_dtype, slices.outer / norm.outer_per_moments * groups_),
        variance_(norm.variance, norm.moment_dtype, slices.outer / norm.outer_per_moments * groups_),
        weight_(norm.weight, norm.parameter_dtype, slices.length),
        bias_(norm.bias, norm.parameter_dtype, slices.length) {}

  void run() const {
    if (slices_.inner == 1) {
      const int64_t grain = std::max<int64_t>(ceil_div(kGrain, slices_.length), 8);
      parallel_for(0, slices_.outer, grain, [&](int64_t first, int64_t last) { run_pixels(first, last); });
    } else {
      parallel_runs(slices_.outer * slices_.length * slices_.inner, kGrain,
                    [&](int64_t first, int64_t last) { run_planes(first, last); });
    }
  }

  // Each group is written while it is still in the cache.
  void measure_and_run(opmath_type<T>* means, opmath_type<T>* variances) const {
    const int64_t length = norm_.group_size * slices_.inner;
    parallel_for(0, slices_.outer * groups_, ceil_div(kGrain, length), [&](int64_t first, int64_t last) HWY_ATTR {
      for (int64_t i = first; i < last; ++i) {
        const T* row = reinterpret_cast<const T*>(slices_.input) + i * length;
        const auto moments =
            remeasure(row, length, true, measure_once(row, length, 1 / static_cast<double>(length), true));
        means[i] = moments.row_mean(), variances[i] = moments.row_variance();
        run_planes(i * length, (i + 1) * length);
      }
    });
  }

 private:
  using Lane = opmath_type<T>;
  using P = Pack<Lane>;
  struct Coefficients {
    Lane mean, gain, bias;
  };

  WICK_FN Coefficients coefficients(int64_t moments, int64_t channel) const {
    const int64_t i = moments * groups_ + (norm_.group_size == 1 ? channel : channel / norm_.group_size);
    const Lane weight = weight_.data() == nullptr ? 1 : weight_.data()[channel];
    return {mean_.data()[i], weight / std::sqrt(variance_.data()[i] + static_cast<Lane>(norm_.eps)),
            bias_.data() == nullptr ? 0 : bias_.data()[channel]};
  }

  // Channels outermost. The range counts elements.
  void run_planes(int64_t first, int64_t last) const {
    const int64_t inner = slices_.inner;
    int64_t plane = first / inner, channel = plane % slices_.length, outer = plane / slices_.length;
    for (int64_t moments = outer / norm_.outer_per_moments; first < last;) {
      const int64_t end = std::min(++plane * inner, last);
      const Coefficients own = coefficients(moments, channel);
      const P mean = own.mean, gain = own.gain, bias = own.bias;
      const T* from = reinterpret_cast<const T*>(slices_.input) + first;
      write_row(reinterpret_cast<T*>(slices_.result) + first, end - first, [&](int64_t i, int64_t count) WICK_LAMBDA {
        return fma(load_up_to(from + i, count) - mean, gain, bias);
      });
      first = end;
      if (++channel < slices_.length) continue;
      channel = 0;
      moments = ++outer / norm_.outer_per_moments;
    }
  }

  // Channels innermost. The range counts pixels, several of which go together if they are short.
  void run_pixels(int64_t first, int64_t last) const {
    const int64_t channels = slices_.length, together = ceil_div(128, channels), period = together * channels;
    const Scratch<Lane> table(3 * period);
    Lane *const means = table.data(), *const gains = means + period, *const biases = gains + period;
    while (first < last) {
      const int64_t moments = first / norm_.outer_per_moments,
                    end = std::min((moments + 1) * norm_.outer_per_moments, last);
      for (int64_t c = 0; c < channels; ++c) {
        const Coefficients own = coefficients(moments, c);
        means[c] = own.mean, gains[c] = own.gain, biases[c] = own.bias;
      }
      for (Lane* row : {means, gains, biases}) {
        for (int64_t i = channels; i < period; ++i) row[i] = row[i - channels];
      }
      for (; first < end; first = std::min(first + together, end)) {
        const T* from = reinterpret_cast<const T*>(slices_.input) + first * channels;
        write_row(reinterpret_cast<T*>(slices_.result) + first * channels, std::min(together, end - first) * channels,
                  [&](int64_t i, int64_t count) WICK_LAMBDA {
                    return fma(load_up_to(from + i, count) - P::load(means + i), P::load(gains + i),
                               P::load(biases + i));
                  });
      }
    }
  }

  const Slices& slices_;
  const ChannelNorm& norm_;
  int64_t groups_;
  Converted<Lane> mean_, variance_, weight_, bias_;
};

void normalize_any_rows(const Slices& slices, const RowNorm& norm) {
  visit_floating(slices.dtype, [&]<class T>() { normalize_rows_as<T>(slices, norm); });
}

void normalize_any_channels(const Slices& slices, const ChannelNorm& norm) {
  visit_floating(slices.dtype, [&]<class T>() { ChannelNormalizer<T>(slices, norm).run(); });
}

void normalize_any_groups(const Slices& slices, const ChannelNorm& norm, void* means, void* variances) {
  visit_floating(slices.dtype, [&]<class T>() {
    using Lane = opmath_type<T>;
    ChannelNormalizer<T>(slices, norm).measure_and_run(static_cast<Lane*>(means), static_cast<Lane*>(variances));
  });
}

}  // namespace
}  // namespace wick::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wick::cpu {
void normalize_rows(const Slices& slices, const RowNorm& norm) { WICK_BEST(normalize_any_rows)(slices, norm); }
void normalize_channels(const Slices& slices, const ChannelNorm& norm) {
  WICK_BEST(normalize_any_channels)(slices, norm);
}
void normalize_groups(const Slices& slices, const ChannelNorm& norm, void* means, void* variances) {
  WICK_BEST(normalize_any_groups)(slices, norm, means, variances);
}
}  // namespace wick::cpu
#endif
