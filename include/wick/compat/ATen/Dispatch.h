// The AT_DISPATCH macros, which run a lambda with `scalar_t` set to a dtype's C++ type.
#pragma once

#include <c10/namespaces.h>
#include <wick/base/scalar_type.h>

namespace c10::impl {

template <ScalarType kDtype>
struct ScalarTypeToCPPType;
#define WICK_MAP_DTYPE(cpp_type, name)           \
  template <>                                    \
  struct ScalarTypeToCPPType<ScalarType::name> { \
    using type = cpp_type;                       \
  };
WICK_FOR_EACH_DTYPE(WICK_MAP_DTYPE)
#undef WICK_MAP_DTYPE

template <ScalarType kDtype>
using ScalarTypeToCPPTypeT = typename ScalarTypeToCPPType<kDtype>::type;

}  // namespace c10::impl

#define AT_DISPATCH_SWITCH(dtype, name, ...)                                                            \
  [&] {                                                                                                 \
    switch (const ::wick::ScalarType wick_dtype = (dtype); wick_dtype) {                                \
      __VA_ARGS__                                                                                       \
      default: WICK_THROW(NotImplementedError, '"', name, "\" not implemented for '", wick_dtype, "'"); \
    }                                                                                                   \
  }()

#define WICK_DISPATCH_CASE_AS(alias, dtype, ...)                             \
  case dtype: {                                                              \
    using alias [[maybe_unused]] = ::c10::impl::ScalarTypeToCPPTypeT<dtype>; \
    return __VA_ARGS__();                                                    \
  }
#define AT_DISPATCH_CASE(dtype, ...) WICK_DISPATCH_CASE_AS(scalar_t, dtype, __VA_ARGS__)

#define AT_DISPATCH_INDEX_TYPES(dtype, name, ...)                              \
  AT_DISPATCH_SWITCH(dtype, name,                                              \
                     WICK_DISPATCH_CASE_AS(index_t, ::wick::kInt, __VA_ARGS__) \
                         WICK_DISPATCH_CASE_AS(index_t, ::wick::kLong, __VA_ARGS__))

// Each set of dtypes, alone or with one to four more, is listed in this generated file.
#include <ATen/DispatchSets.h>
