// The exceptions that wick throws, and the checks that throw them.
#pragma once

#include <wick/base/macros.h>

#include <exception>
#include <initializer_list>
#include <ostream>
#include <string>
#include <string_view>

namespace wick {

// The message reads "op: cause". Each op puts its name on an error that passes through it, so the name left is that
// of the op which the user called, and checks state only the cause.
class WICK_API Error : public std::exception {
 public:
  explicit Error(std::string cause);
  ~Error() override;

  const char* what() const noexcept override { return message_.c_str(); }
  const char* what_without_backtrace() const noexcept { return what(); }
  const std::string& msg() const { return message_; }

  void set_op(std::string_view name);

 private:
  std::string message_;
  size_t cause_start_ = 0;
};

class WICK_API IndexError : public Error {
  using Error::Error;
};
class WICK_API ValueError : public Error {
  using Error::Error;
};
class WICK_API TypeError : public Error {
  using Error::Error;
};
class WICK_API NotImplementedError : public Error {
  using Error::Error;
};
class WICK_API OutOfMemoryError : public Error {
  using Error::Error;
};

namespace detail {

// A printable value with its type erased, which keeps the code of a check small.
struct Piece {
  template <class T>
  Piece(const T& printable)
      : value(&printable), print([](std::ostream& out, const void* p) { out << *static_cast<const T*>(p); }) {}
  Piece(const char* text)
      : value(text), print([](std::ostream& out, const void* p) { out << static_cast<const char*>(p); }) {}

  const void* value;
  void (*print)(std::ostream&, const void*);
};

WICK_API std::string join(std::initializer_list<Piece> pieces);

template <class E>
[[noreturn, gnu::cold, gnu::noinline]] void throw_joined(std::initializer_list<Piece> pieces) {
  throw E(join(pieces));
}

}  // namespace detail

// The values as `<<` prints them, one after another.
template <class... Values>
std::string str(const Values&... values) {
  return detail::join({detail::Piece(values)...});
}

}  // namespace wick

#define WICK_THROW(ErrorType, ...) ::wick::detail::throw_joined<::wick::ErrorType>({__VA_ARGS__})

#define WICK_CHECK_WITH(ErrorType, condition, ...) \
  (__builtin_expect(static_cast<bool>(condition), 1) ? void() : WICK_THROW(ErrorType, __VA_ARGS__))

#define WICK_CHECK(condition, ...) WICK_CHECK_WITH(Error, condition, __VA_ARGS__)
#define WICK_CHECK_INDEX(condition, ...) WICK_CHECK_WITH(IndexError, condition, __VA_ARGS__)
