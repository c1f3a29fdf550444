// Reads the JSON files that come with the model's weights.
#include "config.h"

#include <nlohmann/json.hpp>
#include <stdexcept>

#include "../read_file.h"

namespace resnet {

using nlohmann::json;

Config read_config(const std::filesystem::path& folder) {
  Config config;
  read_file(folder / "config.json", [&](std::istream& file) {
    const json model = json::parse(file);
    const json& labels = model.at("id2label");
    for (size_t index = 0; index < labels.size(); ++index) config.labels.push_back(labels.at(std::to_string(index)));
  });
  read_file(folder / "preprocessor_config.json", [&](std::istream& file) {
    const json preprocessor = json::parse(file);
    const int bicubic = 3;  // Pillow's number for it.
    if (preprocessor.at("resample") != bicubic) throw std::runtime_error("only bicubic resampling is supported");
    const json& size = preprocessor.at("size");
    (size.is_object() ? size.at("shortest_edge") : size).get_to(config.size);
    preprocessor.at("crop_pct").get_to(config.crop_fraction);
    preprocessor.at("image_mean").get_to(config.mean);
    preprocessor.at("image_std").get_to(config.deviation);
    if (config.size < 1 || config.crop_fraction <= 0 || config.crop_fraction > 1)
      throw std::runtime_error("size must be positive, and crop_pct above 0 and at most 1");
  });
  return config;
}

}  // namespace resnet
