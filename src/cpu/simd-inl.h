// Pack<T>, a full SIMD vector with the arithmetic of pointwise/formula.h. Included once for each instruction set.
#if defined(WICK_CPU_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WICK_CPU_SIMD_INL_H
#undef WICK_CPU_SIMD_INL_H
#else
#define WICK_CPU_SIMD_INL_H
#endif

#include <hwy/highway.h>

#include <cstring>
#include <limits>
#include <type_traits>

#include "cpu/dispatch.h"

#define WICK_FN HWY_INLINE

HWY_BEFORE_NAMESPACE();
namespace wick::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
struct Pack {
  using Element = T;
  using Tag = hn::ScalableTag<T>;
  static constexpr int64_t kLanes = HWY_MAX_LANES_D(Tag);

  Pack() = default;
  WICK_FN Pack(hn::Vec<Tag> vector) : raw(vector) {}
  template <class Number>
  requires std::is_arithmetic_v<Number> WICK_FN Pack(Number value) : raw(hn::Set(Tag(), static_cast<T>(value))) {}

  WICK_FN static Pack load(const T* from) { return hn::LoadU(Tag(), from); }
  WICK_FN void store(T* to) const { hn::StoreU(raw, Tag(), to); }

  // The first `count` lanes, touching no memory past them. The others are 1, which takes no function's rare path.
  WICK_FN static Pack load(const T* from, int64_t count, Pack others = 1) {
    return hn::LoadNOr(others.raw, Tag(), from, static_cast<size_t>(count));
  }
  WICK_FN void store(T* to, int64_t count) const { hn::StoreN(raw, Tag(), to, static_cast<size_t>(count)); }

  hn::Vec<Tag> raw;
};

// The result of comparing two Pack<T>.
template <class T>
struct PackMask {
  hn::Mask<hn::ScalableTag<T>> raw;
};

template <class P>
constexpr bool is_integer = false;
template <class T>
constexpr bool is_integer<Pack<T>> = std::is_integral_v<T>;
template <class P>
constexpr bool is_unsigned = std::is_unsigned_v<typename P::Element>;

template <class P>
WICK_FN P largest() {
  return std::numeric_limits<typename P::Element>::max();
}
template <class P>
WICK_FN P infinity() {
  return std::numeric_limits<typename P::Element>::infinity();
}

template <class To, class T>
WICK_FN Pack<To> bit_cast(Pack<T> x) {
  return hn::BitCast(typename Pack<To>::Tag(), x.raw);
}
template <class T>
WICK_FN auto bits_of(Pack<T> x) {
  return bit_cast<hwy::MakeUnsigned<T>>(x);
}
template <class To, class T>
WICK_FN PackMask<To> mask_cast(PackMask<T> mask) {
  return {hn::RebindMask(typename Pack<To>::Tag(), mask.raw)};
}

// Defined when one of the two is a Pack and the other the same or a number.
template <class A, class B>
struct CommonPack {};
template <class T, std::convertible_to<Pack<T>> B>
struct CommonPack<Pack<T>, B> : std::type_identity<Pack<T>> {};
template <class A, class T>
requires std::is_arithmetic_v<A>
struct CommonPack<A, Pack<T>> : std::type_identity<Pack<T>> {
};

#define WICK_PACK_OPERATOR(op, Result, function)                         \
  template <class A, class B, class P = typename CommonPack<A, B>::type> \
  WICK_FN Result<typename P::Element> operator op(A a, B b) {            \
    return {hn::function(P(a).raw, P(b).raw)};                           \
  }
WICK_PACK_OPERATOR(+, Pack, Add)
WICK_PACK_OPERATOR(-, Pack, Sub)
WICK_PACK_OPERATOR(*, Pack, Mul)
WICK_PACK_OPERATOR(&, Pack, And)
WICK_PACK_OPERATOR(|, Pack, Or)
WICK_PACK_OPERATOR(^, Pack, Xor)
WICK_PACK_OPERATOR(==, PackMask, Eq)
WICK_PACK_OPERATOR(<, PackMask, Lt)
WICK_PACK_OPERATOR(<=, PackMask, Le)
WICK_PACK_OPERATOR(>, PackMask, Gt)
WICK_PACK_OPERATOR(>=, PackMask, Ge)
#undef WICK_PACK_OPERATOR

template <class T>
WICK_FN PackMask<T> operator&(PackMask<T> a, PackMask<T> b) {
  return {hn::And(a.raw, b.raw)};
}
template <class T>
WICK_FN PackMask<T> operator|(PackMask<T> a, PackMask<T> b) {
  return {hn::Or(a.raw, b.raw)};
}
template <class T>
WICK_FN PackMask<T> operator^(PackMask<T> a, PackMask<T> b) {
  return {hn::Xor(a.raw, b.raw)};
}
template <class T>
WICK_FN PackMask<T> operator!(PackMask<T> mask) {
  return {hn::Not(mask.raw)};
}
template <class T>
WICK_FN bool any_true(PackMask<T> mask) {
  return !hn::AllFalse(typename Pack<T>::Tag(), mask.raw);
}
template <class T>
WICK_FN bool all_true(PackMask<T> mask) {
  return hn::AllTrue(typename Pack<T>::Tag(), mask.raw);
}

// Highway's Ne is false for NaN on some instruction sets.
template <class A, class B, class P = typename CommonPack<A, B>::type>
WICK_FN PackMask<typename P::Element> operator!=(A a, B b) {
  return !(P(a) == P(b));
}

template <class T>
WICK_FN Pack<T> where(PackMask<T> mask, Pack<T> a, Pack<T> b) {
  return hn::IfThenElse(mask.raw, a.raw, b.raw);
}

template <class T>
WICK_FN Pack<T> operator~(Pack<T> x) {
  return hn::Not(x.raw);
}
template <class T>
WICK_FN Pack<T> operator-(Pack<T> x) {
  if constexpr (std::is_unsigned_v<T>) {
    return 0 - x;
  } else {
    return hn::Neg(x.raw);
  }
}
template <class T>
WICK_FN Pack<T> abs(Pack<T> x) {
  if constexpr (std::is_unsigned_v<T>) {
    return x;
  } else {
    return hn::Abs(x.raw);
  }
}

// Fused wherever the instruction set can: everywhere but on SSE2.
template <class T>
WICK_FN Pack<T> fma(Pack<T> a, std::type_identity_t<Pack<T>> b, std::type_identity_t<Pack<T>> c) {
  return hn::MulAdd(a.raw, b.raw, c.raw);
}

template <class T>
WICK_FN PackMask<T> isnan(Pack<T> x) {
  if constexpr (std::is_integral_v<T>) {
    return {hn::MaskFalse(typename Pack<T>::Tag())};
  } else {
    return {hn::IsNaN(x.raw)};
  }
}
template <class T>
WICK_FN PackMask<T> signbit(Pack<T> x) {
  return {hn::IsNegative(x.raw)};
}
template <class T>
WICK_FN Pack<T> copysign(Pack<T> magnitude, Pack<T> sign) {
  return hn::CopySign(magnitude.raw, sign.raw);
}
template <class T>
WICK_FN Pack<T> sqrt(Pack<T> x) {
  return hn::Sqrt(x.raw);
}

// NaN wins both.
template <class T>
WICK_FN Pack<T> maximum(Pack<T> a, Pack<T> b) {
  if constexpr (std::is_integral_v<T>) {
    return hn::Max(a.raw, b.raw);
  } else {
    return where((a > b) | isnan(a), a, b);
  }
}
template <class T>
WICK_FN Pack<T> minimum(Pack<T> a, Pack<T> b) {
  if constexpr (std::is_integral_v<T>) {
    return hn::Min(a.raw, b.raw);
  } else {
    return where((a < b) | isnan(a), a, b);
  }
}

// SSE2 has no rounding instructions, and their emulation drops the sign of a zero.
#define WICK_ROUNDING(name, function)                   \
  template <class T>                                    \
  WICK_FN Pack<T> name(Pack<T> x) {                     \
    if constexpr (std::is_integral_v<T>) {              \
      return x;                                         \
    } else if constexpr (HWY_TARGET == HWY_SSE2) {      \
      return copysign(Pack<T>(hn::function(x.raw)), x); \
    } else {                                            \
      return hn::function(x.raw);                       \
    }                                                   \
  }
WICK_ROUNDING(floor, Floor)
WICK_ROUNDING(ceil, Ceil)
WICK_ROUNDING(trunc, Trunc)
WICK_ROUNDING(round, Round)
#undef WICK_ROUNDING

template <class T>
WICK_FN PackMask<T> is_shift_count(Pack<T> count) {
  return mask_cast<T>(bits_of(count) < 8 * sizeof(T));
}
template <class T>
WICK_FN Pack<T> operator<<(Pack<T> x, std::type_identity_t<Pack<T>> count) {
  return where(is_shift_count(count), Pack<T>(hn::Shl(x.raw, (count & (8 * sizeof(T) - 1)).raw)), Pack<T>(0));
}
template <class T>
WICK_FN Pack<T> operator>>(Pack<T> x, std::type_identity_t<Pack<T>> count) {
  const PackMask<T> valid = is_shift_count(count);
  const Pack<T> shifted = hn::Shr(x.raw, where(valid, count, Pack<T>(8 * sizeof(T) - 1)).raw);
  return std::is_signed_v<T> ? shifted : where(valid, shifted, Pack<T>(0));
}

// Replaces the lanes that `keep` leaves out with a scalar function's results. It is the rare path of a vector function.
template <class T, class Function>
HWY_NOINLINE Pack<T> redo_lanes(Pack<T> result, PackMask<T> keep, Function function, Pack<T> a, Pack<T> b) {
  constexpr int64_t kLanes = Pack<T>::kLanes;
  T results[kLanes], kept[kLanes], first[kLanes], second[kLanes];
  result.store(results);
  where(keep, Pack<T>(1), Pack<T>(0)).store(kept);
  a.store(first);
  b.store(second);
  for (int64_t i = 0; i < kLanes; ++i) {
    if (kept[i] != 0) continue;
    if constexpr (std::is_invocable_v<Function, T>) {
      results[i] = function(first[i]);
    } else {
      results[i] = function(first[i], second[i]);
    }
  }
  return Pack<T>::load(results);
}

template <class T>
WICK_FN Pack<T> unless_rare(Pack<T> result, PackMask<T> usual, T (*function)(T), Pack<T> x) {
  return HWY_LIKELY(all_true(usual)) ? result : redo_lanes(result, usual, function, x, x);
}
template <class T>
WICK_FN Pack<T> unless_rare(Pack<T> result, PackMask<T> usual, T (*function)(T, T), Pack<T> a, Pack<T> b) {
  return HWY_LIKELY(all_true(usual)) ? result : redo_lanes(result, usual, function, a, b);
}

// An integer below 2^51 in magnitude, added to this, stands in the low bits of the sum.
constexpr double kIntegerShifter = 0x1.8p52;
WICK_FN PackMask<int64_t> fits_shifter(Pack<int64_t> x) {
  return ((x + (int64_t{1} << 51)) & -(int64_t{1} << 52)) == 0;
}

template <class T>
T divide_one(T a, T b) {
  return static_cast<T>(a / b);
}

template <class T>
WICK_FN Pack<T> divide_integers(Pack<T> a, Pack<T> b) {
  // The lowest number over -1 would trap, as would any over 0.
  const PackMask<T> negates = std::is_signed_v<T> ? b == -1 : b == 0;
  b = where(negates | (b == 0), Pack<T>(1), b);
  Pack<T> quotient;
  if constexpr (sizeof(T) == 8) {
    // A correctly rounded quotient of such numbers never crosses a whole number.
    const Pack<T> shifter = bit_cast<T>(Pack<double>(kIntegerShifter));
    const Pack<double> ratio = hn::Div((bit_cast<double>(a + shifter) - kIntegerShifter).raw,
                                       (bit_cast<double>(b + shifter) - kIntegerShifter).raw);
    quotient = bit_cast<T>(trunc(ratio) + kIntegerShifter) - shifter;
    quotient = unless_rare(quotient, fits_shifter(a) & fits_shifter(b), divide_one<T>, a, b);
  } else {
    quotient = hn::Div(a.raw, b.raw);
  }
  return where(negates, -quotient, quotient);
}

template <class A, class B, class P = typename CommonPack<A, B>::type>
WICK_FN P operator/(A a, B b) {
  if constexpr (is_integer<P>) {
    return divide_integers(P(a), P(b));
  } else {
    return hn::Div(P(a).raw, P(b).raw);
  }
}

}  // namespace wick::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
