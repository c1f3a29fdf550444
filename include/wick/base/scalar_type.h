// Element types, their properties and PyTorch's rules for promoting one to another.
#pragma once

#include <wick/base/error.h>
#include <wick/base/half.h>

#include <complex>
#include <cstdint>
#include <type_traits>

namespace wick {

// X(C++ type, name)
#define WICK_FOR_EACH_DTYPE(X)           \
  X(bool, Bool)                          \
  X(uint8_t, Byte)                       \
  X(int8_t, Char)                        \
  X(int16_t, Short)                      \
  X(int32_t, Int)                        \
  X(int64_t, Long)                       \
  X(::wick::Half, Half)                  \
  X(::wick::BFloat16, BFloat16)          \
  X(float, Float)                        \
  X(double, Double)                      \
  X(::std::complex<float>, ComplexFloat) \
  X(::std::complex<double>, ComplexDouble)

// The numbers are LibTorch's, since programs store them.
enum class ScalarType : int8_t {
  Byte = 0,
  Char = 1,
  Short = 2,
  Int = 3,
  Long = 4,
  Half = 5,
  Float = 6,
  Double = 7,
  ComplexFloat = 9,
  ComplexDouble = 10,
  Bool = 11,
  BFloat16 = 15,
  Undefined = 16,
};
using Dtype = ScalarType;
inline constexpr int kScalarTypeSlots = 17;  // The length of a table indexed by dtype.

#define WICK_DEFINE_CONSTANT(type, name) inline constexpr ScalarType k##name = ScalarType::name;
WICK_FOR_EACH_DTYPE(WICK_DEFINE_CONSTANT)
#undef WICK_DEFINE_CONSTANT

inline constexpr ScalarType kUInt8 = kByte, kInt8 = kChar, kInt16 = kShort, kInt32 = kInt, kInt64 = kLong;
inline constexpr ScalarType kFloat16 = kHalf, kFloat32 = kFloat, kFloat64 = kDouble;
inline constexpr ScalarType kU8 = kByte, kI8 = kChar, kI16 = kShort, kI32 = kInt, kI64 = kLong;
inline constexpr ScalarType kF16 = kHalf, kF32 = kFloat, kF64 = kDouble;

template <class T>
struct CppTypeToScalarType;
#define WICK_MAP_TYPE(type, name) \
  template <>                     \
  struct CppTypeToScalarType<type> : std::integral_constant<ScalarType, ScalarType::name> {};
WICK_FOR_EACH_DTYPE(WICK_MAP_TYPE)
#undef WICK_MAP_TYPE

template <class T>
inline constexpr ScalarType dtype_of = CppTypeToScalarType<std::remove_cv_t<T>>::value;

constexpr size_t elementSize(ScalarType dtype) {
  switch (dtype) {
#define WICK_CASE(type, name) \
  case ScalarType::name: return sizeof(type);
    WICK_FOR_EACH_DTYPE(WICK_CASE)  // NOLINT(bugprone-branch-clone)
#undef WICK_CASE
    default: return 0;
  }
}

constexpr bool isIntegralType(ScalarType dtype, bool includeBool) {
  return dtype <= kLong || (includeBool && dtype == kBool);
}
constexpr bool isReducedFloatingType(ScalarType dtype) { return dtype == kHalf || dtype == kBFloat16; }
constexpr bool isFloatingType(ScalarType dtype) {
  return dtype == kFloat || dtype == kDouble || isReducedFloatingType(dtype);
}
constexpr bool isComplexType(ScalarType dtype) { return dtype == kComplexFloat || dtype == kComplexDouble; }
constexpr bool isSignedType(ScalarType dtype) { return dtype != kBool && dtype != kByte; }

constexpr ScalarType toRealValueType(ScalarType dtype) {
  return dtype == kComplexFloat ? kFloat : dtype == kComplexDouble ? kDouble : dtype;
}
constexpr ScalarType toComplexType(ScalarType dtype) {
  return toRealValueType(dtype) == kDouble ? kComplexDouble : kComplexFloat;
}

// The type in which arithmetic is done: float for the 16-bit floats.
constexpr ScalarType toOpMathType(ScalarType dtype) { return isReducedFloatingType(dtype) ? kFloat : dtype; }
template <class T>
using opmath_type = std::conditional_t<std::is_same_v<T, Half> || std::is_same_v<T, BFloat16>, float, T>;

// Each kind can hold the values of those before it.
enum class DtypeKind : uint8_t { boolean, integer, floating, complex };

constexpr DtypeKind kind_of(ScalarType dtype) {
  if (isFloatingType(dtype)) return DtypeKind::floating;
  if (isComplexType(dtype)) return DtypeKind::complex;
  return dtype == kBool ? DtypeKind::boolean : DtypeKind::integer;
}

// Whether a result may be written to a tensor of another dtype: it may narrow, but not lower its kind.
constexpr bool canCast(ScalarType from, ScalarType to) { return kind_of(from) <= kind_of(to); }

constexpr ScalarType promoteTypes(ScalarType a, ScalarType b) {
  if (a == b) return a;
  if (kind_of(a) < kind_of(b)) return promoteTypes(b, a);
  if (isComplexType(a)) return toRealValueType(b) == kDouble ? kComplexDouble : a;
  if (kind_of(a) != kind_of(b)) return a;
  if (elementSize(a) != elementSize(b)) return elementSize(a) > elementSize(b) ? a : b;
  return isFloatingType(a) ? kFloat : kShort;  // Half with BFloat16, or Byte with Char.
}

WICK_API const char* toString(ScalarType dtype);
WICK_API std::ostream& operator<<(std::ostream& out, ScalarType dtype);

// What Tensor::dtype() returns. It is a ScalarType that prints as the C++ type.
class WICK_API TypeMeta {
 public:
  constexpr TypeMeta() = default;
  constexpr explicit TypeMeta(ScalarType dtype) : dtype_(dtype) {}
  template <class T>
  static constexpr TypeMeta Make() {
    return TypeMeta(dtype_of<T>);
  }
  static constexpr TypeMeta fromScalarType(ScalarType dtype) { return TypeMeta(dtype); }

  constexpr operator ScalarType() const { return dtype_; }
  constexpr ScalarType toScalarType() const { return dtype_; }
  constexpr size_t itemsize() const { return elementSize(dtype_); }
  std::string_view name() const;
  friend std::ostream& operator<<(std::ostream& out, TypeMeta dtype) { return out << dtype.name(); }

 private:
  ScalarType dtype_ = ScalarType::Undefined;
};

constexpr TypeMeta scalarTypeToTypeMeta(ScalarType dtype) { return TypeMeta(dtype); }
constexpr ScalarType typeMetaToScalarType(TypeMeta dtype) { return dtype; }

// The dtype of floating results that nothing else decides. Float, unless changed.
WICK_API TypeMeta get_default_dtype();
WICK_API void set_default_dtype(ScalarType dtype);
inline ScalarType get_default_dtype_as_scalartype() { return get_default_dtype(); }

template <class T>
inline constexpr bool is_complex_v = false;
template <class T>
inline constexpr bool is_complex_v<std::complex<T>> = true;

// One element as another type, as Tensor::to converts it.
template <class To, class From>
constexpr To convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (std::is_same_v<To, bool>) {
    return value != From(0);
  } else if constexpr (is_complex_v<From> && !is_complex_v<To>) {
    return convert<To>(value.real());
  } else if constexpr (is_complex_v<To> && !is_complex_v<From>) {
    return To(static_cast<typename To::value_type>(value));
  } else if constexpr (std::is_integral_v<To> && sizeof(To) < 4 && !std::is_integral_v<From>) {
    return static_cast<To>(static_cast<int32_t>(value));  // Wraps, where a direct cast would be undefined.
  } else {
    return static_cast<To>(value);
  }
}

// Calls `f.template operator()<T>()` with the C++ type of the dtype.
template <class F>
constexpr decltype(auto) visit_dtype(ScalarType dtype, F&& f) {
  switch (dtype) {
#define WICK_CASE(type, name) \
  case ScalarType::name: return f.template operator()<type>();
    WICK_FOR_EACH_DTYPE(WICK_CASE)
#undef WICK_CASE
    default: WICK_THROW(TypeError, "there is no dtype number ", static_cast<int>(dtype));
  }
}

}  // namespace wick
