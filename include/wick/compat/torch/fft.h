// The Fourier ops without their prefix.
#pragma once

#include <ATen/ATen.h>

namespace torch::fft {

#define WICK_TRANSFORM(name, usual_dims)                                                                             \
  inline Tensor name(const Tensor& self, std::optional<int64_t> n = std::nullopt, int64_t dim = -1,                  \
                     std::optional<std::string_view> norm = std::nullopt) {                                          \
    return wick::fft_##name(self, n, dim, norm);                                                                     \
  }                                                                                                                  \
  inline Tensor name##2(const Tensor& self, OptionalIntArrayRef s = std::nullopt, IntArrayRef dim = {-2, -1},        \
                        std::optional<std::string_view> norm = std::nullopt) {                                       \
    return wick::fft_##name##2(self, s, dim, norm);                                                                  \
  }                                                                                                                  \
  inline Tensor name##n(const Tensor& self, OptionalIntArrayRef s = std::nullopt,                                    \
                        OptionalIntArrayRef dim = usual_dims, std::optional<std::string_view> norm = std::nullopt) { \
    return wick::fft_##name##n(self, s, dim, norm);                                                                  \
  }
WICK_TRANSFORM(fft, std::nullopt)
WICK_TRANSFORM(ifft, std::nullopt)
WICK_TRANSFORM(rfft, std::nullopt)
WICK_TRANSFORM(irfft, std::nullopt)
// In LibTorch, unlike in Python, hfftn and ihfftn take the last two dimensions unless told otherwise.
WICK_TRANSFORM(hfft, IntArrayRef({-2, -1}))
WICK_TRANSFORM(ihfft, IntArrayRef({-2, -1}))
#undef WICK_TRANSFORM

inline Tensor fftfreq(int64_t n, double d, const TensorOptions& options = {}) { return fft_fftfreq(n, d, options); }
inline Tensor fftfreq(int64_t n, const TensorOptions& options = {}) { return fft_fftfreq(n, 1, options); }
inline Tensor rfftfreq(int64_t n, double d, const TensorOptions& options = {}) { return fft_rfftfreq(n, d, options); }
inline Tensor rfftfreq(int64_t n, const TensorOptions& options = {}) { return fft_rfftfreq(n, 1, options); }

inline Tensor fftshift(const Tensor& x, OptionalIntArrayRef dim = std::nullopt) { return fft_fftshift(x, dim); }
inline Tensor ifftshift(const Tensor& x, OptionalIntArrayRef dim = std::nullopt) { return fft_ifftshift(x, dim); }

}  // namespace torch::fft
