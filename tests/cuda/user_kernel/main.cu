// Launches a kernel of its own on tensors, between ops, on a stream from the pool.
#include <ATen/cuda/CUDAContext.h>
#include <ATen/cuda/CUDAEvent.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/torch.h>

__global__ void scale_rows(torch::PackedTensorAccessor32<at::Half, 2, torch::RestrictPtrTraits> matrix,
                           const at::BFloat16* scales) {
  at::Half& element = matrix[blockIdx.x][threadIdx.x];
  element = element * static_cast<float>(scales[blockIdx.x]) + 1;
}

int main() {
  if (!torch::cuda::is_available()) return 77;
  const torch::Tensor start = torch::arange(24, torch::kHalf).view({6, 4}).t(),
                      scales = torch::arange(4, torch::kBFloat16);
  const c10::cuda::CUDAStream stream = c10::cuda::getStreamFromPool();
  const c10::cuda::CUDAStreamGuard guard(stream);
  const torch::Tensor x = start.cuda() * 2, on_gpu = scales.cuda();
  const at::cuda::OptionalCUDAGuard same_device(device_of(x));

  scale_rows<<<4, 6, 0, at::cuda::getCurrentCUDAStream()>>>(
      x.packed_accessor32<at::Half, 2, torch::RestrictPtrTraits>(), on_gpu.data_ptr<at::BFloat16>());
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  at::cuda::CUDAEvent done(cudaEventDisableTiming);
  done.record();
  AT_CUDA_CHECK(cudaEventSynchronize(done));

  TORCH_CHECK(at::cuda::getCurrentDeviceProperties()->multiProcessorCount > 0, "the runtime sees no device");
  TORCH_CHECK((x - 1).cpu().to(torch::kFloat).equal(start * 2 * scales.unsqueeze(1)), "wrong result: ", x);
}
