// What this build and this machine offer, and the switches that hold for the whole process.
#pragma once

#include <wick/base/macros.h>

#include <atomic>
#include <string>
#include <string_view>

namespace wick {

// "AVX512", "AVX2" or "DEFAULT": the instruction set that the CPU kernels use.
WICK_API std::string get_cpu_capability();

class WICK_API Context {
 public:
  // Whether float products, and float convolutions, may round their inputs to TF32's 11 bits on a GPU.
  // Both are off until asked for, where LibTorch starts with the second on.
  bool allowTF32CuBLAS() const { return tf32_cublas_; }
  void setAllowTF32CuBLAS(bool allow) { tf32_cublas_ = allow; }
  bool allowTF32CuDNN() const { return tf32_cudnn_; }
  void setAllowTF32CuDNN(bool allow) { tf32_cudnn_ = allow; }
  // "highest" forbids TF32 in products; "high" and "medium" allow it.
  void setFloat32MatmulPrecision(std::string_view precision);

  // Whether attention may use cuDNN's fused kernels.
  bool userEnabledCuDNNSDP() const { return cudnn_attention_; }
  void setSDPUseCuDNN(bool enable) { cudnn_attention_ = enable; }

  // Hints that LibTorch programs give. They are remembered, and change nothing.
  bool benchmarkCuDNN() const { return benchmark_cudnn_; }
  void setBenchmarkCuDNN(bool enable) { benchmark_cudnn_ = enable; }
  bool deterministicCuDNN() const { return deterministic_cudnn_; }
  void setDeterministicCuDNN(bool enable) { deterministic_cudnn_ = enable; }
  bool userEnabledCuDNN() const { return cudnn_; }
  void setUserEnabledCuDNN(bool enable) { cudnn_ = enable; }
  bool userEnabledMkldnn() const { return mkldnn_; }
  void setUserEnabledMkldnn(bool enable) { mkldnn_ = enable; }

  // Whether the mkldnn layout can be used. Asking loads oneDNN.
  static bool hasMKLDNN();
  static constexpr bool hasMKL() { return false; }
  static constexpr bool hasOpenMP() { return false; }
  static constexpr bool hasMPS() { return false; }
  static constexpr bool hasXPU() { return false; }

 private:
  std::atomic<bool> tf32_cublas_ = false, tf32_cudnn_ = false, cudnn_attention_ = true;
  std::atomic<bool> benchmark_cudnn_ = false, deterministic_cudnn_ = false, cudnn_ = true, mkldnn_ = true;
};

WICK_API Context& globalContext();

inline bool hasMKLDNN() { return Context::hasMKLDNN(); }
constexpr bool hasMKL() { return Context::hasMKL(); }
constexpr bool hasOpenMP() { return Context::hasOpenMP(); }
constexpr bool hasMPS() { return Context::hasMPS(); }
constexpr bool hasXPU() { return Context::hasXPU(); }

}  // namespace wick
