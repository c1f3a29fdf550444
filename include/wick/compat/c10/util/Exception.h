// LibTorch's checks.
#pragma once

#include <c10/namespaces.h>
#include <wick/base/error.h>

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
