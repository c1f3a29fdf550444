// Running out of memory, of disk and of life, at every point where that can happen.
#include <dlfcn.h>
#include <malloc.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <torch/torch.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "graph/small_archive.h"
#include "support/process.h"
#include "support/testing.h"

namespace {

enum class Failure : uint8_t { once, from_then_on, kill };

constexpr int64_t kNever = INT64_MAX;
constinit std::atomic<int64_t> allocations_left = kNever;
constinit std::atomic<Failure> failure = Failure::once;
constinit thread_local int64_t live_arrays = 0;

// wick asks twice for aligned memory before it gives up.
bool allocation_fails(int64_t tries) {
  const int64_t left = allocations_left.fetch_sub(1, std::memory_order_relaxed);
  if (left > 0) return false;
  if (failure == Failure::kill) raise(SIGKILL);
  return left > -tries || failure == Failure::from_then_on;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
void* operator new(size_t nbytes) {
  void* block = allocation_fails(1) ? nullptr : std::malloc(nbytes);
  return block != nullptr ? block : throw std::bad_alloc();
}
void* operator new(size_t nbytes, const std::nothrow_t&) noexcept {
  return allocation_fails(1) ? nullptr : std::malloc(nbytes);
}
void* operator new[](size_t nbytes) {
  void* block = operator new(nbytes);
  ++live_arrays;
  return block;
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t) noexcept { std::free(block); }
void operator delete[](void* block) noexcept {
  live_arrays -= block != nullptr ? 1 : 0;
  std::free(block);
}
void operator delete[](void* block, size_t) noexcept { operator delete[](block); }

extern "C" void* aligned_alloc(size_t alignment, size_t nbytes) noexcept {
  return allocation_fails(2) ? nullptr : memalign(alignment, nbytes);
}
extern "C" int posix_memalign(void** block, size_t alignment, size_t nbytes) noexcept {
  return (*block = aligned_alloc(alignment, nbytes)) != nullptr ? 0 : ENOMEM;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace wick::test {
namespace {

using Action = std::function<void()>;
using Tensors = std::map<std::string, Tensor>;

// Equal for tensors that are alike in all that a user could see.
std::string fingerprint(TensorList tensors) {
  std::string text;
  for (const Tensor& tensor : tensors) {
    if (!tensor.defined()) continue;
    const Tensor packed = tensor.detach().contiguous();
    const std::string_view bytes(static_cast<const char*>(packed.data_ptr()), packed.nbytes());
    text +=
        str(tensor.toString(), tensor.sizes(), tensor.requires_grad(), '#', std::hash<std::string_view>()(bytes), ' ');
  }
  return text;
}

struct Scenario {
  Action start = [] {};
  Action act;
  std::function<std::string()> observe;
  const char* name_in_error = nullptr;  // Without one, the error may be the standard library's.
  bool may_fail_when_done = false;
};

// Whichever allocation fails, the action either has its whole effect, or says why not and has none.
void fail_each_allocation(const Scenario& scenario) {
  scenario.start();
  const std::string before = scenario.observe();
  scenario.act();
  const std::string after = scenario.observe();
  ASSERT_NE(before, after);
  for (const Failure kind : {Failure::once, Failure::from_then_on}) {
    int refusals = 0;
    for (int64_t count = 0, left = -1; left < 0; ++count) {
      SCOPED_TRACE(str("allocation ", count, kind == Failure::once ? "" : " and all after it"));
      scenario.start();
      host_cache::empty_cache();
      std::exception_ptr error;
      failure = kind;
      allocations_left = count;
      try {
        scenario.act();
      } catch (...) {
        error = std::current_exception();
      }
      left = allocations_left.exchange(kNever);
      const std::string seen = scenario.observe();
      if (error == nullptr || (scenario.may_fail_when_done && seen == after)) {
        ASSERT_EQ(seen, after);
        continue;
      }
      ++refusals;
      ASSERT_EQ(seen, before);
      try {
        std::rethrow_exception(error);
      } catch (const OutOfMemoryError& refusal) {
        ASSERT_TRUE(!scenario.name_in_error || refusal.msg().starts_with(scenario.name_in_error)) << refusal.what();
      } catch (const std::bad_alloc&) {
        ASSERT_TRUE(!scenario.name_in_error || kind == Failure::from_then_on);
      } catch (const std::exception& other) {
        FAIL() << other.what();
      }
    }
    EXPECT_GT(refusals, 0);
  }
}

TEST(FailedAllocation, AVectorThatCannotBeMadeFreesWhatItTook) {
  const DimVector model(1000, 7);
  for (const Action& make : {Action([] { EXPECT_EQ(DimVector(1000, 7).back(), 7); }),
                             Action([&] { EXPECT_EQ(DimVector(model).back(), 7); })}) {
    const int64_t before = live_arrays;
    failure = Failure::once;
    allocations_left = 1;
    EXPECT_THROW(make(), std::bad_alloc);
    allocations_left = kNever;
    EXPECT_EQ(live_arrays, before);
  }
}

TEST(FailedAllocation, AnOpChangesNothing) {
  const Tensor matrix = Dice(1).tensor({100, 100}), order = arange(99, -1, -1), image = matrix.view({1, 4, 50, 50});
  const std::vector<int64_t> many_sizes = {2, 3, 2,  3,
                                           2, 3, 100};  // The new elements are not set, so only the old are compared.
  Tensor x;
  const std::pair<const char*, Action> ops[] = {
      {"matmul",
       [&] {
         x = matmul(x.view({4, 25, 100}), matrix);
       }},
      {"conv2d",
       [&] {
         x = conv2d(image, x.view({100, 4, 5, 5}));
       }},
      {"einsum",
       [&] {
         x = einsum("ij,kj,kl->li", {x, matrix, matrix});
       }},
      {"cat",
       [&] {
         x = cat({x, matrix});
       }},
      {"sort", [&] { x = std::get<0>(x.sort(0)); }},
      {"fft_rfft", [&] { x = fft_rfft(x); }},
      {"add_", [&] { x.add_(x.t()); }},
      {"cumsum_", [&] { x.cumsum_(0); }},
      {"index_copy_", [&] { x.index_copy_(0, order, x); }},
      {"mm_out", [&] { mm_out(x, matrix, matrix); }},
      {"cat_out",
       [&] {
         cat_out(x, {matrix, matrix});
       }},
      {"exp_out",
       [&] {
         exp_out(x, matrix.expand({2, 100, 100}));
       }},
      {"resize_", [&] { x.resize_(many_sizes); }},
  };
  for (const auto& [name, op] : ops) {
    SCOPED_TRACE(name);
    fail_each_allocation({.start = [&] { x = matrix.clone(); },
                          .act = op,
                          .observe =
                              [&] {
                                return fingerprint({x.dim() < 7 ? x : x.flatten().slice(0, 0, 5000), matrix});
                              },
                          .name_in_error = ""});
  }
}

TEST(FailedAllocation, ABackwardPassThatKeptItsGraphMayBeTriedAgain) {
  const Tensor input = Dice(2).tensor({100, 100});
  Tensor leaf, loss;
  const Action forward = [&] {
    const Tensor hidden = layer_norm(input.mm(leaf), {100});
    hidden.slice(0, 50).relu_();
    loss = (hidden * leaf).softmax(1).square().sum();
  };
  const Action start = [&] { leaf = input.t().clone().requires_grad_(), loss.reset(); };
  fail_each_allocation({.start = start, .act = forward, .observe = [&] { return fingerprint({leaf, loss}); }});
  fail_each_allocation({.start = [&] { leaf.mutable_grad().reset(); },
                        .act = [&] { loss.backward({}, true); },
                        .observe = [&] { return fingerprint(leaf.grad()); }});
}

TEST(FailedAllocation, TextIsNeverCutShort) {
  const Tensor values = arange(30);
  std::string text;
  fail_each_allocation(
      {.start = [&] { text.clear(); }, .act = [&] { text = str(values); }, .observe = [&] { return text; }});
}

TEST(FailedAllocation, AProgramLoadsAndRunsOrSaysWhyNot) {
  const std::string archive = small_archive(arange(4.0).view({2, 2}));
  const std::vector<IValue> inputs = {eye(2)};
  std::istringstream stream;
  Tensor result;
  fail_each_allocation({.start = [&] { stream = std::istringstream(archive), result.reset(); },
                        .act = [&] { result = load_program(stream).run(inputs)[0].toTensor(); },
                        .observe = [&] { return fingerprint(result); }});
}

TEST(FailedAllocation, UnderALimitInAChildTheCacheMakesRoomAndFewerThreadsDoTheWork) {
  if (dlsym(RTLD_DEFAULT, "__asan_init") != nullptr) GTEST_SKIP() << "the sanitizer needs all of the address space";
  static constexpr int64_t kBytes = 32 << 20;
  EXPECT_EQ(in_child([] {
              host_cache::empty_cache();
              empty(kBytes, kByte);
              rlim_t pages = 0;
              std::ifstream("/proc/self/statm") >> pages;
              const rlimit room{pages * getpagesize() + (2 << 20), RLIM_INFINITY};
              setrlimit(RLIMIT_AS, &room);
              set_num_threads(64);
              return ones(kBytes - (1 << 20), kByte)[-1].item<int>() == 1 &&
                     refuses([] { ones(2 * kBytes, kByte); }, {"ones: cannot allocate 67108864 bytes"});
            }),
            0);
}

class Saves : public ::testing::TestWithParam<const char*> {
 protected:
  Saves() { std::filesystem::create_directories(folder); }
  ~Saves() override { std::filesystem::remove_all(folder); }

  // Two shards, where there are any.
  Tensors content(int value) const {
    const Tensor tensor = full({30}, value);
    return path.ends_with(".npy") ? Tensors{{"0", tensor}} : Tensors{{"0", tensor}, {"1", tensor + 1}};
  }
  void write(const IValue& value) const { save(value, file, options); }
  void write_old() const {
    std::filesystem::remove_all(folder);
    std::filesystem::create_directories(folder);
    write(content(1));
  }
  static std::string fingerprint_of(const Tensors& tensors) {
    std::string text;
    for (const auto& [name, tensor] : tensors) text += name + fingerprint(tensor);
    return text;
  }
  std::string on_disk() const { return fingerprint_of(load_state_dict(file)); }

  const std::string folder = str(::testing::TempDir(), "wick ü ", getpid()), path = folder + "/my 名" + GetParam();
  const FilePath file = path;
  const SaveOptions options{.max_shard_bytes = 1};
  const IValue new_content = content(2);
  const std::string old_print = fingerprint_of(content(1)), new_print = fingerprint_of(content(2));
};

INSTANTIATE_TEST_SUITE_P(EachFormat, Saves, ::testing::Values(".pt", ".safetensors", ".npz", ".npy", ".index.json"));

TEST_P(Saves, AFailedAllocationLeavesAWholeFile) {
  // Shards may fail as they take their usual names, when the index has moved already.
  fail_each_allocation({.start = [&] { write_old(); },
                        .act = [&] { write(new_content); },
                        .observe = [&] { return on_disk(); },
                        .name_in_error = "save: ",
                        .may_fail_when_done = path.ends_with(".json")});
  Tensors loaded;
  fail_each_allocation({.start = [&] { loaded.clear(); },
                        .act = [&] { loaded = load_state_dict(file); },
                        .observe = [&] { return fingerprint_of(loaded); },
                        .name_in_error = "load_state_dict: "});
}

TEST_P(Saves, AKillInAChildLeavesTheOldValuesOrTheNew) {
  int kills = 0;
  for (int64_t count = 0; count == 0 || kills * 7 == count; count += 7) {
    write_old();
    const int status = in_child([&] {
      failure = Failure::kill;
      allocations_left = count;
      return write(new_content), true;
    });
    kills += WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL ? 1 : 0;
    ASSERT_TRUE(on_disk() == new_print || (on_disk() == old_print && status != 0)) << count;
  }
  EXPECT_GT(kills, 1);
  EXPECT_EQ(on_disk(), new_print);
}

// The status of a child whose files can hold so many bytes. It is 0 if the save was refused for that.
int with_little_room(rlim_t nbytes, const Action& saving) {
  return in_child([&] {
    std::signal(SIGXFSZ, SIG_IGN);
    const rlimit room{nbytes, nbytes};
    setrlimit(RLIMIT_FSIZE, &room);
    return static_cast<bool>(refuses(saving, {"save: ", "File too large"}));
  });
}

TEST_P(Saves, AFullDiskInAChildLeavesTheOldValuesAndNoLitter) {
  write_old();
  const auto files = [&] { return std::distance(std::filesystem::directory_iterator(folder), {}); };
  const int64_t count = files();
  rlim_t room = 0;
  for (; with_little_room(room, [&] { write(new_content); }) == 0; room += 61)
    ASSERT_TRUE(on_disk() == old_print && files() == count) << room;
  EXPECT_GT(room, 120);
  EXPECT_EQ(on_disk(), new_print);
}

struct Training {
  explicit Training(int seed) : model((manual_seed(seed), 3), 2), optimizer(model->parameters(), 0.1 * seed) {
    model(rand(3)).sum().backward();
    optimizer.step();
  }

  torch::nn::Linear model;
  torch::optim::Adam optimizer;
};

template <class Saved>
std::string bytes_of(const Saved& saved) {
  std::ostringstream stream;
  torch::save(saved, stream);
  return stream.str();
}

template <class Part>
void check_checkpoints(Part Training::*part) {
  const std::string path = str(::testing::TempDir(), "wick checkpoint ", getpid());
  const Training first(1), second(2);
  torch::save(first.*part, path);
  EXPECT_EQ(with_little_room(300, [&] { torch::save(second.*part, path); }), 0);
  std::optional<Training> resumed;
  fail_each_allocation({.start = [&] { resumed.emplace(2); },
                        .act = [&] { torch::load((*resumed).*part, path); },
                        .observe = [&] { return bytes_of((*resumed).*part); }});
  EXPECT_TRUE(bytes_of((*resumed).*part) == bytes_of(first.*part));
  std::filesystem::remove(path);
}

TEST(Checkpoints, SurviveAFullDiskInAChildAndLoadWholeOrNotAtAll) {
  check_checkpoints(&Training::model);
  check_checkpoints(&Training::optimizer);
}

}  // namespace
}  // namespace wick::test
