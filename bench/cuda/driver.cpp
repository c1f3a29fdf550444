// Times the rows whose names match a regular expression. It builds on LibTorch too.
// Each line of output is a row's name, its seconds per call and the bytes that it must move; or its name and an error.
#include <regex.h>
#include <torch/torch.h>

#include <chrono>
#include <functional>

#include "resnet.h"

namespace {

using torch::Tensor;

regex_t filter;

double seconds_per_call(const std::function<void()>& call, int64_t calls) {
  torch::cuda::synchronize();
  const auto start = std::chrono::steady_clock::now();
  for (int64_t i = 0; i < calls; ++i) call();
  torch::cuda::synchronize();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / static_cast<double>(calls);
}

// The median of seven rounds of about 15 ms.
void row(const std::string& name, int64_t bytes, const std::function<void()>& call) {
  if (regexec(&filter, name.c_str(), 0, nullptr, 0) != 0) return;
  std::cout << name << '\t';
  try {
    seconds_per_call(call, 3);
    const auto calls = static_cast<int64_t>(0.015 / seconds_per_call(call, 10)) + 3;
    std::array<double, 7> rounds{};
    for (double& round : rounds) round = seconds_per_call(call, calls);
    std::sort(rounds.begin(), rounds.end());
    std::cout << rounds[3] << '\t' << bytes << '\n';
  } catch (const std::exception& error) {
    const std::string_view message = error.what();
    std::cout << message.substr(0, message.find('\n')) << '\n';
  }
}

Tensor noise(at::IntArrayRef sizes, torch::Dtype dtype = torch::kFloat) {
  constexpr int64_t kPeriod = 1'000'003;
  static const Tensor period = torch::randn({kPeriod}).cuda();
  const int64_t count = c10::multiply_integers(sizes);
  return period.repeat({count / kPeriod + 1}).narrow(0, 0, count).view(sizes).to(dtype, false, true);
}

void small_rows() {
  const Tensor a = noise({32, 32}), b = noise({32, 32}), v = noise({32}), turned = b.t();
  row("small add", 0, [&] { a + b; });
  row("small add_", 0, [&] { a.add_(b); });
  row("small mul scalar", 0, [&] { a * 2; });
  row("small broadcast", 0, [&] { a + v; });
  row("small transposed", 0, [&] { a + turned; });
  row("small gelu", 0, [&] { torch::gelu(b); });
  row("small cast", 0, [&] { b.to(torch::kHalf); });
  row("small zeros", 0, [&] { torch::zeros_like(a); });
  row("small empty", 0, [&] { torch::empty_like(a); });
  row("small cat", 0, [&] { torch::cat({a, b}, 1); });
  row("small sum", 0, [&] { b.sum(); });
  row("small softmax", 0, [&] { b.softmax(1); });
  row("small layer_norm", 0, [&] { torch::layer_norm(b, {32}, v, v); });
  row("small mm", 0, [&] { b.mm(b); });
  row("small item", 0, [&] { v[0].item<float>(); });
}

void large_rows() {
  constexpr int64_t kRows = 16384, kColumns = 8192, kCount = kRows * kColumns;
  const Tensor a = noise({kRows, kColumns}), b = a.flip(0), out = torch::empty_like(a), v = noise({kColumns});
  const Tensor half = a.to(torch::kHalf), other_half = -half, brain = a.to(torch::kBFloat16), mask = a > 0;
  const Tensor turned = b.view({kColumns, kRows}).t(), images = a.view({512, 64, 64, 64});
  const Tensor picks = torch::randperm(kRows).cuda();
  row("large copy", 8 * kCount, [&] { out.copy_(a); });
  row("large fill", 4 * kCount, [&] { out.fill_(1); });
  row("large add", 12 * kCount, [&] { a + b; });
  row("large add half", 6 * kCount, [&] { half + other_half; });
  row("large mul scalar", 8 * kCount, [&] { a * 2; });
  row("large broadcast", 8 * kCount, [&] { a + v; });
  row("large exp", 8 * kCount, [&] { a.exp(); });
  row("large gelu", 8 * kCount, [&] { torch::gelu(a); });
  row("large silu bfloat16", 4 * kCount, [&] { torch::silu(brain); });
  row("large compare", 5 * kCount, [&] { a.gt(0); });
  row("large where", 13 * kCount, [&] { torch::where(mask, a, b); });
  row("large cast", 6 * kCount, [&] { a.to(torch::kHalf); });
  row("large transpose", 8 * kCount, [&] { turned.contiguous(); });
  row("large transpose half", 4 * kCount, [&] { half.t().contiguous(); });
  row("large add transposed", 12 * kCount, [&] { a + turned; });
  row("large channels last", 8 * kCount, [&] { images.contiguous(at::MemoryFormat::ChannelsLast); });
  row("large flip", 8 * kCount, [&] { a.flip(1); });
  row("large cat", 16 * kCount, [&] { torch::cat({a, b}, 1); });
  row("large index_select", 8 * kCount, [&] { a.index_select(0, picks); });
  row("large sum", 4 * kCount, [&] { a.sum(); });
  row("large sum rows", 4 * kCount, [&] { a.sum(1); });
  row("large sum columns", 4 * kCount, [&] { a.sum(0); });
  row("large sum half", 2 * kCount, [&] { half.sum(); });
  row("large argmax rows", 4 * kCount, [&] { a.argmax(1); });
  row("large var rows", 4 * kCount, [&] { a.var(1); });
  row("large cumsum rows", 8 * kCount, [&] { a.cumsum(1); });
  row("large softmax", 8 * kCount, [&] { a.softmax(1); });
  row("large layer_norm", 8 * kCount, [&] { torch::layer_norm(a, {kColumns}, v, v); });
  row("large normal_", 4 * kCount, [&] { out.normal_(); });
  row("sort 16M", 0, [&] { a.view({-1}).narrow(0, 0, 1 << 24).sort(); });
  row("topk rows", 0, [&] { a.topk(10, 1); });
}

void transfer_rows() {
  const Tensor device = noise({1 << 24}), host = device.cpu(), pinned = host.pin_memory();
  row("upload 64 MB", 0, [&] { device.copy_(host); });
  row("upload 64 MB pinned", 0, [&] { device.copy_(pinned); });
  row("download 64 MB", 0, [&] { host.copy_(device); });
}

void product_rows() {
  const Tensor single = noise({4096, 4096}), half = single.to(torch::kHalf),
               brain = noise({8192, 8192}, torch::kBFloat16);
  const Tensor tokens = noise({128, 768}), weight = noise({3072, 768}), bias = noise({3072});
  const Tensor heads = noise({8, 16, 1024, 64}, torch::kHalf);
  row("mm 4096 float", 0, [&] { single.mm(single); });
  row("mm 4096 half", 0, [&] { half.mm(half); });
  row("mm 8192 bfloat16", 0, [&] { brain.mm(brain); });
  row("linear 128x768x3072", 0, [&] { torch::linear(tokens, weight, bias); });
  row("matmul batched half", 0, [&] { heads.matmul(heads.transpose(2, 3)); });
  row("attention half", 0, [&] { torch::scaled_dot_product_attention(heads, heads, heads); });

  const Tensor tiny = noise({200000, 3, 3}), wide = heads.to(torch::kFloat), mask = noise({8, 1, 1, 1024}) > -1;
  const Tensor query = noise({4, 32, 1, 128}, torch::kHalf), cache = noise({4, 8, 8192, 128}, torch::kHalf);
  const auto attend = torch::scaled_dot_product_attention;
  row("matmul batched 3x3", 0, [&] { tiny.bmm(tiny); });
  row("linear one row half", 0,
      [&, token = half.narrow(0, 0, 1), shift = half[1]] { torch::linear(token, half, shift); });
  row("attention causal half", 0, [&] { attend(heads, heads, heads, {}, 0, true, {}, false); });
  row("attention masked half", 0, [&] { attend(heads, heads, heads, mask, 0, false, {}, false); });
  row("attention float", 0, [&] { attend(wide, wide, wide, {}, 0, false, {}, false); });
  row("attention one query half", 0, [&] { attend(query, cache, cache, {}, 0, false, {}, true); });
}

std::map<std::string, Tensor> random_resnet50() {
  std::map<std::string, Tensor> weights{{"classifier.1.weight", noise({1000, 2048})},
                                        {"classifier.1.bias", noise({1000})}};
  const auto add_layer = [&](const std::string& name, int64_t in, int64_t out, int64_t side) {
    weights[name + ".convolution.weight"] = noise({out, in, side, side}) / std::sqrt(in * side * side);
    for (const char* part : {"weight", "running_var"}) weights[name + ".normalization." + part] = torch::ones({out});
    for (const char* part : {"bias", "running_mean"}) weights[name + ".normalization." + part] = noise({out}) / 10;
  };
  add_layer("resnet.embedder.embedder", 3, 64, 7);
  int64_t channels = 64, stage = 0;
  for (const int blocks : {3, 4, 6, 3}) {
    const int64_t width = 64 << stage;
    for (int block = 0; block < blocks; ++block, channels = 4 * width) {
      const std::string name = c10::str("resnet.encoder.stages.", stage, ".layers.", block);
      if (block == 0) add_layer(name + ".shortcut", channels, 4 * width, 1);
      add_layer(name + ".layer.0", channels, width, 1);
      add_layer(name + ".layer.1", width, width, 3);
      add_layer(name + ".layer.2", width, 4 * width, 1);
    }
    ++stage;
  }
  return weights;
}

}  // namespace

int main(int argc, char** argv) try {
  TORCH_CHECK(regcomp(&filter, argc > 1 ? argv[1] : "", REG_EXTENDED | REG_NOSUB) == 0, "bad regular expression");
  std::cout << std::unitbuf;
  const c10::InferenceMode inference;
  small_rows();
  large_rows();
  transfer_rows();
  product_rows();
  const resnet::Model model(random_resnet50(), torch::kCUDA);
  const Tensor image = noise({1, 3, 224, 224});
  row("resnet50 batch 1", 0, [&] { model.forward(image); });
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
