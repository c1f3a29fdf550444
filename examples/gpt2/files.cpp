// Reads the configuration, the vocabulary and the merges.
#include "files.h"

#include <nlohmann/json.hpp>
#include <stdexcept>

#include "../read_file.h"

namespace gpt2 {

using nlohmann::json;

Config read_config(const std::filesystem::path& folder) {
  return read_file(folder / "config.json", [](std::istream& file) {
    const json model = json::parse(file);
    if (model.value("activation_function", "gelu_new") != "gelu_new" || !model.value("scale_attn_weights", true) ||
        model.value("scale_attn_by_inverse_layer_idx", false)) {
      throw std::runtime_error("only GPT-2's own activation and scaling of attention are supported");
    }
    const Config config{model.at("n_layer"), model.at("n_head"), model.at("layer_norm_epsilon")};
    if (config.layers < 1 || config.heads < 1) throw std::runtime_error("n_layer and n_head must be positive");
    return config;
  });
}

Tokenizer read_tokenizer(const std::filesystem::path& folder) {
  const auto vocabulary = read_file(folder / "vocab.json", [](std::istream& file) {
    return json::parse(file).get<std::unordered_map<std::string, int64_t>>();
  });
  return read_file(folder / "merges.txt", [&](std::istream& file) {
    std::vector<std::pair<std::string, std::string>> merges;
    for (std::string line; std::getline(file, line);) {
      if (line.empty() || line.starts_with("#version")) continue;
      const size_t space = line.find(' ');
      if (space == std::string::npos) throw std::runtime_error("'" + line + "' is not two tokens");
      merges.emplace_back(line.substr(0, space), line.substr(space + 1));
    }
    return Tokenizer(vocabulary, merges);
  });
}

}  // namespace gpt2
