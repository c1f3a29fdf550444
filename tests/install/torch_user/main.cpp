// A LibTorch program. With the argument 1 it uses the mkldnn layout, so wick must find oneDNN in the installed prefix.
#include <ATen/ATen.h>
#include <torch/torch.h>

#include <iostream>
#include <string>

int main(int argc, char** argv) {
  const bool use_mkldnn = argc > 1 && std::string(argv[1]) == "1";
  const at::Tensor image = torch::ones({1, 16, 8, 8}), kernel = torch::ones({16, 16, 3, 3});
  const at::Tensor sums = torch::conv2d(use_mkldnn ? image.to_mkldnn() : image, kernel).to_dense();
  std::cout << sums.sizes() << '\n';
  return torch::equal(sums, torch::full({1, 16, 6, 6}, 144.0)) ? 0 : 1;
}
