// Loading LAPACK so that it keeps to itself.
#include "lapack/routine.h"

#include <dlfcn.h>

#include "base/shared_library.h"

namespace wick::lapack {
namespace {

#ifdef WICK_LAPACK_SONAME

// If the process already exports a BLAS, as one linked with LibTorch does, LAPACK must still call its own. The
// sanitizers forbid that kind of binding.
int binding_flags() {
  const bool has_blas = dlsym(RTLD_DEFAULT, "dgemm_") != nullptr;
  const bool is_sanitized = dlsym(RTLD_DEFAULT, "__sanitizer_print_stack_trace") != nullptr;
  return RTLD_NOW | RTLD_LOCAL | (has_blas && !is_sanitized ? RTLD_DEEPBIND : 0);
}

// OpenBLAS's threads would compete with wick's, and make results depend on their number.
void stop_threads(const SharedLibrary& library) {
  if (void* set_count = library.try_find("openblas_set_num_threads")) reinterpret_cast<void (*)(int)>(set_count)(1);
  if (void* shut_down = library.try_find("blas_thread_shutdown_")) reinterpret_cast<int (*)()>(shut_down)();
}

SharedLibrary load() {
  SharedLibrary library("LAPACK", WICK_LAPACK_SONAME, binding_flags());
  // The settings of a copy that others may share are not ours to change.
  if (std::string_view(WICK_LAPACK_SONAME).find("-wick") != std::string_view::npos) stop_threads(library);
  return library;
}

#else

SharedLibrary load() { WICK_THROW(NotImplementedError, "needs LAPACK, which this build of wick lacks"); }

#endif

void* find(char precision, const char* name) {
  static const SharedLibrary& library = *new SharedLibrary(load());
  return name == nullptr ? nullptr : library.find(str(precision, name, '_').c_str());
}

}  // namespace

Routine::Routine(const char* real_name, const char* complex_name)
    : symbols_{{find('s', real_name), find('d', real_name)}, {find('c', complex_name), find('z', complex_name)}} {}

}  // namespace wick::lapack
