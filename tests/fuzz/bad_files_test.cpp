// Files that are past a limit, and the faults that fuzzing has found, under caps on memory and time.
#include <sys/resource.h>
#include <unistd.h>
#include <wick/program.h>

#include <fstream>
#include <sstream>

#include "fuzz/tracer.h"
#include "support/process.h"
#include "support/testing.h"

namespace wick::fuzz {
namespace {

using Sizes = std::vector<int64_t>;
constexpr size_t kMiB = 1 << 20;

// The child may take so much more address space than it starts with.
void apply_caps([[maybe_unused]] size_t mebibytes) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  constexpr rlimit kSeconds{100, 100};  // A sanitizer's own needs would swamp a cap on memory.
#else
  constexpr rlimit kSeconds{10, 10};
  size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlimit bytes{pages * getpagesize() + mebibytes * kMiB, RLIM_INFINITY};
  if (setrlimit(RLIMIT_AS, &bytes) != 0) _exit(2);
#endif
  if (setrlimit(RLIMIT_CPU, &kSeconds) != 0) _exit(2);
}

void expect_within(size_t mebibytes, const std::function<testing::AssertionResult()>& check) {
  const int status = test::in_child([&] {
    set_num_threads(1);
    apply_caps(mebibytes);
    const testing::AssertionResult result = check();
    if (!result) std::fprintf(stderr, "%s\n", result.message());
    return static_cast<bool>(result);
  });
  EXPECT_EQ(status, 0);
}

void expect_refused(const char* cause, size_t mebibytes, const std::function<void()>& action) {
  SCOPED_TRACE(cause);
  expect_within(mebibytes, [&] { return test::refuses(action, {cause}); });
}

void expect_bad_weights(const char* cause, const std::string& file, size_t mebibytes = 32) {
  expect_refused(cause, mebibytes, [&] { named_leaves(load_bytes(file)); });
}

Program program_in(const std::string& file) {
  std::istringstream stream(file);
  return load_program(stream);
}

void expect_bad_program(const char* cause, const std::string& text, size_t mebibytes = 32) {
  const std::string file = pt2_of(text);
  expect_refused(cause, mebibytes, [&] {
    const Program program = program_in(file);
    std::vector<IValue> inputs;
    for (const ProgramInfo::Value& input : program.info().inputs) inputs.emplace_back(ones(input.sizes, input.dtype));
    program.run(inputs);
  });
}

std::string repeated(const std::string& text, size_t count) {
  std::string all = text;
  while (all.size() < text.size() * count) all += all;
  return all.substr(0, text.size() * count);
}

std::string replaced(std::string text, std::string_view old, const std::string& by) {
  return text.replace(text.find(old), old.size(), by);
}

std::string pt_of(const std::string& pickle, size_t storage_bytes = 4) {
  return zip_of({{"a/data.pkl", pickle + '.'}, {"a/data/0", std::string(storage_bytes, '\0')}});
}

// It claims to inflate to that size.
Member bomb(const std::string& name, size_t bytes) { return {name, std::string(bytes / 1000, 'x'), bytes}; }

std::string negation() {
  Tracer t;
  return t.program(t("neg", {t.input({3})}));
}

std::string with_guard(const std::string& guard) { return replaced(negation(), "True", guard); }

TEST(Limits, Dimensions) {
  using namespace pickled;
  const std::string list = repeated("1,", 64) + "1", sizes = tuple(repeated("K\1", 65));
  expect_bad_weights("64", pt_of(call("torch._utils", "_rebuild_tensor_v2",
                                      storage("FloatStorage", "0", 1) + integer(0) + sizes + sizes)));
  expect_bad_weights("64", npy_of("{'descr':'u1','fortran_order':False,'shape':(" + list + ")}", "x"));
  expect_bad_weights("64", safetensors_of(R"({"a":{"dtype":"U8","data_offsets":[0,1],"shape":[)" + list + "]}}", "x"));
  for (const std::string key : {R"("sizes":[)", R"("strides":[)"})
    expect_bad_program("limit of 64", replaced(negation(), key, key + repeated(R"({"as_int":1},)", 64)));
}

TEST(Limits, Headers) {
  expect_bad_weights("limit of 10000", npy_of(std::string(10'001, ' ')));
  expect_bad_weights("limit of 100000000", little_endian(100'000'001, 8) + "{}");
  expect_bad_weights("limit of 268435456", zip_of({bomb("a/data.pkl", 257 * kMiB)}));
  expect_refused("limit of 268435456", 32, [] { program_in(zip_of({bomb("a/models/model.json", 257 * kMiB)})); });
}

TEST(Limits, Nesting) {
  expect_bad_weights("limit of 128", pt_of(")" + std::string(129, '\x85')));
  expect_bad_weights("limit of 128", pt_of(")" + std::string(100'000, '\x85')), 64);
  expect_bad_weights("limit of 128", safetensors_of(std::string(kMiB, '[')));
  expect_bad_program("limit of 256", std::string(kMiB, '['));
  expect_bad_program("limit of 100", with_guard(std::string(kMiB, '(')));
}

TEST(Limits, Values) {
  expect_bad_weights("limit of 4194304", pt_of("N" + repeated("q\1h\1\x86", 60)));
  expect_bad_weights("limit of 4194304", pt_of(std::string(5 * kMiB, 'N')), 768);
  expect_bad_weights("limit of 4194304", safetensors_of("[" + repeated("0,", 5 * kMiB)), 768);
  expect_bad_program("limit of 8388608", "[" + repeated("0,", 9 * kMiB), 1024);
  expect_bad_program("limit of 1024", with_guard("1" + repeated("+1", kMiB)));
  expect_bad_weights("numbers an object", pt_of("Nr" + little_endian(4'000'000, 4)), 8);
}

TEST(Limits, Decompression) {
  expect_bad_weights("1 GiB plus 100 times", zip_of({bomb("a.npy", 1200 * kMiB)}));
  expect_bad_weights("1 GiB plus 100 times", zip_of({bomb("a.npy", 600 * kMiB), bomb("b.npy", 600 * kMiB)}));
  const std::string samples = zip_of({deflated({"a/data.pkl", "N."})});
  const std::string file = pt2_of(negation(), {deflated({"a/data/sample_inputs/model.pt", samples})});
  expect_refused("compressed twice", 32, [&] { program_in(file).sample_inputs(); });
}

TEST(Limits, Names) {
  const auto under = [](size_t key_bytes, const std::string& value) {
    return pt_of("}" + pickled::text(std::string(key_bytes, 'k')) + value + 's');
  };
  expect_bad_weights("limit of 4096", under(4097, "N"));
  expect_bad_weights("names together", under(4000, "N" + repeated("q\1h\1\x86", 20)), 256);
  expect_bad_program("limit of 4096", replaced(negation(), R"(["x")", "[\"" + std::string(4097, 'x') + '"'));
}

TEST(Limits, Signature) {
  const std::string named = replaced(negation(), R"(["x")", "[\"" + std::string(4000, 'x') + '"');
  const std::string leaf = R"({"type":null})";
  const std::string many = R"({"type":"builtins.list","children_spec":[)" + repeated(leaf + ',', 50'000) + leaf + "]}";
  expect_bad_program("signature expands", replaced(named, leaf, many), 256);
  const std::string guard = repeated("L['flat_args_0'].shape[0]+", 50) + "1";
  expect_bad_program("signature expands", replaced(named, "True", repeated(guard + "\",\"", 1000) + guard), 256);
}

// A pickle could otherwise have a storage copied once for each tensor.
TEST(Finds, NegatedStorages) {
  using namespace pickled;
  const std::string bytes = storage("ByteStorage", "0", 8), negated = "}" + text("neg") + "\x88s";
  expect_bad_weights("has no storage", pt_of(tensor(tensor(bytes, 1, negated), 1, negated), 8));
  const auto as = [&](const char* dtype) { return tensor(bytes, 1, global("torch", dtype) + negated, 3); };
  expect_bad_weights("two dtypes", pt_of(tuple(as("int8") + as("int16")), 8));
}

TEST(Finds, TiedWeightsOfTwoDtypesAreConvertedOnce) {
  Tracer t;
  const Tensor first = t.weight({4});
  for (int i = 0; i < 2; ++i) t.weight({4});
  const std::string text = replaced(t.program(t("neg", {first})), R"("t1":{"dtype":7)", R"("t1":{"dtype":6)");
  const std::vector<Tensor> weights = program_in(pt2_of(text)).weights();
  EXPECT_EQ(weights[1].scalar_type(), kHalf);
  EXPECT_TRUE(weights[2].is_alias_of(weights[0]));
}

// The passes met these before the op could refuse them.
TEST(Finds, ImpossibleConvolutions) {
  const auto convolution = [](IntArrayRef image, IntArrayRef weight, IntArrayRef result, int64_t groups,
                              const Sizes& pad = {0, 1}, int64_t dilation = 1) {
    Tracer t;
    const Tensor padded = ones(image), y = ones(result);
    t.node("torch.ops.aten.constant_pad_nd.default", {{"self", t.input(image)}, {"pad", pad}}, padded);
    const Tensor filters = t.weight(weight);
    if (dilation != 1) {
      t.node("torch.ops.aten.conv1d.padding",
             {{"input", padded}, {"weight", filters}, {"padding", "same"}, {"dilation", dilation}}, y);
    } else {
      t.node("torch.ops.aten.conv1d.default", {{"input", padded}, {"weight", filters}, {"groups", groups}}, y);
    }
    return t.program(y);
  };
  const Sizes image = {1, 2, 4}, weight = {6, 2, 3}, result = {1, 6, 2};
  expect_bad_program("groups must be positive", convolution(image, weight, result, 0));
  expect_bad_program("cannot be split", convolution(image, weight, result, INT64_MAX));
  expect_bad_program("needs more dimensions", convolution(image, weight, {6}, 1));
  expect_bad_program("3, 4 or 5 dimensions", convolution({1, 1, 1, 1, 1, 1}, {6, 1, 1, 1, 1, 1}, {1, 6}, 1));
  expect_bad_program("constant_pad_nd", convolution(image, weight, result, 1, {1}));
  expect_bad_program("constant_pad_nd", convolution(image, weight, result, 1, {INT64_MAX, INT64_MAX}));
  expect_bad_program("does not fit in 64 bits", convolution(image, weight, result, 1, {0, 1}, INT64_MAX));
}

// The search for an order took the fourth power of their number.
TEST(Finds, EinsumOfManyOperands) {
  const std::vector<Tensor> factors(1001, tensor({1.0, -1.0}));
  expect_within(32, [&] { return test::same(einsum(repeated("i,", 1000) + "i->i", factors), factors[0]); });
}

TEST(Finds, TextInAnArgumentIsEscaped) {
  Tracer t;
  expect_bad_program(R"('\x1b')", replaced(t.program(t("gelu", {t.input({1}), "tanh"})), "tanh", R"(\u001b)"));
}

}  // namespace
}  // namespace wick::fuzz
