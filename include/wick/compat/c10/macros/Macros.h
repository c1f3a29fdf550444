// LibTorch's small macros, and the version of it that wick follows.
#pragma once

#include <wick/base/macros.h>

#define TORCH_VERSION_MAJOR 2
#define TORCH_VERSION_MINOR 14
#define TORCH_VERSION_PATCH 1
#define TORCH_VERSION "2.14.1"

#define C10_LIKELY(condition) (__builtin_expect(static_cast<bool>(condition), 1))
#define C10_UNLIKELY(condition) (__builtin_expect(static_cast<bool>(condition), 0))
#define C10_HOST_DEVICE WICK_HOST_DEVICE
#define C10_EXPORT WICK_API
#define TORCH_API WICK_API
