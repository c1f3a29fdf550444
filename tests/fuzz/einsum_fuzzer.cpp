// einsum's equations. The operands are made to suit the equation, and the result is held to plain loops.
#include <wick/wick.h>

#include <algorithm>
#include <map>

#include "fuzz/fuzzer.h"

namespace wick::fuzz {
namespace {

constexpr size_t kSettingBytes = 4;

// Digits stand for the dimensions under an ellipsis, and '9' is the last.
std::string labels_of(std::string_view subscripts, size_t ellipsis_dims) {
  std::string labels;
  for (size_t i = 0; i < subscripts.size(); ++i) {
    if (subscripts.substr(i, 3) == "...") {
      labels += std::string_view("789").substr(3 - ellipsis_dims);
      i += 2;
    } else if (subscripts[i] != ' ') {
      labels += subscripts[i];
    }
  }
  return labels;
}

std::string implied_output(std::string labels) {
  std::ranges::sort(labels);
  std::string output;
  for (const char label : labels) {
    if (label <= '9' ? !output.ends_with(label) : std::ranges::count(labels, label) == 1) output += label;
  }
  return output;
}

void compare_with_loops(const Tensor& result, const std::string& output, TensorList operands,
                        const std::vector<std::string>& labels) {
  std::map<char, int64_t> sizes;
  for (size_t i = 0; i < operands.size(); ++i) {
    for (int64_t d = 0; d < operands[i].dim(); ++d) {
      int64_t& size = sizes.try_emplace(labels[i][d], 1).first->second;
      if (operands[i].size(d) != 1) size = operands[i].size(d);
    }
  }
  double points = 1;
  for (const auto& [label, size] : sizes) points *= static_cast<double>(size);
  if (points > 64) return;
  std::vector<int64_t> result_sizes;
  for (const char label : output) result_sizes.push_back(sizes.at(label));
  const Tensor expected = zeros(result_sizes, kDouble);
  std::map<char, int64_t> indices;
  const auto element = [&](const Tensor& tensor, const std::string& own) -> double& {
    double* at = tensor.data_ptr<double>();
    for (int64_t d = 0; d < tensor.dim(); ++d) at += tensor.size(d) == 1 ? 0 : indices[own[d]] * tensor.stride(d);
    return *at;
  };
  for (int64_t point = 0; point < static_cast<int64_t>(points); ++point) {
    int64_t rest = point;
    for (const auto& [label, size] : sizes) indices[label] = std::exchange(rest, rest / size) % size;
    double product = 1;
    for (size_t i = 0; i < operands.size(); ++i) product *= element(operands[i], labels[i]);
    element(expected, output) += product;
  }
  if (result.sizes() != expected.sizes() || !allclose(result, expected)) fail("einsum differs from plain loops");
}

// The input is a few bytes that seed the choice of sizes, and then the equation.
void contract(std::string_view input) {
  if (input.size() < kSettingBytes) return;
  Choices choices(std::hash<std::string_view>()(input.substr(0, kSettingBytes)));
  const std::string_view equation = input.substr(kSettingBytes);
  const size_t arrow = std::min(equation.find("->"), equation.size());
  std::vector<Tensor> operands;
  std::vector<std::string> labels;
  std::string all_labels;
  std::map<char, int64_t> usual_sizes;
  size_t most_ellipsis_dims = 0;
  int64_t points = 1;
  for (size_t start = 0, end = 0; start <= arrow; start = end + 1) {
    end = std::min(equation.find(',', start), arrow);
    const std::string_view subscripts = equation.substr(start, end - start);
    const size_t ellipsis_dims = subscripts.find("...") != std::string_view::npos ? choices.below(4) : 0;
    most_ellipsis_dims = std::max(most_ellipsis_dims, ellipsis_dims);
    std::vector<int64_t> sizes;
    int64_t numel = 1;
    for (const char label : labels.emplace_back(labels_of(subscripts, ellipsis_dims))) {
      constexpr int64_t kSizes[] = {2, 3, 2, 3, 1, 2, 3, 1, 5, 0};
      const auto [usual, is_new] = usual_sizes.try_emplace(label, points < 256 ? choices.among(kSizes) : 1);
      if (is_new) points *= std::max<int64_t>(usual->second, 1);
      const int64_t size = choices.below(32) == 0 ? std::min(choices.among(kSizes), usual->second) : usual->second;
      numel *= sizes.emplace_back(numel < 1024 ? size : 1);
    }
    all_labels += labels.back();
    operands.push_back(linspace(0.5, 1.5, numel, kDouble).view(sizes));
  }
  std::vector<int64_t> path;
  const bool has_path = choices.below(4) == 0;
  for (size_t left = operands.size(); has_path && left > 1; --left) {
    const size_t first = choices.below(left);
    path.insert(path.end(),
                {static_cast<int64_t>(first), static_cast<int64_t>((first + 1 + choices.below(left)) % left)});
  }
  const Tensor result = has_path ? einsum(equation, operands, path) : einsum(equation, operands);
  const std::string output =
      arrow < equation.size() ? labels_of(equation.substr(arrow + 2), most_ellipsis_dims) : implied_output(all_labels);
  compare_with_loops(result, output, operands, labels);
}

bool suits(const std::string& input) try { return contract(input), true; } catch (const Error&) {
  return false;
}

std::vector<std::string> equations() {
  std::vector<std::string> seeds;
  for (const char* equation : {"ij,jk->ik", "ii", "ii->i", "bij, bjk -> bik", "...ij,...jk", "i,j", "a...b->b...", ",",
                               "ab,bc,cd,da->", "bn,anm,bm->ba", "Aa,aB,B...->...A", "iij,jkk->ki"}) {
    // Some settings give sizes that do not match.
    int setting = 1000;
    while (setting < 1100 && !suits(str(setting, equation))) ++setting;
    seeds.push_back(str(setting, equation));
  }
  return seeds;
}

const Registered kEinsum({.name = "einsum",
                          .seeds = equations,
                          .run = contract,
                          .words = {"->", "...", ",", "ij", ",ab"},
                          .max_bytes = 160});

}  // namespace
}  // namespace wick::fuzz
