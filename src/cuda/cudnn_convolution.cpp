// Convolution by cuDNN. Descriptors and the choice of algorithm are kept for each shape.
#include "cuda/convolution.h"
#include "cuda/cudnn.h"

#if WICK_WITH_CUDNN

#include <wick/base/small_vector.h>

#include "base/recent_cache.h"
#include "cuda/memory.h"

namespace wick::cuda {
namespace {

constexpr size_t kCachedPlans = 1024;
constexpr size_t kMaxWorkspaceBytes = size_t{1} << 30;
constexpr int kMaxAlgorithms = 32;

using Ints = SmallVector<int, 5>;

struct Destroy {
  void operator()(cudnnTensorDescriptor_t descriptor) const {
    WICK_TRY_CUDNN(cudnnDestroyTensorDescriptor, descriptor);
  }
  void operator()(cudnnFilterDescriptor_t descriptor) const {
    WICK_TRY_CUDNN(cudnnDestroyFilterDescriptor, descriptor);
  }
  void operator()(cudnnConvolutionDescriptor_t descriptor) const {
    WICK_TRY_CUDNN(cudnnDestroyConvolutionDescriptor, descriptor);
  }
};
template <class Descriptor>
using Owned = std::unique_ptr<std::remove_pointer_t<Descriptor>, Destroy>;

// One field of each axis. cuDNN takes two spatial dimensions or three, and is faster with two.
Ints along_axes(Ints front, const Window& window, int64_t Axis::*field) {
  const bool is_flat = window.depth().is_identity() && window.depth().input == 1;
  for (int d = is_flat ? 1 : 0; d < kAxes; ++d) front.push_back(static_cast<int>(window.axes[d].*field));
  return front;
}

Owned<cudnnTensorDescriptor_t> describe_images(const Convolution& c, int64_t channels, int64_t Axis::*side) {
  const Ints sizes = along_axes({static_cast<int>(c.batch), static_cast<int>(channels)}, c.window, side);
  Ints strides(sizes.size(), 1);
  int stride = c.channels_last ? sizes[1] : 1;
  for (size_t d = sizes.size() - 1; d >= 2; stride *= sizes[d--]) strides[d] = stride;
  strides[1] = c.channels_last ? 1 : stride;
  strides[0] = c.channels_last ? stride : stride * sizes[1];

  cudnnTensorDescriptor_t made = nullptr;
  WICK_CUDNN(cudnnCreateTensorDescriptor, &made);
  Owned<cudnnTensorDescriptor_t> descriptor(made);
  WICK_CUDNN(cudnnSetTensorNdDescriptor, made, cudnn_dtype(c.dtype), static_cast<int>(sizes.size()), sizes.data(),
             strides.data());
  return descriptor;
}

Owned<cudnnFilterDescriptor_t> describe_weight(const Convolution& c) {
  const int64_t filters = c.transposed ? c.input_channels() : c.output_channels(),
                depth = c.transposed ? c.group_outputs : c.group_inputs;
  const Ints sizes = along_axes({static_cast<int>(filters), static_cast<int>(depth)}, c.window, &Axis::kernel);
  cudnnFilterDescriptor_t made = nullptr;
  WICK_CUDNN(cudnnCreateFilterDescriptor, &made);
  Owned<cudnnFilterDescriptor_t> descriptor(made);
  WICK_CUDNN(cudnnSetFilterNdDescriptor, made, cudnn_dtype(c.dtype),
             c.channels_last ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW, static_cast<int>(sizes.size()), sizes.data());
  return descriptor;
}

Owned<cudnnConvolutionDescriptor_t> describe_window(const Convolution& c, bool allows_tf32) {
  const Ints padding = along_axes({}, c.window, &Axis::padding), strides = along_axes({}, c.window, &Axis::stride),
             dilations = along_axes({}, c.window, &Axis::dilation);
  cudnnConvolutionDescriptor_t made = nullptr;
  WICK_CUDNN(cudnnCreateConvolutionDescriptor, &made);
  Owned<cudnnConvolutionDescriptor_t> descriptor(made);
  WICK_CUDNN(cudnnSetConvolutionNdDescriptor, made, static_cast<int>(padding.size()), padding.data(), strides.data(),
             dilations.data(), CUDNN_CROSS_CORRELATION, cudnn_dtype(toOpMathType(c.dtype)));
  WICK_CUDNN(cudnnSetConvolutionGroupCount, made, static_cast<int>(c.groups));
  // The default lets float be rounded to TF32.
  const cudnnMathType_t math = isReducedFloatingType(c.dtype)      ? CUDNN_TENSOR_OP_MATH
                               : c.dtype == kFloat && !allows_tf32 ? CUDNN_FMA_MATH
                                                                   : CUDNN_DEFAULT_MATH;
  WICK_CUDNN(cudnnSetConvolutionMathType, made, math);
  return descriptor;
}

// A transposed convolution is the gradient of another with respect to its input.
class Plan {
 public:
  Plan(const Convolution& c, bool allows_tf32)
      : input_(describe_images(c, c.input_channels(), c.transposed ? &Axis::output : &Axis::input)),
        output_(describe_images(c, c.output_channels(), c.transposed ? &Axis::input : &Axis::output)),
        weight_(describe_weight(c)),
        window_(describe_window(c, allows_tf32)) {}

  // Only algorithms that sum each output's own products: FFT and Winograd would spread a NaN over a whole tile.
  bool choose_forward(cudnnHandle_t handle) {
    cudnnConvolutionFwdAlgoPerf_t ranked[kMaxAlgorithms];
    int count = 0;
    if (WICK_TRY_CUDNN(cudnnGetConvolutionForwardAlgorithm_v7, handle, input_.get(), weight_.get(), window_.get(),
                       output_.get(), kMaxAlgorithms, &count, ranked) != CUDNN_STATUS_SUCCESS) {
      return false;
    }
    return std::any_of(ranked, ranked + count, [&](const cudnnConvolutionFwdAlgoPerf_t& each) {
      forward_ = each.algo;
      return each.status == CUDNN_STATUS_SUCCESS && forward_ <= CUDNN_CONVOLUTION_FWD_ALGO_DIRECT &&
             fits(WICK_TRY_CUDNN(cudnnGetConvolutionForwardWorkspaceSize, handle, input_.get(), weight_.get(),
                                 window_.get(), output_.get(), forward_, &workspace_bytes_));
    });
  }

  // Of the two such algorithms, the other adds atomically, in no fixed order.
  bool choose_transposed(cudnnHandle_t handle) {
    return fits(WICK_TRY_CUDNN(cudnnGetConvolutionBackwardDataWorkspaceSize, handle, weight_.get(), input_.get(),
                               window_.get(), output_.get(), CUDNN_CONVOLUTION_BWD_DATA_ALGO_1, &workspace_bytes_));
  }

  cudnnStatus_t run(Device device, cudnnHandle_t handle, const Convolution& c) const {
    static constexpr float kFloats[] = {1, 0};
    static constexpr double kDoubles[] = {1, 0};
    const auto constant = [&](int i) -> const void* {
      return c.dtype == kDouble ? static_cast<const void*>(&kDoubles[i]) : &kFloats[i];
    };
    const void *one = constant(0), *zero = constant(1);
    const DeviceScratch<std::byte> workspace(device, static_cast<int64_t>(workspace_bytes_));
    if (c.transposed) {
      return WICK_TRY_CUDNN(cudnnConvolutionBackwardData, handle, one, weight_.get(), c.weight, input_.get(), c.input,
                            window_.get(), CUDNN_CONVOLUTION_BWD_DATA_ALGO_1, workspace.data(), workspace_bytes_, zero,
                            output_.get(), c.output);
    }
    return WICK_TRY_CUDNN(cudnnConvolutionForward, handle, one, input_.get(), c.input, weight_.get(), c.weight,
                          window_.get(), forward_, workspace.data(), workspace_bytes_, zero, output_.get(), c.output);
  }

 private:
  bool fits(cudnnStatus_t status) const {
    return status == CUDNN_STATUS_SUCCESS && workspace_bytes_ <= kMaxWorkspaceBytes;
  }

  Owned<cudnnTensorDescriptor_t> input_, output_;
  Owned<cudnnFilterDescriptor_t> weight_;
  Owned<cudnnConvolutionDescriptor_t> window_;
  cudnnConvolutionFwdAlgo_t forward_ = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM;
  size_t workspace_bytes_ = 0;
};

}  // namespace

bool convolve_by_cudnn(Device device, const Convolution& c, bool allows_tf32) {
  const auto addresses = reinterpret_cast<uintptr_t>(c.input) | reinterpret_cast<uintptr_t>(c.weight);
  if (addresses % 16 != 0 || !cudnn().is_open()) return false;
  const CudnnHandle handle(device);
  static auto& cache = *new RecentCache<std::tuple<Convolution::Shape, bool, DeviceIndex>, Plan>(kCachedPlans);
  const auto plan = cache.find_or_make({c.shape(), allows_tf32, device.index()}, [&]() -> std::shared_ptr<const Plan> {
    auto made = std::make_shared<Plan>(c, allows_tf32);
    return (c.transposed ? made->choose_transposed(handle) : made->choose_forward(handle)) ? made : nullptr;
  });
  if (plan == nullptr) return false;
  const cudnnStatus_t status = plan->run(device, handle, c);
  if (is_unsupported(status)) return false;
  check(status, "cuDNN's convolution");
  return true;
}

}  // namespace wick::cuda

#else

bool wick::cuda::convolve_by_cudnn(Device, const Convolution&, bool) { return false; }

#endif
