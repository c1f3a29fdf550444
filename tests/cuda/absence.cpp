// What a program sees with no GPU, no driver, or a wick built without CUDA.
#include <c10/cuda/CUDAGuard.h>
#include <torch/torch.h>

#include "support/testing.h"

TEST(Absence, LoadsNothingUntilAsked) {
  EXPECT_EQ(torch::ones({2}).add(1)[0].item<float>(), 2);
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    for (const char* library : {"/libcuda", "/libnvrtc", "/libcublas", "/libcudnn"})
      EXPECT_EQ(line.find(library), std::string::npos) << line;
  }
}

TEST(Absence, IsReported) {
  EXPECT_FALSE(torch::cuda::is_available());
  EXPECT_FALSE(torch::cuda::cudnn_is_available());
  EXPECT_EQ(torch::cuda::device_count(), 0);
  EXPECT_EQ(torch::Device(torch::kCUDA, 0).str(), "cuda:0");
  EXPECT_TRUE(at::cuda::CUDAEvent().query());
  c10::cuda::CUDACachingAllocator::emptyCache();
  const at::OptionalDeviceGuard does_nothing(device_of(torch::ones({1})));
}

TEST(Absence, SaysWhatIsMissing) {
  const torch::Tensor x = torch::ones({2});
  EXPECT_REFUSED(x.cuda(), "to: CUDA is not available: ");
  EXPECT_REFUSED(torch::empty({0}, torch::kCUDA), "empty: CUDA is not available: ");
  EXPECT_REFUSED(x.pin_memory(), "CUDA is not available: ");
  EXPECT_REFUSED(torch::cuda::synchronize(), "CUDA is not available: ");
  EXPECT_REFUSED(c10::cuda::getCurrentCUDAStream(), "CUDA is not available: ");
  EXPECT_REFUSED(c10::cuda::CUDAGuard(0), "CUDA is not available: ");
  EXPECT_REFUSED(x.to(torch::kMPS), "no back end for the device mps");
}
