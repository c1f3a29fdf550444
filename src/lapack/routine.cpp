// Loading LAPACK so that it keeps to itself.
#include "lapack/routine.h"

#include <dlfcn.h>

#include <string>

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
void stop_threads(void* handle) {
  if (void* set_count = dlsym(handle, "openblas_set_num_threads")) reinterpret_cast<void (*)(int)>(set_count)(1);
  if (void* shut_down = dlsym(handle, "blas_thread_shutdown_")) reinterpret_cast<int (*)()>(shut_down)();
}

void* load() {
  void* handle = dlopen(WICK_LAPACK_SONAME, binding_flags());
  WICK_CHECK(handle != nullptr, "needs LAPACK, which cannot be loaded: ", dlerror());
  // The settings of a copy that others may share are not ours to change.
  if (std::string_view(WICK_LAPACK_SONAME).find("-wick") != std::string_view::npos) stop_threads(handle);
  return handle;
}

#else

void* load() { WICK_THROW(NotImplementedError, "needs LAPACK, which this build of wick lacks"); }

#endif

void* find(char precision, const char* name) {
  static void* const handle = load();
  const std::string full_name = str(precision, name, '_');
  void* symbol = dlsym(handle, full_name.c_str());
  WICK_CHECK(symbol != nullptr, "needs LAPACK's ", full_name, ", which the library that was loaded lacks");
  return symbol;
}

}  // namespace

Routine::Routine(const char* real_name, const char* complex_name)
    : symbols_{{find('s', real_name), find('d', real_name)}, {find('c', complex_name), find('z', complex_name)}} {}

}  // namespace wick::lapack
