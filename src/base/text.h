// Reading UTF-8, and making text safe for a terminal.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace wick {

// Takes one character off the front of UTF-8 text. If it is not valid, takes one byte and returns -1.
int32_t take_character(std::string_view& text);

// Control characters, backslashes and invalid UTF-8 become escapes such as \x1b, but for the characters in `kept`.
std::string escaped_except(std::string_view kept, std::string_view text);

// For lines of our own that may hold text from a file. What was escaped before stays as it is.
inline std::string printable(std::string_view lines) { return escaped_except("\\\n\t", lines); }

}  // namespace wick
