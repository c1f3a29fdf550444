// Opening NVIDIA's shared libraries.
#include "cuda/library.h"

#include <dlfcn.h>
#include <wick/base/error.h>

#include <cstdlib>

namespace wick::cuda {

Library::Library(const char* title, const std::string& soname)
    : title_(title), handle_(dlopen(soname.c_str(), RTLD_LAZY)) {
  if (is_open()) return;
  const char* reason = dlerror();
  failure_ = str("cannot load ", title, " (", reason != nullptr ? reason : soname.c_str(), ")");
  const char* const toolkits[] = {secure_getenv("CUDA_HOME"), secure_getenv("CUDA_PATH"), "/usr/local/cuda"};
  for (const char* toolkit : toolkits) {
    if (toolkit == nullptr) continue;
    for (const char* folder : {"/lib64/", "/lib/"}) {
      if (!is_open()) handle_ = dlopen(str(toolkit, folder, soname).c_str(), RTLD_LAZY);
    }
  }
}

void* Library::find(const char* function) const {
  WICK_CHECK(is_open(), failure_);
  void* address = dlsym(handle_, function);
  WICK_CHECK(address != nullptr, title_, " is too old: it lacks ", function);
  return address;
}

}  // namespace wick::cuda
