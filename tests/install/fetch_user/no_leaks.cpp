// Compiles only if wick's private flags and include folders stay out of a project that names no build type.
#if defined(NDEBUG) || defined(__OPTIMIZE__) || defined(__NO_MATH_ERRNO__) || defined(HWY_DISABLED_TARGETS)
#error "wick's flags reached the enclosing project"
#endif
#if __has_include("cpu/dispatch.h")
#error "wick's private headers reached the enclosing project"
#endif
