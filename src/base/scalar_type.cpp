// The names of dtypes, and the default one.
#include <wick/base/scalar_type.h>

#include <atomic>

namespace wick {
namespace {
constinit std::atomic<ScalarType> default_dtype = kFloat;
}

const char* toString(ScalarType dtype) {
  switch (dtype) {
#define WICK_CASE(type, name) \
  case ScalarType::name: return #name;
    WICK_FOR_EACH_DTYPE(WICK_CASE)
#undef WICK_CASE
    default: return "Undefined";
  }
}

std::ostream& operator<<(std::ostream& out, ScalarType dtype) { return out << toString(dtype); }

std::string_view TypeMeta::name() const {
  switch (dtype_) {
    case kBool: return "bool";
    case kByte: return "unsigned char";
    case kChar: return "signed char";
    case kShort: return "short int";
    case kInt: return "int";
    case kLong: return "long int";
    case kHalf: return "c10::Half";
    case kBFloat16: return "c10::BFloat16";
    case kFloat: return "float";
    case kDouble: return "double";
    case kComplexFloat: return "c10::complex<float>";
    case kComplexDouble: return "c10::complex<double>";
    default: return "nullptr (uninitialized)";
  }
}

TypeMeta get_default_dtype() { return TypeMeta(default_dtype.load(std::memory_order_relaxed)); }

void set_default_dtype(ScalarType dtype) {
  WICK_CHECK_WITH(TypeError, isFloatingType(dtype), "set_default_dtype: needs a floating dtype, got ", dtype);
  default_dtype.store(dtype, std::memory_order_relaxed);
}

}  // namespace wick
