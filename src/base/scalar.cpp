// Moving scalars in and out of typed memory.
#include <wick/base/scalar.h>

#include <cmath>
#include <cstring>
#include <limits>

namespace wick {
namespace {

template <class T>
bool real_fits(double value) {
  if constexpr (std::is_integral_v<T>) {
    constexpr double kBeyond = static_cast<double>(std::numeric_limits<T>::max()) + 1;
    return std::trunc(value) >= static_cast<double>(std::numeric_limits<T>::lowest()) && value < kBeyond;
  } else {
    return std::isfinite(static_cast<opmath_type<T>>(static_cast<T>(value))) || !std::isfinite(value);
  }
}

}  // namespace

Scalar Scalar::load(const void* element, ScalarType dtype) {
  if (dtype == kBool) return *static_cast<const uint8_t*>(element) != 0;
  return visit_dtype(dtype, [&]<class T>() {
    T value;
    std::memcpy(&value, element, sizeof value);
    return Scalar(value);
  });
}

void Scalar::store(void* element, ScalarType dtype) const {
  visit_dtype(dtype, [&]<class T>() {
    const T value = cast<T>();
    std::memcpy(element, &value, sizeof value);
  });
}

bool Scalar::fits(ScalarType dtype) const {
  return visit_dtype(dtype, [&]<class T>() {
    if constexpr (std::is_same_v<T, bool>) {
      return true;
    } else if constexpr (is_complex_v<T>) {
      return real_fits<typename T::value_type>(cast<double>()) && real_fits<typename T::value_type>(imag_);
    } else {
      if constexpr (std::is_integral_v<T>) {
        if (isIntegral(true)) return static_cast<T>(integer_) == integer_;
      }
      return imag_ == 0 && real_fits<T>(cast<double>());
    }
  });
}

Scalar Scalar::operator-() const {
  WICK_CHECK(!isBoolean(), "a bool cannot be negated");
  if (isComplex()) return std::complex(-real_, -imag_);
  return isFloatingPoint() ? Scalar(-real_) : Scalar(0 - static_cast<uint64_t>(integer_));
}

std::ostream& operator<<(std::ostream& out, const Scalar& value) {
  if (value.isBoolean()) return out << (value.integer_ != 0 ? "true" : "false");
  if (value.isComplex()) return out << std::complex(value.real_, value.imag_);
  return value.isFloatingPoint() ? out << value.real_ : out << value.integer_;
}

}  // namespace wick
