// Compiled kernels, kept between runs in a folder that only the user can write to.
//
// It is WICK_CACHE_DIR, or else wick in XDG_CACHE_HOME or ~/.cache. Without a usable one, nothing is kept.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace wick::cuda {

// 128 bits in hexadecimal. It guards against accidents, not forgery.
std::string digest(std::string_view bytes);

// Nothing, if the entry is missing or damaged.
std::optional<std::string> read_cached(std::string_view key);
// Other processes see the whole entry or none of it.
void write_cached(std::string_view key, std::string_view bytes);

}  // namespace wick::cuda
