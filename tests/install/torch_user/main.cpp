// A LibTorch program.
#include <ATen/ATen.h>
#include <torch/torch.h>

#include <iostream>

int main() {
  const at::Tensor doubled = torch::arange(4) * 2;
  std::cout << doubled << '\n';
  return doubled[3].item<int>() == 6 ? 0 : 1;
}
