// Convolution, pooling and resizing against plain loops.
#include <cmath>

#include "support/testing.h"

namespace wick::test {
namespace {

using Sizes = std::vector<int64_t>;
constexpr double kInf = INFINITY, kNan = NAN;

Tensor from_values(std::vector<double> numbers, IntArrayRef sizes) {
  return from_blob(numbers.data(), sizes, kDouble).clone();
}

// Calls visit(index) for every index of the sizes, in row-major order.
template <class Visit>
void for_each_index(const Sizes& sizes, const Visit& visit) {
  Sizes index(sizes.size(), 0);
  for (int64_t left = multiply_integers(sizes); left > 0; --left) {
    visit(index);
    for (size_t d = sizes.size(); d-- > 0;) {
      if (++index[d] < sizes[d]) break;
      index[d] = 0;
    }
  }
}

Sizes with_front(int64_t a, int64_t b, Sizes rest) {
  rest.insert(rest.begin(), {a, b});
  return rest;
}

Sizes spatial_sizes(const Tensor& tensor) { return tensor.sizes().slice(2).vec(); }

Tensor channels_last(const Tensor& tensor) {
  if (tensor.dim() == 3) return tensor.transpose(1, 2).contiguous().transpose(1, 2);
  return tensor.contiguous(tensor.dim() == 4 ? MemoryFormat::ChannelsLast : MemoryFormat::ChannelsLast3d);
}

double tolerance(ScalarType dtype) {
  return dtype == kDouble ? 1e-12 : dtype == kFloat ? 2e-5 : dtype == kHalf ? 2e-3 : 2e-2;
}

testing::AssertionResult near(const Tensor& got, const Tensor& exact) {
  const ScalarType dtype = got.scalar_type();
  return close(got, exact.to(dtype), tolerance(dtype), dtype == kDouble ? 1e-12 : 2e-4);
}

struct Sliding {
  Sizes input, kernel, stride, padding, dilation;

  // Calls visit(tap, pixel) for each tap of the output that falls within the input.
  template <class Visit>
  void for_each_tap(const Sizes& out, const Visit& visit) const {
    int64_t number = 0;
    for_each_index(kernel, [&](const Sizes& tap) {
      int64_t pixel = 0;
      bool inside = true;
      for (size_t d = 0; d < input.size(); ++d) {
        const int64_t at = out[d] * stride[d] - padding[d] + tap[d] * dilation[d];
        inside = inside && at >= 0 && at < input[d];
        pixel = pixel * input[d] + at;
      }
      if (inside) visit(number, pixel);
      ++number;
    });
  }
};

Sliding any_sliding(Dice& dice, int64_t rank, bool pooling) {
  Sliding s;
  for (int64_t d = 0; d < rank; ++d) {
    s.kernel.push_back(dice.between(1, rank == 1 ? 7 : rank == 2 ? 4 : 2));
    s.stride.push_back(dice.between(0, 1) == 0 ? 1 : dice.between(2, 4));
    s.dilation.push_back(dice.between(0, 2) > 0 ? 1 : dice.between(2, 3));
    s.padding.push_back(dice.between(0, pooling ? s.kernel.back() / 2 : 2));
    s.input.push_back((s.kernel.back() - 1) * s.dilation.back() + dice.between(1, d + 1 == rank ? 40 / rank : 5));
  }
  return s;
}

// The transpose of a convolution scatters along the pairs of pixels that the convolution gathers along.
Tensor reference_convolution(const Tensor& x, const Tensor& w, const Tensor& bias, Sliding s, int64_t groups,
                             bool transposed, const Sizes& out_sizes) {
  const std::vector<double> xs = values(x), ws = values(w),
                            biases = bias.defined() ? values(bias) : std::vector<double>();
  const Sizes sparse = transposed ? spatial_sizes(x) : Sizes(out_sizes.begin() + 2, out_sizes.end());
  if (transposed) s.input.assign(out_sizes.begin() + 2, out_sizes.end());
  const int64_t sparse_pixels = multiply_integers(sparse), dense_pixels = multiply_integers(s.input);
  const int64_t taps = multiply_integers(s.kernel), filters = w.size(0), depth = w.size(1), batch = x.size(0);
  std::vector<double> ys(static_cast<size_t>(multiply_integers(out_sizes)));
  for (size_t i = 0; i < ys.size() && bias.defined(); ++i)
    ys[i] = biases[i / (transposed ? dense_pixels : sparse_pixels) % biases.size()];
  const double *from = xs.data(), *weights = ws.data();
  double* to = ys.data();
  int64_t place = 0;
  for_each_index(sparse, [&](const Sizes& out) {
    s.for_each_tap(out, [&](int64_t tap, int64_t pixel) {
      for (int64_t row = 0; row < batch * filters; ++row) {
        for (int64_t c = 0; c < depth; ++c) {
          const int64_t a = row * sparse_pixels + place,
                        b = (row / (filters / groups) * depth + c) * dense_pixels + pixel;
          to[transposed ? b : a] += from[transposed ? a : b] * weights[(row % filters * depth + c) * taps + tap];
        }
      }
    });
    ++place;
  });
  return from_values(ys, out_sizes);
}

TEST(Convolution, MatchesLoopsInEveryFormat) {
  for (uint64_t seed = 0; seed < 240; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const int64_t rank = dice.between(1, 3);
    const Sliding s = any_sliding(dice, rank, false);
    const ScalarType dtype = dice.pick<ScalarType>(kFloatingDtypes);
    const bool transposed = seed % 3 == 0, depthwise = seed % 4 == 1;
    const int64_t groups = depthwise ? dice.between(1, 36) : dice.between(1, 2);
    const int64_t inputs = depthwise ? 1 : dice.between(1, 19),
                  outputs = depthwise ? dice.between(2, 4) / 2 : dice.between(1, 9);
    const Tensor x = dice.tensor(with_front(dice.between(1, 2), groups * inputs, s.input), dtype, -1, 1);
    const Tensor w = dice.tensor(
        transposed ? with_front(groups * inputs, outputs, s.kernel) : with_front(groups * outputs, inputs, s.kernel),
        dtype, -1, 1);
    const Tensor bias = seed % 5 < 3 ? dice.tensor({groups * outputs}, dtype) : Tensor();
    Sizes extra, sizes{x.size(0), groups * outputs};
    for (size_t d = 0; d < s.input.size(); ++d) {
      const int64_t reach = (s.kernel[d] - 1) * s.dilation[d] + 1 - 2 * s.padding[d];
      extra.push_back(transposed ? dice.between(0, s.stride[d] - 1) : 0);
      sizes.push_back(transposed ? (s.input[d] - 1) * s.stride[d] + reach + extra[d]
                                 : (s.input[d] - reach) / s.stride[d] + 1);
    }
    const auto run = [&](const Tensor& input, const Tensor& weight) {
      return convolution(input, weight, bias, s.stride, s.padding, s.dilation, transposed, extra, groups);
    };
    if (*std::min_element(sizes.begin(), sizes.end()) < 0) {
      EXPECT_REFUSED(run(x, w), "more than there is to crop");
      continue;
    }
    const Tensor want = reference_convolution(x, w, bias, s, groups, transposed, sizes);
    ASSERT_TRUE(near(run(x, w), want));
    ASSERT_TRUE(near(run(channels_last(x), w), want));
    ASSERT_TRUE(near(run(dice.scramble(x), dice.scramble(w)), want));
  }
}

// Sums of small integers are exact, so any route must agree with the one that double takes.
TEST(Convolution, LargeLayersAgreeAcrossFormatsAndThreads) {
  struct Layer {
    int64_t batch, inputs, outputs, height, width, kernel, stride, groups;
  };
  Dice dice(1);
  for (const Layer& l : {Layer{1, 70, 50, 14, 14, 3, 1, 1},
                         {2, 3, 24, 61, 47, 7, 2, 1},
                         {3, 500, 33, 7, 7, 1, 1, 1},
                         {1, 96, 40, 15, 15, 1, 2, 1},
                         {1, 32, 35, 30, 45, 3, 1, 1},
                         {1, 20, 20, 150, 90, 5, 2, 20},
                         {1, 2, 2, 3, 2500, 3, 1, 2},
                         {1, 17, 17, 1, 205, 7, 1, 17},
                         {1, 3, 9, 40, 150, 9, 8, 1},
                         {2, 40, 3, 45, 70, 3, 1, 1},
                         {1, 24, 24, 20, 23, 7, 1, 24},
                         {1, 18, 18, 9, 30, 5, 1, 18},
                         {1, 24, 24, 17, 19, 3, 1, 6},
                         {1, 530, 530, 5, 9, 3, 2, 530},
                         {1, 21, 21, 4, 240, 3, 1, 21},
                         {2, 190, 20, 9, 11, 5, 2, 1},
                         {1, 144, 180, 13, 12, 3, 2, 9},
                         {5, 4, 4, 260, 260, 3, 1, 1}}) {
    SCOPED_TRACE(l.inputs);
    const Tensor x = dice.tensor({l.batch, l.inputs, l.height, l.width}, kLong).to(kFloat);
    const Tensor w = dice.tensor({l.outputs, l.inputs / l.groups, l.kernel, l.kernel}, kLong).to(kFloat);
    const auto run = [&](const Tensor& input) {
      return conv2d(input, w.to(input.scalar_type()), {}, l.stride, l.kernel / 2, 1, l.groups);
    };
    const Tensor want = run(channels_last(x.to(kDouble))).to(kFloat);
    for (const Tensor& input : {x, channels_last(x)}) {
      const Tensor alone = (ThreadCount(1), run(input)), shared = (ThreadCount(5), run(input));
      EXPECT_TRUE(equal(alone, shared));
      EXPECT_LE((alone - want).abs().max().item<double>(), 1e-5 * want.abs().max().item<double>());
      EXPECT_EQ(alone.suggest_memory_format(), input.suggest_memory_format());
    }
  }
}

// These shapes take Winograd's route, with every kind of partial tile and panel.
TEST(Convolution, ThreeByThreeIsAccurate) {
  for (uint64_t seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const ScalarType dtype = seed % 4 == 0 ? kHalf : kFloat;
    const int64_t inputs = dice.between(16, 150), outputs = dice.between(16, 90);
    const Tensor x = dice.tensor(
        {dice.between(1, 2), inputs, dice.between(7, 13), dice.between(7, seed % 3 == 0 ? 80 : 12)}, dtype, 0, 1);
    const Tensor w = dice.tensor({outputs, inputs, 3, 3}, dtype, -1, 1), bias = dice.tensor({outputs}, dtype);
    const Sizes padding{dice.between(0, 2), dice.between(0, 7)};
    const Tensor want = conv2d(x.to(kDouble), w.to(kDouble), bias.to(kDouble), 1, padding);
    for (const Tensor& input : {x, channels_last(x)}) {
      const Tensor error = conv2d(input, w, bias, 1, padding) - want;
      EXPECT_LE(error.abs().max().item<double>(), (dtype == kHalf ? 6e-4 : 1e-5) * want.abs().max().item<double>());
    }
  }
}

// Dilated ones take it lattice by lattice. Here those are of uneven sizes.
TEST(Convolution, DilatedThreeByThreeIsAccurate) {
  Dice dice(5);
  const Tensor x = dice.tensor({2, 40, 23, 31}, kFloat, 0, 1), w = dice.tensor({37, 40, 3, 3}, kFloat, -1, 1);
  const Tensor bias = dice.tensor({37});
  for (const Sizes& padding : {Sizes{3, 2}, Sizes{6, 0}}) {
    const Tensor want = conv2d(x.to(kDouble), w.to(kDouble), bias.to(kDouble), 1, padding, {3, 2});
    for (const Tensor& input : {x, channels_last(x)}) {
      const Tensor error = conv2d(input, w, bias, 1, padding, {3, 2}) - want;
      EXPECT_LE(error.abs().max().item<double>(), 1e-5 * want.abs().max().item<double>());
    }
  }
}

// These take it too, along one axis or with a stride of 2.
TEST(Convolution, ThreeTapsAreAccurateWithEitherStride) {
  for (uint64_t seed = 0; seed < 9; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const bool is_flat = seed % 3 > 0;
    const int64_t stride = seed % 3 == 1 ? 1 : 2, inputs = dice.between(130, 150), outputs = dice.between(130, 150);
    const Tensor x = dice.tensor({1, inputs, is_flat ? 2 : 30, is_flat ? dice.between(150, 300) : 39}, kFloat, 0, 1);
    const Tensor w = dice.tensor({outputs, inputs, is_flat ? 1 : 3, 3}, kFloat, -1, 1);
    const Sizes padding{1, dice.between(0, 1)};
    const Tensor want = conv2d(x.to(kDouble), w.to(kDouble), {}, stride, padding);
    for (const Tensor& input : {x, channels_last(x)}) {
      const Tensor error = conv2d(input, w, {}, stride, padding) - want;
      EXPECT_LE(error.abs().max().item<double>(), 1e-5 * want.abs().max().item<double>());
    }
  }
}

TEST(Convolution, LargeTransposedLayersAgreeWithDouble) {
  Dice dice(3);
  for (const auto& [inputs, outputs, kernel, stride, groups] : {std::array<int64_t, 5>{70, 37, 4, 2, 1},
                                                                {40, 33, 3, 1, 1},
                                                                {38, 21, 5, 3, 2},
                                                                {35, 1, 3, 2, 35},
                                                                {50, 40, 1, 1, 2}}) {
    SCOPED_TRACE(inputs);
    const Tensor x = dice.tensor({2, inputs, 9, 14}, kDouble),
                 w = dice.tensor({inputs, outputs, kernel, kernel}, kDouble);
    const Tensor bias = dice.tensor({groups * outputs}, kDouble), narrow = w.to(kFloat);
    const Tensor want = conv_transpose2d(x, w, bias, stride, kernel / 3, stride - 1, groups);
    for (const Tensor& weight : {narrow, channels_last(narrow)}) {
      const Tensor error =
          conv_transpose2d(x.to(kFloat), weight, bias.to(kFloat), stride, kernel / 3, stride - 1, groups) - want;
      EXPECT_LE(error.abs().max().item<double>(), 1e-5 * want.abs().max().item<double>());
    }
  }
}

// In each, most taps meet only padding, and some outputs may meet nothing else.
TEST(Convolution, TapsInThePaddingAreLeftOut) {
  Dice dice(4);
  const auto check = [&](IntArrayRef input, IntArrayRef weight, int64_t padding, int64_t dilation, bool transposed) {
    const Tensor x = dice.tensor(input, kLong), w = dice.tensor(weight, kLong);
    const Tensor bias = dice.tensor({weight[transposed ? 1 : 0]}, kLong);
    const auto run = [&](const Tensor& images) {
      const ScalarType dtype = images.scalar_type();
      return convolution(images, w.to(dtype), bias.to(dtype), 1, padding, dilation, transposed, 0, 1);
    };
    const Tensor want = run(x.to(kDouble)).to(kFloat);
    EXPECT_SAME(run(x.to(kFloat)), want);
    EXPECT_SAME(run(channels_last(x.to(kFloat))), want);
  };
  check({1, 60, 21, 23}, {50, 60, 3, 3}, 12, 12, false);
  check({2, 40, 9, 9}, {45, 40, 3, 3}, 26, 14, false);
  check({33, 90, 2, 2}, {85, 90, 3, 3}, 1, 1, false);
  check({9, 70, 1, 1}, {70, 66, 4, 4}, 0, 1, true);
}

TEST(Convolution, NanAndInfinityReachOnlyTheirOutputs) {
  Dice dice(2);
  for (const int64_t groups : {1, 32}) {
    for (const double poison : {kNan, kInf}) {
      const Tensor x = dice.tensor({1, 32, 28, 28}), w = dice.tensor({32, 32 / groups, 3, 3}, kFloat, 0.1, 1);
      x[0][5][9][27] = poison;
      const Tensor want = conv2d(x.to(kDouble), w.to(kDouble), {}, 1, 1, 1, groups);
      EXPECT_EQ(isfinite(want).logical_not().sum().item<int64_t>(), 6 * 32 / groups);
      for (const Tensor& input : {x, channels_last(x)})
        EXPECT_CLOSE(conv2d(input, w, {}, 1, 1, 1, groups), want.to(kFloat), 1e-4, 2e-3);
    }
  }
}

TEST(Convolution, NamedPaddingUnbatchedIntegerAndComplex) {
  const Tensor x = tensor({1.0, 2.0, 3.0, 4.0}).view({1, 4}), w = tensor({1.0, 10.0}).view({1, 1, 2});
  EXPECT_SAME(conv1d(x, w, {}, 1, "same"), tensor({21.0, 32.0, 43.0, 4.0}).view({1, 4}));
  EXPECT_SAME(conv1d(x, w, {}, 1, "same", 2), tensor({20.0, 31.0, 42.0, 3.0}).view({1, 4}));
  EXPECT_SAME(conv1d(x, w, {}, 1, "valid"), tensor({21.0, 32.0, 43.0}).view({1, 3}));
  EXPECT_SAME(conv_transpose1d(x, w, {}, 2), tensor({1.0, 10.0, 2.0, 20.0, 3.0, 30.0, 4.0, 40.0}).view({1, 8}));
  EXPECT_SAME(conv1d(x.to(kByte), w.to(kByte), tensor({220}, kByte)), tensor({241, 252, 7}, kByte).view({1, 3}));
  const Tensor product = conv1d(complex(x, x), complex(w, -w));
  EXPECT_SAME(real(product), conv1d(x, w) * 2);
  EXPECT_SAME(imag(product), zeros({1, 3}));
}

TEST(Convolution, EmptyAndBadArguments) {
  EXPECT_EQ(conv2d(empty({0, 3, 8, 8}), ones({4, 3, 3, 3})).sizes(), IntArrayRef({0, 4, 6, 6}));
  EXPECT_SAME(conv2d(empty({1, 0, 3, 3}), empty({2, 0, 3, 3}), tensor({5.0, 7.0})),
              tensor({5.0, 7.0}).view({1, 2, 1, 1}));
  const Tensor x = ones({1, 4, 5, 5}), w = ones({6, 4, 3, 3});
  EXPECT_REFUSED(conv2d(x, ones({6, 3, 3, 3})), "conv2d", "3 input channels", "[1, 4, 5, 5]");
  EXPECT_REFUSED(conv2d(x, w, ones({5})), "bias", "[6]");
  EXPECT_REFUSED(conv2d(x, w.to(kDouble)), "Float", "Double");
  EXPECT_REFUSED(conv2d(x, w, {}, 0), "stride");
  EXPECT_REFUSED(conv2d(x, w, {}, 1, -1), "padding");
  EXPECT_REFUSED(conv2d(x, w, {}, 1, IntArrayRef({0, 0}), 3), "larger than the input");
  EXPECT_REFUSED(conv2d(x, w, {}, 1, IntArrayRef({0, 0}), 1, 4), "4 groups");
  EXPECT_REFUSED(conv2d(x, w, {}, 2, "same"), "stride of 1");
  EXPECT_REFUSED(conv2d(x, w, {}, 1, INT32_MAX), "conv2d");
  EXPECT_REFUSED(conv2d(x[0][0], w), "dimensions");
  EXPECT_REFUSED(conv_transpose2d(x, ones({4, 2, 3, 3}), {}, 2, 0, 2), "output_padding");
}

std::tuple<Tensor, Tensor> indexed_max_pool(const Tensor& x, const Sliding& s, bool ceil_mode) {
  const auto op = x.dim() == 3   ? max_pool1d_with_indices
                  : x.dim() == 4 ? max_pool2d_with_indices
                                 : max_pool3d_with_indices;
  return op(x, s.kernel, s.stride, s.padding, s.dilation, ceil_mode);
}

TEST(Pooling, MaximaMatchLoops) {
  for (uint64_t seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const int64_t rank = dice.between(1, 3), channels = dice.between(1, 20);
    const Sliding s = any_sliding(dice, rank, true);
    const ScalarType dtype = dice.pick<ScalarType>({kFloat, kFloat, kHalf, kBFloat16, kDouble, kLong, kByte});
    Tensor x = dice.tensor(with_front(2, channels, s.input), kLong).to(dtype);
    if (x.is_floating_point()) x = where(dice.tensor(x.sizes()) > 3.8, kNan, where(x < 0, -kInf, x));
    const bool ceil_mode = seed % 2 == 0;
    const Tensor first = std::get<0>(indexed_max_pool(x, s, ceil_mode));
    const std::vector<double> xs = values(x);
    const int64_t pixels = multiply_integers(s.input), places = multiply_integers(spatial_sizes(first));
    std::vector<double> maxima(static_cast<size_t>(first.numel())), indices(maxima.size(), -1);
    size_t place = 0;
    for_each_index(spatial_sizes(first), [&](const Sizes& out) {
      s.for_each_tap(out, [&](int64_t, int64_t pixel) {
        for (int64_t plane = 0; plane < 2 * channels; ++plane) {
          const double value = xs[plane * pixels + pixel];
          const size_t i = plane * places + place;
          if (indices[i] < 0 || value > maxima[i] || std::isnan(value))
            maxima[i] = value, indices[i] = static_cast<double>(pixel);
        }
      });
      ++place;
    });
    const auto plain = rank == 1 ? max_pool1d : rank == 2 ? max_pool2d : max_pool3d;
    for (const Tensor& input : {x, channels_last(x), dice.scramble(x)}) {
      const auto [got, got_indices] = indexed_max_pool(input, s, ceil_mode);
      ASSERT_TRUE(same(got, from_values(maxima, first.sizes()).to(dtype)));
      ASSERT_TRUE(same(got_indices, from_values(indices, first.sizes()).to(kLong)));
      ASSERT_TRUE(same(plain(input, s.kernel, s.stride, s.padding, s.dilation, ceil_mode), got));
    }
  }
}

TEST(Pooling, AveragesMatchLoops) {
  for (uint64_t seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const int64_t rank = dice.between(1, 3), channels = dice.between(1, 20);
    Sliding s = any_sliding(dice, rank, true);
    s.dilation.assign(s.input.size(), 1);
    if (seed % 5 == 0) s.kernel.back() += 36, s.input.back() += 36;
    const Tensor x = dice.tensor(with_front(1, channels, s.input), dice.pick<ScalarType>(kFloatingDtypes));
    const bool ceil_mode = seed % 2 == 0, with_padding = seed % 3 == 0;
    const auto divisor = rank > 1 && seed % 7 == 0 ? std::optional<int64_t>(5) : std::nullopt;
    const auto run = [&](const Tensor& input) {
      if (rank == 1) return avg_pool1d(input, s.kernel, s.stride, s.padding, ceil_mode, with_padding);
      return (rank == 2 ? avg_pool2d : avg_pool3d)(input, s.kernel, s.stride, s.padding, ceil_mode, with_padding,
                                                   divisor);
    };
    const Tensor first = run(x);
    const std::vector<double> xs = values(x);
    const int64_t pixels = multiply_integers(s.input), places = first.numel() / channels;
    std::vector<double> means(static_cast<size_t>(first.numel()));
    int64_t place = 0;
    for_each_index(spatial_sizes(first), [&](const Sizes& out) {
      int64_t inside = 0, padded = 1;
      s.for_each_tap(out, [&](int64_t, int64_t pixel) {
        ++inside;
        for (int64_t c = 0; c < channels; ++c) means[c * places + place] += xs[c * pixels + pixel];
      });
      for (size_t d = 0; d < out.size(); ++d)
        padded *= std::min(s.kernel[d], s.input[d] + 2 * s.padding[d] - out[d] * s.stride[d]);
      for (int64_t c = 0; c < channels; ++c)
        means[c * places + place] /= static_cast<double>(divisor.value_or(with_padding ? padded : inside));
      ++place;
    });
    for (const Tensor& input : {x, channels_last(x), dice.scramble(x)})
      ASSERT_TRUE(near(run(input), from_values(means, first.sizes())));
  }
}

TEST(Pooling, LargePlanesAgreeAcrossFormatsAndThreads) {
  const Tensor x = Dice(3).tensor({1, 16, 37, 2300}, kLong).to(kFloat);
  const auto run = [](const Tensor& input) {
    const auto [maxima, indices] = max_pool2d_with_indices(input, 3, 2, 1);
    return stack({maxima, indices.to(kFloat), avg_pool2d(input, 3, 2, 1, false, false)});
  };
  const Tensor want = (ThreadCount(1), run(x));
  const ThreadCount threads(5);
  EXPECT_TRUE(equal(run(x), want));
  EXPECT_TRUE(equal(run(channels_last(x)), want));
}

TEST(Pooling, WideWindowsAreReductions) {
  const Tensor x = Dice(5).tensor({2, 3, 10, 180});
  x[1][1][4][7] = kNan;
  for (const int64_t width : {5, 18, 180}) {
    const Tensor windows = x.view({2, 3, 1, 10, 180 / width, width});
    EXPECT_SAME(max_pool2d(x, {10, width}), windows.amax({3, 5}));
    EXPECT_SAME(std::get<0>(max_pool2d_with_indices(x, {10, width})), windows.amax({3, 5}));
    EXPECT_CLOSE(avg_pool2d(x, {10, width}), windows.mean({3, 5}), 1e-5, 1e-6);
  }
}

TEST(Pooling, AdaptiveBoxesCoverTheInput) {
  Dice dice(4);
  for (int round = 0; round < 40; ++round) {
    const int64_t height = dice.between(1, 9), width = dice.between(1, 24), rows = dice.between(1, 4),
                  columns = dice.between(1, 6);
    const Tensor x = dice.tensor({2, dice.between(1, 18), height, width}, dice.pick<ScalarType>(kFloatingDtypes));
    const Tensor want = empty({2, x.size(1), rows, columns}, kDouble);
    for_each_index({rows, columns}, [&](const Sizes& at) {
      const Tensor band = x.to(kDouble).slice(2, at[0] * height / rows, ((at[0] + 1) * height + rows - 1) / rows);
      want.select(3, at[1]).select(2, at[0]) =
          band.slice(3, at[1] * width / columns, ((at[1] + 1) * width + columns - 1) / columns).mean({2, 3});
    });
    for (const Tensor& input : {x, channels_last(x)})
      ASSERT_TRUE(near(adaptive_avg_pool2d(input, {rows, columns}), want));
    ASSERT_TRUE(near(adaptive_avg_pool3d(x.unsqueeze(2), {1, rows, columns}).squeeze(2), want));
  }
  EXPECT_CLOSE(adaptive_avg_pool1d(full({1, 1 << 22}, 0.1), 2), full({1, 2}, 0.1), 1e-6, 0);
}

TEST(Pooling, LongBoxesGiveTheirFirstGreatestOrFirstNaN) {
  Dice dice(6);
  for (int round = 0; round < 200; ++round) {
    const int64_t length = dice.between(20, 900);
    const Tensor x = dice.tensor({1, length}, dice.pick<ScalarType>(kFloatingDtypes));
    if (round % 8 == 0) x.fill_(-INFINITY);
    for (int64_t left = dice.between(0, 3); left > 0; --left)
      x[0][dice.between(0, length - 1)] = dice.pick<double>({1e3, 1e3, INFINITY, NAN});
    ASSERT_TRUE(same(std::get<1>(adaptive_max_pool1d(x, 1)), x.argmax(1, true))) << round;
  }
}

TEST(Pooling, SizesAndBadArguments) {
  const Tensor x = arange(5.0).view({1, 5});
  EXPECT_SAME(max_pool1d(x, 2), tensor({1.0, 3.0}).view({1, 2}));
  EXPECT_SAME(max_pool1d(x, 2, {}, 0, 1, true), tensor({1.0, 3.0, 4.0}).view({1, 3}));
  EXPECT_SAME(max_pool1d(x, 2, 2, 1, 1, true), tensor({0.0, 2.0, 4.0}).view({1, 3}));
  EXPECT_SAME(avg_pool1d(x.to(kLong), 2), tensor({0, 2}, kLong).view({1, 2}));
  EXPECT_EQ(max_pool2d(empty({0, 3, 8, 8}), 2).sizes(), IntArrayRef({0, 3, 4, 4}));
  EXPECT_EQ(adaptive_avg_pool2d(ones({3, 8, 8}), {0, 2}).sizes(), IntArrayRef({3, 0, 2}));
  EXPECT_REFUSED(max_pool1d(x, 6), "max_pool1d", "larger than the input");
  EXPECT_REFUSED(max_pool1d(x, 2, 2, 2), "half of the kernel");
  EXPECT_REFUSED(max_pool1d(x, {2, 2}), "kernel_size");
  EXPECT_REFUSED(max_pool2d(empty({1, 3, 0, 8}), 1), "empty");
  EXPECT_REFUSED(max_pool1d(x.to(kBool), 2), "Bool");
  EXPECT_REFUSED(avg_pool2d(ones({1, 4, 4}), 2, {}, 0, false, true, 0), "divisor");
}

// The matrix that resizes one axis.
Tensor resizing_matrix(int64_t from, int64_t to, bool linear, bool aligned) {
  std::vector<double> weights(static_cast<size_t>(to * from));
  const double scale =
      aligned ? (from - 1.0) / std::max(to - 1.0, 1.0) : static_cast<double>(from) / static_cast<double>(to);
  for (int64_t i = 0; i < to; ++i) {
    const double at = !linear   ? std::floor(static_cast<float>(scale) * static_cast<float>(i))
                      : aligned ? scale * i
                                : std::max(scale * (i + 0.5) - 0.5, 0.0);
    const auto low = static_cast<int64_t>(at);
    weights[i * from + low] += 1 - (at - low);
    weights[i * from + std::min(low + 1, from - 1)] += at - low;
  }
  return from_values(weights, {to, from});
}

TEST(Resizing, MatchesMatrices) {
  for (uint64_t seed = 0; seed < 90; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const Tensor x = dice.tensor({dice.between(1, 2), dice.between(1, 18), dice.between(1, 6), dice.between(1, 30)},
                                 dice.pick<ScalarType>(kFloatingDtypes));
    const Sizes sizes{dice.between(1, 8), dice.between(1, 45)};
    const bool linear = seed % 3 > 0, aligned = seed % 3 == 2;
    const Tensor want = matmul(resizing_matrix(x.size(2), sizes[0], linear, aligned),
                               matmul(x.to(kDouble), resizing_matrix(x.size(3), sizes[1], linear, aligned).t()));
    for (const Tensor& input : {x, channels_last(x)}) {
      ASSERT_TRUE(near(linear ? upsample_bilinear2d(input, sizes, aligned) : upsample_nearest2d(input, sizes), want));
    }
  }
}

TEST(Resizing, FactorsInfinitiesAndBadArguments) {
  const Tensor x = tensor({0.0, 10.0, 20.0}).view({1, 1, 1, 3});
  const std::vector<double> factors{1, 1.5};
  EXPECT_SAME(upsample_nearest2d(x, std::nullopt, factors), tensor({0.0, 0.0, 10.0, 20.0}).view({1, 1, 1, 4}));
  EXPECT_CLOSE(upsample_bilinear2d(x, std::nullopt, false, factors),
               tensor({0.0, 5.0, 35.0 / 3, 55.0 / 3}).view({1, 1, 1, 4}), 1e-6, 0);
  EXPECT_SAME(upsample_bilinear2d(x.to(kByte), {1, 5}, true), tensor({0, 5, 10, 15, 20}, kByte).view({1, 1, 1, 5}));
  x[0][0][0][1] = kInf;
  EXPECT_SAME(upsample_bilinear2d(x, {1, 5}, true), tensor({0.0, kInf, kInf, kInf, 20.0}).view({1, 1, 1, 5}));
  EXPECT_EQ(upsample_nearest2d(empty({0, 2, 3, 3}), {5, 6}).sizes(), IntArrayRef({0, 2, 5, 6}));
  EXPECT_REFUSED(upsample_nearest2d(x, {0, 2}), "output_size");
  EXPECT_REFUSED(upsample_nearest2d(x[0], {2, 2}), "4 dimensions");
  EXPECT_REFUSED(upsample_nearest2d(x, IntArrayRef({2, 2}), factors), "either");
}

}  // namespace
}  // namespace wick::test
