// Sharing between threads, forks while they work, and the end of a thread or of the process.
#include <torch/script.h>
#include <torch/torch.h>

#include <sstream>
#include <thread>

#include "graph/sketch.h"
#include "graph/small_archive.h"
#include "support/process.h"

namespace wick::test {
namespace {

// Uses all that a thread keeps for itself: free lists, the buffers of products and convolutions, and Fourier tables.
bool computes() {
  const Tensor square = ones({96, 96});
  return square.mm(square)[95][95].item<int>() == 96 &&
         conv2d(ones({1, 8, 12, 12}), ones({16, 8, 3, 3})).round().max().item<int>() == 72 &&
         real(fft_fft(ones(60)))[0].item<int>() == 60;
}

// Each function takes some of wick's locks, and tells whether its result was right.
class Shared {
 public:
  Shared() {
    weight_.register_hook([](const Tensor& gradient) { return gradient; });
    Library("safety", DispatchKey::CPU,
            [](Library& library) { library.impl("twice", [](const Tensor& x) { return x * 2; }); });
  }

  std::vector<std::function<bool()>> uses() {
    return {[] { return empty(1 << 16).numel() == 1 << 16; },
            [] { return rand(20'000).max().item<float>() < 1; },
            [] { return manual_seed(1), default_generator(kCPU).get_state().defined(); },
            [this] { return (weight_ * 2).sum().backward(), true; },
            [this] { return autodiff::grad({shared_graph_}, {weight_}, {}, true)[0][0].item<int>() == 3; },
            [this] { return program_.run(IValue(input_))[0].toTensor().equal(input_.softmax(0).softmax(1)); },
            [this] {
              return module_.forward({eye(2)}).toTupleRef().elements()[0].toTensor().equal(ones({2, 2}));
            },
            [this] { return pickle_load(file_).toTensor().equal(weight_); },
            [] { return OperatorHandle("safety::twice").call({ones(1)})[0].toTensor().item<int>() == 2; },
            computes};
  }

  const Tensor& weight() const { return weight_; }

 private:
  static graph::Executable two_softmaxes() {
    Sketch s;
    s.give(s("softmax.int", {s("softmax.int", {s.input({64, 64}), 0}), 1}));
    return graph::Executable(std::move(s.graph));
  }

  const Tensor weight_ = ones(80'000).requires_grad_(), shared_graph_ = (weight_ * 3).sum(), input_ = rand({64, 64});
  const std::vector<char> file_ = pickle_save(weight_);
  const graph::Executable program_ = two_softmaxes();
  std::istringstream archive_{small_archive(ones({2, 2}))};
  const torch::jit::Module module_ = torch::jit::load(archive_);
};

TEST(Threads, ShareTensorsGraphsProgramsAndGenerators) {
  constexpr int kThreads = 4, kRounds = 10;
  Shared shared;
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads) {
    thread = std::jthread([uses = shared.uses()] {
      for (size_t i = 0; i < kRounds * uses.size(); ++i) EXPECT_TRUE(uses[i % uses.size()]()) << i;
    });
  }
  threads.clear();
  EXPECT_TRUE(shared.weight().grad().equal(full_like(shared.weight(), 2 * kThreads * kRounds)));
}

TEST(Threads, AnyOfThemMayBeATensorsLastOwner) {
  for (int round = 0; round < 20; ++round) {
    std::vector<Tensor> tensors;
    for (const int64_t count : {1, 200, 2000, 20'000}) tensors.push_back(ones(count).requires_grad_() * 2);
    std::vector<std::jthread> threads(3);
    for (std::jthread& thread : threads) {
      thread = std::jthread([tensors]() mutable {
        for (Tensor& tensor : tensors) EXPECT_EQ(std::exchange(tensor, Tensor())[-1].item<int>(), 2);
      });
    }
    tensors.clear();
  }
}

TEST(Threads, MayBeTheFirstToReadAViewWhoseBaseWasWritten) {
  const Tensor leaf = ones(4).requires_grad_(), base = leaf * 1, view = base.slice(0, 2);
  base.mul_(3);
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) thread = std::jthread([&] { view.sum().backward({}, true); });
  threads.clear();
  EXPECT_SAME(leaf.grad(), tensor({0.0, 0.0, 12.0, 12.0}));
}

TEST(Threads, ReadOneLargeFileTogether) {
  const Tensor values = arange(1 << 21);
  const std::vector<char> file = pickle_save(values);
  std::vector<std::jthread> threads(2);
  for (std::jthread& thread : threads)
    thread = std::jthread([&] { EXPECT_TRUE(pickle_load(file).toTensor().equal(values)); });
}

struct LastWords {
  ~LastWords() { action(); }
  std::function<void()> action = [] {};
};

TEST(Threads, MayComputeInTheDestructorsOfTheirThreadLocals) {
  bool was_right = false;
  std::thread([&] {
    thread_local LastWords made_first;
    made_first.action = [&was_right, kept = ones(3)] { was_right = computes() && kept.sum().item<int>() == 3; };
    EXPECT_TRUE(computes());
  }).join();
  EXPECT_TRUE(was_right);
}

// It is made before anything of wick's, so it goes after all of that. It fails the program, not a test.
LastWords at_exit;  // NOLINT(bugprone-throwing-static-initialization)

TEST(Exit, TensorsAndOpsOutliveMain) {
  EXPECT_TRUE(computes());
  at_exit.action = [leaf = ones(50'000).requires_grad_()] {
    (leaf * rand_like(leaf).fill_(2)).sum().backward();
    if (!computes() || leaf.grad()[0].item<int>() != 2) std::abort();
    std::thread([] {
      while (computes()) continue;
      std::abort();
    }).detach();
  };
}

TEST(Fork, TheChildMayUseWhatOtherThreadsWereUsing) {
  Shared shared;
  const auto uses = shared.uses();
  for (size_t i = 0; i < uses.size(); ++i) {
    std::atomic<bool> has_begun = false;
    const std::jthread busy([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) has_begun = uses[i]();
    });
    while (!has_begun) std::this_thread::yield();
    for (int attempt = 0; attempt < 8; ++attempt) ASSERT_EQ(in_child(uses[i]), 0) << i;
  }
}

TEST(Fork, ALoaderStartsWorkersOfItsOwnInTheChild) {
  auto loader = torch::data::make_data_loader(torch::data::datasets::TensorDataset(arange(100)),
                                              torch::data::DataLoaderOptions(1).workers(2));
  auto batch = loader->begin();
  const auto read_on = [&] {
    while (batch != loader->end()) ++batch;
  };
  EXPECT_EQ(in_child([&] {
              const bool is_refused = refuses(read_on, {"forked", "begin()"});
              int count = 0;
              for (batch = loader->begin(); batch != loader->end(); ++batch) ++count;
              return is_refused && count == 100;
            }),
            0);
  EXPECT_EQ(in_child([&] { return loader.reset(), true; }), 0);
  read_on();
}

}  // namespace
}  // namespace wick::test
