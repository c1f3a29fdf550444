// Decodes a photo into a tensor.
#pragma once

#include <torch/torch.h>

#include <filesystem>

namespace resnet {

// A JPEG or PNG as uint8 RGB of shape [3, height, width]. Transparent parts become white, and a JPEG is turned upright
// as its EXIF data says.
torch::Tensor read_image(const std::filesystem::path& path);

}  // namespace resnet
