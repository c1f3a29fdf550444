// LibTorch's inference API, on a small .pt2 file. tests/python/export_test.py covers what PyTorch really exports.
#include <torch/script.h>

#include <sstream>

#include "graph/small_archive.h"
#include "support/testing.h"

namespace wick::test {
namespace {

struct ScriptModule : testing::Test {
  Tensor output(size_t position, const Tensor& input) const {
    return module.forward({input}).toTuple()->elements()[position].toTensor();
  }

  const Tensor weight = wick::arange(4.0).view({2, 2}), x = wick::eye(2);
  std::istringstream file{small_archive(weight)};
  torch::jit::ExtraFilesMap extras{{"labels.txt", ""}, {"absent", "as it was"}};
  torch::jit::script::Module module = torch::jit::load(file, torch::kCPU, extras);
};

TEST_F(ScriptModule, EveryWayToCallItAgrees) {
  module.eval();
  module = torch::jit::optimize_for_inference(module);
  const Program program = module.program();
  float calls = 0;
  for (const torch::jit::IValue& result :
       {module.forward({x}), module({x}), module.forward({}, {{"x", x}}), module.run_method("forward", x),
        module.get_method("forward")({x}), program(x), program.call(program.sample_inputs())}) {
    EXPECT_SAME(result.toTupleRef().elements()[0].toTensor(), weight.t());
    EXPECT_EQ(result.toTupleRef().elements()[1].toTensor().item<float>(), ++calls);
  }
  EXPECT_EQ(extras, (torch::jit::ExtraFilesMap{{"labels.txt", "cat dog"}, {"absent", "as it was"}}));
  EXPECT_EQ(program.info().signature, "(x: Float[2, 2]) -> (Float[2, 2], Float[])");
}

TEST_F(ScriptModule, WrittenParametersArePackedAnew) {
  const torch::jit::Module before = module.clone();
  const auto [name, parameter] = module.named_parameters().at(0);
  EXPECT_EQ(name, "layer.weight");
  EXPECT_SAME(output(0, x), weight.t());
  parameter.mul_(2);
  EXPECT_SAME(output(0, x), 2 * weight.t());
  for (const Tensor& each : module.parameters()) each.data().mul_(2);
  EXPECT_SAME(output(0, x), 4 * weight.t());
  module.setattr(name, x);
  EXPECT_SAME(output(0, x), x);
  EXPECT_EQ(module.attr("calls").toTensor().item<float>(), 4);
  module = before;
  EXPECT_SAME(output(0, x), weight.t());
  EXPECT_EQ(module.buffers().at(0).item<float>(), 1);
}

TEST_F(ScriptModule, ToChangesEveryCopyAndKeepsItsBuffers) {
  output(0, x);
  torch::jit::freeze(module).to(torch::kDouble);
  EXPECT_SAME(output(0, x.to(kDouble)), weight.t().to(kDouble));
  const Tensor parameter = module.parameters().at(0);
  module.to(torch::kCPU, torch::kHalf);
  EXPECT_SAME(parameter, weight.to(kHalf));
  EXPECT_EQ(output(1, x.to(kHalf)).item<float>(), 3);
}

TEST_F(ScriptModule, ThreadsTakeTurnsAtItsBuffer) {
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (int i = 0; i < 200; ++i) output(0, x);
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(output(1, x).item<float>(), 801);
}

TEST_F(ScriptModule, MisuseIsRefusedAndChangesNothing) {
  EXPECT_REFUSED(torch::jit::Module().forward({x}), "the module is empty");
  EXPECT_REFUSED(module.forward({x, x}), "got 2 positional arguments", "(x: Float[2, 2])");
  EXPECT_REFUSED(module.forward({Tensor()}), "'x' must be Float[2, 2], got an undefined tensor");
  EXPECT_REFUSED(module.run_method("encode", x), "no method 'encode'");
  EXPECT_REFUSED(module.attr("names"), "no attribute 'names'");
  EXPECT_REFUSED(module.train(), "the mode that it was exported in");
  EXPECT_REFUSED(module.to(kInt), "floating-point dtype");
  EXPECT_REFUSED(torch::jit::load("/absent/model.pt2"), "/absent/model.pt2", "No such file");
  EXPECT_EQ(output(1, x).item<float>(), 1);
}

}  // namespace
}  // namespace wick::test
