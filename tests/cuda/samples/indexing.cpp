// Samples of the ops that index, sort and draw random numbers.
#include <cmath>

#include "cuda/samples/samples.h"

namespace wick::test {
namespace {

using Subscripts = std::vector<std::optional<Tensor>>;

Tensor indices(Samples& samples, IntArrayRef sizes, int64_t bound) {
  return samples.tensor(sizes, kLong, 0, static_cast<double>(bound));
}

// A write must name each element once, or which value stays is left open.
Tensor distinct(Samples& samples, IntArrayRef sizes) { return samples.tensor(sizes).argsort(); }

WICK_SAMPLES(indexing) {
  const Tensor x = samples.tensor({37, 40}), rows = indices(samples, 50, 37), each = indices(samples, {37, 31}, 40);
  const Tensor cube = samples.scramble(samples.tensor({5, 6, 7})), few = indices(samples, 9, 5),
               order = distinct(samples, 37);
  samples.add("index_select", {x, 0, rows}).exact();
  samples.add("index_select", {x.narrow(1, 1, 38), 0, rows}).exact();
  samples.add("index_select", {x, 1, rows.to(kInt)}).exact();
  samples.add("index_select", {samples.tensor({3, 2, 3, 5, 2, 3}).permute({5, 4, 0, 3, 1, 2}), 3, few}).exact();
  samples.add("embedding", {x, each % 37}).exact();
  samples.add("take", {cube, each - 20}).exact();
  samples.add("take_along_dim", {x, each, 1}).exact();
  samples.add("gather", {x, 1, each}).exact();
  samples.add("index.Tensor", {cube, Subscripts{few - 5, std::nullopt, few.view({9, 1})}}).exact();
  samples.add("index.Tensor", {cube, Subscripts{cube.select(2, 0) > 0}}).exact();
  samples.add("index_put", {x, Subscripts{order, order}, x.select(1, 0) + 1}).exact();
  samples.add("index_put", {x, Subscripts{x > 0}, tensor(2.0)}).exact();
  samples.add("index_put", {zeros(200, kHalf), Subscripts{few}, ones(9, kHalf), true}).exact();
  samples.add("index_copy", {x, 0, order, -x}).exact();
  samples.add("index_fill.int_Scalar", {x, 1, rows, 3}).exact();
  samples.add("index_fill.int_Tensor", {x, 0, few, tensor(3.0)}).exact();
  samples.add("index_add", {x, 0, rows, samples.tensor({50, 40})}).with("alpha", 2).loose(4);
  samples.add("scatter.src", {x, 1, distinct(samples, {30, 20}), -x}).exact();
  samples.add("scatter.value", {x, 1, each, -1}).exact();
  for (const ScalarType dtype : kAllDtypes) {
    const Tensor values = samples.tensor({37, 40}, kLong, -9, 9).to(dtype);
    samples.add("scatter_add", {values, 1, each, values}).exact().needs_gpu = dtype != kChar && dtype != kComplexFloat;
    samples.add("gather", {values, 1, each}).exact().gpu_only();
  }
}

WICK_SAMPLES(masking) {
  const Tensor x = samples.tensor({3, 50, 61}), mask = x > 1;
  samples.add("masked_select", {x, mask}).exact();
  samples.add("masked_select", {x.transpose(0, 1), mask[0][0]}).exact();
  samples.add("masked_scatter", {x, mask, -x}).exact();
  samples.add("nonzero", {mask});
  samples.add("nonzero", {zeros(9)});
  samples.add("where", {mask[0]});
  samples.add("nonzero", {samples.tensor({3000, 2000}) > 3}).gpu_only();
}

WICK_SAMPLES(sorting) {
  const auto with_ties = [&](IntArrayRef sizes, ScalarType dtype) {
    const Tensor x = samples.tensor(sizes, dtype, -90, 90);
    if (isFloatingType(dtype))
      x.masked_fill_(x.abs() < 1, -0.0).masked_fill_(x.abs() < 2, 0).masked_fill_(x > 89.8, NAN);
    return x;
  };
  for (const ScalarType dtype : kRealDtypes) {
    const bool rare = dtype != kFloat && dtype != kLong;
    const Tensor short_rows = with_ties({9, 70}, dtype), sorted = std::get<0>(short_rows.sort());
    samples.add("sort", {short_rows, 1, true}).exact().needs_gpu = rare;
    samples.add("sort", {with_ties({2, 4500}, dtype)}).exact().needs_gpu = dtype != kFloat && dtype != kHalf;
    samples.add("searchsorted.Tensor", {sorted, short_rows}).with("right", dtype == kLong).needs_gpu = rare;
  }
  const Tensor x = with_ties({7, 300}, kFloat), row = with_ties(9000, kFloat), edges = linspace(-50, 50, 11);
  samples.add("sort.stable", {x}).with("stable", true).with("dim", 0).exact();
  samples.add("argsort", {row.narrow(0, 0, 3000)});
  samples.add("argsort.stable", {x.narrow(1, 0, 1)}).with("stable", true);
  samples.add("topk", {x, 5}).exact();
  samples.add("topk", {row, 40, 0, false}).exact();
  samples.add("topk", {arange(4100.0), 128}).exact();
  samples.add("topk", {(arange(4096) % 256).to(kFloat), 128}).exact();
  samples.add("topk", {ones(5000), 1}).exact();
  samples.add("kthvalue", {x, 100}).exact();
  samples.add("median.dim", {x, 1}).exact();
  samples.add("median.dim", {row, 0}).exact();
  samples.add("median", {x.nan_to_num()}).exact();
  samples.add("_unique", {x.nan_to_num()}).exact();
  samples.add("_unique2", {with_ties(500, kLong), true, true, true});
  samples.add("searchsorted.Scalar", {edges, 10});
  samples.add("bucketize.Tensor", {x, edges}).with("out_int32", true);
  samples.add("bucketize.Scalar", {10, edges}).with("right", true);
  const Tensor large = with_ties({3, 700001}, kFloat);
  samples.add("sort", {large}).exact().gpu_only();
  for (const int64_t k : {1, 128, 2000}) samples.add("topk", {large, k}).exact().gpu_only();
}

// random_test.cpp tests the values.
WICK_SAMPLES(random) {
  const Tensor x = samples.tensor({5, 7}, kFloat, 0, 1);
  const Ints sizes{3, 5};
  const auto add = [&](const char* op, const char* with_generator, const std::vector<IValue>& arguments) {
    samples.add(op, arguments).any_values();
    samples.add(with_generator, arguments).with("generator", IValue()).any_values();
  };
  add("rand", "rand.generator", {sizes});
  add("randn", "randn.generator", {sizes});
  add("randint", "randint.generator", {9, sizes});
  add("randint.low", "randint.low_generator", {-9, 9, sizes});
  add("randperm", "randperm.generator", {20});
  add("rand_like", "rand_like.generator", {x});
  add("randn_like", "randn_like.generator", {x});
  add("randint_like", "randint_like.generator", {x, 9});
  add("randint_like.low_dtype", "randint_like.low_generator_dtype", {x, 2, 9});
  for (const char* op :
       {"uniform_", "normal_", "exponential_", "random_", "bernoulli_.float", "normal.Tensor_float", "bernoulli"})
    samples.add(op, {x}).any_values();
  samples.add("random_.from", {x, 2, 9}).any_values();
  samples.add("random_.to", {x, 9}).any_values();
  samples.add("bernoulli.p", {x, 0.5}).any_values();
  samples.add("bernoulli_.Tensor", {x, x}).any_values();
  samples.add("normal.float_Tensor", {1.0, x}).any_values();
  samples.add("normal.Tensor_Tensor", {x, x}).any_values();
  samples.add("normal.float_float", {1.0, 2.0, sizes}).any_values();
  for (const bool replacement : {false, true}) samples.add("multinomial", {x, 3, replacement}).any_values();
  for (const char* op : {"dropout", "dropout_"}) samples.add(op, {x, 0.5, true}).any_values();
}

}  // namespace
}  // namespace wick::test
