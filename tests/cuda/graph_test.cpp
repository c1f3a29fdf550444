// Graphs on a GPU: fused chains, and replay.
#include "cuda/support/cuda_testing.h"
#include "graph/sketch.h"
#include "support/process.h"

namespace wick::test {
namespace {

void draw_gated_layer(Sketch& s) {
  Value* y = s("linear", {s.input({4, 16}), s.weight({16, 16}), s.weight({16})});
  Value* gated = s("where.self", {s("gt.Scalar", {y, 0.25}), s("mul.Tensor", {y, s.weight({16})}), s("tanh", {y})});
  s.give(s("linear", {gated, s.weight({8, 16})}));
}

graph::Executable optimized(const std::function<void(Sketch&)>& draw, Device device) {
  Sketch s(device);
  draw(s);
  graph::optimize(s.graph);
  return graph::Executable(std::move(s.graph));
}

// Each result is checked only after all the calls, and after other work has had the chance to reuse memory.
int64_t replays_of(const std::function<void(Sketch&)>& draw, IntArrayRef rows_of_calls) {
  const graph::Executable on_host = optimized(draw, kCPU), on_device = optimized(draw, kCUDA);
  const int64_t before = is_emulated() ? replays() : 0;
  Dice dice(3);
  std::vector<std::pair<Tensor, Tensor>> results;
  for (const int64_t rows : rows_of_calls) {
    const Tensor x = dice.tensor({rows, 16}), bystander = x.cuda();
    results.emplace_back(on_device.run(IValue(x.cuda()))[0].toTensor(), on_host.run(IValue(x))[0].toTensor());
    results.emplace_back(bystander, x);
    cuda::empty_cache();
  }
  for (const auto& [got, wanted] : results) EXPECT_CLOSE(got.cpu(), wanted, 1e-4, 1e-4);
  return is_emulated() ? replays() - before : 0;
}

TEST(Graphs, AChainIsOneKernel) {
  const CommaLocale commas;  // Its source holds numbers.
  EXPECT_EQ(optimized_steps(draw_gated_layer, 1e-5, kCUDA), "linear Greater+Mul+Tanh+Where linear");
}

TEST(Graphs, SizesThatRecurAreReplayed) {
  EXPECT_EQ(replays_of(draw_gated_layer, {4, 4, 8, 4, 4, 8, 8, 4, 12}), is_emulated() ? 4 : 0);
}

TEST(Graphs, WhatNeedsTheHostIsNotReplayed) {
  const auto draw = [](Sketch& s) {
    Value* x = s.input({4, 16});
    s.give(s("mul.Scalar", {x, s("item", {s("select.int", {s("select.int", {x, 0, 0}), 0, 0})})}));
  };
  EXPECT_EQ(replays_of(draw, {4, 4, 4, 4}), 0);
}

}  // namespace
}  // namespace wick::test
