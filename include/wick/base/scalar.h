// One number of any kind, passed by value.
#pragma once

#include <wick/base/scalar_type.h>

#include <utility>

namespace wick {

class WICK_API Scalar {
 public:
  constexpr Scalar() : Scalar(0) {}
  template <std::integral T>
  constexpr Scalar(T value) : integer_(static_cast<int64_t>(value)), type_(std::is_same_v<T, bool> ? kBool : kLong) {}
  template <std::floating_point T>
  constexpr Scalar(T value) : real_(static_cast<double>(value)), type_(kDouble) {}
  template <class Format>
  constexpr Scalar(detail::Float16<Format> value) : Scalar(static_cast<float>(value)) {}
  template <class T>
  constexpr Scalar(std::complex<T> value) : real_(value.real()), imag_(value.imag()), type_(kComplexDouble) {}

  // Reads one element from host memory.
  static Scalar load(const void* element, ScalarType dtype);

  // Bool, Long, Double or ComplexDouble.
  constexpr ScalarType type() const { return type_; }
  constexpr bool isBoolean() const { return type_ == kBool; }
  constexpr bool isIntegral(bool includeBool) const { return isIntegralType(type_, includeBool); }
  constexpr bool isFloatingPoint() const { return type_ == kDouble; }
  constexpr bool isComplex() const { return type_ == kComplexDouble; }

  // Whether the value is within the dtype's range. Infinity and NaN are, for floating dtypes.
  bool fits(ScalarType dtype) const;
  void check_fits(ScalarType dtype) const {
    WICK_CHECK(dtype == type_ || fits(dtype), "the value ", *this, " does not fit in ", dtype);
  }

  // Converts with no check of range.
  template <class T>
  constexpr T cast() const {
    if (type_ == kDouble) return convert<T>(real_);
    return type_ == kComplexDouble ? convert<T>(std::complex<double>(real_, imag_)) : convert<T>(integer_);
  }
  // Writes one element to host memory, with no check of range.
  void store(void* element, ScalarType dtype) const;

  template <class T>
  T to() const {
    if constexpr (requires { CppTypeToScalarType<T>::value; }) {
      // As in LibTorch, small negative numbers may stand for the bytes that they wrap to.
      check_fits(dtype_of<T> == kByte && type_ == kLong && integer_ < 0 ? kChar : dtype_of<T>);
      return cast<T>();
    } else {
      const auto whole = to<int64_t>();
      WICK_CHECK(std::in_range<T>(whole), "the value ", whole, " does not fit in the integer type asked for");
      return static_cast<T>(whole);
    }
  }
#define WICK_DEFINE_GETTER(type, name) \
  type to##name() const { return to<type>(); }
  WICK_FOR_EACH_DTYPE(WICK_DEFINE_GETTER)
#undef WICK_DEFINE_GETTER

  constexpr bool equal(double value) const { return imag_ == 0 && cast<double>() == value; }
  Scalar operator-() const;
  friend WICK_API std::ostream& operator<<(std::ostream& out, const Scalar& value);

 private:
  union {
    int64_t integer_;
    double real_;
  };
  double imag_ = 0;
  ScalarType type_;
};

}  // namespace wick
