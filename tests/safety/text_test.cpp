// Numbers in a locale with decimal commas, and names that would take over a terminal.
#include <torch/torch.h>

#include <cstdio>
#include <sstream>

#include "graph/sketch.h"
#include "support/process.h"

namespace wick::test {
namespace {

std::vector<std::string> texts() {
  const Tensor numbers = tensor({1234.5, 0.25}), wide = zeros({1, 1200});
  std::vector<std::string> all;
  for (const Tensor& tensor : {numbers, numbers[0], wide}) {
    std::ostringstream stream;
    stream << tensor;
    all.push_back(stream.str());
  }
  for (const FileFormat format : {FileFormat::pt, FileFormat::safetensors, FileFormat::npy, FileFormat::npz}) {
    std::ostringstream stream;
    save(std::map<std::string, Tensor>{{"0", wide}}, stream, {.format = format});
    all.push_back(stream.str());
    all.push_back(str(named_leaves(load_bytes(stream.str())).at(0).second.toTensor().sizes()));
  }
  Sketch s;
  s.give(s("mul.Scalar", {s.input({1200}), 1234.5}));
  all.push_back(s.graph.text());
  return all;
}

TEST(Locale, ChangesNoTextAndNoFile) {
  const std::vector<std::string> usual = texts();
  const CommaLocale commas;
  std::ostringstream stream;
  stream << 1234.5;
  char printed[16];
  std::snprintf(printed, sizeof printed, "%.1f", 0.5);
  ASSERT_EQ(stream.str() + ' ' + printed, "1.234,5 0,5");

  EXPECT_EQ(texts(), usual);
  EXPECT_REFUSED(zeros(1200).view({7000}), "[7000]", "1200");
  EXPECT_REFUSED(zeros(2).bernoulli_(1234.5), "1234.5");
}

TEST(Names, ReachNoErrorUnescaped) {
  const std::string name = "é\x1b[2J\n\xff";
  EXPECT_REFUSED(torch::nn::Linear(1, 1)->load_state_dict(std::map<std::string, Tensor>{{name, ones(1)}}),
                 R"('é\x1b[2J\x0a\xff' is not in)");
  // Whoever builds a message, it can do no more than start a line.
  EXPECT_STREQ(Error(name + R"( \x0a)").what(), "é\\x1b[2J\n\\xff \\x0a");
}

}  // namespace
}  // namespace wick::test
