// The special functions against values computed to 40 digits, on both sides of each change of method.
#include <wick/ops/registry.h>

#include <cmath>

#include "support/testing.h"

namespace wick {
namespace {

Tensor doubles(const TensorData& values) { return tensor(values, kDouble); }

struct Reference {
  const char* op;
  std::vector<double> x, want;
};

const Reference kReferences[] = {
    {"lgamma",
     {-170.3, -2.7, -1e-09, 1e-300, 0.49, 1.001, 2.6, 9.99, 10.01, 1e+200},
     {-706.75828179764717, -0.071407085315645688, 20.723265837523627, 690.77552789821371, 0.59224962933526706,
      -0.00057639359828330615, 0.35741186354897984, 12.779315214350193, 12.824350262448247, 4.5951701859880912e+202}},
    {"digamma",
     {-170.3, -0.2, 1e-09, 1.0, 9.9, 10.1, 1e+200},
     {7.4229953781268458, 4.0349914332938612, -1000000000.5772156, -0.57721566490153286, 2.2411803166063814,
      2.2622143570941481, 460.51701859880914}},
    {"erfinv",
     {1e-300, -0.3, 0.49, 0.51, 0.999, 0.9999999999999999},
     {8.8622692545275804e-301, -0.27246271472675435, 0.46586860023505734, 0.48812205051595882, 2.3267537655135245,
      5.8635847487551679}},
    {"special_ndtri",
     {1e-300, 0.01, 0.26, 0.5001, 0.97},
     {-37.047096299361199, -2.3263478740408411, -0.64334540539291694, 0.00025066283008800749, 1.8807936081512505}},
    {"special_erfcx",
     {-20.5, 0.3, 24.9, 25.1, 100000000.0},
     {6.5055799054800203e+182, 0.73459933456765515, 0.022639987776049506, 0.022459875817581388, 5.6418958354775626e-9}},
    {"special_log_ndtr",
     {-10000.0, -1.1, 0.0, 7.5},
     {-50000010.129278915, -1.9975588469862971, -0.69314718055994531, -3.1908916729109471e-14}},
    {"i0",
     {1e-08, 0.7, 1.99, 2.01, 4.99, 5.01, 19.9, 20.1, 650.5, 713.0},
     {1.0, 1.1263030183068092, 2.2637529399411484, 2.2955660924232069, 26.997630575083678, 27.48435036280335,
      39513376.520066824, 48017874.107136503, 5.0458044061125913e+280, 6.7051282636709967e+307}},
    {"special_i1e",
     {-3.0, 1e-08, 0.7, 1.99, 2.01, 4.99, 5.01, 19.9, 20.1, 650.5},
     {-0.19682671329730085, 4.9999999500000004e-9, 0.18466998276274732, 0.21541234648327334, 0.21512444911405293,
      0.1641046692222819, 0.16384015081022967, 0.087717102131706101, 0.087296851843201592, 0.0156327672087404}},
    {"special_modified_bessel_k0",
     {1e-08, 0.7, 1.99, 2.01, 4.99, 5.01, 19.9, 20.1, 650.5},
     {18.536612259610778, 0.6605198599151016, 0.1153017675517768, 0.11250436099872805, 0.003731770323098792,
      0.0036508763520437491, 6.3607809496423133e-10, 5.1821017487977158e-10, 1.5233244756755879e-284}},
    {"special_scaled_modified_bessel_k1",
     {1e-08, 0.7, 1.99, 2.01, 4.99, 5.01, 19.9, 20.1, 650.5},
     {100000000.99999991, 2.1150113128480525, 1.0367396067608633, 1.0302428743356034, 0.60095086592308233,
      0.5995990923079205, 0.28616744008632066, 0.28468928452815895, 0.04916844322119788}},
    {"special_bessel_j0",
     {1e-08, 0.7, 4.99, 5.01, 33.0, 10000000.0},
     {0.99999999999999997, 0.8812008886074053, -0.1808669025116955, -0.17431543205674924, 0.097270672235509463,
      -8.6837348641917017e-5}},
    {"special_bessel_j1",
     {1e-08, 0.7, 4.99, 5.01, 33.0, 10000000.0},
     {5.0e-9, 0.32899574154005893, -0.32644149050101633, -0.32868309571784986, 0.1006196491151175,
      0.00023689924031205785}},
    {"special_bessel_y0",
     {1e-08, 0.7, 4.99, 5.01, 33.0, 10000000.0},
     {-11.800773877179531, -0.19066492933739512, -0.30702210182564703, -0.30997933991664647, 0.09913482552087946,
      0.00023689924465392499}},
    {"special_bessel_y1",
     {1e-08, 0.7, 4.99, 5.01, 33.0, 10000000.0},
     {-63661977.236758194, -1.1032498719076334, 0.15124027548614782, 0.14447857825491056, -0.095780122419701794,
      8.6837360486879359e-5}},
    {"special_airy_ai",
     {-20.0, -4.01, -3.99, 0.5, 1.99, 2.01, 30.0},
     {-0.17640612707798469, -0.062345710581465814, -0.078157251358457148, 0.23169360648083349, 0.035458538570668385,
      0.034396707129894229, 3.2082175915504956e-49}},
};

TEST(Special, MatchReferenceValues) {
  for (const Reference& each : kReferences) {
    EXPECT_CLOSE(find_op(each.op)->call({doubles(each.x)})[0].toTensor(), doubles(each.want), 1e-12, 0) << each.op;
  }
  EXPECT_CLOSE(igammac(doubles({0.001, 3.0, 3.0, 1e4}), doubles({0.5, 2.5, 40.0, 10100.0})),
               doubles({0.00056006665647074989, 0.54381311588332952, 3.5728659287002263e-15, 0.15865124955282038}),
               1e-10, 0);
  EXPECT_CLOSE(special_zeta(doubles({1.001, 3.0, 40.0, 2.5}), doubles({1.0, -7.25, 0.5, 1e6})),
               doubles({1000.5772884760116, -62.004263018282867, 1099511627776.0, 6.66667166666875e-10}), 1e-12, 0);
  EXPECT_CLOSE(polygamma(3, doubles({0.3})), doubles({743.14176465504978}), 1e-12, 0);
}

TEST(Special, MatchTheCLibraryEverywhere) {
  test::Dice dice(1);
  std::vector<double> x = {0, 1, 2, -1, 5e-324, INFINITY, NAN};
  while (x.size() < 4000)
    x.push_back(std::ldexp(dice.uniform(0, 1), static_cast<int>(dice.between(-3, x.size() % 8 == 0 ? 1000 : 6))));
  const struct {
    Tensor (*op)(const Tensor&);
    long double (*reference)(long double);
  } cases[] = {{lgamma, lgammal},
               {special_bessel_j0, j0l},
               {special_bessel_j1, j1l},
               {special_bessel_y0, y0l},
               {special_bessel_y1, y1l}};
  for (const auto& [op, reference] : cases) {
    std::vector<double> want = x;
    for (double& value : want) value = static_cast<double>(reference(value));
    EXPECT_CLOSE(op(doubles(x)), doubles(want), 1e-14, 1e-14);
  }
}

TEST(Special, ModifiedBesselFunctionsMatchTheirSeries) {
  const Tensor x = logspace(-8, 2.8, 500, 10, kDouble);
  for (const int order : {0, 1}) {
    std::vector<double> plain, scaled;
    for (const long double each : test::values(x)) {
      long double sum = 0, term = order == 0 ? 1 : each / 2;
      for (int k = 1; term > sum * 1e-20L; ++k) {
        sum += term;
        term *= each * each / (4 * k * (k + order));
      }
      plain.push_back(static_cast<double>(sum));
      scaled.push_back(static_cast<double>(sum * expl(-each)));
    }
    EXPECT_CLOSE(order == 0 ? i0(x) : special_i1(x), doubles(plain), 1e-13, 0);
    EXPECT_CLOSE(order == 0 ? special_i0e(x) : special_i1e(x), doubles(scaled), 1e-13, 0);
  }
  const Tensor narrow = cat({x, x * 1e30}).to(kFloat);
  EXPECT_CLOSE(special_i0e(narrow).to(kDouble), special_i0e(narrow.to(kDouble)), 1e-6, 0);
  EXPECT_CLOSE(special_i1e(narrow).to(kDouble), special_i1e(narrow.to(kDouble)), 1e-6, 0);
  EXPECT_TRUE(i0(tensor({91})).isfinite().item<bool>());  // Though exp(91) is not, in float.
}

TEST(Special, InversesAndIdentitiesHold) {
  const Tensor p = linspace(0, 1, 2001, kDouble), x = logspace(-5, 2.5, 1000, 10, kDouble);
  EXPECT_CLOSE(special_ndtr(special_ndtri(p)), p, 1e-13, 0);
  EXPECT_CLOSE(erf(erfinv(2 * p - 1)), 2 * p - 1, 1e-14, 0);
  EXPECT_CLOSE(sigmoid(logit(p)), p, 1e-14, 0);
  EXPECT_CLOSE(digamma(x + 1), digamma(x) + 1 / x, 1e-13, 1e-10);
  EXPECT_CLOSE(
      special_i0e(x) * special_scaled_modified_bessel_k1(x) + special_i1e(x) * special_scaled_modified_bessel_k0(x),
      1 / x, 1e-13, 0);
  EXPECT_CLOSE(igamma(doubles(0.5), x), erf(sqrt(x)), 1e-12, 0);
  // Where the series gives way to the normal approximation.
  EXPECT_CLOSE(igamma(doubles(1e10), doubles(1e10 + 1e5)), igamma(doubles(1e10 - 1), doubles(1e10 + 1e5 - 1)), 1e-9, 0);
  EXPECT_CLOSE(special_chebyshev_polynomial_t(cos(p), 9), cos(9 * p), 0, 1e-13);
  EXPECT_CLOSE(special_legendre_polynomial_p(p, 3), (5 * p.pow(3) - 3 * p) / 2, 0, 1e-15);
  EXPECT_CLOSE(special_hermite_polynomial_h(p, 3), 8 * p.pow(3) - 12 * p, 0, 1e-14);
}

TEST(Special, FloatQuantilesAgreeWithDoubleOnesFarIntoTheTails) {
  const Tensor p = cat({linspace(0.001, 0.999, 500), logspace(-37, -0.5, 300), 1 - logspace(-7, -0.5, 100)});
  EXPECT_CLOSE(special_ndtri(p).to(kDouble), special_ndtri(p.to(kDouble)), 4e-7, 0);
  EXPECT_CLOSE(erfinv(p).to(kDouble), erfinv(p.to(kDouble)), 4e-7, 0);
  EXPECT_CLOSE(special_ndtr(special_ndtri(p.to(kDouble))), p.to(kDouble), 1e-12, 0);
}

TEST(Special, GiveTheirLimits) {
  const Tensor edges = doubles({-INFINITY, 0.0, INFINITY, NAN});
  EXPECT_SAME(digamma(edges), doubles({NAN, -INFINITY, INFINITY, NAN}));
  EXPECT_SAME(special_erfcx(edges), doubles({INFINITY, 1.0, 0.0, NAN}));
  EXPECT_SAME(special_log_ndtr(edges), doubles({-INFINITY, std::log(0.5), 0.0, NAN}));
  EXPECT_SAME(special_i1(edges), doubles({-INFINITY, 0.0, INFINITY, NAN}));
  EXPECT_SAME(special_modified_bessel_k0(edges), doubles({NAN, INFINITY, 0.0, NAN}));
  EXPECT_SAME(sinc(edges), doubles({0.0, 1.0, 0.0, NAN}));
  EXPECT_SAME(igamma(doubles(2.0), edges), doubles({NAN, 0.0, 1.0, NAN}));
  EXPECT_SAME(igamma(edges, doubles(2.0)), doubles({NAN, 1.0, 0.0, NAN}));
  EXPECT_SAME(special_laguerre_polynomial_l(doubles(0.5), edges), doubles({0.0, 1.0, NAN, NAN}));
}

TEST(Numeric, ExponentsAndNeighboursAreExact) {
  const Tensor x = doubles({5e-324, -0.75, 8.0, std::nextafter(8.0, 0), 1.7e308, 0.0, INFINITY});
  const auto [mantissa, exponent] = frexp(x);
  EXPECT_SAME(exponent, tensor({-1073, 0, 4, 3, 1024, 0, 0}, kInt));
  EXPECT_SAME(ldexp(mantissa, exponent), x);
  const Tensor narrow = tensor({1.4e-45F, std::nextafter(8.0F, 0.0F), -3.4e38F});
  EXPECT_SAME(std::get<1>(frexp(narrow)), tensor({-148, 3, 128}, kInt));
  EXPECT_SAME(ldexp(std::get<0>(frexp(narrow)), std::get<1>(frexp(narrow))), narrow);
  std::vector<double> lower = test::values(x);
  for (double& value : lower) value = std::nextafter(value, -INFINITY);
  EXPECT_SAME(nextafter(x, doubles(-INFINITY)), doubles(lower));
  EXPECT_SAME(gcd(tensor({12, -18, 0, 7}), tensor({18, 27, -5, 0})), tensor({6, 9, 5, 7}));
  EXPECT_SAME(lcm(tensor({12, -18, 0}), tensor({18, 27, 0})), tensor({36, 54, 0}));
}

}  // namespace
}  // namespace wick
