// Forking, and switching to the locale that the build has made.
#include "support/process.h"

#include <sys/wait.h>
#include <unistd.h>

#include <clocale>
#include <cstdlib>
#include <stdexcept>

namespace wick::test {
namespace {

struct Commas : std::numpunct<char> {
  explicit Commas(char mark) : separator(mark) {}
  char do_decimal_point() const override { return ','; }
  char do_thousands_sep() const override { return separator; }
  std::string do_grouping() const override { return "\3"; }

  char separator;
};

}  // namespace

int in_child(const std::function<bool()>& succeeds) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    try {
      _exit(succeeds() ? 0 : 1);
    } catch (...) {
      _exit(2);
    }
  }
  int status = -1;
  if (child > 0) waitpid(child, &status, 0);
  return status;
}

CommaLocale::CommaLocale(char separator) {
  setenv("LOCPATH", LOCALE_FOLDER, 1);
  const bool is_set = std::setlocale(LC_NUMERIC, "commas") != nullptr;
  unsetenv("LOCPATH");
  if (!is_set) throw std::runtime_error("localedef has made no locale in " LOCALE_FOLDER);
  previous_ = std::locale::global(std::locale(std::locale::classic(), new Commas(separator)));
}

// The previous one has a name, so it becomes the C library's too.
CommaLocale::~CommaLocale() { std::locale::global(previous_); }

}  // namespace wick::test
