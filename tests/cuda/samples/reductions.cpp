// Samples of the reductions, the scans, softmax and the norms.
#include <cmath>

#include "cuda/samples/samples.h"

namespace wick::test {
namespace {

// Sums of such numbers do not cancel, so that two orders of adding agree closely.
Tensor positive(Samples& samples, IntArrayRef sizes, ScalarType dtype = kFloat) {
  return samples.tensor(sizes, dtype, 0.5, 1.5);
}

// One for each way of loading and sharing: along rows, across them, strided, repeated, and split among blocks.
std::vector<std::pair<Tensor, int64_t>> layouts(Samples& samples, ScalarType dtype) {
  const auto of = [&](IntArrayRef sizes) { return samples.tensor(sizes, dtype, 0, 3); };
  return {{of({5, 3}), 1},
          {of({7, 333}), 1},
          {of({2, 40'001}), 1},
          {of({70, 24}), 0},
          {of({2500, 3}), 0},
          {of({300, 37}), 0},
          {of({4, 1, 9}), 1},
          {of({6, 1}).expand({6, 50}), 1},
          {samples.scramble(of({3, 20, 5})), 1}};
}

WICK_SAMPLES(reductions) {
  const Tensor x = positive(samples, {6, 7}), mask = x > 0.7, holes = x.masked_fill(mask, NAN);
  for (const std::string name : {"sum", "mean", "prod", "max", "min", "var", "std", "var_mean", "std_mean",
                                 "norm.Scalar", "aminmax", "argmin", "trace"}) {
    samples.add(name, {x});
  }
  for (const char* op :
       {"mean.dim", "amax", "amin", "var.dim", "std.dim", "var_mean.dim", "std_mean.dim", "var.correction",
        "std.correction", "var_mean.correction", "std_mean.correction", "logsumexp"}) {
    samples.add(op, {x, Ints{1}});
  }
  for (const std::string name : {"all", "any"}) {
    samples.add(name, {mask});
    samples.add(name + ".dim", {mask, 1});
    samples.add(name + ".dims", {mask, Ints{1}, true});
  }
  for (const char* op : {"max.dim", "min.dim", "prod.dim_int"}) samples.add(op, {holes, 1});
  for (const char* op : {"max.other", "min.other", "equal", "allclose"}) samples.add(op, {x, x.flip(0)});
  samples.add("nansum", {holes});
  samples.add("count_nonzero", {mask});
  samples.add("count_nonzero.dim_IntList", {mask, Ints{1}});
  samples.add("norm.ScalarOpt_dtype", {x, 1}).with("dtype", kDouble);
  samples.add("norm.ScalarOpt_dim", {x, 3, Ints{1}});
  samples.add("norm.ScalarOpt_dim_dtype", {x, INFINITY, Ints{1}, true}).with("dtype", kFloat);
  samples.add("linalg_vector_norm", {x * 1e30});
  samples.add("linalg_vector_norm", {x.to(kDouble) * 1e200});
  samples.add("sum.dim_IntList", {empty({0, 3}), Ints{0}});
  samples.add("sum.dim_IntList", {positive(samples, {3, 4, 8}), Ints{0, 2}});
  samples.add("sum", {positive(samples, {9}, kComplexFloat)});
  samples.add("var.dim", {positive(samples, {3, 333}) + 1e6, Ints{1}});

  for (const ScalarType dtype : kRealDtypes) {
    for (const auto& [tensor, dim] : layouts(samples, dtype)) {
      samples.add("sum.dim_IntList", {tensor, Ints{dim}}).needs_gpu = dtype != kFloat;
      samples.add("max.dim", {tensor, dim}).exact().needs_gpu = dtype != kByte;
      if (!isFloatingType(dtype)) continue;
      samples.add("var_mean.dim", {tensor, Ints{dim}, false}).needs_gpu = dtype != kHalf;
      samples.add("logsumexp", {tensor, Ints{dim}}).gpu_only();
    }
  }
  const Tensor large = positive(samples, {2051, 4100});
  for (const Ints& dims : {Ints{0}, Ints{1}, Ints{0, 1}}) samples.add("var_mean.dim", {large, dims}).gpu_only();
  samples.add("argmax", {large}).gpu_only();
  samples.add("sum", {ones({2, 1}, kBool).expand({2, (1 << 30) + 5})}).gpu_only();
}

WICK_SAMPLES(scans) {
  for (const ScalarType dtype : {kFloat, kLong, kHalf, kDouble}) {
    for (const auto& [tensor, dim] : layouts(samples, dtype)) {
      samples.add("cumsum", {tensor, dim}).loose(dtype == kDouble ? 10 : 1).needs_gpu =
          dtype != kFloat && dtype != kLong;
    }
  }
  for (const int64_t dim : {0, 1}) samples.add("cumprod", {samples.tensor({140, 40}, kFloat, 0.9, 1.1), dim});
  samples.add("cumsum", {positive(samples, {5'000'003}), 0}).gpu_only();
}

WICK_SAMPLES(normalization) {
  for (const ScalarType dtype : kFloatingDtypes) {
    const auto add = [&](const char* op, std::vector<IValue> arguments) {
      samples.add(op, std::move(arguments)).loose(2).needs_gpu = dtype != kFloat;
    };
    for (const int64_t length : {5, 768, 20'001}) {
      const Tensor x = samples.tensor({3, length}, dtype), weight = positive(samples, length, dtype);
      add("softmax.int", {x, 1});
      add("log_softmax.int", {x.t().contiguous(), 0});
      add("layer_norm", {x, Ints{length}, weight, weight});
      add("rms_norm", {x, Ints{length}, weight});
    }
    for (const Ints& sizes : {Ints{2, 8, 4, 6}, Ints{3, 6, 3, 1}}) {
      const Tensor images = samples.tensor(sizes, dtype), p = positive(samples, sizes[1], dtype);
      for (const Tensor& x : {images, images.contiguous(MemoryFormat::ChannelsLast)}) {
        for (const bool training : {false, true}) add("batch_norm", {x, p, -p, p - 1, p, training, 0.1, 1e-5, false});
        add("group_norm", {x, 2});
      }
    }
  }
  const Tensor x = samples.tensor({4, 5}), masked = x.masked_fill(x < 0, -INFINITY);
  samples.add("_softmax", {masked, 1, false});
  samples.add("_log_softmax", {masked, 1, false});
  samples.add("layer_norm", {x + 1e6, Ints{5}});
  for (const int64_t length : {1000, 4096, 32'000, 50'257})
    samples.add("log_softmax.int", {samples.tensor({300, length}), 1}).gpu_only();
  const Tensor pixels = samples.tensor({7, 64, 57, 57}).contiguous(MemoryFormat::ChannelsLast),
               p = positive(samples, 64);
  samples.add("batch_norm", {pixels, p, p, p, p, true, 0.1, 1e-5, false}).gpu_only();
}

}  // namespace
}  // namespace wick::test
