// A LibTorch program. It uses the mkldnn layout if the build has that, so wick must find oneDNN at run time.
#include <ATen/ATen.h>
#include <torch/torch.h>

#include <iostream>

int main() {
  const at::Tensor image = torch::ones({1, 16, 8, 8}), kernel = torch::ones({16, 16, 3, 3});
  const at::Tensor sums = torch::conv2d(at::hasMKLDNN() ? image.to_mkldnn() : image, kernel).to_dense();
  std::cout << sums.sizes() << '\n';
  return torch::equal(sums, torch::full({1, 16, 6, 6}, 144.0)) ? 0 : 1;
}
