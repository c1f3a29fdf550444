// The mathematical functions on Pack<float> and Pack<double>. Included once for each instruction set.
//
// Each is right over the whole range, infinities, NaN and subnormals included, to the error stated beside it, which
// tests/pointwise/accuracy_test.cpp holds. The polynomials are minimax fits of the function named over the range named.
#if defined(WICK_CPU_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WICK_CPU_MATH_INL_H
#undef WICK_CPU_MATH_INL_H
#else
#define WICK_CPU_MATH_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>

#include <cmath>
#include <numbers>

#include "cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wick::cpu::HWY_NAMESPACE {

template <class T>
constexpr bool kIsFloat = std::is_same_v<T, float>;
template <class T>
constexpr int kFractionBits = std::numeric_limits<T>::digits - 1;
template <class T>
constexpr int kExponentBias = std::numeric_limits<T>::max_exponent - 1;
// Adding this rounds a small number to an integer, and leaves that in the low bits.
template <class T>
constexpr T kShifter = kIsFloat<T> ? 0x1.8p23 : kIntegerShifter;
// ln 2 in two parts, the first so short that its product with any exponent is exact.
template <class T>
constexpr T kLn2High = kIsFloat<T> ? 0x1.62e4p-1 : 0x1.62e42feep-1;
template <class T>
constexpr T kLn2Low = static_cast<T>(std::numbers::ln2_v<long double> - kLn2High<T>);
// Up to here, e^x and e^-x are normal numbers.
template <class T>
constexpr T kExpLimit = kIsFloat<T> ? 86 : 707;

#include "pointwise/tools.inc"

// Exponentials.

// (e^r - 1 - r) / r^2 for |r| <= ln 2 / 2.
template <class T>
WICK_FN Pack<T> exp_curvature(Pack<T> r) {
  if constexpr (kIsFloat<T>) {
    return paired_terms(r, r * r, 0.499999981, 0.166665432, 0.0416672018, 0.00836658032, 0.00138825112);
  } else {
    return paired_terms(r, r * r, 0.5, 0.16666666666666677, 0.041666666666666507, 0.0083333333333216077,
                        0.001388888888896289, 0.00019841269886207363, 2.4801587171861296e-5, 2.7557244104716491e-6,
                        2.7557402926339324e-7, 2.5109081228189854e-8, 2.0875332452647841e-9);
  }
}

// e^r - 1 for the same r.
template <class T>
WICK_FN Pack<T> expm1_reduced(Pack<T> r) {
  return fma(r * r, exp_curvature(r), r);
}

// x * 2^n, given n + kShifter, where the result is a normal number.
template <class T>
WICK_FN Pack<T> scale_normal(Pack<T> x, Pack<T> shifted_n) {
  return bit_cast<T>(bits_of(x) + decltype(bits_of(x))(hn::ShiftLeft<kFractionBits<T>>(bits_of(shifted_n).raw)));
}

// x * 2^n for x near 1 and any whole n. In two steps, so that the result overflows or turns subnormal as it should.
template <class T>
WICK_FN Pack<T> scale_any(Pack<T> x, Pack<T> n) {
  n = minimum(maximum(n, Pack<T>(8 - 2 * kExponentBias<T>)), Pack<T>(2 * kExponentBias<T> - 8));
  const Pack<T> half = fma(n, 0.5, kShifter<T>);
  return scale_normal(x, half) * scale_normal(Pack<T>(1), n - (half - kShifter<T>)+kShifter<T>);
}

// Splits x into n ln 2 + r, and returns e^r - 1.
template <class T>
WICK_FN Pack<T> reduce_exp(Pack<T> x, Pack<T>& shifted_n) {
  shifted_n = fma(x, std::numbers::log2e, kShifter<T>);
  const Pack<T> n = shifted_n - kShifter<T>;
  return expm1_reduced(fma(n, -kLn2Low<T>, fma(n, -kLn2High<T>, x)));
}

// For |x| <= kExpLimit.
template <class T>
WICK_FN Pack<T> exp_in_range(Pack<T> x) {
  Pack<T> shifted_n;
  const Pack<T> fraction = reduce_exp(x, shifted_n) + 1;
  return scale_normal(fraction, shifted_n);
}
template <class T>
WICK_FN Pack<T> expm1_in_range(Pack<T> x) {
  Pack<T> shifted_n;
  const Pack<T> fraction = reduce_exp(x, shifted_n), power = scale_normal(Pack<T>(1), shifted_n);
  return fma(fraction, power, power - 1);
}

// e^x 2^shift for any x. It is the rare path of several functions.
template <class T>
WICK_FN Pack<T> exp_anywhere(Pack<T> x, int shift) {
  // Processors are slow to underflow, so what is sure to vanish is not computed.
  const PackMask<T> vanishes = x < (kIsFloat<T> ? -104 : -746);
  const Pack<T> far = 2 * kExpLimit<T>;
  Pack<T> shifted_n;
  const Pack<T> fraction = reduce_exp(where(vanishes, Pack<T>(0), where(x > far, far, x)), shifted_n) + 1;
  return where(isnan(x), x, where(vanishes, Pack<T>(0), scale_any(fraction, shifted_n - kShifter<T> + shift)));
}

// 1.5 ULP. Both paths give the same bits for a number in range.
template <class T>
WICK_FN Pack<T> exp(Pack<T> x) {
  return HWY_LIKELY(all_true(abs(x) <= kExpLimit<T>)) ? exp_in_range(x) : exp_anywhere(x, 0);
}

// 1.5 ULP, and exact at whole numbers.
template <class T>
WICK_FN Pack<T> exp2(Pack<T> x) {
  const Pack<T> n = round(x), r = where(x == n, Pack<T>(0), x - n);
  const Pack<T> fraction = expm1_reduced(r * std::numbers::ln2) + 1;
  if (HWY_LIKELY(all_true(abs(x) < kExponentBias<T> - 3))) return scale_normal(fraction, n + kShifter<T>);
  return where(isnan(x), x, scale_any(fraction, n));
}

// 2.5 ULP.
template <class T>
WICK_FN Pack<T> expm1(Pack<T> x) {
  const Pack<T> near = copysign(expm1_in_range(where(x < -kExpLimit<T>, Pack<T>(-kExpLimit<T>), x)), x);
  const PackMask<T> usual = x <= kExpLimit<T>;
  return HWY_LIKELY(all_true(usual)) ? near : where(usual, near, exp_anywhere(x, 0));
}

// 4 ULP.
template <class T>
WICK_FN Pack<T> tanh(Pack<T> x) {
  const Pack<T> twice = abs(x + x), e = expm1_in_range(where(twice > 40, Pack<T>(40), twice));
  return copysign(e / (e + 2), x);
}

// Far from 0, sinh and cosh are both half of e^a.
template <class T>
WICK_FN Pack<T> hyperbolic(Pack<T> near, Pack<T> a) {
  const PackMask<T> usual = a <= kExpLimit<T>;
  return HWY_LIKELY(all_true(usual)) ? near : where(usual, near, exp_anywhere(a, -1));
}

// 4 ULP.
template <class T>
WICK_FN Pack<T> sinh(Pack<T> x) {
  const Pack<T> e = expm1_in_range(abs(x));
  return copysign(hyperbolic(0.5 * (e + e / (e + 1)), abs(x)), x);
}

// 2.5 ULP.
template <class T>
WICK_FN Pack<T> cosh(Pack<T> x) {
  const Pack<T> e = exp_in_range(abs(x));
  return hyperbolic(fma(e, 0.5, 0.5 / e), abs(x));
}

// Logarithms.

template <class T>
WICK_FN PackMask<T> is_positive_normal(Pack<T> x) {
  return (x >= std::numeric_limits<T>::min()) & (x < infinity<Pack<T>>());
}

// Splits a positive normal x into 2^exponent (1 + f), with 1 + f between sqrt(1/2) and sqrt(2), and returns f.
template <class T>
WICK_FN Pack<T> reduce_log(Pack<T> x, Pack<T>& exponent) {
  using Bits = Pack<hwy::MakeSigned<T>>;
  const Bits bits = bit_cast<typename Bits::Element>(x);
  const Bits n =
      hn::ShiftRight<kFractionBits<T>>((bits - bit_cast<typename Bits::Element>(Pack<T>(std::numbers::sqrt2 / 2))).raw);
  if constexpr (kIsFloat<T>) {
    exponent = hn::ConvertTo(typename Pack<T>::Tag(), n.raw);
  } else {
    exponent = bit_cast<T>(n + bit_cast<int64_t>(Pack<T>(kShifter<T>))) - kShifter<T>;
  }
  return bit_cast<T>(bits - Bits(hn::ShiftLeft<kFractionBits<T>>(n.raw))) - 1;
}

// ln(1 + f) for the f of reduce_log.
template <class T>
WICK_FN Pack<T> log1p_reduced(Pack<T> f) {
  if constexpr (kIsFloat<T>) {
    const Pack<T> square = f * f;
    return fma(square,
               paired_terms(f, square, -0.499999916, 0.333339502, -0.250017551, 0.199620723, -0.165705108, 0.149179741,
                            -0.143075028, 0.0873481837),
               f);
  } else {
    // ln(1 + f) = 2 atanh(s) = 2s + s^3 P(s^2), and 2s = f - sf.
    const Pack<T> s = f / (f + 2), z = s * s;
    const Pack<T> tail =
        paired_terms(z, z * z, 0.66666666666667344, 0.39999999999414687, 0.28571428742385548, 0.22222198573400193,
                     0.18183564314895719, 0.15314050837992169, 0.14795946860689162);
    return fma(s, fma(z, tail, -f), f);
  }
}

// Applies `combine(exponent, ln(1 + f))`, and adds the cases that all logarithms share.
template <class T, class Combine>
WICK_FN Pack<T> logarithm(Pack<T> x, Combine combine) {
  Pack<T> exponent;
  if (HWY_LIKELY(all_true(is_positive_normal(x)))) {
    const Pack<T> f = reduce_log(x, exponent);
    return combine(exponent, log1p_reduced(f));
  }
  const PackMask<T> subnormal = x < std::numeric_limits<T>::min();
  const Pack<T> f = reduce_log(where(subnormal, x * 0x1p64, x), exponent);
  const Pack<T> result = combine(where(subnormal, exponent - 64, exponent), log1p_reduced(f));
  const Pack<T> outside =
      where(x == 0, -infinity<Pack<T>>(), where(x < 0, Pack<T>(std::numeric_limits<T>::quiet_NaN()), x));
  return where((x > 0) & (x < infinity<Pack<T>>()), result, outside);
}

// 2 ULP.
template <class T>
WICK_FN Pack<T> log(Pack<T> x) {
  return logarithm(x, [](Pack<T> n, Pack<T> rest) HWY_ATTR { return fma(n, kLn2High<T>, fma(n, kLn2Low<T>, rest)); });
}

// 3 ULP, and exact at powers of 2.
template <class T>
WICK_FN Pack<T> log2(Pack<T> x) {
  return logarithm(x, [](Pack<T> n, Pack<T> rest) HWY_ATTR { return fma(rest, std::numbers::log2e, n); });
}

// 3 ULP. Programs take its floor, so a result near a whole number is left to the C library, which gets those exact.
template <class T>
WICK_FN Pack<T> log10(Pack<T> x) {
  const Pack<T> result = log(x) * std::numbers::log10e;
  const PackMask<T> near_whole = abs(result - round(result)) < abs(result) * (4 * std::numeric_limits<T>::epsilon());
  return unless_rare(result, !near_whole, std::log10, x);
}

// 2.5 ULP. The quotient restores what rounding 1 + x lost.
template <class T>
WICK_FN Pack<T> log1p(Pack<T> x) {
  const Pack<T> sum = x + 1;
  return where(sum == 1, x, log(sum) + where(is_positive_normal(sum), (x - (sum - 1)) / sum, Pack<T>(0)));
}

// Powers.

// x^y for any x, given |x|^y in the lanes that are `known`.
template <class T>
WICK_FN Pack<T> signed_power(Pack<T> magnitude, PackMask<T> known, Pack<T> x, Pack<T> y) {
  using P = Pack<T>;
  magnitude = where(x == 0, P(0), magnitude);
  const PackMask<T> whole = round(y) == y, odd = whole & is_odd(y);
  const P result =
      where((x < 0) & !whole, P(std::numeric_limits<T>::quiet_NaN()), where(odd, copysign(magnitude, x), magnitude));
  const PackMask<T> usual = (known & is_positive_normal(abs(x))) | ((x == 0) & (y > 0));
  return unless_rare(result, usual & (abs(y) < infinity<P>()), std::pow, x, y);
}

// y log2(x) for half a vector, in double: an error here is multiplied by up to 150 in the result.
template <class Half>
WICK_FN Pack<double> log2_of_power(Half f, Half exponent, Half y) {
  const Pack<double>::Tag wide;
  const Pack<double> fraction = hn::PromoteTo(wide, f), s = fraction / (fraction + 2);
  const Pack<double> logarithm = s * polynomial(s * s, 2.0000000000084243, 0.66666665240443705, 0.40000385869838771,
                                                0.28534985910521572, 0.23617465811197845);
  return fma(logarithm, std::numbers::log2e, hn::PromoteTo(wide, exponent)) * Pack<double>(hn::PromoteTo(wide, y));
}

// 2 ULP.
WICK_FN Pack<float> pow(Pack<float> x, Pack<float> y) {
  using P = Pack<float>;
  const P::Tag tag;
  const hn::Half<P::Tag> half;
  P exponent;
  const P f = reduce_log(abs(x), exponent);
  const Pack<double> low =
      log2_of_power(hn::LowerHalf(half, f.raw), hn::LowerHalf(half, exponent.raw), hn::LowerHalf(half, y.raw));
  const Pack<double> high =
      log2_of_power(hn::UpperHalf(half, f.raw), hn::UpperHalf(half, exponent.raw), hn::UpperHalf(half, y.raw));
  const auto narrow = [&](Pack<double> lower, Pack<double> upper) HWY_ATTR {
    return P(hn::Combine(tag, hn::DemoteTo(half, upper.raw), hn::DemoteTo(half, lower.raw)));
  };
  const P n = narrow(round(low), round(high));
  const P fraction = expm1_reduced(narrow(low - round(low), high - round(high)) * std::numbers::ln2) + 1;
  const PackMask<float> usual = is_positive_normal(x) & (abs(n) < 125);
  if (HWY_LIKELY(all_true(usual))) return scale_normal(fraction, n + kShifter<float>);
  return signed_power(scale_any(fraction, n), !isnan(n), x, y);
}

// A number held as a sum of two, for twice the digits.
struct TwoDoubles {
  Pack<double> high, low;
};

// For |a| >= |b|, or an a of 0.
WICK_FN TwoDoubles exact_sum(Pack<double> a, Pack<double> b) { return {a + b, a - (a + b) + b}; }

// It needs a fused product.
WICK_FN TwoDoubles precise_product(TwoDoubles a, Pack<double> b) {
  const Pack<double> high = a.high * b;
  return {high, fma(a.low, b, fma(a.high, b, -high))};
}

// ln(x) to 64 bits, for a positive normal x. ln(1 + f) = 2 atanh(s) = 2s + 2/3 s^3 + 2/5 s^5 + ...
WICK_FN TwoDoubles precise_log(Pack<double> x) {
  using P = Pack<double>;
  constexpr double kTwoThirds = 2.0 / 3, kTwoThirdsLow = 0x1p-53 / 3;
  P exponent;
  const P f = reduce_log(x, exponent), inverse = 1 / (f + 2), s = f * inverse, z = s * s;
  const P s_low = fma(-s, f, f - 2 * s) * inverse;
  const TwoDoubles cube = precise_product({z, fma(s, s, -z)}, s), second_term = precise_product(cube, kTwoThirds);
  const P tail = paired_terms(z, z * z, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11, 2.0 / 13, 2.0 / 15, 2.0 / 17, 2.0 / 19,
                              2.0 / 21, 2.0 / 23);
  const TwoDoubles series = exact_sum(2 * s, second_term.high),
                   sum = exact_sum(exponent * kLn2High<double>, series.high);
  const P rest =
      fma(s_low, polynomial(z, 2, 2, 2), fma(exponent, kLn2Low<double>, second_term.low + series.low + sum.low));
  return exact_sum(sum.high, fma(cube.high, fma(z, tail, kTwoThirdsLow), rest));
}

// 1 ULP, and 1.5 where the result is near the ends of the range. Without a fused product, the C library does it.
WICK_FN Pack<double> pow(Pack<double> x, Pack<double> y) {
  using P = Pack<double>;
  if constexpr (HWY_NATIVE_FMA == 0) return unless_rare(x, y == 1, std::pow, x, y);
  const TwoDoubles power = precise_product(precise_log(abs(x)), y);
  const P shifted_n = fma(power.high, std::numbers::log2e, kShifter<double>), n = shifted_n - kShifter<double>;
  const TwoDoubles r = exact_sum(fma(n, -kLn2High<double>, power.high), fma(n, -kLn2Low<double>, power.low));
  const TwoDoubles line = exact_sum(1, r.high);
  const P fraction = line.high + fma(r.high * r.high, exp_curvature(r.high), fma(r.low, line.high, line.low));
  const P magnitude = scale_normal(fraction, shifted_n);
  const PackMask<double> known = abs(power.high) <= kExpLimit<double>;
  return HWY_LIKELY(all_true(known & is_positive_normal(x))) ? magnitude : signed_power(magnitude, known, x, y);
}

// The error function.

// a^2 less its rounded value.
template <class T>
WICK_FN Pack<T> square_error(Pack<T> a, Pack<T> square) {
  if constexpr (HWY_NATIVE_FMA != 0) {
    return fma(a, a, -square);
  } else {
    const Pack<T> scaled = a * (kIsFloat<T> ? 0x1p12 + 1 : 0x1p27 + 1), high = scaled - (scaled - a), low = a - high;
    return high * high - square + 2 * high * low + low * low;
  }
}

// For a >= 0: erfc(a) = exp(-a^2) P(u) / (a + c), where u = (a - c) / (a + c).
template <class T>
WICK_FN Pack<T> erfc_of_magnitude(Pack<T> a) {
  constexpr T kCentre = kIsFloat<T> ? 2 : 4, kVanished = kIsFloat<T> ? 10.2 : 27.4;
  const PackMask<T> vanishes = a > kVanished;
  a = where(vanishes, Pack<T>(1), a);
  const Pack<T> inverse = 1 / (a + kCentre), u = (a - kCentre) * inverse, square = a * a;
  Pack<T> scaled;
  if constexpr (kIsFloat<T>) {
    scaled = paired_terms(u, u * u, 1.02158274, -0.687160972, 0.27946962, -0.0364352259, -0.0214835068, 0.00643753482,
                          0.00297902177, -0.000755073671, -0.000461700495);
  } else {
    scaled =
        long_polynomial(u, 1.0959956610004911, -0.97654872908088243, 0.7732087022652408, -0.54085383131318799,
                        0.3308515878777911, -0.17401093724147692, 0.076381514914223683, -0.026370053316615569,
                        0.0061120556019438902, -0.0002809590710899911, -0.00045505235738834543, 0.00017681391774002176,
                        -3.6363272770420852e-6, -1.8864653686504866e-5, 4.6967564881854123e-6, 1.4324899600758565e-6,
                        -8.4853848741684069e-7, -8.6872581472300261e-8, 1.2435403336051824e-7, 9.6149388348529578e-9,
                        -1.3840486712784768e-8, -2.7665453751323035e-9);
  }
  return where(vanishes, Pack<T>(0), fma(-square_error(a, square), inverse, inverse) * scaled * exp(-square));
}

// 7 ULP.
template <class T>
WICK_FN Pack<T> erfc(Pack<T> x) {
  const Pack<T> tail = erfc_of_magnitude(abs(x));
  return where(x < 0, 2 - tail, tail);
}

// 3 ULP. Below 1, erf(x) = x P(x^2).
template <class T>
WICK_FN Pack<T> erf(Pack<T> x) {
  const Pack<T> z = x * x;
  Pack<T> small;
  if constexpr (kIsFloat<T>) {
    small = x * polynomial(z, 1.12837917, -0.376126258, 0.112835851, -0.0268538119, 0.00518832773, -0.000801019417,
                           7.85386357e-5);
  } else {
    small =
        x * paired_terms(z, z * z, 1.1283791670955126, -0.3761263890318352, 0.11283791670944184, -0.026866170643111434,
                         0.0052239776061182438, -0.00085483259293051495, 0.00012055293576665021, -1.492471229822266e-5,
                         1.6447131532495906e-6, -1.6206313514181944e-7, 1.3710979538197595e-8, -7.7794672015157798e-10);
  }
  if (all_true(z < 1)) return small;
  const Pack<T> saturated = kIsFloat<T> ? 4 : 6;  // From here on it rounds to 1.
  if (all_true(abs(x) >= saturated)) return copysign(Pack<T>(1), x);
  return where(z < 1, small, copysign(1 - erfc_of_magnitude(minimum(abs(x), saturated)), x));
}

// The weight of the standard normal distribution beyond a >= 0. The error of 4 + 2 a^2 ULP is about what rounding a
// costs.
template <class T>
WICK_FN Pack<T> normal_tail(Pack<T> a) {
  if constexpr (kIsFloat<T>) {
    // Up to 5, its binary logarithm is a polynomial, and so is 2^r - 1 for |r| <= 1/2.
    const Pack<T> power = paired_terms(a, a * a, -0.999999839, -1.15111234, -0.459155098, -0.0526410809, 0.00724661521,
                                       -0.000251564405, -0.000153927246, 3.82356175e-5, -4.03972251e-6, 1.70677396e-7);
    const Pack<T> shifted_n = power + kShifter<T>, r = power - (shifted_n - kShifter<T>);
    const Pack<T> near = scale_normal(
        paired_terms(r, r * r, 1, 0.693146978, 0.240222421, 0.0555073375, 0.00967151251, 0.00132647259), shifted_n);
    return HWY_LIKELY(all_true(a < 5)) ? near : where(a < 5, near, 0.5 * erfc_of_magnitude(a * kRootHalf));
  } else {
    return 0.5 * erfc_of_magnitude(a * kRootHalf);
  }
}

// Highway's functions, each within the range where it holds 4 ULP. The C library takes the rest.

#define WICK_FROM_HIGHWAY(name, function, usual)                                                    \
  template <class T>                                                                                \
  WICK_FN Pack<T> name(Pack<T> x) {                                                                 \
    return unless_rare(Pack<T>(hn::function(typename Pack<T>::Tag(), x.raw)), usual, std::name, x); \
  }

WICK_FROM_HIGHWAY(cos, Cos, abs(x) < 39000)
WICK_FROM_HIGHWAY(atan, Atan, abs(x) < infinity<Pack<T>>())
WICK_FROM_HIGHWAY(asinh, Asinh, abs(x) < infinity<Pack<T>>())
#undef WICK_FROM_HIGHWAY

// These have a domain. Outside it they are NaN, or infinite at a limit.

#define WICK_FROM_HIGHWAY(name, function, inside, is_limit)                                                            \
  template <class T>                                                                                                   \
  WICK_FN Pack<T> name(Pack<T> x) {                                                                                    \
    const Pack<T> outside = where(is_limit, x * infinity<Pack<T>>(), Pack<T>(std::numeric_limits<T>::quiet_NaN()));    \
    return any_true(inside) ? where(inside, Pack<T>(hn::function(typename Pack<T>::Tag(), x.raw)), outside) : outside; \
  }

WICK_FROM_HIGHWAY(asin, Asin, abs(x) <= 1, isnan(x))
WICK_FROM_HIGHWAY(acos, Acos, abs(x) <= 1, isnan(x))
WICK_FROM_HIGHWAY(acosh, Acosh, (x >= 1) & (x < infinity<Pack<T>>()), x > 1)
WICK_FROM_HIGHWAY(atanh, Atanh, abs(x) < 1, abs(x) == 1)
#undef WICK_FROM_HIGHWAY

// Highway's loses the sign of a zero.
template <class T>
WICK_FN Pack<T> sin(Pack<T> x) {
  return unless_rare(where(x == 0, x, Pack<T>(hn::Sin(typename Pack<T>::Tag(), x.raw))), abs(x) < 39000, std::sin, x);
}

// 8 ULP.
template <class T>
WICK_FN Pack<T> tan(Pack<T> x) {
  return sin(x) / cos(x);
}

// 4 ULP.
template <class T>
WICK_FN Pack<T> atan2(Pack<T> y, Pack<T> x) {
  const Pack<T> angle = atan(abs(y) / abs(x));
  return unless_rare(copysign(where(signbit(x), std::numbers::pi - angle, angle), y), !isnan(angle), std::atan2, y, x);
}

// 2 ULP.
template <class T>
WICK_FN Pack<T> hypot(Pack<T> a, Pack<T> b) {
  const Pack<T> sum = fma(a, a, b * b);
  constexpr T kNoBitsLost = std::numeric_limits<T>::min() / std::numeric_limits<T>::epsilon();
  const PackMask<T> usual = ((sum > kNoBitsLost) & (sum < infinity<Pack<T>>())) | ((a == 0) & (b == 0));
  return unless_rare(sqrt(sum), usual, std::hypot, a, b);
}

// Exact.
template <class T>
WICK_FN Pack<T> fmod(Pack<T> a, Pack<T> b) {
  if constexpr (std::is_integral_v<T>) {
    return a - a / b * b;
  } else {
    // A quotient that rounded up to a whole number leaves a negative rest. Without a fused product, only 0 and 1 are
    // safe.
    const Pack<T> divisor = abs(b), quotient = trunc(abs(a) / divisor), rest = fma(-quotient, divisor, abs(a));
    const PackMask<T> usual = (quotient < (HWY_NATIVE_FMA != 0 ? kShifter<T> : 2)) & (divisor < infinity<Pack<T>>());
    return unless_rare(copysign(where(rest < 0, rest + divisor, rest), a), usual, std::fmod, a, b);
  }
}

// Small numbers are divided as doubles throughout, and leave the remainder that is nearest to 0.
WICK_FN Pack<int64_t> euclid(Pack<int64_t> a, Pack<int64_t> b) {
  if (!all_true(fits_shifter(a) & fits_shifter(b))) return euclid<Pack<int64_t>>(a, b);
  const Pack<int64_t> shifter = bit_cast<int64_t>(Pack<double>(kIntegerShifter));
  Pack<double> x = bit_cast<double>(a + shifter) - kIntegerShifter, y = bit_cast<double>(b + shifter) - kIntegerShifter;
  for (auto done = y == 0; !all_true(done); done = y == 0) {
    const Pack<double> rest = fma(-round(x / y), y, x);
    x = where(done, x, y);
    y = where(done, y, rest);
  }
  return bit_cast<int64_t>(abs(x) + kIntegerShifter) - shifter;
}

#include "pointwise/complex.inc"

}  // namespace wick::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
