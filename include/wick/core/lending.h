// Lending a tensor's memory to another library.
#pragma once

#include <wick/core/storage.h>

namespace wick {

// A storage moves when it grows, which would leave the borrower's pointer dangling. After this it refuses to.
// Pinned memory is left as it is.
WICK_API void forbid_growth(const Storage& storage);

}  // namespace wick
