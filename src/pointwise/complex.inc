// The vocabulary for complex numbers, in terms of that for reals. A back end includes it after its own.

template <class V>
struct Complex {
  V re, im;

  WICK_FN Complex(V real, V imaginary) : re(real), im(imaginary) {}
  WICK_FN Complex(double real) : re(real), im(0) {}
};

template <class T>
constexpr bool is_complex = false;
template <class V>
constexpr bool is_complex<Complex<V>> = true;

template <class V>
WICK_FN Complex<V> operator-(Complex<V> z) {
  return {-z.re, -z.im};
}
template <class V>
WICK_FN Complex<V> operator+(Complex<V> a, Complex<V> b) {
  return {a.re + b.re, a.im + b.im};
}
template <class V>
WICK_FN Complex<V> operator-(Complex<V> a, Complex<V> b) {
  return {a.re - b.re, a.im - b.im};
}
template <class V>
WICK_FN Complex<V> operator*(Complex<V> a, Complex<V> b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
template <class V>
WICK_FN Complex<V> fma(Complex<V> a, Complex<V> b, Complex<V> c) {
  return a * b + c;
}

// Smith's method: scaling by the larger part of the divisor keeps each step in range.
template <class V>
WICK_FN Complex<V> operator/(Complex<V> a, Complex<V> b) {
  const auto wide = abs(b.re) >= abs(b.im);
  const V large = where(wide, b.re, b.im), small = where(wide, b.im, b.re);
  const V ratio = where(large == 0, V(0), small / large), scale = fma(small, ratio, large);
  return {where(wide, fma(a.im, ratio, a.re), fma(a.re, ratio, a.im)) / scale,
          where(wide, fma(-a.re, ratio, a.im), fma(a.im, ratio, -a.re)) / scale};
}

template <class V>
WICK_FN auto operator==(Complex<V> a, Complex<V> b) {
  return (a.re == b.re) & (a.im == b.im);
}
template <class V>
WICK_FN auto operator!=(Complex<V> a, Complex<V> b) {
  return !(a == b);
}
template <class Condition, class V>
WICK_FN Complex<V> where(Condition condition, Complex<V> a, Complex<V> b) {
  return {where(condition, a.re, b.re), where(condition, a.im, b.im)};
}

template <class V>
WICK_FN V abs(Complex<V> z) {
  return hypot(z.re, z.im);
}
template <class V>
WICK_FN auto isnan(Complex<V> z) {
  return isnan(z.re) | isnan(z.im);
}

// A product in which zero beats infinity, so that a part that is exactly zero stays so.
template <class V>
WICK_FN V times_part(V magnitude, V part) {
  return where(part == 0, part, magnitude * part);
}

template <class V>
WICK_FN Complex<V> exp(Complex<V> z) {
  const V root = exp(z.re * 0.5);  // The whole magnitude may overflow where its parts do not.
  return {root * cos(z.im) * root, times_part(root, times_part(root, sin(z.im)))};
}

template <class V>
WICK_FN Complex<V> log(Complex<V> z) {
  const V large = maximum(abs(z.re), abs(z.im)), small = minimum(abs(z.re), abs(z.im));
  const V near_one = 0.5 * log1p(fma(small, small, (large - 1) * (large + 1)));
  return {where((large > 0.5) & (large < 2), near_one, log(abs(z))), atan2(z.im, z.re)};
}

template <class V>
WICK_FN Complex<V> sqrt(Complex<V> z) {
  const V large = sqrt(0.5 * abs(z.re) + hypot(0.5 * z.re, 0.5 * z.im));
  const V small = where(large == 0, V(0), abs(z.im) / (2 * large));
  const auto left = z.re < 0;
  return {where(left, small, large), copysign(where(left, large, small), z.im)};
}

template <class V>
WICK_FN Complex<V> pow(Complex<V> base, Complex<V> exponent) {
  using Z = Complex<V>;
  return where(exponent == Z(0), Z(1), where((base == Z(0)) & (exponent.re > 0), Z(0), exp(exponent * log(base))));
}

template <class V>
WICK_FN Complex<V> sinh(Complex<V> z) {
  return {sinh(z.re) * cos(z.im), times_part(cosh(z.re), sin(z.im))};
}
template <class V>
WICK_FN Complex<V> cosh(Complex<V> z) {
  return {cosh(z.re) * cos(z.im), times_part(sinh(z.re), sin(z.im))};
}
template <class V>
WICK_FN Complex<V> tanh(Complex<V> z) {
  const V t = tanh(z.re), u = tan(z.im), sech = 1 / cosh(z.re), scale = 1 + t * u * t * u;
  return {t * (1 + u * u) / scale, u * sech * sech / scale};
}

template <class V>
WICK_FN Complex<V> times_i(Complex<V> z) {
  return {-z.im, z.re};
}
template <class V>
WICK_FN Complex<V> sin(Complex<V> z) {
  return -times_i(sinh(times_i(z)));
}
template <class V>
WICK_FN Complex<V> cos(Complex<V> z) {
  return cosh(times_i(z));
}
template <class V>
WICK_FN Complex<V> tan(Complex<V> z) {
  return -times_i(tanh(times_i(z)));
}

template <class V>
WICK_FN Complex<V> exp2(Complex<V> z) {
  return exp(Complex<V>(z.re / kLog2E, z.im / kLog2E));
}
template <class V>
WICK_FN Complex<V> log2(Complex<V> z) {
  const Complex<V> w = log(z);
  return {w.re * kLog2E, w.im * kLog2E};
}
template <class V>
WICK_FN Complex<V> log10(Complex<V> z) {
  const Complex<V> w = log(z);
  return {w.re * kLog10E, w.im * kLog10E};
}

template <class V>
WICK_FN Complex<V> expm1(Complex<V> z) {
  const V half_sine = sin(0.5 * z.im);
  return where(z.re > 1, exp(z) - Complex<V>(1),
               Complex<V>(expm1(z.re) * cos(z.im) - 2 * half_sine * half_sine, exp(z.re) * sin(z.im)));
}

template <class V>
WICK_FN Complex<V> log1p(Complex<V> z) {
  const Complex<V> w = log(Complex<V>(1 + z.re, z.im));
  return {where(abs(z) < 0.5, 0.5 * log1p(fma(z.re, 2 + z.re, z.im * z.im)), w.re), w.im};
}

// By way of the square roots of 1 - z and 1 + z, which puts the branch cuts where C has them, on both sides of zero.
template <class V>
WICK_FN Complex<V> asin(Complex<V> z) {
  const Complex<V> a = sqrt(Complex<V>(1 - z.re, -z.im)), b = sqrt(Complex<V>(1 + z.re, z.im));
  return {atan2(z.re, a.re * b.re - a.im * b.im), asinh(a.re * b.im - a.im * b.re)};
}
template <class V>
WICK_FN Complex<V> acos(Complex<V> z) {
  const Complex<V> a = sqrt(Complex<V>(1 - z.re, -z.im)), b = sqrt(Complex<V>(1 + z.re, z.im));
  return {2 * atan2(a.re, b.re), asinh(b.re * a.im - b.im * a.re)};
}
template <class V>
WICK_FN Complex<V> acosh(Complex<V> z) {
  const Complex<V> w = acos(z);
  return {abs(w.im), copysign(w.re, z.im)};
}
template <class V>
WICK_FN Complex<V> asinh(Complex<V> z) {
  return -times_i(asin(times_i(z)));
}

template <class V>
WICK_FN Complex<V> atanh(Complex<V> z) {
  const V x = abs(z.re), gap = hypot(1 - x, z.im);
  return {copysign(0.25 * log1p(4 * (x / gap) / gap), z.re), 0.5 * atan2(2 * z.im, (1 - x) * (1 + x) - z.im * z.im)};
}
template <class V>
WICK_FN Complex<V> atan(Complex<V> z) {
  return -times_i(atanh(times_i(z)));
}
