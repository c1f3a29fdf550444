// wick's side of compare.py: prints one ResNet-50 input, its logits and the time of each forward pass, as JSON.
#include <torch/torch.h>
#include <wick/io/safetensors.h>

#include <chrono>
#include <filesystem>
#include <iostream>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "config.h"
#include "image.h"
#include "preprocess.h"
#include "resnet.h"

namespace {

std::vector<float> values(const torch::Tensor& tensor) {
  const torch::Tensor dense = tensor.cpu().contiguous();
  return {dense.data_ptr<float>(), dense.data_ptr<float>() + dense.numel()};
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 6) throw std::invalid_argument("usage: resnet_driver WEIGHTS IMAGE DEVICE THREADS PASSES");
  const std::filesystem::path folder = argv[1];
  const torch::Device device(argv[3]);
  torch::set_num_threads(std::stoi(argv[4]));
  const torch::Tensor input = resnet::preprocess(resnet::read_image(argv[2]), resnet::read_config(folder)).to(device);
  const resnet::Model model(wick::load_safetensors(folder / "model.safetensors"), device);

  nlohmann::json report{{"shape", input.sizes().vec()}, {"input", values(input)}};
  report["logits"] = values(model.forward(input));
  for (int passes = std::stoi(argv[5]); passes > 0; --passes) {
    const auto start = std::chrono::steady_clock::now();
    model.forward(input).cpu();
    const std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;
    report["milliseconds"].push_back(elapsed.count());
  }
  std::cout << report << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
