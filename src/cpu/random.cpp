// The Mersenne Twister on vectors, and the transforms from its words to each distribution.
#include "cpu/random.h"

#include <wick/base/scalar.h>

#include <numeric>

#include "cpu/cast.h"
#include "cpu/tiling.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/random.cpp"
#include <hwy/foreach_target.h>

#include "cpu/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wick::cpu::HWY_NAMESPACE {
namespace {

using Kind = Distribution::Kind;
using Words = Pack<uint32_t>;

constexpr int64_t kBlock = 1024;  // Elements made at a time. Their words stay in the first-level cache.
constexpr int64_t kGroup = 16;    // Of normal numbers: element j of the first half pairs with element j of the second.
constexpr int64_t kBlockWords = 2 * kBlock + Words::kLanes;

WICK_FN Words twisted(const uint32_t* word, const uint32_t* distant) {
  const Words next = Words::load(word + 1);
  const Words joined = hn::BitwiseIfThenElse(Words(0x80000000).raw, Words::load(word).raw, next.raw);
  const Words odd = bits_of(Pack<int32_t>(hn::BroadcastSignBit(hn::ShiftLeft<31>(bit_cast<int32_t>(next).raw))));
  return Words::load(distant) ^ Words(hn::ShiftRight<1>(joined.raw)) ^ (odd & 0x9908B0DF);
}

void twist(Twister& twister) {
  constexpr int64_t kAhead = 397, kBehind = Twister::kWords - kAhead;
  uint32_t* words = twister.words;
  const Words first = twisted(words, words + kAhead);
  first.store(words);
  first.store(words + Twister::kWords);
  int64_t i = Words::kLanes;
  for (; i < kBehind; i += Words::kLanes) twisted(words + i, words + i + kAhead).store(words + i);
  for (; i < Twister::kWords; i += Words::kLanes) twisted(words + i, words + i - kBehind).store(words + i);
  twister.used = 0;
}

WICK_FN Words tempered(Words y) {
  y = y ^ Words(hn::ShiftRight<11>(y.raw));
  y = y ^ (Words(hn::ShiftLeft<7>(y.raw)) & 0x9D2C5680);
  y = y ^ (Words(hn::ShiftLeft<15>(y.raw)) & 0xEFC60000);
  return y ^ Words(hn::ShiftRight<18>(y.raw));
}

// Writes the next words, and up to a vector of waste after them. With a null `to`, it skips them.
void take_words(Twister& twister, uint32_t* to, int64_t count) {
  for (int64_t done = 0; done < count;) {
    if (twister.used == Twister::kWords) twist(twister);
    const int64_t length = std::min(count - done, Twister::kWords - twister.used);
    const uint32_t* from = twister.words + twister.used;
    if (to != nullptr) {
      for (int64_t i = 0; i < length; i += Words::kLanes) tempered(Words::load(from + i)).store(to + done + i);
    }
    twister.used += length;
    done += length;
  }
}

WICK_FN uint64_t wide_word(const uint32_t* words, int64_t i) { return uint64_t{words[2 * i]} << 32 | words[2 * i + 1]; }

// Numbers i and on in [0, 1): a float has the low 24 bits of a word, and a double the low 53 of two.
template <class T>
WICK_FN Pack<T> fractions(const uint32_t* words, int64_t i) {
  if constexpr (kIsFloat<T>) {
    return Pack<T>(hn::ConvertTo(typename Pack<T>::Tag(), bit_cast<int32_t>(Words::load(words + i) & 0xFFFFFF).raw)) *
           0x1p-24;
  } else {
    // Each word goes into the fraction of a power of two, which is then taken off again.
    const Pack<uint64_t> pair = bit_cast<uint64_t>(Words::load(words + 2 * i));
    const Pack<T> high = bit_cast<T>((pair & 0x1FFFFF) | bits_of(Pack<T>(0x1p31)));
    const Pack<T> low = bit_cast<T>(Pack<uint64_t>(hn::ShiftRight<32>(pair.raw)) | bits_of(Pack<T>(0.5)));
    return (high - (0x1p31 + 0.5)) + low;
  }
}

// A transform makes `count` elements, rounded up to whole vectors, from their words.

template <class T>
void uniform(void* to, const uint32_t* words, int64_t count, const Distribution& law) {
  const Pack<T> from = law.a, until = law.b, width = until - from;
  for (int64_t i = 0; i < count; i += Pack<T>::kLanes) {
    const Pack<T> value = fma(fractions<T>(words, i), width, from);
    where(value == until, from, value).store(static_cast<T*>(to) + i);
  }
}

// Box and Muller's method.
template <class T>
void normal(void* to, const uint32_t* words, int64_t count, const Distribution& law) {
  constexpr int64_t kHalf = kGroup / 2, kWordsEach = sizeof(T) / 4;
  const int64_t pairs = count / 2, padded = round_up(pairs, Pack<T>::kLanes);
  HWY_ALIGN uint32_t radial[kBlock], angular[kBlock];
  HWY_ALIGN T cosines[kBlock / 2], sines[kBlock / 2];
  for (int64_t i = 0; i < padded; i += kHalf) {
    std::memcpy(radial + i * kWordsEach, words + 2 * i * kWordsEach, kHalf * sizeof(T));
    std::memcpy(angular + i * kWordsEach, words + (2 * i + kHalf) * kWordsEach, kHalf * sizeof(T));
  }
  const Pack<T> mean = law.a, deviation = law.b;
  for (int64_t i = 0; i < padded; i += Pack<T>::kLanes) sqrt(-2 * log(1 - fractions<T>(radial, i))).store(sines + i);
  for (int64_t i = 0; i < padded; i += Pack<T>::kLanes) {
    const Pack<T> radius = Pack<T>::load(sines + i), angle = fractions<T>(angular, i) * (2 * std::numbers::pi);
    Pack<T> sine, cosine;
    hn::SinCos(typename Pack<T>::Tag(), angle.raw, sine.raw, cosine.raw);
    fma(radius * cosine, deviation, mean).store(cosines + i);
    fma(radius * sine, deviation, mean).store(sines + i);
  }
  for (int64_t i = 0; i < pairs; i += kHalf) {
    std::memcpy(static_cast<T*>(to) + 2 * i, cosines + i, kHalf * sizeof(T));
    std::memcpy(static_cast<T*>(to) + 2 * i + kHalf, sines + i, kHalf * sizeof(T));
  }
}

void exponential(void* to, const uint32_t* words, int64_t count, const Distribution& law) {
  const Pack<double> scale = 1 / law.a;
  for (int64_t i = 0; i < count; i += Pack<double>::kLanes)
    ((0 - log(1 - fractions<double>(words, i))) * scale).store(static_cast<double*>(to) + i);
}

template <class T>
void bernoulli(void* to, const uint32_t* words, int64_t count, const Distribution& law) {
  // A fraction is below p exactly if its 53 bits, as an integer, are below this.
  const auto limit = static_cast<uint64_t>(std::ceil(law.a * 0x1p53));
  const auto limit_high = static_cast<int32_t>(limit >> 32);
  const auto limit_low = static_cast<uint32_t>(limit);
  const auto value = static_cast<T>(law.b);
  for (int64_t i = 0; i < count; ++i) {
    const auto high = static_cast<int32_t>(words[2 * i] & 0x1FFFFF) - int32_t{words[2 * i + 1] < limit_low};
    static_cast<T*>(to)[i] = high < limit_high ? value : 0;
  }
}

void integers(void* to, const uint32_t* words, int64_t count, const Distribution& law) {
  // The quotient by this reciprocal is right or one too small. The range is at most 2^31, so the rest fits.
  const Words range = law.range, reciprocal = UINT32_MAX / law.range;
  const Pack<uint64_t>::Tag wide;
  const Pack<uint64_t> low = static_cast<uint64_t>(law.low);
  for (int64_t i = 0; i < count; i += Words::kLanes) {
    const Words word = Words::load(words + i), rest = word - Words(hn::MulHigh(word.raw, reciprocal.raw)) * range;
    const Words exact = minimum(rest, rest - range);
    auto* out = static_cast<uint64_t*>(to) + i;
    (Pack<uint64_t>(hn::PromoteLowerTo(wide, exact.raw)) + low).store(out);
    (Pack<uint64_t>(hn::PromoteUpperTo(wide, exact.raw)) + low).store(out + Words::kLanes / 2);
  }
}

void wide_integers(void* to, const uint32_t* words, int64_t count, const Distribution& law) {
  const uint64_t range = law.range, low = law.low;
  for (int64_t i = 0; i < count; ++i)
    static_cast<uint64_t*>(to)[i] = low + (range == 0 ? wide_word(words, i) : wide_word(words, i) % range);
}

struct Transform {
  void (*apply)(void* to, const uint32_t* words, int64_t count, const Distribution& law);
  ScalarType gives;
  int64_t words_each;
};

Transform transform_for(Kind kind, ScalarType dtype) {
  const bool wide = dtype == kDouble;
  switch (kind) {
    case Kind::uniform: return wide ? Transform{uniform<double>, kDouble, 2} : Transform{uniform<float>, kFloat, 1};
    case Kind::normal: return wide ? Transform{normal<double>, kDouble, 2} : Transform{normal<float>, kFloat, 1};
    case Kind::exponential: return {exponential, kDouble, 2};
    case Kind::bernoulli:
      return wide ? Transform{bernoulli<double>, kDouble, 2} : Transform{bernoulli<float>, kFloat, 2};
    case Kind::integers: return {integers, kLong, 1};
    default: return {wide_integers, kLong, 2};
  }
}

// A uniform float just below the end may round up to it on the way to 16 bits.
void replace_rounded_end(uint16_t* values, int64_t count, ScalarType dtype, const Distribution& law) {
  uint16_t from = 0, until = 0;
  Scalar(law.a).store(&from, dtype);
  Scalar(law.b).store(&until, dtype);
  for (int64_t i = 0; i < count; ++i) values[i] = values[i] == until ? from : values[i];
}

void draw_run(Twister& twister, std::byte* to, ScalarType dtype, int64_t count, const Distribution& law) {
  const Transform transform = transform_for(law.kind, dtype);
  const auto itemsize = static_cast<int64_t>(elementSize(dtype));
  HWY_ALIGN uint32_t words[kBlockWords];
  HWY_ALIGN double staged[kBlock];
  for (int64_t done = 0; done < count; done += kBlock, to += kBlock * itemsize) {
    const int64_t length = std::min(kBlock, count - done);
    take_words(twister, words, length * transform.words_each);
    if (length == kBlock && dtype == transform.gives) {
      transform.apply(to, words, length, law);
      continue;
    }
    transform.apply(staged, words, length, law);
    cast_loop(dtype, transform.gives)(to, staged, length);
    if (law.kind == Kind::uniform && isReducedFloatingType(dtype))
      replace_rounded_end(reinterpret_cast<uint16_t*>(to), length, dtype, law);
  }
}

// Each thread skips to its part on a copy of the state: twisting alone is a fraction of the work.
void draw_in_parts(Twister& twister, std::byte* to, ScalarType dtype, int64_t count, const Distribution& law) {
  const int64_t parts = std::min<int64_t>(get_num_threads(), count / (8 * kBlock));
  if (parts <= 1) return draw_run(twister, to, dtype, count, law);
  const Twister start = twister;
  const int64_t blocks = ceil_div(count, kBlock), words_each = transform_for(law.kind, dtype).words_each;
  parallel_for(0, parts, 1, [&](int64_t first, int64_t last) {
    const int64_t begin = blocks * first / parts * kBlock, end = std::min(blocks * last / parts * kBlock, count);
    Twister own = start;
    take_words(own, nullptr, begin * words_each);
    draw_run(own, to + begin * elementSize(dtype), dtype, end - begin, law);
    if (last == parts) twister = own;
  });
}

double next_normal(Twister& twister) {
  if (twister.spare_normal) return *std::exchange(twister.spare_normal, std::nullopt);
  uint32_t words[4 + Words::kLanes];
  take_words(twister, words, 4);
  const auto fraction = [&](int64_t i) { return static_cast<double>(wide_word(words, i) << 11 >> 11) * 0x1p-53; };
  const double angle = 2 * std::numbers::pi * fraction(0), radius = std::sqrt(-2 * std::log1p(-fraction(1)));
  twister.spare_normal = radius * std::sin(angle);
  return radius * std::cos(angle);
}

void draw_all(Twister& twister, const Array& target, const Distribution& law) {
  const int64_t count = target.numel(), itemsize = target.itemsize();
  if (law.kind != Kind::normal) return draw_in_parts(twister, target.data, target.dtype, count, law);
  if (law.one_by_one || count < kGroup) {
    for (int64_t i = 0; i < count; ++i)
      Scalar(next_normal(twister) * law.b + law.a).store(target.data + i * itemsize, target.dtype);
    return;
  }
  const int64_t odd = count % kGroup;
  draw_in_parts(twister, target.data, target.dtype, count - odd, law);
  if (odd == 0) return;
  // A whole group replaces the end. Except for 16-bit floats, PyTorch has drawn for the odd elements before that.
  if (itemsize > 2) take_words(twister, nullptr, odd * transform_for(law.kind, target.dtype).words_each);
  draw_run(twister, target.data + (count - kGroup) * itemsize, target.dtype, kGroup, law);
}

// Fisher and Yates's shuffle. Where 32 bits would be visibly biased, PyTorch changes to its inside-out form on 64.
void shuffle(Twister& twister, int64_t* to, int64_t count) {
  const bool wide = count >= UINT32_MAX / 20;
  const int64_t steps = wide ? count : count - 1;
  HWY_ALIGN uint32_t words[kBlockWords];
  std::iota(to, to + count, 0);
  for (int64_t done = 0; done < steps; done += kBlock) {
    const int64_t length = std::min(kBlock, steps - done);
    take_words(twister, words, wide ? 2 * length : length);
    for (int64_t k = 0, i = done; k < length; ++k, ++i)
      std::swap(to[i], to[wide ? wide_word(words, k) % (i + 1) : i + words[k] % static_cast<uint32_t>(count - i)]);
  }
}

}  // namespace
}  // namespace wick::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wick::cpu {

void draw(GeneratorState& generator, const Array& target, const Distribution& distribution) {
  const std::lock_guard lock(generator.mutex);
  WICK_BEST(draw_all)(generator.twister, target, distribution);
}

void draw_permutation(GeneratorState& generator, int64_t* to, int64_t count) {
  const std::lock_guard lock(generator.mutex);
  WICK_BEST(shuffle)(generator.twister, to, count);
}

}  // namespace wick::cpu
#endif
