// Shared libraries that are opened on first use, so that a program which never needs one does not pay for it.
#pragma once

#include <string>
#include <vector>

namespace wick {

// Never closed.
class SharedLibrary {
 public:
  // Looks where the system's loader does, wick's own run path included, then in `folders`. `title` names the library
  // in errors, and `flags` are dlopen's.
  SharedLibrary(const char* title, const std::string& soname, int flags, const std::vector<std::string>& folders = {});

  bool is_open() const { return handle_ != nullptr; }
  const std::string& failure() const { return failure_; }
  // Null if the library or the function is missing.
  void* try_find(const char* function) const;
  // Throws an error that says which is.
  void* find(const char* function) const;

 private:
  const char* title_;
  void* handle_;
  std::string failure_;
};

}  // namespace wick
