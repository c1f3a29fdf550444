// ResNet with bottleneck blocks, over weights named as in Hugging Face's ResNetForImageClassification.
#pragma once

#include <torch/torch.h>

#include <map>
#include <stdexcept>
#include <string>
#include <utility>

namespace resnet {

class Model {
 public:
  Model(std::map<std::string, torch::Tensor> weights, torch::Device device) : weights_(std::move(weights)) {
    for (auto& [name, tensor] : weights_) tensor = tensor.to(device, torch::kFloat);
  }

  // Images of shape [batch, 3, height, width] to logits of shape [batch, classes].
  torch::Tensor forward(const torch::Tensor& images) const {
    torch::Tensor x = conv_norm(images, "resnet.embedder.embedder", 2).relu_();
    x = torch::max_pool2d(x, /*kernel_size=*/3, /*stride=*/2, /*padding=*/1);
    for (int stage = 0; stage < 4; ++stage) {
      for (int block = 0; has_conv(block_name(stage, block) + ".layer.0"); ++block) {
        const bool halves_size = stage > 0 && block == 0;
        x = bottleneck(x, block_name(stage, block), halves_size ? 2 : 1);
      }
    }
    x = torch::adaptive_avg_pool2d(x, {1, 1}).flatten(1);
    return torch::linear(x, weight("classifier.1.weight"), weight("classifier.1.bias"));
  }

 private:
  torch::Tensor bottleneck(const torch::Tensor& x, const std::string& name, int64_t stride) const {
    torch::Tensor y = conv_norm(x, name + ".layer.0", 1).relu_();
    y = conv_norm(y, name + ".layer.1", stride).relu_();
    y = conv_norm(y, name + ".layer.2", 1);
    y += has_conv(name + ".shortcut") ? conv_norm(x, name + ".shortcut", stride) : x;
    return y.relu_();
  }

  torch::Tensor conv_norm(const torch::Tensor& x, const std::string& name, int64_t stride) const {
    const torch::Tensor& kernel = weight(name + ".convolution.weight");
    const torch::Tensor y = torch::conv2d(x, kernel, /*bias=*/{}, stride, /*padding=*/kernel.size(-1) / 2);
    const std::string norm = name + ".normalization.";
    return torch::batch_norm(y, weight(norm + "weight"), weight(norm + "bias"), weight(norm + "running_mean"),
                             weight(norm + "running_var"), /*training=*/false, /*momentum=*/0.1, /*eps=*/1e-5,
                             /*cudnn_enabled=*/true);
  }

  static std::string block_name(int stage, int block) {
    return "resnet.encoder.stages." + std::to_string(stage) + ".layers." + std::to_string(block);
  }

  bool has_conv(const std::string& name) const { return weights_.contains(name + ".convolution.weight"); }

  const torch::Tensor& weight(const std::string& name) const {
    const auto found = weights_.find(name);
    if (found == weights_.end()) throw std::runtime_error("the weights are not a ResNet-50's: they lack " + name);
    return found->second;
  }

  std::map<std::string, torch::Tensor> weights_;
};

}  // namespace resnet
