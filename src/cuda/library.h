// NVIDIA's shared libraries, opened on first use, so that one build runs with or without them.
#pragma once

#include <string>

namespace wick::cuda {

// Never closed.
class Library {
 public:
  // Looks where the system's loader does, then in the CUDA toolkit. `title` names the library in errors.
  Library(const char* title, const std::string& soname);

  bool is_open() const { return handle_ != nullptr; }
  const std::string& failure() const { return failure_; }
  // Throws an error that says what is missing, if the library or the function is.
  void* find(const char* function) const;

 private:
  const char* title_;
  void* handle_ = nullptr;
  std::string failure_;
};

}  // namespace wick::cuda

#define WICK_NAME_OF(symbol) #symbol

// A function that a vendor's header declares, from the Library that `library()` returns. It is looked up once, under
// the name that the header's macros give it.
#define WICK_IMPORTED(library, function)                                                                       \
  [] {                                                                                                         \
    static const auto found = reinterpret_cast<decltype(&::function)>(library().find(WICK_NAME_OF(function))); \
    return found;                                                                                              \
  }()
