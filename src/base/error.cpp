// Building error messages.
#include <wick/base/error.h>

#include <locale>
#include <sstream>

#include "base/text.h"

namespace wick {

// A cause may quote a file, and ends up on a terminal or in a Python string.
Error::Error(std::string cause) : message_(std::move(cause)) { message_ = printable(message_); }
Error::~Error() = default;

void Error::set_op(std::string_view name) {
  const std::string prefix = std::string(name) + ": ";
  message_.replace(0, cause_start_, prefix);
  cause_start_ = prefix.size();
}

std::string detail::join(std::initializer_list<Piece> pieces) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  out.exceptions(std::ios::badbit);  // Or a failed allocation would cut the text short without a word.
  for (const Piece& piece : pieces) piece.print(out, piece.value);
  return out.str();
}

}  // namespace wick
