// Turns a photo into the model's input: resize, crop the centre, normalise.
#pragma once

#include <torch/torch.h>

#include <algorithm>

#include "config.h"

namespace resnet {

// The [kept, length] matrix that resizes a line of `length` pixels to `resized` and keeps the middle `kept` of them.
// The filter is Pillow's bicubic, which the model's own preprocessor uses: it widens when shrinking, against aliasing.
inline torch::Tensor resize_matrix(int64_t length, int64_t resized, int64_t kept) {
  const double scale = static_cast<double>(length) / static_cast<double>(resized);
  const int64_t first = (resized - kept) / 2;
  const torch::Tensor targets = (torch::arange(first, first + kept, torch::kDouble) + 0.5) * scale;
  const torch::Tensor sources = torch::arange(length, torch::kDouble) + 0.5;
  const torch::Tensor d = ((targets.unsqueeze(1) - sources).abs() / std::max(scale, 1.0)).clamp_max(2);
  const torch::Tensor weights = torch::where(d < 1, (1.5 * d - 2.5) * d * d + 1, ((2.5 - 0.5 * d) * d - 4) * d + 2);
  return (weights / weights.sum(1, /*keepdim=*/true)).to(torch::kFloat);
}

// uint8 of shape [3, height, width] to float of shape [1, 3, config.size, config.size].
inline torch::Tensor preprocess(const torch::Tensor& image, const Config& config) {
  const int64_t height = image.size(1), width = image.size(2), shorter = std::min(height, width);
  const auto resized_shorter = static_cast<int64_t>(static_cast<double>(config.size) / config.crop_fraction);
  const torch::Tensor rows = resize_matrix(height, height * resized_shorter / shorter, config.size);
  const torch::Tensor columns = resize_matrix(width, width * resized_shorter / shorter, config.size);

  // As in Pillow, each pass ends in whole values from 0 to 255.
  torch::Tensor x = image.contiguous().to(torch::kFloat);
  x = torch::matmul(x, columns.t()).round().clamp(0, 255);
  x = torch::matmul(rows, x).round().clamp(0, 255);

  const torch::Tensor mean = torch::tensor(config.mean).view({3, 1, 1});
  const torch::Tensor deviation = torch::tensor(config.deviation).view({3, 1, 1});
  return ((x / 255 - mean) / deviation).unsqueeze(0);
}

}  // namespace resnet
