// The API for extension authors, and the layers and losses behind nn::functional.
#include <torch/script.h>

#include "support/testing.h"

namespace {

namespace F = torch::nn::functional;
using torch::Tensor;

Tensor scaled(const Tensor& x, double factor, const std::optional<Tensor>& shift) {
  const Tensor result = x.clone();
  AT_DISPATCH_FLOATING_TYPES_AND(at::kHalf, x.scalar_type(), "scaled", [&] {
    for (const auto i : c10::irange(x.numel())) result.data_ptr<scalar_t>()[i] *= factor;
  });
  return shift ? result + *shift : result;
}

TORCH_LIBRARY_IMPL(mine, CPU, library) { library.impl("scaled", TORCH_FN(scaled)); }

TORCH_LIBRARY(mine, library) {
  library.def("scaled(Tensor x, float factor, Tensor? shift=None) -> Tensor");
  library.def("ends", [](at::TensorList list) { return std::tuple(list.front(), std::ssize(list)); });
  library.def("unwritten() -> ()");
}

TEST(Library, CallsOpsThroughTypedHandles) {
  const auto find = [](const char* name, const char* overload = "") {
    return c10::Dispatcher::singleton().findSchemaOrThrow(name, overload);
  };
  Tensor x = torch::ones({2}, torch::kHalf);
  const auto op = find("mine::scaled").typed<decltype(scaled)>();
  EXPECT_SAME(op.call(x, 3, x), x * 4);
  EXPECT_REFUSED(op.call(x.to(torch::kInt), 3, {}), "mine::scaled", "not implemented for 'Int'");
  EXPECT_EQ(std::get<1>(find("mine::ends").typed<std::tuple<Tensor, int64_t>(at::TensorList)>().call({x, x})), 2);
  EXPECT_EQ(&find("aten::mul_", "Scalar").typed<Tensor&(Tensor&, const at::Scalar&)>().call(x, 5), &x);
  EXPECT_SAME(x, torch::full({2}, 5, torch::kHalf));
  EXPECT_REFUSED(find("mine::absent"), "mine::absent");
  EXPECT_REFUSED(find("mine::unwritten").typed<void()>().call(), "no kernel for cpu");
}

TEST(Functional, PassesItsOptionsOn) {
  const Tensor image = torch::arange(16.0).view({1, 1, 4, 4}), ones = torch::ones({1, 1, 3, 3});
  EXPECT_SAME(F::conv2d(image, ones, F::Conv2dFuncOptions().padding(torch::kSame)),
              F::conv2d(image, ones, F::Conv2dFuncOptions().padding({1, 1})));
  EXPECT_SAME(F::max_pool2d(image, F::MaxPool2dFuncOptions(2)),
              F::adaptive_max_pool2d(image, F::AdaptiveMaxPool2dFuncOptions({2, 2})));
  EXPECT_SAME(F::interpolate(image, F::InterpolateFuncOptions().scale_factor(std::vector{0.5, 0.5}).mode(torch::kArea)),
              F::avg_pool2d(image, F::AvgPool2dFuncOptions(2)));
  EXPECT_SAME(F::fold(F::unfold(image, F::UnfoldFuncOptions(2).stride(2)), F::FoldFuncOptions(4, 2).stride(2)), image);
  EXPECT_SAME(
      F::grid_sample(image, F::affine_grid(torch::tensor({{{-1.0, 0.0, 0.0}, {0.0, 1.0, 0.0}}}), image.sizes())),
      image.flip(3));
  const Tensor x = torch::tensor({-1.0, 2.0});
  F::relu(x, F::ReLUFuncOptions().inplace(true));
  EXPECT_SAME(x, torch::tensor({0.0, 2.0}));
  EXPECT_REFUSED(F::mse_loss(x, x, torch::kReflect), "reflect");
  EXPECT_SAME(torch::special::gammaln(x + 1), torch::lgamma(x + 1));
}

TEST(Functional, ConvolvesIntegersExactly) {
  const Tensor signal = torch::tensor({{{INT64_MAX, int64_t{-3}, (int64_t{1} << 55) + 1, int64_t{0}}}}),
               taps = torch::tensor({{{int64_t{1} << 33, int64_t{-7}}}});
  EXPECT_SAME(F::conv1d(signal, taps), signal.slice(2, 0, -1) * taps[0][0][0] + signal.slice(2, 1) * taps[0][0][1]);
}

TEST(Losses, MatchTheirDefinitions) {
  const Tensor probabilities = torch::tensor({{0.5, 0.25, 0.25}, {0.1, 0.1, 0.8}}, torch::kDouble),
               scores = probabilities.log();
  const auto number = [](double value) { return torch::tensor(value, torch::kDouble); };
  EXPECT_CLOSE(F::cross_entropy(scores + 7, torch::tensor({1, 2})), number(-std::log(0.25 * 0.8) / 2), 1e-14, 0);
  EXPECT_CLOSE(F::nll_loss(scores, torch::tensor({-100, 0})), number(-std::log(0.1)), 1e-14, 0);
  EXPECT_REFUSED(F::nll_loss(scores, torch::tensor({3, 0})), "nll_loss", "out of range");
  // The label 2 in two frames: 2 2, blank 2, or 2 blank.
  const Tensor loss = F::ctc_loss(scores.unsqueeze(1), torch::tensor({{2}}), torch::tensor({2}), torch::tensor({1}));
  EXPECT_CLOSE(loss, number(-std::log(0.25 * 0.8 + 0.5 * 0.8 + 0.25 * 0.1)), 1e-14, 0);
  EXPECT_SAME(F::binary_cross_entropy_with_logits(number(-1000), number(1)), number(1000));
}

// The gradient must predict how a weighted sum of the results changes along a random direction.
void expect_gradient(const std::function<Tensor(const Tensor&)>& op, const Tensor& x, const Tensor& weights,
                     const Tensor& gradient) {
  const Tensor step = wick::test::Dice(9).tensor(x.sizes(), torch::kDouble) * 1e-6;
  EXPECT_CLOSE((gradient * step).sum(), ((op(x + step) - op(x - step)) * weights).sum() / 2, 1e-6, 0);
}

TEST(BackwardOps, MatchFiniteDifferences) {
  wick::test::Dice dice(1);
  const auto sample = [&](at::IntArrayRef sizes) { return dice.tensor(sizes, torch::kDouble); };
  const Tensor x = sample({2, 4, 8, 7});
  for (const bool transposed : {false, true}) {
    const Tensor w = sample({4, 2, 3, 2});
    const auto conv = [&](const Tensor& a, const Tensor& b) {
      return at::convolution(a, b, {}, {2, 3}, {1, 0}, {1, 2}, transposed, {transposed ? 1 : 0, 0}, 2);
    };
    const Tensor g = sample(conv(x, w).sizes());
    const auto [dx, dw, db] = at::convolution_backward(g, x, w, {}, {2, 3}, {1, 0}, {1, 2}, transposed,
                                                       {transposed ? 1 : 0, 0}, 2, {true, true, false});
    expect_gradient([&](const Tensor& a) { return conv(a, w); }, x, g, dx);
    expect_gradient([&](const Tensor& b) { return conv(x, b); }, w, g, dw);
  }
  const Tensor g = sample(x.sizes()), gain = sample({7}), channel_gain = sample({4}), small = sample({2, 4, 5, 4});
  const auto [y, mean, rstd] = at::native_layer_norm(x, {7}, gain, {}, 1e-5);
  expect_gradient([&](const Tensor& a) { return at::layer_norm(a, {7}, gain); }, x, g,
                  std::get<0>(at::native_layer_norm_backward(g, x, {7}, mean, rstd, gain, {}, {true, true, true})));
  const auto [z, group_mean, group_rstd] = at::native_group_norm(x, channel_gain, {}, 2, 4, 56, 2, 1e-5);
  expect_gradient([&](const Tensor& a) { return at::group_norm(a, 2, channel_gain); }, x, g,
                  std::get<0>(at::native_group_norm_backward(g, x, group_mean, group_rstd, channel_gain, 2, 4, 56, 2,
                                                             {true, true, true})));
  expect_gradient(
      [](const Tensor& a) {
        return at::adaptive_avg_pool2d(a, {5, 4});
      },
      x, small, at::_adaptive_avg_pool2d_backward(small, x));
  for (const bool counts_padding : {false, true}) {
    expect_gradient([&](const Tensor& a) { return at::avg_pool2d(a, 3, 2, 1, true, counts_padding); }, x, small,
                    at::avg_pool2d_backward(small, x, 3, 2, 1, true, counts_padding, {}));
  }
}

}  // namespace
