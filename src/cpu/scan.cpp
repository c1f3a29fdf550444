// Running sums and products.
#include "core/host_memory.h"
#include "cpu/slices.h"
#include "cpu/tiling.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/scan.cpp"
#include <hwy/foreach_target.h>

#include "cpu/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wick::cpu::HWY_NAMESPACE {
namespace {

// Integers are unsigned here, so that they wrap.
template <class T>
using Total = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;

// At most 256 bits: beyond that, the shuffles cost more than the lanes give.
template <class T>
using TotalTag = hn::CappedTag<Total<T>, 4>;

template <class T>
WICK_FN auto load_totals(const T* from) {
  if constexpr (std::is_same_v<T, float>) {
    return hn::PromoteTo(TotalTag<T>(), hn::LoadU(hn::Rebind<T, TotalTag<T>>(), from));
  } else {
    return hn::LoadU(TotalTag<T>(), from);
  }
}

template <class T>
WICK_FN void store_totals(hn::Vec<TotalTag<T>> totals, T* to) {
  const hn::Rebind<T, TotalTag<T>> tag;
  if constexpr (std::is_same_v<T, float>) {
    hn::StoreU(hn::DemoteTo(tag, totals), tag, to);
  } else {
    hn::StoreU(totals, tag, to);
  }
}

template <class T>
void running_sum(T* to, const T* from, int64_t length, Total<T> total) {
  const TotalTag<T> tag;
  constexpr int64_t kLanes = HWY_MAX_LANES_D(TotalTag<T>);
  int64_t i = 0;
  auto carry = hn::Set(tag, total);
  if constexpr (std::is_same_v<T, float>) {
    // Each lane adds the kLanes elements that end at its own, which takes the fewest shuffles. The lanes round apart,
    // but only in bits that a float drops.
    auto previous_pairs = hn::Zero(tag);
    const auto advance = [&](hn::Vec<TotalTag<T>> pairs) WICK_LAMBDA {
      carry = hn::Add(carry, kLanes == 4 ? hn::Add(pairs, hn::ConcatLowerUpper(tag, pairs, previous_pairs)) : pairs);
      previous_pairs = pairs;
      store_totals(carry, to + i);
      i += kLanes;
    };
    if (length >= kLanes) advance(hn::Add(load_totals(from), hn::Slide1Up(tag, load_totals(from))));
    HWY_UNROLL(4)
    while (i + kLanes <= length) advance(hn::Add(load_totals(from + i), load_totals(from + i - 1)));
  } else {
    HWY_UNROLL(2)
    for (; i + kLanes <= length; i += kLanes) {
      auto sums = load_totals(from + i);
      sums = hn::Add(sums, hn::ShiftLeftLanes<1>(tag, sums));
      if constexpr (kLanes == 4) sums = hn::Add(sums, hn::ConcatLowerLower(tag, hn::DupOdd(sums), hn::Zero(tag)));
      store_totals(hn::Add(sums, carry), to + i);
      carry = hn::Add(carry, hn::BroadcastLane<kLanes - 1>(sums));
    }
  }
  total = hn::GetLane(hn::BroadcastLane<kLanes - 1>(carry));
  for (; i < length; ++i) to[i] = static_cast<T>(total += from[i]);
}

// For a multiple of 16 elements.
template <class T>
Total<T> total_of(const T* from, int64_t length) {
  const TotalTag<T> tag;
  constexpr int64_t kLanes = HWY_MAX_LANES_D(TotalTag<T>);
  hn::Vec<TotalTag<T>> sums[] = {hn::Zero(tag), hn::Zero(tag), hn::Zero(tag), hn::Zero(tag)};
  for (int64_t i = 0; i < length; i += 4 * kLanes) {
    unrolled<4>([&](int k) WICK_LAMBDA { sums[k] = hn::Add(sums[k], load_totals(from + i + k * kLanes)); });
  }
  return hn::ReduceSum(tag, hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3])));
}

constexpr int64_t kChunk = 16384;

// Shares one row among threads: first the total of each chunk, then the chunks from the totals before them.
template <class T>
void long_running_sum(T* to, const T* from, int64_t length) {
  const int64_t chunks = ceil_div(length, kChunk);
  const Scratch<Total<T>> before(chunks);
  parallel_for(1, chunks, 1, [&](int64_t first, int64_t last) {
    for (int64_t c = first; c < last; ++c) before[c] = total_of(from + (c - 1) * kChunk, kChunk);
  });
  before[0] = 0;
  for (int64_t c = 1; c < chunks; ++c) before[c] += before[c - 1];
  parallel_for(0, chunks, 1, [&](int64_t first, int64_t last) {
    for (int64_t c = first; c < last; ++c) {
      running_sum(to + c * kChunk, from + c * kChunk, std::min(kChunk, length - c * kChunk), before[c]);
    }
  });
}

// Blocks of `length` rows of kWidth elements, strictly in order, with the totals in registers.
template <int kWidth, class T>
void scan_narrow(T* to, const T* from, int64_t blocks, int64_t length, Scan kind) {
  for (int64_t block = 0; block < blocks; ++block) {
    Total<T> totals[kWidth];
    unrolled<kWidth>([&](int k) WICK_LAMBDA { totals[k] = kind == Scan::sum ? 0 : 1; });
    for (int64_t row = 0; row < length; ++row, to += kWidth, from += kWidth) {
      unrolled<kWidth>([&](int k) WICK_LAMBDA {
        totals[k] = kind == Scan::sum ? totals[k] + from[k] : totals[k] * from[k];
        to[k] = static_cast<T>(totals[k]);
      });
    }
  }
}

// The running products of kRows rows side by side, which hides the latency of each step.
template <int kRows, class T>
void multiply_rows(T* to, const T* from, int64_t length) {
  Total<T> totals[kRows];
  unrolled<kRows>([&](int k) WICK_LAMBDA { totals[k] = 1; });
  for (int64_t i = 0; i < length; ++i) {
    unrolled<kRows>([&](int k) WICK_LAMBDA { to[k * length + i] = static_cast<T>(totals[k] *= from[k * length + i]); });
  }
}

constexpr int64_t kStrip = 256;

template <class T>
void scan_columns(T* HWY_RESTRICT to, const T* HWY_RESTRICT from, int64_t length, int64_t stride, int64_t width,
                  Scan kind) {
  Total<T> totals[kStrip];
  std::fill_n(totals, width, kind == Scan::sum ? 0 : 1);
  for (int64_t row = 0; row < length; ++row, to += stride, from += stride) {
    if (kind == Scan::sum) {
      for (int64_t i = 0; i < width; ++i) to[i] = static_cast<T>(totals[i] += from[i]);
    } else {
      for (int64_t i = 0; i < width; ++i) to[i] = static_cast<T>(totals[i] *= from[i]);
    }
  }
}

template <class T>
void scan_as(const Slices& slices, Scan kind) {
  const int64_t length = slices.length, inner = slices.inner, strips = ceil_div(inner, kStrip);
  auto* to = reinterpret_cast<T*>(slices.result);
  const auto* from = reinterpret_cast<const T*>(slices.input);
  if (inner == 1 && kind == Scan::sum && length >= 4 * kChunk && slices.outer < 8) {
    for (int64_t row = 0; row < slices.outer; ++row) long_running_sum(to + row * length, from + row * length, length);
    return;
  }
  const int64_t grain = ceil_div(kGrainElements, length * std::min(inner, kStrip));
  parallel_for(0, slices.outer * strips, grain, [&](int64_t first, int64_t last) {
    // Products stay in order, since regrouping could meet a zero with a product that has overflowed.
    for (constexpr int kRows = 4; inner == 1 && kind == Scan::product && first + kRows <= last; first += kRows)
      multiply_rows<kRows>(to + first * length, from + first * length, length);
    if (inner <= 4 && (inner > 1 || length < 16 || kind == Scan::product)) {
      constexpr decltype(&scan_narrow<1, T>) kByWidth[] = {scan_narrow<1, T>, scan_narrow<2, T>, scan_narrow<3, T>,
                                                           scan_narrow<4, T>};
      return kByWidth[inner - 1](to + first * length * inner, from + first * length * inner, last - first, length,
                                 kind);
    }
    for (int64_t task = first; task < last; ++task) {
      if (inner == 1) {
        running_sum(to + task * length, from + task * length, length, 0);
      } else {
        const int64_t column = task % strips * kStrip, start = task / strips * length * inner + column;
        scan_columns(to + start, from + start, length, inner, std::min(kStrip, inner - column), kind);
      }
    }
  });
}

void scan_any(const Slices& slices, Scan kind) {
  if (slices.dtype == kLong) return scan_as<uint64_t>(slices, kind);
  slices.dtype == kFloat ? scan_as<float>(slices, kind) : scan_as<double>(slices, kind);
}

}  // namespace
}  // namespace wick::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wick::cpu {
void scan(const Slices& slices, Scan kind) { WICK_BEST(scan_any)(slices, kind); }
}  // namespace wick::cpu
#endif
