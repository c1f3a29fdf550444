// Decoding and escaping text.
#include "base/text.h"

#include <algorithm>
#include <bit>

namespace wick {

int32_t take_character(std::string_view& text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const size_t length = std::countl_one(lead);
  int32_t c = lead & (0x7F >> length);
  bool is_valid = length != 1 && length <= std::min<size_t>(4, text.size());
  for (size_t i = 1; is_valid && i < length; ++i) {
    is_valid = (text[i] & 0xC0) == 0x80;
    c = c << 6 | (text[i] & 0x3F);
  }
  constexpr int32_t kSmallest[] = {0, 0, 0x80, 0x800, 0x10000};
  is_valid = is_valid && c >= kSmallest[length] && c <= 0x10FFFF && (c < 0xD800 || c > 0xDFFF);
  text.remove_prefix(is_valid && length > 0 ? length : 1);
  return is_valid ? c : -1;
}

std::string escaped_except(std::string_view kept, std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::string_view before = text;
    const int32_t c = take_character(text);
    const std::string_view bytes = before.substr(0, before.size() - text.size());
    const bool reorders_text = (c >= 0x2028 && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
    if (kept.find(bytes) != std::string_view::npos) {
      result += bytes;
    } else if (c == '\\') {
      result += "\\\\";
    } else if (c < ' ' || (c >= 0x7F && c < 0xA0) || reorders_text) {
      constexpr char kDigits[] = "0123456789abcdef";
      for (const uint8_t byte : bytes) result += {'\\', 'x', kDigits[byte >> 4], kDigits[byte & 15]};
    } else {
      result += bytes;
    }
  }
  return result;
}

}  // namespace wick
