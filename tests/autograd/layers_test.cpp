// The kernels for the layers' gradients, against the composed forms that higher derivatives use.
#include <cmath>

#include "support/testing.h"

namespace wick::test {
namespace {

using Tensors = std::vector<Tensor>;
using Layer = std::function<Tensor(const Tensors&)>;

Tensors gradients(const Layer& layer, Tensors inputs, ScalarType dtype, bool composed) {
  for (Tensor& input : inputs) input = input.to(dtype).detach().requires_grad_();
  const Tensor result = layer(inputs);
  const Tensor grad = Dice(5).tensor(result.sizes(), kBFloat16, -1, 1).to(dtype).requires_grad_(composed);
  return autodiff::grad({result}, inputs, {grad}, composed, composed);
}

// The inputs are floats.
void expect_right(const Layer& layer, const Tensors& inputs, double tolerance = 2e-5) {
  const Tensors want = gradients(layer, inputs, kDouble, true), doubles = gradients(layer, inputs, kDouble, false);
  const auto floats_on = [&](int threads) {
    const ThreadCount count(threads);
    return gradients(layer, inputs, kFloat, false);
  };
  const Tensors floats = floats_on(1), shared = floats_on(3);
  for (size_t i = 0; i < inputs.size(); ++i) {
    SCOPED_TRACE(testing::Message() << "input " << i << " of sizes " << inputs[i].sizes());
    const double scale = want[i].numel() > 0 ? std::max(want[i].abs().max().item<double>(), 1.0) : 1;
    EXPECT_TRUE(allclose(doubles[i], want[i], 0, 1e-11 * scale));
    EXPECT_TRUE(allclose(floats[i].to(kDouble), want[i], 0, tolerance * scale));
    EXPECT_TRUE(floats[i].equal(shared[i]));
  }
}

Tensor in_any_format(Dice& dice, const Tensor& tensor) {
  if (tensor.dim() < 4 || dice.between(0, 1) == 0) return tensor;
  return tensor.contiguous(tensor.dim() == 4 ? MemoryFormat::ChannelsLast : MemoryFormat::ChannelsLast3d);
}

TEST(Layers, PaddingSendsEachGradientToItsSource) {
  Dice dice(8);
  for (int round = 0; round < 150; ++round) {
    DimVector sizes{2, 3}, amounts;
    for (int64_t left = dice.between(1, 3); left > 0; --left) {
      sizes.push_back(dice.between(4, 6));
      for (int side = 0; side < 2; ++side) amounts.push_back(dice.between(round % 5 == 0 ? -1 : 0, 3));
    }
    const char* mode = dice.pick<const char*>({"reflect", "replicate", "circular"});
    const Tensor x = in_any_format(dice, dice.tensor(sizes, kDouble)).requires_grad_();
    const Tensor sources = pad(arange(x.numel()).view(sizes), amounts, mode),
                 grad = dice.tensor(sources.sizes(), kDouble);
    const Tensor want = zeros({x.numel()}, kDouble).index_add(0, sources.flatten(), grad.flatten()).view(sizes);
    EXPECT_TRUE(allclose(autodiff::grad({pad(x, amounts, mode)}, {x}, {grad})[0], want, 0, 1e-11)) << mode << amounts;
  }
}

TEST(Layers, GatedLinearUnit) {
  Dice dice(9);
  for (int round = 0; round < 20; ++round) {
    const Tensor x = in_any_format(dice, dice.tensor({2, 2 * dice.between(0, 9), 4, 2 * dice.between(1, 20)}, kFloat));
    const int64_t dim = dice.between(-4, 3);
    expect_right([&](const Tensors& inputs) { return glu(inputs[0], dim); }, {x});
  }
}

TEST(Layers, Convolution) {
  Dice dice(1);
  for (int round = 0; round < 120; ++round) {
    SCOPED_TRACE(round);
    const int64_t rank = dice.between(1, 3), groups = dice.pick<int64_t>({1, 1, 2, 5});
    const int64_t inputs = dice.pick<int64_t>({1, 2, 7, 17}), outputs = dice.pick<int64_t>({1, 3, 9, 35});
    const bool transposed = round % 4 == 0;
    DimVector image{dice.between(1, 3), groups * inputs}, stride, padding, dilation, extra;
    DimVector kernel = transposed ? DimVector{groups * inputs, outputs} : DimVector{groups * outputs, inputs};
    for (int64_t d = 0; d < rank; ++d) {
      kernel.push_back(dice.between(1, rank == 3 ? 2 : 4));
      stride.push_back(dice.between(1, 3)), dilation.push_back(dice.between(1, 2)),
          padding.push_back(dice.between(0, 2));
      extra.push_back(transposed ? dice.between(0, std::max(stride.back(), dilation.back()) - 1) : 0);
      image.push_back(std::max<int64_t>((kernel.back() - 1) * dilation.back() + 1, 5) + dice.between(0, rank == 1 ? 300
                                                                                                        : rank == 2
                                                                                                            ? 14
                                                                                                            : 1));
    }
    expect_right(
        [&](const Tensors& x) {
          return convolution(x[0], x[1], x[2], stride, padding, dilation, transposed, extra, groups);
        },
        {in_any_format(dice, dice.tensor(image)), in_any_format(dice, dice.tensor(kernel)),
         dice.tensor(groups * outputs)});
  }
}

// Winograd's method, and weights and images that are cut into several parts.
TEST(Layers, LargerConvolutions) {
  Dice dice(2);
  struct Case {
    int64_t batch, inputs, outputs, height, width, kernel, padding, groups;
  };
  for (const Case& c :
       {Case{9, 16, 16, 16, 16, 3, 1, 1}, Case{2, 69, 19, 37, 11, 3, 0, 1}, Case{1, 17, 135, 9, 70, 3, 2, 1},
        Case{70, 32, 34, 4, 4, 3, 1, 2}, Case{2, 101, 131, 19, 17, 1, 0, 1}, Case{2, 3, 3, 70, 67, 5, 2, 3},
        Case{1, 2, 9, 11, 150, 3, 1, 1}, Case{3, 115, 115, 9, 12, 3, 1, 115}}) {
    const Tensor image = dice.tensor({c.batch, c.inputs, c.height, c.width});
    for (const MemoryFormat format : {MemoryFormat::Contiguous, MemoryFormat::ChannelsLast}) {
      expect_right([&](const Tensors& x) { return conv2d(x[0], x[1], {}, 1, c.padding, 1, c.groups); },
                   {image.contiguous(format), dice.tensor({c.outputs, c.inputs / c.groups, c.kernel, c.kernel})});
    }
  }
}

TEST(Layers, AnInfinitePixelSpoilsOnlyItsOwnTaps) {
  for (const int64_t channels : {1, 16}) {
    const Tensor image = ones({2, channels, 13, 13}), weight = ones({channels, channels, 3, 3}).requires_grad_();
    image[0][0][0][12] = INFINITY;
    conv2d(image, weight).sum().backward();
    const Tensor want = full_like(weight, 2 * 11 * 11);
    want.select(1, 0).select(1, 0).select(1, 2) = INFINITY;
    EXPECT_SAME(weight.grad(), want);
  }
}

TEST(Layers, Pooling) {
  Dice dice(3);
  for (int round = 0; round < 30; ++round) {
    SCOPED_TRACE(round);
    const int64_t channels = dice.pick<int64_t>({1, 3, 70}), kernel = dice.between(2, 4), stride = dice.between(1, 5);
    const int64_t padding = dice.between(0, 1), size = dice.between(1, 9);
    const bool ceil = round % 2 == 0, counts = round % 3 == 0;
    const std::optional<int64_t> divisor = round % 5 == 0 ? std::optional(3) : std::nullopt;
    const Tensor line = dice.tensor({channels, 23}), image = in_any_format(dice, dice.tensor({2, channels, 7, 10})),
                 volume = in_any_format(dice, dice.tensor({2, channels, 4, 5, 6}));
    expect_right([&](const Tensors& x) { return max_pool1d(x[0], kernel, stride, padding, 2, ceil); }, {line});
    expect_right([&](const Tensors& x) { return max_pool2d(x[0], kernel, stride, padding, 1, ceil); }, {image});
    expect_right([&](const Tensors& x) { return max_pool3d(x[0], kernel, stride, padding, 1, ceil); }, {volume});
    expect_right([&](const Tensors& x) { return avg_pool1d(x[0], kernel, stride, padding, ceil, counts); }, {line});
    expect_right([&](const Tensors& x) { return avg_pool2d(x[0], kernel, stride, padding, ceil, counts, divisor); },
                 {image});
    expect_right([&](const Tensors& x) { return avg_pool3d(x[0], kernel, stride, padding, ceil, counts, divisor); },
                 {volume});
    expect_right([&](const Tensors& x) { return adaptive_avg_pool2d(x[0], {size, kernel}); }, {image});
    expect_right([&](const Tensors& x) { return adaptive_avg_pool3d(x[0], size); }, {volume});
  }
  // Deep enough for threads to begin in the middle of slices that go into the same outputs.
  expect_right([&](const Tensors& x) { return adaptive_avg_pool3d(x[0], {7, 5, 9}); }, {dice.tensor({2, 45, 31, 40})});
}

TEST(Layers, LayerNormGivesTheMomentsOfEachRow) {
  const Tensor x = Dice(6).tensor({7, 300, 5, 9}, kFloat) + 1000;
  const auto [result, mean, rstd] = native_layer_norm(x.transpose(0, 1), {5, 9}, {}, {}, 0.25);
  const auto [variance, center] = var_mean(x.transpose(0, 1).to(kDouble), {2, 3}, false, true);
  EXPECT_CLOSE(mean, center.to(kFloat), 1e-6, 0);
  EXPECT_CLOSE(rstd, (variance + 0.25).rsqrt().to(kFloat), 1e-5, 0);
}

TEST(Layers, Norms) {
  Dice dice(4);
  for (const DimVector& sizes : {DimVector{300, 6}, DimVector{5, 42, 3}, DimVector{3, 18, 21, 19},
                                 DimVector{2, 6, 3, 4, 5}, DimVector{0, 6, 2}}) {
    for (int round = 0; round < 3; ++round) {
      const Tensor input = in_any_format(dice, dice.tensor(sizes)), each = dice.tensor(sizes[1], kFloat, 1, 2);
      const Tensor last = dice.tensor(sizes.back());
      const auto batch = [&](bool training) {
        return [&, training](const Tensors& x) {
          return batch_norm(x[0], x[1], x[2], each.clone(), each.clone(), training, 0.1, 1e-3, false);
        };
      };
      expect_right(batch(true), {input, each, -each});
      expect_right(batch(false), {input, each, -each});
      expect_right([&](const Tensors& x) { return group_norm(x[0], round + 1, x[1], x[2], 0.1); },
                   {input, each, -each});
      expect_right([&](const Tensors& x) { return layer_norm(x[0], sizes.back(), x[1], x[2], 0.1); },
                   {input, last, last});
      expect_right([&](const Tensors& x) { return layer_norm(x[0], IntArrayRef(sizes).slice(1)); }, {input});
      expect_right([&](const Tensors& x) { return rms_norm(x[0], sizes.back(), x[1], 0.1); }, {input, last});
    }
  }
  // Channels-last groups are measured in another way.
  const Tensor images = dice.tensor({2, 6, 9, 9}) + dice.tensor({6, 1, 1});
  EXPECT_CLOSE(group_norm(images.contiguous(MemoryFormat::ChannelsLast), 2), group_norm(images, 2), 0, 1e-5);
  // A mean that swamps the spread.
  expect_right([](const Tensors& x) { return layer_norm(x[0], 50, x[1]); },
               {dice.tensor({4, 50}) + 1e5, dice.tensor(50)});
}

TEST(Layers, SoftmaxAndItsLoss) {
  Dice dice(5);
  for (const DimVector& sizes : {DimVector{3, 2}, DimVector{70, 133}, DimVector{2, 5, 300}, DimVector{2500, 3, 1}}) {
    const Tensor scores = dice.tensor(sizes, kFloat, -9, 9), weight = dice.tensor(sizes[1], kFloat, 0.5, 2);
    const Tensor target = dice.tensor(scores.select(1, 0).sizes(), kLong, 0, static_cast<double>(sizes[1] - 1));
    target.view(-1)[0] = 0;
    expect_right([](const Tensors& x) { return x[0].softmax(1); }, {scores});
    expect_right([](const Tensors& x) { return x[0].log_softmax(1); }, {scores});
    for (const int64_t reduction : {0, 1, 2}) {
      expect_right([&](const Tensors& x) { return nll_loss_nd(x[0], target, weight.type_as(x[0]), reduction, 1); },
                   {scores});
      expect_right(
          [&](const Tensors& x) { return cross_entropy_loss(x[0], target, weight.type_as(x[0]), reduction, 1); },
          {scores});
    }
  }
}

TEST(Layers, CrossEntropyHardCases) {
  const Tensor leaf = tensor({{0.0, -INFINITY, 0.0}, {1.0, 2.0, 3.0}}).requires_grad_(), scores = leaf * 1;
  const Tensor loss = cross_entropy_loss(scores, tensor({2, -100}));
  scores.zero_();  // As in PyTorch, the scores are not kept.
  loss.backward();
  EXPECT_CLOSE(leaf.grad(), tensor({{0.5, 0.0, -0.5}, {0.0, 0.0, 0.0}}), 0, 1e-6);
  EXPECT_REFUSED(cross_entropy_loss(leaf, tensor({0, 3})), "cross_entropy_loss", "target 3", "3 classes");
  // More samples than a Half can count.
  const Tensor many = zeros({70000, 2}, kHalf).requires_grad_();
  (cross_entropy_loss(many, zeros(70000, kLong)) * 700).backward();
  EXPECT_CLOSE(many.grad()[69999], tensor({-0.005, 0.005}, kHalf), 1e-3, 0);
}

TEST(Layers, Attention) {
  Dice dice(6);
  struct Case {
    int64_t batch, heads, key_heads, queries, keys, depth;
  };
  for (const Case& c :
       {Case{2, 4, 4, 5, 7, 3}, Case{1, 2, 1, 300, 290, 9}, Case{2, 6, 2, 100, 130, 16}, Case{1, 1, 1, 1, 1, 1}}) {
    const Tensor query = dice.tensor({c.queries, c.batch, c.heads, c.depth}, kFloat, -1, 1).permute({1, 2, 0, 3});
    const Tensors inputs{query, dice.scramble(dice.tensor({c.batch, c.key_heads, c.keys, c.depth})),
                         dice.tensor({c.key_heads, c.keys, c.depth + 2})};
    const Tensor biases = dice.tensor({c.batch, 1, c.queries, c.keys}), seen = biases > 0;
    seen.select(2, 0) = false;
    for (const Tensor& mask : {Tensor(), seen, biases.masked_fill(~seen, -INFINITY)}) {
      for (const bool causal : {false, true}) {
        expect_right(
            [&](const Tensors& x) { return scaled_dot_product_attention(x[0], x[1], x[2], mask, 0, causal, {}, true); },
            inputs);
      }
    }
  }
}

TEST(Layers, SixteenBitGradientsAreRoundedOnce) {
  Dice dice(7);
  const Tensors inputs{dice.tensor({2, 16, 12, 12}, kBFloat16), dice.tensor({16, 16, 3, 3}, kBFloat16)};
  const Layer layers[] = {[](const Tensors& x) { return conv2d(x[0], x[1]); },
                          [](const Tensors& x) { return layer_norm(x[0], 12, x[1].flatten().slice(0, 0, 12)); },
                          [](const Tensors& x) {
                            return scaled_dot_product_attention(x[0], x[0][0].detach(), x[1].view({16, 12, 12}));
                          }};
  for (const Layer& layer : layers) {
    const Tensors got = gradients(layer, inputs, kBFloat16, false), want = gradients(layer, inputs, kDouble, true);
    for (size_t i = 0; i < 2; ++i) EXPECT_CLOSE(got[i], want[i].to(kBFloat16), 1.0 / 128, 1e-3);
  }
}

TEST(Layers, GradientOpsRefuseWhatDoesNotFit) {
  const Tensor image = ones({1, 1, 4, 4}), pooled = ones({1, 1, 2, 2});
  EXPECT_REFUSED(max_pool2d_with_indices_backward(pooled, image, 2, 2, 0, 1, false, full_like(pooled, 16, kLong)),
                 "index 16");
  EXPECT_REFUSED(avg_pool2d_backward(image, image, 2, 2, 0, false, true, {}), "grad_output", "[1, 1, 2, 2]");
  EXPECT_REFUSED(convolution_backward(image, image, pooled, {}, 1, 0, 1, false, 0, 1, {true, true, true}),
                 "not those of");
  EXPECT_REFUSED(native_layer_norm_backward(image, image, 4, ones(3), ones(4), {}, {}, {true, false, false}), "'mean'");
}

}  // namespace
}  // namespace wick::test
