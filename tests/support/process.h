// Changes to the process that a test runs in: a child of it, and another locale.
#pragma once

#include <functional>
#include <locale>

namespace wick::test {

// Runs the function in a forked child, and returns that child's wait status: 0 if it gave true. One that hangs is
// killed.
int in_child(const std::function<bool()>& succeeds);

// For a scope, both the C library and new streams write 1234.5 as "1.234,5", or with another mark between the digits.
class CommaLocale {
 public:
  explicit CommaLocale(char separator = '.');
  CommaLocale(const CommaLocale&) = delete;
  CommaLocale& operator=(const CommaLocale&) = delete;
  ~CommaLocale();

 private:
  std::locale previous_;
};

}  // namespace wick::test
