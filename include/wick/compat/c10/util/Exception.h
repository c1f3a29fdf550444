// LibTorch's checks.
#pragma once

#include <c10/namespaces.h>
#include <wick/base/error.h>

#include <iostream>

namespace wick::detail {
inline const char* message_or(const char* otherwise) { return otherwise; }
template <class... Values>
std::string message_or(const char*, const Values&... values) {
  return str(values...);
}
}  // namespace wick::detail

#define TORCH_CHECK_WITH(ErrorType, condition, ...) \
  WICK_CHECK_WITH(ErrorType, condition,             \
                  ::wick::detail::message_or("expected " #condition " to be true" __VA_OPT__(, ) __VA_ARGS__))
#define TORCH_CHECK(...) TORCH_CHECK_WITH(Error, __VA_ARGS__)
#define TORCH_CHECK_INDEX(...) TORCH_CHECK_WITH(IndexError, __VA_ARGS__)
#define TORCH_CHECK_VALUE(...) TORCH_CHECK_WITH(ValueError, __VA_ARGS__)
#define TORCH_CHECK_TYPE(...) TORCH_CHECK_WITH(TypeError, __VA_ARGS__)
#define TORCH_CHECK_NOT_IMPLEMENTED(...) TORCH_CHECK_WITH(NotImplementedError, __VA_ARGS__)
#define TORCH_INTERNAL_ASSERT(...) TORCH_CHECK(__VA_ARGS__)
#define AT_ASSERT(...) TORCH_CHECK(__VA_ARGS__)
#define AT_ASSERTM(...) TORCH_CHECK(__VA_ARGS__)
#define AT_ERROR(...) WICK_THROW(Error, __VA_ARGS__)
#define C10_THROW_ERROR(ErrorType, message) WICK_THROW(ErrorType, message)

#ifdef NDEBUG
#define TORCH_INTERNAL_ASSERT_DEBUG_ONLY(...) (true ? void() : TORCH_CHECK(__VA_ARGS__))
#else
#define TORCH_INTERNAL_ASSERT_DEBUG_ONLY(...) TORCH_CHECK(__VA_ARGS__)
#endif

#define TORCH_CHECK_EQ(a, b) TORCH_CHECK((a) == (b))
#define TORCH_CHECK_NE(a, b) TORCH_CHECK((a) != (b))
#define TORCH_CHECK_LT(a, b) TORCH_CHECK((a) < (b))
#define TORCH_CHECK_LE(a, b) TORCH_CHECK((a) <= (b))
#define TORCH_CHECK_GT(a, b) TORCH_CHECK((a) > (b))
#define TORCH_CHECK_GE(a, b) TORCH_CHECK((a) >= (b))

#define TORCH_WARN(...) static_cast<void>(::std::cerr << ::wick::str("Warning: ", __VA_ARGS__, '\n'))
#define TORCH_WARN_ONCE(...) [&] { [[maybe_unused]] static const bool warned = (TORCH_WARN(__VA_ARGS__), true); }()
