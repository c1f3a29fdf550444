// Saving and loading from C++: LibTorch's functions and archives, and saves that fail or are killed.
#include <sys/resource.h>
#include <sys/wait.h>
#include <torch/torch.h>
#include <unistd.h>

#include <bit>
#include <csignal>
#include <filesystem>

#include "fuzz/containers.h"
#include "support/process.h"
#include "support/testing.h"

namespace wick {
namespace {

using serialize::InputArchive, serialize::OutputArchive;
using Tensors = std::map<std::string, Tensor>;

constexpr const char* kNames[] = {"a.pt", "a.safetensors", "a.npz", "a.npy", "a.safetensors.index.json"};

class Files : public ::testing::Test {
 protected:
  Files() { std::filesystem::create_directories(folder); }
  ~Files() override { std::filesystem::remove_all(folder); }

  int64_t file_count() const { return std::distance(std::filesystem::directory_iterator(folder), {}); }

  const std::filesystem::path folder = str(::testing::TempDir(), "wick é ", getpid());
};

TEST_F(Files, TensorsAndVectorsGoToPathsAndStreams) {
  const Tensor matrix = arange(6).view({2, 3}).t();
  torch::save(matrix, (folder / "m.pt").string());
  Tensor restored = zeros(1);
  const Tensor other_handle = restored;  // NOLINT(performance-unnecessary-copy-initialization)
  torch::load(restored, folder / "m.pt", kCPU);
  EXPECT_SAME(other_handle, matrix);
  EXPECT_SAME(load(folder / "m.pt").toTensor(), matrix);

  std::stringstream stream;
  torch::save(std::vector<Tensor>{matrix, Tensor(), ones(2)}, stream);
  std::vector<Tensor> list;
  torch::load(list, stream);
  ASSERT_EQ(list.size(), 3);
  EXPECT_FALSE(list[1].defined());
  EXPECT_SAME(list[2], ones(2));

  const std::vector<char> bytes = torch::pickle_save(Tensors{{"w", matrix}});
  EXPECT_SAME(torch::jit::pickle_load(bytes).toGenericDict().at("w").toTensor(), matrix);
  EXPECT_REFUSED(torch::load(list, bytes.data(), bytes.size()), "no tensor named '0'");
}

TEST_F(Files, NestedArchivesAreOneStateDict) {
  OutputArchive archive, layer, stateless;
  layer.write("weight", ones(2));
  layer.write("activation", stateless);
  archive.write("layer", layer);
  archive.write("with.dots", zeros(1));
  archive.write("epoch", 7);
  archive.save_to(folder / "a.pt");
  EXPECT_SAME(load_state_dict(folder / "a.pt").at("layer.weight"), ones(2));

  InputArchive input, nested, deeper;
  input.load_from(folder / "a.pt");
  EXPECT_EQ(input.keys(), (std::vector<std::string>{"layer", "with.dots", "epoch"}));
  IValue epoch;
  input.read("epoch", epoch);
  EXPECT_EQ(epoch.toInt(), 7);
  EXPECT_FALSE(input.try_read("absent", nested));
  ASSERT_TRUE(input.try_read("layer", nested));
  EXPECT_TRUE(nested.try_read("activation", deeper));
  Tensor weight;
  nested.read("weight", weight);
  EXPECT_SAME(weight, ones(2));
  EXPECT_REFUSED(nested.read("bias", weight), "a.pt", "'layer.bias'");
}

TEST_F(Files, EachFormatKeepsValuesInAnyLayoutAndLocale) {
  const test::CommaLocale commas;
  test::Dice dice(1);
  for (const char* name : kNames) {
    for (const ScalarType dtype : {kBool, kShort, kDouble, kComplexFloat}) {
      const Tensor want = dice.tensor({2, 1500}, dtype);
      save(Tensors{{"0", dice.scramble(want)}}, folder / name);
      EXPECT_SAME(load_state_dict(folder / name, {.mmap = dtype != kShort}).at("0"), want) << name;
    }
  }
}

TEST_F(Files, AKillOrAFullDiskLeavesTheOldFile) {
  const Tensors old_values = {{"0", ones(10)}}, new_values = {{"0", zeros(100'000)}};
  for (const char* name : kNames) {
    const std::filesystem::path path = folder / name;
    save(old_values, path);
    const int64_t count = file_count();
    EXPECT_EQ(test::in_child([&] {
                std::signal(SIGXFSZ, SIG_IGN);
                const rlimit room{200'000, 200'000};
                setrlimit(RLIMIT_FSIZE, &room);
                return static_cast<bool>(test::refuses([&] { save(new_values, path); }, {name, "File too large"}));
              }),
              0);
    EXPECT_EQ(file_count(), count);
    const int status =
        test::in_child([&] { return save(new_values, path, {.on_progress = [](auto) { raise(SIGKILL); }}), true; });
    EXPECT_TRUE(WIFSIGNALED(status));
    EXPECT_SAME(load_state_dict(path).at("0"), ones(10)) << name;
  }
}

TEST_F(Files, AValueThatContainsItselfIsRefused) {
  const GenericList list;
  list.push_back(list);
  for (const char* name : kNames) EXPECT_REFUSED(save(list, folder / name), name, "contains itself");
  list.clear();
}

// As LibTorch writes one: modules within modules, with each parameter named by the address that it had.
TEST(LibTorchArchives, AnOptimizerResumes) {
  using namespace fuzz::pickled;
  const auto module = [](const std::string& fields) {
    return global("__torch__", "Module") + ")\x81}(" + fields + "ub";
  };
  const auto real = [](double value) {
    return 'G' + fuzz::little_endian(__builtin_bswap64(std::bit_cast<uint64_t>(value)), 8);
  };
  const auto moment = [](const char* key) { return fuzz::pickled::tensor(storage("FloatStorage", key, 1), 1); };
  const std::string address = text("94592596238512"), one = call("torch._utils", "_rebuild_tensor_v2",
                                                                 storage("LongStorage", "2", 1) + integer(0) + "))");
  const std::string state =
      module(text("step") + integer(1) + text("exp_avg") + moment("0") + text("exp_avg_sq") + moment("1"));
  const std::string options =
      module(text("lr") + real(0.5) + text("betas") + tuple(real(0.25) + real(0.75)) + text("eps") + real(1e-8) +
             text("weight_decay") + real(0) + text("amsgrad") + "\x89");
  const std::string group = module(text("params/size") + one + text("params/0") + address + text("options") + options);
  const std::string root =
      module(text("pytorch_version") + text("1.5.0") + text("state") + module(address + state) + text("param_groups") +
             module(text("param_groups/size") + one + text("param_groups/0") + group));
  const std::string file =
      fuzz::zip_of({{"adam/data/0", fuzz::little_endian(std::bit_cast<uint32_t>(0.75F), 4)},
                    {"adam/data/1", fuzz::little_endian(std::bit_cast<uint32_t>(0.25F), 4)},
                    {"adam/data/2", fuzz::little_endian(1, 8)},
                    {"adam/data.pkl", "\x80\2" + root + '.'},
                    {"adam/code/__torch__.py", "class Module(Module):\n  pytorch_version : str\n"}});

  const Tensor parameter = zeros(1).requires_grad_();
  torch::optim::Adam optimizer(std::vector{parameter});
  torch::load(optimizer, file.data(), file.size());
  parameter.mutable_grad() = full(1, 3.0);
  optimizer.step();
  const double mean = (0.25 * 0.75 + 0.75 * 3) / (1 - 0.25 * 0.25),
               square = (0.75 * 0.25 + 0.25 * 9) / (1 - 0.75 * 0.75);
  EXPECT_NEAR(parameter.item<double>(), -0.5 * mean / std::sqrt(square), 1e-6);
}

TEST(Escaped, LeavesLettersAndHidesControls) {
  EXPECT_EQ(escaped("é名 \x1b[2J\n\\\xff\xc2\x9b"), R"(é名 \x1b[2J\x0a\\\xff\xc2\x9b)");
}

}  // namespace
}  // namespace wick
