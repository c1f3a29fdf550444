// NVIDIA's shared libraries, opened on first use, so that one build runs with or without them.
#pragma once

#include "base/shared_library.h"

namespace wick::cuda {

class Library : public SharedLibrary {
 public:
  // Also looks in the CUDA toolkit.
  Library(const char* title, const std::string& soname);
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
