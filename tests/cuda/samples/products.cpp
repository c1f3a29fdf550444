// Products and attention.
#include <cmath>

#include "cuda/samples/samples.h"

namespace wick::test {
namespace {

constexpr ScalarType kProductDtypes[] = {kHalf, kBFloat16, kFloat, kDouble, kComplexFloat, kComplexDouble};
constexpr double kSlack = 8;  // For sums in another order.

Tensor by_columns(const Tensor& matrices) { return matrices.mT().contiguous().mT(); }

WICK_SAMPLES(products) {
  for (const ScalarType dtype : kProductDtypes) {
    const auto values = [&](IntArrayRef sizes) { return samples.tensor(sizes, dtype, -1, 1); };
    const auto add = [&](const char* op, std::vector<IValue> arguments) -> Sample& {
      return samples.add(op, std::move(arguments)).loose(kSlack);
    };
    // The first is for our kernel, and the others for cuBLASLt.
    for (const int64_t depth : {3, 33, 40}) {
      const Tensor a = values({5, depth}), b = values({depth, 8}), v = values({depth});
      const Tensor as = values({3, 5, depth}), bs = values({3, depth, 8});
      for (const Tensor& left : {a, by_columns(a), a.slice(0, 1, 2)}) {
        for (const Tensor& right : {b, by_columns(b), b.slice(1, 1, 2), b.slice(1, 1, 6)}) add("mm", {left, right});
      }
      add("linear", {a, b.t().contiguous(), values({8})});
      add("linear", {v, b.t().contiguous(), values({8})});
      add("addmm", {values({5, 8}), a, b}).with("beta", 0.5).with("alpha", -2);
      add("addmm", {full({8}, NAN, dtype), a, b}).with("beta", 0);
      add("bmm", {as, by_columns(bs)});
      add("baddbmm", {values({8}), as, bs});
      add("matmul", {a, bs});
      add("mv", {a, v});
      add("dot", {v, values({depth, 2}).select(1, 1)});
      // These copy an operand, and each dtype's copies would be more kernels to compile.
      if (dtype != kFloat && dtype != kDouble) continue;
      add("mm", {samples.scramble(a), v.unsqueeze(1).expand({depth, 8})});
      add("addmm", {values({5, 1}), a, b}).with("beta", 2);
      add("addmv", {values({5}), by_columns(a), v});
      add("addbmm", {values({5, 8}), as, bs});
      add("matmul", {values({2, 5, 3, depth}).transpose(1, 2), values({2, 1, depth, 8})});
      add("matmul", {values({2, 1, 2, 5, depth}), values({3, 1, depth, 8})});
      add("inner", {a, as});
    }
    add("linear", {values({130, 256}), values({384, 256}), values({384})}).gpu_only();
    add("mm", {values({16, 5000}) / 8, values({5000, 16})}).gpu_only();
  }
  const Tensor z = samples.tensor({40}, kComplexFloat, -1, 1), v = samples.tensor({7});
  samples.add("vdot", {z, z}).loose(kSlack);
  samples.add("outer", {v, v});
  samples.add("ger", {v, v});
  samples.add("mm", {empty({3, 0}), empty({0, 4})});
  samples.add("bmm", {samples.tensor({70000, 2, 33}, kFloat, -1, 1), samples.tensor({70000, 33, 2}, kFloat, -1, 1)})
      .loose(kSlack)
      .gpu_only();
}

struct AttentionShape {
  int64_t batches, heads, key_heads, queries, keys, depth;
};

Sample& add_attention(Samples& samples, AttentionShape shape, ScalarType dtype, bool causal, const IValue& mask = {}) {
  const auto heads = [&](int64_t count, int64_t length) {
    return samples.tensor({shape.batches, length, count, shape.depth}, dtype, -2, 2).transpose(1, 2);
  };
  return samples
      .add("scaled_dot_product_attention",
           {heads(shape.heads, shape.queries), heads(shape.key_heads, shape.keys).contiguous(),
            heads(shape.key_heads, shape.keys), mask, 0.0, causal})
      .with("enable_gqa", true)
      .loose(isReducedFloatingType(dtype) ? 2 : kSlack);
}

// Its second query sees no key.
Tensor bool_mask(Samples& samples, IntArrayRef sizes) {
  Tensor mask = samples.tensor(sizes) > -2;
  mask.select(-2, 1).fill_(false);
  return mask;
}

WICK_SAMPLES(attention) {
  add_attention(samples, {2, 2, 1, 21, 70, 12}, kFloat, false);
  add_attention(samples, {1, 2, 2, 70, 70, 8}, kFloat, true);
  add_attention(samples, {1, 4, 2, 1, 600, 16}, kHalf, false);
  add_attention(samples, {1, 1, 1, 3, 300, 133}, kFloat, false, bool_mask(samples, {3, 300}));
  add_attention(samples, {1, 2, 1, 9, 5, 70}, kDouble, true, samples.tensor({2, 1, 5}, kDouble));
  add_attention(samples, {1, 150, 150, 33, 6, 4}, kBFloat16, true, samples.tensor({33, 6}));

  for (const ScalarType dtype : {kHalf, kBFloat16, kFloat}) {
    for (const bool causal : {false, true}) {
      add_attention(samples, {2, 8, 8, 300, 300, 64}, dtype, causal).gpu_only();
      add_attention(samples, {4, 8, 2, 257, 333, 128}, dtype, causal).gpu_only();
    }
    add_attention(samples, {2, 8, 8, 300, 301, 64}, dtype, false, bool_mask(samples, {2, 1, 300, 301})).gpu_only();
    add_attention(samples, {2, 8, 8, 300, 304, 64}, dtype, false, samples.tensor({2, 1, 1, 304}, dtype)).gpu_only();
    add_attention(samples, {2, 8, 2, 1, 5000, 128}, dtype, false).gpu_only();
  }
}

}  // namespace
}  // namespace wick::test
