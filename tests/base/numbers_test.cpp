// The 16-bit floats, scalars and dtype promotion.
#include <ATen/ATen.h>

#include <bit>

#include "support/testing.h"

namespace wick {
namespace {

static_assert(std::is_same_v<at::Half, Half>);
static_assert(std::is_same_v<c10::Half, Half>);
static_assert(std::is_same_v<at::BFloat16, BFloat16>);
static_assert(std::is_same_v<c10::BFloat16, BFloat16>);
static_assert(sizeof(Half) == 2 && std::is_trivial_v<Half>);
static_assert(std::is_same_v<decltype(Half() + Half()), Half>);
static_assert(std::is_same_v<decltype(2 * Half()), Half>);
static_assert(std::is_same_v<decltype(Half() + 1.0F), float>);
static_assert(std::is_same_v<decltype(Half() * 1.0), double>);

template <class T>
class Float16 : public testing::Test {
 protected:
  static constexpr int kFractionBits = std::numeric_limits<T>::digits - 1;
  static constexpr int kBias = std::numeric_limits<T>::max_exponent - 1;
  static constexpr int kInfinity = (2 * kBias + 1) << kFractionBits;

  static T with_bits(int bits) { return {static_cast<uint16_t>(bits), T::from_bits()}; }

  // By the definition of the format. The bits of infinity give the next power of two, which rounding treats as a value.
  static double magnitude(int bits) {
    const int exponent = bits >> kFractionBits, fraction = bits & ((1 << kFractionBits) - 1);
    return std::ldexp(exponent == 0 ? fraction : fraction + (1 << kFractionBits),
                      std::max(exponent, 1) - kBias - kFractionBits);
  }

  // Rounding is monotonic, so every value, every tie and the two neighbours of each tie decide all cases.
  template <class From>
  static void expect_rounding_from() {
    std::vector<From> inputs = {INFINITY, std::numeric_limits<From>::max(), std::numeric_limits<From>::denorm_min()};
    std::vector<int> wanted = {kInfinity, kInfinity, 0};
    for (int bits = 0; bits < kInfinity; ++bits) {
      const auto tie = static_cast<From>((magnitude(bits) + magnitude(bits + 1)) / 2);
      inputs.insert(inputs.end(), {static_cast<From>(magnitude(bits)), std::nextafter(tie, From(0)), tie,
                                   std::nextafter(tie, From(INFINITY))});
      wanted.insert(wanted.end(), {bits, bits, bits + bits % 2, bits + 1});
    }
    const Tensor positive = from_blob(inputs.data(), {std::ssize(inputs)}, dtype_of<From>);
    for (const int sign : {0, 0x8000}) {
      const Tensor converted = (sign == 0 ? positive : -positive).to(dtype_of<T>);
      const T* by_vectors = converted.data_ptr<T>();
      for (size_t i = 0; i < inputs.size(); ++i) {
        ASSERT_EQ(T(sign == 0 ? inputs[i] : -inputs[i]).x, wanted[i] | sign) << inputs[i];
        ASSERT_EQ(by_vectors[i].x, wanted[i] | sign) << inputs[i];
      }
    }
  }
};
using Formats = testing::Types<Half, BFloat16>;
TYPED_TEST_SUITE(Float16, Formats);

TYPED_TEST(Float16, EveryValueWidensExactly) {
  const Tensor widened = arange(0x10000).to(kShort).view(dtype_of<TypeParam>).to(kFloat);
  const float* by_vectors = widened.data_ptr<float>();
  for (int bits = 0; bits < 0x10000; ++bits) {
    const int unsigned_bits = bits & 0x7FFF;
    for (const float got : {static_cast<float>(this->with_bits(bits)), by_vectors[bits]}) {
      ASSERT_EQ(std::isnan(got), unsigned_bits > this->kInfinity) << bits;
      if (std::isnan(got)) continue;
      ASSERT_EQ(std::abs(got), unsigned_bits == this->kInfinity ? INFINITY : this->magnitude(unsigned_bits)) << bits;
      ASSERT_EQ(std::signbit(got), bits >= 0x8000) << bits;
    }
  }
}

TYPED_TEST(Float16, FloatsRoundToNearestEven) { this->template expect_rounding_from<float>(); }
TYPED_TEST(Float16, DoublesRoundOnce) { this->template expect_rounding_from<double>(); }

TYPED_TEST(Float16, EveryNanStaysOne) {
  for (const uint32_t bits : {0x7F800001U, 0x7FFFFFFFU, 0xFFFFFFFFU, 0xFF808000U}) {
    EXPECT_TRUE(std::isnan(static_cast<float>(TypeParam(std::bit_cast<float>(bits)))));
    const Tensor nans = full({37}, static_cast<int32_t>(bits), kInt).view(kFloat).to(dtype_of<TypeParam>);
    EXPECT_SAME(nans.isnan(), ones({37}, kBool));
  }
}

TEST(Float16, IntegersRoundOnce) {
  EXPECT_EQ(BFloat16((1 << 30) + (1 << 22) + 1), 0x1.02p30F);
  EXPECT_EQ(BFloat16((int64_t{1} << 60) + (int64_t{1} << 52) + 1), 0x1.02p60F);
  EXPECT_EQ(BFloat16(-(int64_t{1} << 60) - (int64_t{1} << 52) - 1), -0x1.02p60F);
  EXPECT_EQ(BFloat16((int64_t{1} << 60) + (int64_t{1} << 52)), 0x1p60F);
}

TEST(Float16, HasLimits) {
  EXPECT_EQ(std::numeric_limits<Half>::max(), 65504.0F);
  EXPECT_EQ(std::numeric_limits<Half>::min(), 0x1p-14F);
  EXPECT_EQ(std::numeric_limits<Half>::epsilon(), 0x1p-10F);
  EXPECT_EQ(std::numeric_limits<BFloat16>::lowest(), -0x1.fep127F);
  EXPECT_EQ(std::numeric_limits<BFloat16>::epsilon(), 0x1p-7F);
}

TEST(Scalar, RefusesConversionsThatOverflow) {
  EXPECT_EQ(Scalar(-2.9).toInt(), -2);
  EXPECT_EQ(Scalar(INT64_MAX).toLong(), INT64_MAX);
  EXPECT_EQ(Scalar(-1).toByte(), 255);
  EXPECT_EQ(Scalar(INFINITY).toHalf(), INFINITY);
  EXPECT_REFUSED(Scalar(300).toByte(), "300", "Byte");
  EXPECT_REFUSED(Scalar(0x1p63).toLong(), "Long");
  EXPECT_REFUSED(Scalar(NAN).toInt(), "Int");
  EXPECT_REFUSED(Scalar(1e300).toFloat(), "Float");
  EXPECT_REFUSED(Scalar(std::complex(1.0, 1.0)).toDouble(), "Double");
}

TEST(Promotion, FollowsPyTorch) {
  constexpr ScalarType kCases[][3] = {{kByte, kChar, kShort},       {kHalf, kBFloat16, kFloat},
                                      {kLong, kHalf, kHalf},        {kDouble, kComplexFloat, kComplexDouble},
                                      {kBool, kByte, kByte},        {kShort, kByte, kShort},
                                      {kBFloat16, kDouble, kDouble}};
  for (const auto& [a, b, promoted] : kCases) {
    EXPECT_EQ(promoteTypes(a, b), promoted);
    EXPECT_EQ(promoteTypes(b, a), promoted);
  }
  EXPECT_EQ(result_type(ones(2, kHalf), ones({}, kDouble)), kHalf);
  EXPECT_EQ(result_type(ones(2, kInt), ones({}, kDouble)), kDouble);
  EXPECT_EQ(result_type(ones(2, kInt), 2.5), kFloat);
  EXPECT_EQ(result_type(ones(2, kBool), 1), kLong);
  EXPECT_EQ(result_type(ones(2), ones({}, kComplexDouble)), kComplexFloat);
}

}  // namespace
}  // namespace wick
