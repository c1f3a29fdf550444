// The choice of back end.
#pragma once

// Runs cpu::kernel(...) or cuda::kernel(device, ...). Never call it for a result with no elements.
#if WICK_WITH_CUDA
#define WICK_RUN(device, kernel, ...) \
  ((device).is_cpu() ? ::wick::cpu::kernel(__VA_ARGS__) : ::wick::cuda::kernel(device, __VA_ARGS__))
#else
#define WICK_RUN(device, kernel, ...) (static_cast<void>(device), ::wick::cpu::kernel(__VA_ARGS__))
#endif
