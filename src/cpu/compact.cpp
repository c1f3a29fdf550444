// Keeping what a mask picks, 64 flags at a time.
#include "cpu/compact.h"

#include <wick/base/parallel.h>

#include <algorithm>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/compact.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wick::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kWord = 64;

// Bit i is set if flag `first + i` is.
WICK_FN uint64_t word_at(const uint8_t* flags, int64_t first, int64_t numel) {
  using Bytes = Pack<uint8_t>;
  uint64_t word = 0;
  if (numel - first >= kWord) {
    for (int64_t i = 0; i < kWord; i += Bytes::kLanes)
      word |= hn::BitsFromMask(Bytes::Tag(), (Bytes::load(flags + first + i) != 0).raw) << i;
  } else {
    for (int64_t i = 0; i < numel - first; ++i) word |= uint64_t{flags[first + i] != 0} << i;
  }
  return word;
}

void count_blocks(CountedMask mask, int64_t first, int64_t last) {
  for (int64_t block = first; block < last; ++block) {
    const int64_t end = std::min((block + 1) * CountedMask::kBlock, mask.numel);
    size_t count = 0;
    for (int64_t i = block * CountedMask::kBlock; i < end; i += kWord)
      count += hwy::PopCount(word_at(mask.flags, i, end));
    mask.starts[block + 1] = static_cast<int64_t>(count);
  }
}

template <class T>
void compact_as(std::byte* target, const std::byte* source, CountedMask mask, int64_t first, int64_t last) {
  T *to = reinterpret_cast<T*>(target) + mask.starts[first], *limit = reinterpret_cast<T*>(target) + mask.starts[last];
  const auto* from = reinterpret_cast<const T*>(source);
  const int64_t end = std::min(last * CountedMask::kBlock, mask.numel);
  for (int64_t i = first * CountedMask::kBlock; i < end; i += kWord) {
    uint64_t word = word_at(mask.flags, i, end);
    if constexpr ((sizeof(T) == 4 || sizeof(T) == 8) && HWY_TARGET != HWY_SSE2) {
      // Whole vectors are stored, so there must be room for them before the next thread's part.
      if (hwy::PopCount(word) > 8 && limit - to >= kWord && end - i >= kWord) {
        for (int64_t lane = 0; lane < kWord; lane += Pack<T>::kLanes, word >>= Pack<T>::kLanes) {
          const uint64_t bits = word;
          to += hn::CompressBitsStore(Pack<T>::load(from + i + lane).raw, reinterpret_cast<const uint8_t*>(&bits),
                                      typename Pack<T>::Tag(), to);
        }
      }
    }
    for (; word != 0; word &= word - 1) *to++ = from[i + std::countr_zero(word)];
  }
}

void compact_blocks(std::byte* to, const Array& source, CountedMask mask, int64_t first, int64_t last) {
  switch (source.itemsize()) {
    case 1: return compact_as<uint8_t>(to, source.data, mask, first, last);
    case 2: return compact_as<uint16_t>(to, source.data, mask, first, last);
    case 4: return compact_as<uint32_t>(to, source.data, mask, first, last);
    case 8: return compact_as<uint64_t>(to, source.data, mask, first, last);
    default: return compact_as<std::complex<double>>(to, source.data, mask, first, last);
  }
}

// kDims is the number of dimensions, or 0 for any number.
template <int64_t kDims>
void list_as(int64_t* HWY_RESTRICT to, IntArrayRef sizes, CountedMask mask, int64_t first, int64_t last) {
  const int64_t outer_dims = (kDims > 0 ? kDims : static_cast<int64_t>(sizes.size())) - 1, length = sizes[outer_dims];
  const int64_t begin = first * CountedMask::kBlock, end = std::min(last * CountedMask::kBlock, mask.numel);
  int64_t row[kDims > 0 ? kDims : kMaxDim], row_start = begin - begin % length;
  for (int64_t d = outer_dims, rest = begin / length; d-- > 0; rest /= sizes[d]) row[d] = rest % sizes[d];
  to += mask.starts[first] * (outer_dims + 1);
  for (int64_t i = begin; i < end; i += kWord) {
    for (uint64_t word = word_at(mask.flags, i, end); word != 0; word &= word - 1) {
      const int64_t position = i + std::countr_zero(word);
      for (; HWY_UNLIKELY(position - row_start >= length); row_start += length) {
        for (int64_t d = outer_dims; d-- > 0; row[d] = 0) {
          if (++row[d] < sizes[d]) break;
        }
      }
      for (int64_t d = 0; d < outer_dims; ++d) *to++ = row[d];
      *to++ = position - row_start;
    }
  }
}

void list_blocks(int64_t* to, IntArrayRef sizes, CountedMask mask, int64_t first, int64_t last) {
  const auto list = sizes.size() == 1 ? list_as<1> : sizes.size() == 2 ? list_as<2> : list_as<0>;
  list(to, sizes, mask, first, last);
}

}  // namespace
}  // namespace wick::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wick::cpu {

void count_flags(const CountedMask& mask) {
  parallel_for(0, mask.blocks(), 16, [&](int64_t first, int64_t last) { WICK_BEST(count_blocks)(mask, first, last); });
  mask.starts[0] = 0;
  for (int64_t block = 0; block < mask.blocks(); ++block) mask.starts[block + 1] += mask.starts[block];
}

void compact(std::byte* to, const Array& source, const CountedMask& mask) {
  parallel_for(0, mask.blocks(), 4, [&](int64_t first, int64_t last) {
    WICK_BEST(compact_blocks)(to, source, mask, first, last);
  });
}

void list_flags(int64_t* to, IntArrayRef sizes, const CountedMask& mask) {
  parallel_for(0, mask.blocks(), 2, [&](int64_t first, int64_t last) {
    WICK_BEST(list_blocks)(to, sizes, mask, first, last);
  });
}

}  // namespace wick::cpu
#endif
