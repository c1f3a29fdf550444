// Calling LAPACK, which is loaded when its first routine is looked up.
#pragma once

#include <wick/base/scalar_type.h>

#include <cstddef>

namespace wick::lapack {

// One routine in its four precisions.
class Routine {
 public:
  // The names lack the letter for the precision. Throws if there is no LAPACK.
  Routine(const char* real_name, const char* complex_name);
  explicit Routine(const char* name) : Routine(name, name) {}
  // For one that has no complex form.
  static Routine real(const char* name) { return {name, nullptr}; }

  // Fortran takes everything by address, and the lengths of up to four strings after that.
  template <class... Arguments>
  void operator()(ScalarType dtype, const Arguments&... arguments) const {
    using Function = void (*)(decltype(address_of(arguments))..., size_t, size_t, size_t, size_t);
    void* const symbol = symbols_[isComplexType(dtype) ? 1 : 0][toRealValueType(dtype) == kDouble ? 1 : 0];
    reinterpret_cast<Function>(symbol)(address_of(arguments)..., 1, 1, 1, 1);
  }

 private:
  static const void* address_of(const void* pointer) { return pointer; }
  static const void* address_of(const int& number) { return &number; }
  static const void* address_of(const char& letter) { return &letter; }
  static const void* address_of(int64_t) = delete;

  void* symbols_[2][2];  // Real or complex, then single or double.
};

}  // namespace wick::lapack
