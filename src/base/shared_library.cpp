// Opening shared libraries.
#include "base/shared_library.h"

#include <dlfcn.h>
#include <wick/base/error.h>

namespace wick {

// Not dlopen: the sanitizers intercept that, and the loader then searches their run path instead of wick's.
SharedLibrary::SharedLibrary(const char* title, const std::string& soname, int flags,
                             const std::vector<std::string>& folders)
    : title_(title), handle_(dlmopen(LM_ID_BASE, soname.c_str(), flags)) {
  if (is_open()) return;
  const char* reason = dlerror();
  failure_ = str("cannot load ", title, " (", reason != nullptr ? reason : soname.c_str(), ")");
  for (const std::string& folder : folders) {
    if (!is_open()) handle_ = dlmopen(LM_ID_BASE, str(folder, '/', soname).c_str(), flags);
  }
}

void* SharedLibrary::try_find(const char* function) const { return is_open() ? dlsym(handle_, function) : nullptr; }

void* SharedLibrary::find(const char* function) const {
  WICK_CHECK(is_open(), failure_);
  void* address = try_find(function);
  WICK_CHECK(address != nullptr, title_, " lacks ", function, ": it is too old, or another build of it");
  return address;
}

}  // namespace wick
