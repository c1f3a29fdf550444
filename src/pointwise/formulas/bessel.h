// Bessel and Airy functions, within 1e-13: relative, or absolute where they oscillate.

// The power series of the Bessel functions of order 0 or 1, in z = x^2 / 4 for I and K, or -x^2 / 4 for J and Y.
struct BesselSeries {
  int order;
  bool is_harmonic;  // Whether term k is weighted by the digamma function at k + 1 and at k + 1 + order.

  constexpr double operator()(int k) const {
    double term = 1, digammas = order - 2 * 0.57721566490153286061;
    for (int j = 1; j <= k; ++j) {
      term /= j * (j + order);
      digammas += 1.0 / j + 1.0 / (j + order);
    }
    return is_harmonic ? digammas * term : term;
  }
};

// Terms k and beyond, in pairs.
template <auto kSeries, int kTerms, int k = 0, class T>
WICK_FN T sum_of_series(T z) {
  constexpr double kEven = kSeries(k), kOdd = kSeries(k + 1);
  if constexpr (k + 2 >= kTerms) {
    return fma(z, T(kOdd), T(kEven));
  } else {
    return fma(sum_of_series<kSeries, kTerms, k + 2>(z), z * z, fma(z, T(kOdd), T(kEven)));
  }
}

template <int kOrder, int kTerms, bool kHarmonic = false, class T>
WICK_FN T bessel_series(T x, double sign) {
  const T sum = sum_of_series<BesselSeries{kOrder, kHarmonic}, kTerms>(sign * 0.25 * x * x);
  return kOrder == 0 ? sum : 0.5 * x * sum;
}

// What K and Y have in common.
template <int kOrder, int kTerms, class T>
WICK_FN T logarithmic_series(T x, double sign) {
  return (log(x) - kLn2) * bessel_series<kOrder, kTerms>(x, sign) - 0.5 * bessel_series<kOrder, kTerms, true>(x, sign);
}

// I(a) exp(-a) for a >= 0. Times sqrt(a + c), and for order 1 also times (a + c) / a, it is a polynomial in
// (a - c) / (a + c). In float it is within 1e-6.
template <int kOrder, class T>
WICK_FN T scaled_bessel_i(T a) {
  constexpr double kCentre = is_single<T> ? 4 : 9;
  const T s = 1 / (a + kCentre), u = 1 - 2 * kCentre * s;
  if constexpr (kOrder == 0) {
    const T smooth =
        is_single<T>
            ? long_polynomial(u, 0.58548981, -0.346504033, 0.330012083, -0.357145429, 0.340721041, -0.18116115,
                              -0.0668278933, 0.145945758, 0.0183543973, -0.108669229, -0.0194309, 0.0773904622,
                              0.0189700741, -0.0434599146, -0.0099958526, 0.0157115031, 0.00217840774, -0.00263680844)
            : long_polynomial(u, 0.5725847701046939, -0.30437539807099717, 0.2448796315623035, -0.22163777893731995,
                              0.21457322629596037, -0.2198386195597971, 0.2383342024473295, -0.2698313138582056,
                              0.3024001900986041, -0.30111105437646973, 0.21872815694176703, -0.049848863884278116,
                              -0.11225771617100508, 0.12797046398691192, 0.010208189610679362, -0.10986422088746463,
                              0.02711692351319867, 0.08805289198165644, -0.03169649075539253, -0.07654623291728464,
                              0.0228657462855108, 0.06971488568767414, -0.009625227509089196, -0.06040837839234738,
                              -0.002039054606203627, 0.04563020704133979, 0.008068887313928463, -0.028069660991925812,
                              -0.00801911051208174, 0.013215376548564074, 0.004837522253920275, -0.00441618669828945,
                              -0.0018768078369134809, 0.0009263088594008195, 0.000433761060164215,
                              -9.128533045198456e-5, -4.565989665854307e-5);
    return where(a == 0, T(1), sqrt(s) * smooth);
  } else {
    const T smooth =
        is_single<T>
            ? long_polynomial(u, 1.01116741, -1.24942088, 1.14037716, -0.727187514, 0.145719752, 0.248363689,
                              -0.166764259, -0.126856372, 0.111853756, 0.107315533, -0.0637776256, -0.0943773761,
                              0.0272783749, 0.0622185059, -0.00721954368, -0.025158409, 0.000836034014, 0.00457393983)
            : long_polynomial(u, 1.0795397865290186, -1.517513900075916, 1.7602248547600707, -1.8800406852046545,
                              1.8982096104876964, -1.8152323764221934, 1.6166664235002757, -1.2806704658363484,
                              0.8051002480791144, -0.2597391898509362, -0.1797879509313066, 0.31020491519953003,
                              -0.1079450543085379, -0.152848755469586, 0.14955096413365124, 0.06714608121992063,
                              -0.13254102280878177, -0.04040446446007832, 0.1107957844544749, 0.04281361268844504,
                              -0.0909129744882258, -0.05596529403385272, 0.07036840773984156, 0.06699309110363816,
                              -0.048537721890026794, -0.06690706811751823, 0.028248758774695782, 0.0537283446260351,
                              -0.01316281537578079, -0.033599566279387046, 0.004632756821149004, 0.015695342999292032,
                              -0.0011385206205475132, -0.005136062854017161, 0.000171182763753294,
                              0.0010476319454166337, -1.1577419818017643e-5, -0.00010005097707389355);
    return where(a < kCentre, a * s, 1 - kCentre * s) * sqrt(s) * smooth;
  }
}

// I(a) for a >= 0.
template <int kOrder, class T>
WICK_FN T bessel_i(T a) {
  const T near = bessel_series<kOrder, 16>(a, 1);
  if (!any_true(a > 4)) return near;
  const T root = exp(0.5 * a);  // The whole exponential overflows before the result does.
  return where(a > 4, where(a > 1000, root * root, root * scaled_bessel_i<kOrder>(a) * root), near);
}

// K(x), or K(x) exp(x). Past 2, sqrt(x) exp(x) K(x) is a polynomial in 4 / x - 1.
template <int kOrder, class T>
WICK_FN T bessel_k(T x, bool scaled) {
  const T series = logarithmic_series<kOrder, 14>(x, 1), plain = kOrder == 0 ? -series : 1 / x + series;
  const T near = where(x == 0, infinity<T>(), scaled ? plain * exp(x) : plain);
  if (!any_true(x >= 2)) return near;
  const T u = 4 / x - 1,
          far =
              (kOrder == 0
                   ? polynomial(
                         u, 1.2185953385133906, -0.031071461824890248, 0.0030328918102625987, -0.00047976905670708157,
                         9.9560547928299708e-5, -2.4735205986910952e-5, 7.0022377323101241e-6, -2.1911618457341275e-6,
                         7.4284335571972021e-7, -2.6900616520231967e-7, 1.0265952266711122e-7, -4.0957902610857817e-8,
                         1.7904411191162877e-8, -8.2280644232682852e-9, 2.208776279626886e-9, -4.0150610486006639e-10,
                         1.9659485767827855e-9, -1.4455430931922435e-9, -6.1521956943017601e-10, 5.3213161445606493e-10,
                         2.8924273945638019e-10, -1.9366899805840675e-10)
                   : polynomial(
                         u, 1.3631518903713419, 0.10334973775386616, -0.0055667298800611151, 0.0007357241548335652,
                         -0.00013959022010383091, 3.2843867329258097e-5, -8.9611989186003778e-6, 2.7300219115124502e-6,
                         -9.0677670314562308e-7, 3.2310133905845933e-7, -1.2171406628140271e-7, 4.8008279040972126e-8,
                         -2.0743961232999268e-8, 9.5135980192759254e-9, -2.5982376300524418e-9, 4.0834300539829977e-10,
                         -2.1671037773665151e-9, 1.6699960481809374e-9, 6.6393260591291229e-10, -6.1454115107839656e-10,
                         -3.1680650761369141e-10, 2.1885756928031149e-10)) /
              sqrt(x);
  return where(x >= 2, scaled ? far : far * exp(-x), near);
}

// Hankel's form for x >= 5: sqrt(2 / (pi x)) (p cos(x - shift) - q sin(x - shift) / x), given the shift's cosine and
// sine.
template <class T>
WICK_FN T oscillation(T x, T p, T q, double cosine, double sine) {
  const T c = cos(x), s = sin(x);
  return where(x == infinity<T>(), T(0),
               (p * (c * cosine + s * sine) - q / x * (s * cosine - c * sine)) * sqrt(2 / kPi / x));
}

// J(x) for x >= 0, or Y(x).
template <int kOrder, class T>
WICK_FN T bessel_cylinder(T x, bool second_kind) {
  const T near = second_kind ? where(x == 0, -infinity<T>(),
                                     (2 / kPi) * (logarithmic_series<kOrder, 20>(x, -1) - (kOrder == 0 ? T(0) : 1 / x)))
                             : bessel_series<kOrder, 20>(x, -1);
  if (!any_true(x >= 5)) return near;
  const T u = 50 / (x * x) - 1;
  const T p =
      kOrder == 0
          ? polynomial(u, 0.99863476590919896, -0.0013274931271992512, 3.4917305824931129e-5, -2.4599633705788162e-6,
                       2.9758980484642725e-7, -5.0863703709326159e-8, 1.1060677921667382e-8, -2.874087286268905e-9,
                       8.4689882339966044e-10, -2.7433886106444108e-10, 1.1714763491740232e-10, -5.432942918706029e-11,
                       1.3169621764742535e-12, 5.3255603040044516e-12, 1.071773624450501e-11, -6.7085072409874462e-12)
          : polynomial(u, 1.0022906462560663, 0.0022414632139159739, -4.5782806544425637e-5, 2.9786211571550095e-6,
                       -3.4667159961675925e-7, 5.7916022240141494e-8, -1.2405224748893179e-8, 3.1887120741135443e-9,
                       -9.3230833046540275e-10, 3.0028851460527303e-10, -1.2707626029113021e-10, 5.8521464088076337e-11,
                       -1.6645285185688038e-12, -5.5396821955007832e-12, -1.1434713569413083e-11,
                       7.1358230584493948e-12);
  const T q =
      kOrder == 0
          ? polynomial(u, -0.12361496352611783, 0.0013142139729010591, -6.3387154527240101e-5, 6.2391135540461943e-6,
                       -9.409854487511724e-7, 1.886982575032251e-7, -4.6413893550323019e-8, 1.3322659240172335e-8,
                       -4.2351317436040304e-9, 1.451920516273996e-9, -7.034541195448686e-10, 3.6068855094947486e-10,
                       1.6152860158614673e-11, -5.6046767654457514e-11, -8.0644515499167466e-11, 5.2999953746014174e-11)
          : polynomial(u, 0.37304743317407934, -0.0018648496218315943, 7.8980941887718197e-5, -7.3699283543849327e-6,
                       1.0798831849626486e-6, -2.1266241568282732e-7, 5.1658483470289327e-8, -1.469182520893034e-8,
                       4.6399507640847837e-9, -1.5833826365449303e-9, 7.5981990130899152e-10, -3.8691246331861642e-10,
                       -1.5567845852436615e-11, 5.8657975533108315e-11, 8.5840130251045392e-11,
                       -5.6256501290693141e-11);
  const int quarter_turns = kOrder + (second_kind ? 1 : 0);  // Beyond an eighth.
  const T far =
      oscillation(x, p, q, quarter_turns == 0 ? kRootHalf : -kRootHalf, quarter_turns == 2 ? -kRootHalf : kRootHalf);
  return where(x >= 5, far, near);
}

struct BesselI0 : Formula<1, kFloatMath | kInDouble> {
  template <class T>
  WICK_FN static T value(T x) {
    return bessel_i<0>(abs(x));
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    return dy * bessel_i1(x);
  }
};

struct BesselI0Scaled : Formula<1, kFloatMath> {
  template <class T>
  WICK_FN static T value(T x) {
    return scaled_bessel_i<0>(abs(x));
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x, T result) {
    return dy * (bessel_i1_scaled(x) - sgn(x) * result);
  }
};

struct BesselI1 : Formula<1, kFloatMath | kInDouble> {
  template <class T>
  WICK_FN static T value(T x) {
    return copysign(bessel_i<1>(abs(x)), x);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x, T result) {
    return dy * where(abs(x) < 1e-16, T(0.5), bessel_i0(x) - result / where(abs(x) < 1e-16, T(1), x));
  }
};

struct BesselI1Scaled : Formula<1, kFloatMath> {
  template <class T>
  WICK_FN static T value(T x) {
    return copysign(scaled_bessel_i<1>(abs(x)), x);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x, T result) {
    return dy *
           where(abs(x) < 1e-16, T(0.5), bessel_i0_scaled(x) - result * (sgn(x) + 1 / where(abs(x) < 1e-16, T(1), x)));
  }
};

struct BesselK0 : Formula<1, kFloatMath | kInDouble> {
  template <class T>
  WICK_FN static T value(T x) {
    return bessel_k<0>(x, false);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    return -dy * bessel_k1(x);
  }
};

struct BesselK0Scaled : Formula<1, kFloatMath | kInDouble> {
  template <class T>
  WICK_FN static T value(T x) {
    return bessel_k<0>(x, true);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x, T result) {
    return dy * (result - bessel_k1_scaled(x));
  }
};

struct BesselK1 : Formula<1, kFloatMath | kInDouble> {
  template <class T>
  WICK_FN static T value(T x) {
    return bessel_k<1>(x, false);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x, T result) {
    return -dy * (bessel_k0(x) + result / x);
  }
};

struct BesselK1Scaled : Formula<1, kFloatMath | kInDouble> {
  template <class T>
  WICK_FN static T value(T x) {
    return bessel_k<1>(x, true);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x, T result) {
    return dy * (result - bessel_k0_scaled(x) - result / x);
  }
};

struct BesselJ0 : Formula<1, kFloatMath | kInDouble> {
  template <class T>
  WICK_FN static T value(T x) {
    return bessel_cylinder<0>(abs(x), false);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    return -dy * bessel_j1(x);
  }
};

struct BesselJ1 : Formula<1, kFloatMath | kInDouble> {
  template <class T>
  WICK_FN static T value(T x) {
    return bessel_cylinder<1>(abs(x), false) * copysign(T(1), x);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x, T result) {
    return dy * where(abs(x) < 1e-16, T(0.5), bessel_j0(x) - result / where(abs(x) < 1e-16, T(1), x));
  }
};

struct BesselY0 : Formula<1, kFloatMath | kInDouble> {
  template <class T>
  WICK_FN static T value(T x) {
    return bessel_cylinder<0>(x, true);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x) {
    return -dy * bessel_y1(x);
  }
};

struct BesselY1 : Formula<1, kFloatMath | kInDouble> {
  template <class T>
  WICK_FN static T value(T x) {
    return bessel_cylinder<1>(x, true);
  }
  template <class T>
  WICK_FN static T grad_x(T dy, T x, T result) {
    return dy * (bessel_y0(x) - result / x);
  }
};

struct SphericalBesselJ0 : Formula<1, kFloatMath | kInDouble> {
  template <class T>
  WICK_FN static T value(T x) {
    return where(x == 0, T(1), where(abs(x) == infinity<T>(), T(0), sin(x) / x));
  }
};

// Within 1e-13, and as much more on the left as rounding its phase costs.
struct AiryAi : Formula<1, kFloatMath | kInDouble> {
  template <class T>
  WICK_FN static T value(T x) {
    const T cube = x * x * x;
    T even = 0.35502805388781723926, odd = -0.25881940379280679840 * x, near = 0;
    const auto is_far = (x < -4) | (x > 2);
    for (int k = 3, last = any_true(!is_far) ? 66 : 0; k <= last; k += 3) {
      near = near + (even + odd);
      even = even * cube * (1.0 / (k * (k - 1)));
      odd = odd * cube * (1.0 / (k * (k + 1)));
    }
    if (!any_true(is_far)) return near;
    const T root = sqrt(abs(x)), z = abs(x) * root * 2 / 3, u = 50 / (z * z) - 1;
    const T right =
        exp(-z) / sqrt(root) *
        long_polynomial(3.75 / z - 1, 0.27746747028531199, -0.0041411910159448983, 0.00040208300036598173,
                        -6.5060259604527278e-5, 1.38831376975397e-5, -3.5497637307439521e-6, 1.0337762363636719e-6,
                        -3.3252219089753327e-7, 1.1577729914120647e-7, -4.3024278612103222e-8, 1.6814495895803118e-8,
                        -6.8555330192996792e-9, 3.1142141522034199e-9, -1.4927505437485928e-9, 3.4232001299175017e-10,
                        -1.3700347370563255e-11, 4.1752784539617014e-10, -3.2440982360309224e-10,
                        -1.4431765012804674e-10, 1.2725179324312098e-10, 6.3739575337341445e-11,
                        -4.409565964371502e-11);
    if (!any_true(x < -4)) return where(x > 2, right, near);
    const T left = root * 0.57735026918962576451 *
                   oscillation(z,
                               long_polynomial(u, 0.99927843012457861, -0.00070214043505157053, 1.7988245770525369e-5,
                                               -1.2563405648471259e-6, 1.5133789672630759e-7, -2.5801302651183676e-8,
                                               5.6012832673978904e-9, -1.4537289547810005e-9, 4.2799556242035132e-10,
                                               -1.3855445547243582e-10, 5.9105658602145205e-11, -2.7389930369074269e-11,
                                               6.7680777575700582e-13, 2.6745517772089761e-12, 5.3975684430131581e-12,
                                               -3.3773497303396792e-12),
                               long_polynomial(u, -0.068725412717596805, 0.0006827728071848237, -3.247417959452278e-5,
                                               3.1777304596954721e-6, -4.7774056080977125e-7, 9.5610543611129347e-8,
                                               -2.3484643462801277e-8, 6.734137866652679e-9, -2.1391600873465999e-9,
                                               7.3298886791062862e-10, -3.547519299975677e-10, 1.8175567424415049e-10,
                                               8.0474377324479071e-12, -2.816592378489176e-11, -4.0602987898395101e-11,
                                               2.6676155156969284e-11),
                               kRootHalf, kRootHalf);
    return where(x < -4, where(x == -infinity<T>(), T(0), left), where(x > 2, right, near));
  }
};
