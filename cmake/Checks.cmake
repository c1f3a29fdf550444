# Options that change how wick_objects is compiled, for the sanitizers' sake. See docs/safety.md.
option(WICK_QUICK_SANITIZERS "Also run some tests with the layers that handle memory and files under ASan and UBSan" OFF)
option(WICK_THREAD_SANITIZER "Compile the code that threads share with ThreadSanitizer" OFF)
option(WICK_AVX2_ONLY "On x86-64, compile the vector kernels for AVX2 alone, in a third of the time" OFF)
option(WICK_LIGHT_LOOP_CHECKS "With Clang's ASan and UBSan, check only addresses and arithmetic in the formulas' loops" OFF)

get_target_property(sources wick_objects SOURCES)
set(kernels ${sources})
list(FILTER kernels INCLUDE REGEX "/src/cpu/[^/]*$")

if(WICK_AVX2_ONLY AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_property(SOURCE ${kernels} APPEND PROPERTY COMPILE_OPTIONS -march=haswell -maes -mtune=generic -DHWY_COMPILE_ONLY_STATIC
                                                                 -Wno-unused-function)
endif()

# With every check, the loops of the formulas would take Clang many times as long as all the rest.
if(WICK_LIGHT_LOOP_CHECKS AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  set(loops ${kernels})
  list(FILTER loops INCLUDE REGEX "/generated/src/cpu/|/sampling.cpp$")
  set_property(SOURCE ${loops} APPEND PROPERTY COMPILE_OPTIONS -g0 -fno-sanitize-address-use-after-scope
               -fno-sanitize=null,alignment,object-size,pointer-overflow,bool,enum,nonnull-attribute
               -mllvm -asan-instrumentation-with-call-threshold=0)
endif()

if(WICK_THREAD_SANITIZER)
  # Whatever locks, counts references or starts threads. Ops and kernels share only what these hand them.
  set(shared base/ core/ iter/loop_plan autograd/[a-z]*.cpp io/extent io/source graph/executable graph/op_kernel graph/program
             graph/script_module nn/data ops/library)
  list(JOIN shared "|" shared)
  list(FILTER sources INCLUDE REGEX "/src/(${shared})")
  list(FILTER sources EXCLUDE REGEX "/generated/")
  set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS -fsanitize=thread -O0 -g1)
  # These apply to the targets that follow.
  add_compile_options(-fsanitize=thread -g1)
  add_link_options(-fsanitize=thread)
endif()
