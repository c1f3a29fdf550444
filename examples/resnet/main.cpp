// Prints the five likeliest labels for a photo, according to ResNet-50.
#include <torch/torch.h>
#include <wick/io/safetensors.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <string>

#include "config.h"
#include "image.h"
#include "preprocess.h"
#include "resnet.h"

namespace {

void classify(const std::filesystem::path& photo, const std::filesystem::path& folder, torch::Device device) {
  const resnet::Config config = resnet::read_config(folder);
  const torch::Tensor input = resnet::preprocess(resnet::read_image(photo), config).to(device);
  const resnet::Model model(wick::load_safetensors(folder / "model.safetensors"), device);

  // The first pass also loads and compiles kernels. Copying the result to the CPU waits for a GPU to finish.
  model.forward(input).cpu();
  const auto start = std::chrono::steady_clock::now();
  const torch::Tensor logits = model.forward(input).cpu();
  const std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;

  const auto [probabilities, classes] = logits[0].softmax(0).topk(std::min<int64_t>(5, logits.size(1)));
  for (int64_t rank = 0; rank < classes.size(0); ++rank) {
    const std::string& label = config.labels.at(classes[rank].item<int64_t>());
    std::printf("%6.2f%%  %s\n", 100 * probabilities[rank].item<double>(), label.c_str());
  }
  const std::string place = device.is_cuda() ? "the GPU" : std::to_string(torch::get_num_threads()) + " threads";
  std::printf("forward pass: %.1f ms on %s, after one warm-up pass\n", elapsed.count(), place.c_str());
}

}  // namespace

int main(int argc, char** argv) try {
  std::string photo, folder, device = "cpu";
  CLI::App app("Prints the five likeliest labels for a photo, according to ResNet-50.");
  app.add_option("image", photo, "A JPEG or PNG")->required()->check(CLI::ExistingFile);
  app.add_option("--weights", folder, "A copy of microsoft/resnet-50")->required()->check(CLI::ExistingDirectory);
  app.add_option("--device", device, "Where the model runs")->check(CLI::IsMember({"cpu", "cuda"}));
  CLI11_PARSE(app, argc, argv);

  classify(photo, folder, torch::Device(device));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "resnet: %s\n", error.what());
  return 1;
}
