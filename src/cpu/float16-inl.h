// Loading and storing 16-bit floats as Pack<float>. Included once for each instruction set.
#if defined(WICK_CPU_FLOAT16_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WICK_CPU_FLOAT16_INL_H
#undef WICK_CPU_FLOAT16_INL_H
#else
#define WICK_CPU_FLOAT16_INL_H
#endif

#include <wick/base/half.h>

#include "cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wick::cpu::HWY_NAMESPACE {

using NarrowTag = hn::Rebind<uint16_t, Pack<float>::Tag>;

// Highway's emulation of half on SSE2 loses infinities and NaN, so there the lanes go through the scalar code.
constexpr bool kConvertsHalves = HWY_TARGET != HWY_SSE2;

// Each reads or writes Pack<opmath_type<T>>::kLanes elements, so one kernel can serve 16-bit and wider types.
template <class T>
WICK_FN Pack<T> load_widened(const T* from) {
  return Pack<T>::load(from);
}
template <class T>
WICK_FN void store_narrowed(Pack<T> value, T* to) {
  value.store(to);
}

WICK_FN Pack<float> load_widened(const BFloat16* from) {
  return bit_cast<float>(
      Pack<uint32_t>(hn::ShiftLeft<16>(hn::PromoteTo(Pack<uint32_t>::Tag(), hn::LoadU(NarrowTag(), &from->x)))));
}

WICK_FN void store_narrowed(Pack<float> value, BFloat16* to) {
  const Pack<uint32_t> bits = bits_of(value), odd = Pack<uint32_t>(hn::ShiftRight<16>(bits.raw)) & 1;
  const Pack<uint32_t> rounded =
      where(mask_cast<uint32_t>(isnan(value)), Pack<uint32_t>(0x7FC00000), bits + 0x7FFF + odd);
  hn::StoreU(hn::TruncateTo(NarrowTag(), hn::ShiftRight<16>(rounded.raw)), NarrowTag(), &to->x);
}

WICK_FN Pack<float> load_widened(const Half* from) {
  if constexpr (kConvertsHalves) {
    return hn::PromoteTo(Pack<float>::Tag(),
                         hn::BitCast(hn::Rebind<hwy::float16_t, NarrowTag>(), hn::LoadU(NarrowTag(), &from->x)));
  } else {
    float lanes[Pack<float>::kLanes];
    for (float& lane : lanes) lane = *from++;
    return Pack<float>::load(lanes);
  }
}

WICK_FN void store_narrowed(Pack<float> value, Half* to) {
  if constexpr (kConvertsHalves) {
    hn::StoreU(hn::BitCast(NarrowTag(), hn::DemoteTo(hn::Rebind<hwy::float16_t, NarrowTag>(), value.raw)), NarrowTag(),
               &to->x);
  } else {
    float lanes[Pack<float>::kLanes];
    value.store(lanes);
    for (const float lane : lanes) *to++ = lane;
  }
}

}  // namespace wick::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
