// c10::optional is the standard one.
#pragma once

#include <c10/namespaces.h>

#include <optional>

namespace c10 {
using std::make_optional;
using std::nullopt;
using std::nullopt_t;
using std::optional;
}  // namespace c10
