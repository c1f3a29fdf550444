// What a formula says about itself. NVRTC reads this header too, so it includes nothing.
//
// A formula is a struct in formulas/ with a function `value`, generic over a type T that stands for one or more
// elements: a SIMD vector on the CPU, one element in a CUDA thread. The files there have no includes and no guard,
// because each back end includes them in a namespace of its own that defines the vocabulary:
//
//   + - * / and comparisons, on T or on T and a number; & | ^ ~ << >> on integers; & | ^ ! on conditions
//   where, fma, abs, maximum, minimum, copysign, signbit, isnan, floor, ceil, trunc, round, fmod, sqrt, hypot, pow
//   exp, exp2, expm1, log, log2, log10, log1p, erf, erfc, normal_tail, the circular and hyperbolic functions and
//   inverses any_true(condition), for loops and rare paths; the result must not depend on what the other lanes hold
//   is_integer<T>, is_unsigned<T>, is_complex<T>, and the constants largest<T>() and infinity<T>()
//   what tools.inc and complex.inc build from these
//
// Integer arithmetic wraps, division never traps, and a shift by the width or more shifts everything out.
//
// The gradient for an input `x` is a function `grad_x`. It takes `dy`, then any arguments of `value`, or `result`, by
// those names: what it names is what gets saved. It runs on whole tensors, with the vocabulary of ops/term.h. For
// complex numbers it is given conjugates, so it states the plain derivative. An input without one raises in backward.
#pragma once

namespace wick {

enum FormulaTrait : unsigned {
  // The dtypes that it computes in. The 16-bit floats are computed as float.
  kOnBool = 1U << 0,
  kOnInteger = 1U << 1,
  kOnFloat = 1U << 2,
  kOnComplex = 1U << 3,
  kOnReal = kOnBool | kOnInteger | kOnFloat,
  kOnAll = kOnReal | kOnComplex,

  kPromotesToFloat = 1U << 4,  // Integers and bools are taken as the default floating dtype.
  kTakesTruth = 1U << 5,       // Inputs of any dtype are taken as bool.
  kHasCondition = 1U << 6,     // The first input is a bool tensor, which takes no part in promotion.
  kDivides = 1U << 7,          // The second input must hold no integer zero.
  kGivesBool = 1U << 8,
  kGivesReal = 1U << 9,  // Of a complex input.

  kInDouble = 1U << 10,  // Every floating dtype is computed as double, so one set of constants serves them all.

  // A cheap formula takes fewer instructions than converting 16-bit floats in passes of their own would. Unless it says
  // otherwise, one is cheap if it takes both integers and floats and does not divide.
  kCheap = 1U << 11,
  kCostly = 1U << 12,
  // Its result fits any floating dtype that its arguments fit, and rounding them is the same as rounding the result.
  kNeverRounds = 1U << 13,

  // Each gradient that takes more than dy is also compiled as a formula of its own, for real numbers.
  kFusedGradient = 1U << 14,
  kCheapGradient = kFusedGradient,  // And that formula is kCheap.
  kGradientOnly = 0,                // It has no loops, and lends its gradients to an op that another formula computes.

  kFloatMath = kOnFloat | kPromotesToFloat,
  kAnalytic = kFloatMath | kOnComplex,
};

// The arguments of `value` are the inputs, then the parameters: scalars, such as a slope, that do not affect the dtype.
template <int kInputs, unsigned kTraits, int kParameters = 0>
struct Formula {
  static constexpr int inputs = kInputs;
  static constexpr int parameters = kParameters;
  static constexpr int arity = kInputs + kParameters;
  static constexpr unsigned traits = kTraits;
};

}  // namespace wick
