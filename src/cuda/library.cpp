// Opening NVIDIA's shared libraries.
#include "cuda/library.h"

#include <dlfcn.h>
#include <wick/base/error.h>

#include <cstdlib>

namespace wick::cuda {

namespace {

std::vector<std::string> toolkit_folders() {
  std::vector<std::string> folders;
  const char* const toolkits[] = {secure_getenv("CUDA_HOME"), secure_getenv("CUDA_PATH"), "/usr/local/cuda"};
  for (const char* toolkit : toolkits) {
    if (toolkit != nullptr) folders.insert(folders.end(), {str(toolkit, "/lib64"), str(toolkit, "/lib")});
  }
  return folders;
}

}  // namespace

Library::Library(const char* title, const std::string& soname)
    : SharedLibrary(title, soname, RTLD_LAZY, toolkit_folders()) {}

}  // namespace wick::cuda
