// Times single ops by family, from tiny inputs to ones that exceed the caches.
#include <benchmark/benchmark.h>
#include <wick/wick.h>

#include <functional>
#include <string>

namespace {

using wick::Tensor;
using Op = std::function<Tensor()>;

// `prepare` makes the inputs and returns the op, so that a row that is filtered out allocates nothing.
void row(const std::string& name, const std::function<Op()>& prepare, double flops = 0) {
  benchmark::RegisterBenchmark(name.c_str(), [=](benchmark::State& state) {
    wick::manual_seed(0);
    const Op op = prepare();
    for ([[maybe_unused]] auto round : state) benchmark::DoNotOptimize(op());
    if (flops > 0) state.counters["flops"] = {flops, benchmark::Counter::kIsIterationInvariantRate};
  })->UseRealTime();
}

struct MatrixOp {
  const char* name;
  Tensor (*run)(const Tensor& a, const Tensor& b);
};

const MatrixOp kMatrixOps[] = {
    {"pointwise/add", [](const Tensor& a, const Tensor& b) { return a + b; }},
    {"pointwise/add_row", [](const Tensor& a, const Tensor& b) { return a + b[0]; }},
    {"pointwise/add_transposed", [](const Tensor& a, const Tensor& b) { return a + b.t(); }},
    {"pointwise/compare", [](const Tensor& a, const Tensor& b) { return a > b; }},
    {"pointwise/exp", [](const Tensor& a, const Tensor&) { return a.exp(); }},
    {"pointwise/gelu", [](const Tensor& a, const Tensor&) { return gelu(a); }},
    {"pointwise/lgamma", [](const Tensor& a, const Tensor&) { return a.lgamma(); }},
    {"layout/transpose", [](const Tensor& a, const Tensor&) { return a.t().contiguous(); }},
    {"layout/to_double", [](const Tensor& a, const Tensor&) { return a.to(wick::kDouble); }},
    {"layout/cat",
     [](const Tensor& a, const Tensor& b) {
       return wick::cat({a, b}, 1);
     }},
    {"reduce/sum_rows", [](const Tensor& a, const Tensor&) { return a.sum(1); }},
    {"reduce/sum_columns", [](const Tensor& a, const Tensor&) { return a.sum(0); }},
    {"reduce/argmax", [](const Tensor& a, const Tensor&) { return a.argmax(1); }},
    {"reduce/softmax", [](const Tensor& a, const Tensor&) { return a.softmax(1); }},
    {"index/masked_select", [](const Tensor& a, const Tensor& b) { return a.masked_select(a > b); }},
    {"sort/rows", [](const Tensor& a, const Tensor&) { return a.argsort(); }},
    {"random/randn", [](const Tensor& a, const Tensor&) { return randn_like(a); }},
};

void add_rows_for(wick::ScalarType dtype) {
  for (const MatrixOp& op : kMatrixOps) {
    for (const int64_t side : {4, 130, 1000, 4000}) {
      row(wick::str(op.name, '/', dtype, '/', side), [=] {
        return [=, a = wick::randn({side, side}, dtype), b = wick::randn({side, side}, dtype)] { return op.run(a, b); };
      });
    }
  }
  for (const int64_t rows : {1, 8, 128, 1024}) {
    const int64_t inner = 768, columns = 3072;
    const auto prepare = [=] {
      return [x = wick::randn({rows, inner}, dtype), w = wick::randn({columns, inner}, dtype)] { return linear(x, w); };
    };
    row(wick::str("product/linear/", dtype, '/', rows), prepare, 2.0 * static_cast<double>(rows * inner * columns));
  }
  for (const int64_t kernel : {1, 3}) {
    for (const int64_t side : {56, 14}) {
      const int64_t channels = 64 * 56 / side;
      const auto prepare = [=] {
        const Tensor x = wick::randn({1, channels, side, side}, dtype),
                     w = wick::randn({channels, channels, kernel, kernel}, dtype);
        return [=] { return conv2d(x, w, {}, 1, kernel / 2); };
      };
      const auto root = static_cast<double>(channels * side * kernel);
      row(wick::str("network/conv", kernel, 'x', kernel, '/', dtype, '/', side), prepare, 2 * root * root);
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  for (const wick::ScalarType dtype : {wick::kFloat, wick::kHalf}) add_rows_for(dtype);
  benchmark::AddCustomContext("wick", wick::str(wick::get_cpu_capability(), ", ", wick::get_num_threads(), " threads"));
  benchmark::RunSpecifiedBenchmarks();
}
