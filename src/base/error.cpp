// Building error messages.
#include <wick/base/error.h>

#include <locale>
#include <sstream>

namespace wick {

Error::Error(std::string cause) : message_(std::move(cause)) {}
Error::~Error() = default;

void Error::set_op(std::string_view name) {
  const std::string prefix = std::string(name) + ": ";
  message_.replace(0, cause_start_, prefix);
  cause_start_ = prefix.size();
}

std::string detail::join(std::initializer_list<Piece> pieces) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  for (const Piece& piece : pieces) piece.print(out, piece.value);
  return out.str();
}

}  // namespace wick
