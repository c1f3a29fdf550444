// Reads the JSON files that come with the model's weights.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace resnet {

struct Config {
  std::vector<std::string> labels;  // By class index.
  int64_t size = 0;                 // The side of the square that the model sees.
  double crop_fraction = 1;         // How much of the photo's shorter side that square covers.
  std::vector<float> mean;          // Of each colour, on a scale of 0 to 1.
  std::vector<float> deviation;
};

Config read_config(const std::filesystem::path& folder);

}  // namespace resnet
