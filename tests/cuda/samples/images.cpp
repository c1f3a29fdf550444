// Convolution, pooling and resizing.
#include <cmath>

#include "cuda/samples/samples.h"

namespace wick::test {
namespace {

Tensor channels_last(const Tensor& tensor) {
  return tensor.contiguous(tensor.dim() == 4 ? MemoryFormat::ChannelsLast : MemoryFormat::ChannelsLast3d);
}

// Small whole numbers, whose sums are exact in any order.
Tensor whole(Samples& samples, IntArrayRef sizes, ScalarType dtype = kFloat) {
  return samples.tensor(sizes, kLong, -2, 2).to(dtype);
}

struct Layer {
  Ints input, weight, stride, padding, dilation;
  int64_t groups = 1;
  bool transposed = false;
};

void add_layer(Samples& samples, const Layer& layer, ScalarType dtype, bool needs_gpu) {
  const Tensor x = whole(samples, layer.input, dtype), w = whole(samples, layer.weight, dtype);
  const Tensor bias = whole(samples, {layer.transposed ? w.size(1) * layer.groups : w.size(0)}, dtype);
  for (const Tensor& input : {x, x.dim() == 3 ? samples.scramble(x) : channels_last(x)}) {
    Sample& sample = samples.add("convolution", {input, w, bias, layer.stride, layer.padding, layer.dilation,
                                                 layer.transposed, Ints{layer.stride[0] - 1}, layer.groups});
    sample.needs_gpu = needs_gpu;
    if (!isReducedFloatingType(dtype)) sample.exact();
  }
}

}  // namespace

WICK_SAMPLES(convolution) {
  const Layer small[] = {
      {{2, 5, 9, 8}, {70, 5, 3, 2}, {1}, {1, 0}, {1}},
      {{1, 60, 7, 7}, {18, 30, 3, 3}, {2}, {2}, {1, 2}, 2},
      {{1, 3, 4, 5, 6}, {9, 3, 2, 3, 2}, {1, 2, 1}, {1}, {2, 1, 1}},
      {{3, 4, 40}, {8, 4, 5}, {3}, {2}, {1}},
      {{2, 6, 9, 10}, {12, 1, 3, 3}, {2}, {1}, {1}, 6},
      {{2, 6, 5, 4}, {6, 2, 4, 3}, {2, 3}, {1}, {1, 2}, 2, true},
      {{1, 2, 3, 4, 3}, {2, 3, 2, 2, 2}, {2}, {0}, {1}, 1, true},
  };
  // The first is within reach of wick's own kernels. The others go to cuDNN. None is a plain 3x3, for which the
  // CPU would use Winograd's method, whose sums are not exact.
  const Layer large[] = {
      {{1, 512, 7, 7}, {512, 512, 3, 3}, {1}, {2}, {2}},
      {{2, 640, 28, 27}, {136, 640, 3, 3}, {1}, {2}, {2}},
      {{1, 2048, 30, 30}, {192, 1024, 5, 5}, {2}, {4}, {2}, 2},
      {{1, 512, 6, 14, 14}, {72, 512, 3, 3, 3}, {1}, {1}, {1}},
      {{1, 1024, 2100}, {48, 1024, 11}, {1}, {5}, {1}},
      {{2, 128, 14, 15}, {128, 24, 4, 4}, {2}, {1}, {1}, 1, true},
      {{1, 96, 48, 48}, {96, 1, 11, 11}, {1}, {5}, {1}, 96},
  };
  for (const ScalarType dtype : kFloatingDtypes) {
    for (const Layer& layer : small)
      add_layer(samples, layer, dtype, dtype != kFloat && (dtype != kHalf || &layer != &small[1]));
    for (const Layer& layer : large) {
      if (dtype == kFloat || &layer == &large[1] || &layer == &large[5]) add_layer(samples, layer, dtype, true);
    }
  }
  // TF32 would round these inputs to 1, where float sums them exactly.
  samples.add("conv2d", {full({2, 640, 30, 30}, 1 + 0x1p-12), whole(samples, {136, 640, 4, 3})}).exact().gpu_only();
  for (const Ints& sizes : {Ints{1, 64, 56, 56}, Ints{2, 640, 28, 27}}) {
    samples.add("conv2d", {samples.tensor(sizes), samples.tensor({136, sizes[1], 3, 3}) / sizes[1], std::nullopt, 1, 1})
        .loose(25)
        .gpu_only();
  }

  for (int rank = 1; rank <= 3; ++rank) {
    Ints input(static_cast<size_t>(rank) + 2, 4), weight(input.size(), 2);
    weight[0] = weight[1] = 4;
    const Tensor x = whole(samples, input), w = whole(samples, weight);
    samples.add(str("conv", rank, "d"), {x[0], w}).exact();
    samples.add(str("conv", rank, "d.padding"), {x, w}).with("padding", "same").exact();
    samples.add(str("conv_transpose", rank, rank == 1 ? "d" : "d.input"), {x, w}).exact();
  }
  samples.add("conv2d", {empty({0, 3, 5, 5}), ones({2, 3, 3, 3})});
}

WICK_SAMPLES(pooling) {
  for (const ScalarType dtype : {kFloat, kHalf, kBFloat16, kDouble}) {
    for (int rank = 1; rank <= 3; ++rank) {
      Ints sizes{2, 3, 6, 7, 9};
      sizes.erase(sizes.begin() + 2, sizes.end() - rank);
      const Tensor x = samples.tensor(sizes, dtype), ties = where(x > 3.5, NAN, where(x < 0, -INFINITY, x.round()));
      const auto add = [&](const std::string& op, const Tensor& input, std::vector<IValue> arguments) {
        arguments.insert(arguments.begin(), input);
        samples.add(op, arguments).needs_gpu = dtype != kFloat;
        if (rank == 1) return;
        arguments[0] = channels_last(input);
        samples.add(op, arguments).needs_gpu = dtype != kFloat;
      };
      add(str("max_pool", rank, "d"), ties, {Ints{2}});
      add(str("max_pool", rank, "d_with_indices"), ties, {Ints{3}, Ints{2}, Ints{1}, Ints{2}, true});
      for (const bool with_padding : {false, true})
        add(str("avg_pool", rank, "d"), x, {Ints{3}, Ints{2}, Ints{1}, true, with_padding});
      add(str("adaptive_avg_pool", rank, "d"), x, {Ints(static_cast<size_t>(rank), 4)});
    }
  }
  const Tensor x = samples.tensor({2, 5, 8, 9});
  samples.add("avg_pool2d", {x, Ints{7}}).with("divisor_override", 3);
  samples.add("_adaptive_avg_pool2d", {x, Ints{4, 3}});
  samples.add("adaptive_avg_pool2d", {x, Ints{1, 1}}).gpu_only();
  for (const char* op : {"max_pool2d", "avg_pool2d"}) samples.add(op, {x.to(kLong), Ints{2}}).gpu_only();
}

WICK_SAMPLES(resizing) {
  for (const ScalarType dtype : {kFloat, kHalf, kBFloat16, kDouble}) {
    const Tensor x = samples.tensor({2, 3, 5, 9}, dtype);
    x[1][2][2][4] = INFINITY;
    for (const Tensor& input : {x, channels_last(x)}) {
      const auto add = [&](const char* op, std::vector<IValue> arguments) {
        samples.add(op, std::move(arguments)).needs_gpu = dtype != kFloat;
      };
      add("upsample_nearest2d", {input, Ints{12, 7}});
      add("upsample_nearest2d.vec", {input, IValue(), std::vector<double>{1.5, 2}});
      add("upsample_bilinear2d", {input, Ints{9, 17}, true});
      add("upsample_bilinear2d.vec", {input, IValue(), false, std::vector<double>{2.5, 0.6}});
    }
  }
}

}  // namespace wick::test
