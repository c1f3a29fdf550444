// Function attributes. NVRTC reads this header too, so it includes nothing.
#pragma once

#ifdef __CUDACC_RTC__
#define WICK_API
#else
#define WICK_API __attribute__((visibility("default")))
#endif

#ifdef __CUDACC__
#define WICK_HOST_DEVICE __host__ __device__
#else
#define WICK_HOST_DEVICE
#endif
