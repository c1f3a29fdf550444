// The valid calls that wild ones start from.
#include <algorithm>
#include <map>

#include "fuzz/calls/call.h"

namespace wick::test {
namespace {

constexpr int64_t kMostElements = 2500;
constexpr size_t kMostCalls = 12;

using Calls = std::vector<Call>;

std::vector<void (*)(Samples&)>& families() {
  static std::vector<void (*)(Samples&)> all;
  return all;
}

int64_t largest_input(const Call& call) {
  int64_t largest = 0;
  for (const Tensor& tensor : call.tensors()) largest = std::max(largest, tensor.numel());
  return largest;
}

// Samples share tensors, so the op gets copies to write to.
std::optional<std::vector<IValue>> results_of(Call call) {
  for (Keyword& argument : call.arguments) {
    if (call.declaration_of(argument).is_written)
      argument.value = map_tensors(argument.value, [](const Tensor& tensor) { return tensor.clone(); });
  }
  try {
    return call.op->call({}, call.arguments);
  } catch (const Error&) {
    return std::nullopt;
  }
}

// Spread over the small calls, or else the smallest.
Calls thinned(Calls calls) {
  const auto is_smaller = [](const Call& a, const Call& b) { return largest_input(a) < largest_input(b); };
  const int64_t limit = std::max(kMostElements, largest_input(*std::ranges::min_element(calls, is_smaller)));
  std::erase_if(calls, [&](const Call& call) { return largest_input(call) > limit; });
  const size_t count = std::min(calls.size(), kMostCalls);
  Calls kept;
  for (size_t i = 0; i < count; ++i) kept.push_back(calls[i * calls.size() / count]);
  return kept;
}

// Long vectors could come to broadcast against each other, which would be slow and prove nothing.
Call shortened(Call call) {
  for (Keyword& argument : call.arguments) {
    argument.value = map_tensors(argument.value, [](const Tensor& tensor) {
      return tensor.dim() == 1 ? tensor.slice(0, 0, 70).clone() : tensor;
    });
  }
  return call;
}

// Mostly positive definite matrices, since the ops without samples are mostly factorisations.
Tensor plausible_tensor(std::string_view name, int64_t order, ScalarType dtype, Dice& dice) {
  if (name.ends_with("pivots")) return arange(1, order + 1, kInt);
  const Tensor root = dice.tensor({2, order, order}, dtype), matrices = matmul(root, root.mH()) + eye(order);
  return dice.pick<Tensor>({matrices, matrices[0], matrices[0], matrices[0][0]});
}

Calls drawn_from_schema(const Op& op) {
  Dice dice(1);
  Calls calls;
  for (int tries = 0; tries < 200 && calls.size() < kMostCalls / 2; ++tries) {
    const auto order = dice.pick<int64_t>({4, 4, 5, 17});
    const auto dtype = dice.pick<ScalarType>({kFloat, kDouble, kComplexFloat});
    Call call{&op};
    for (const OpArgument& argument : op.arguments) {
      if (argument.has_default && dice.between(0, 2) > 0) continue;
      const auto add = [&](IValue value) { call.arguments.push_back({argument.name, std::move(value)}); };
      switch (argument.kind) {
        case ValueKind::tensor: add(plausible_tensor(argument.name, order, dtype, dice)); break;
        case ValueKind::boolean: add(dice.between(0, 1) == 1); break;
        case ValueKind::text: add("fro"); break;
        case ValueKind::integer: add(dice.pick<int64_t>({0, 1, 2, order, 2 * order - 2})); break;
        case ValueKind::integers: add(Ints{dice.between(-1, 2)}); break;
        case ValueKind::real: add(dice.uniform(0, 2)); break;
        default: break;
      }
    }
    if (results_of(call)) calls.push_back(call);
  }
  return calls;
}

// An out= form gets the plain form's results as its outputs.
Call in_form(const Op& form, const Call& plain, const std::vector<IValue>& results) {
  Call call{&form};
  for (const Keyword& argument : plain.arguments) {
    if (takes(form, argument.name)) call.arguments.push_back(argument);
  }
  size_t next = 0;
  for (const OpArgument& argument : form.arguments) {
    if (is_output(argument)) call.arguments.push_back({argument.name, results.at(next++)});
  }
  return call;
}

std::map<const Op*, Calls> sampled_calls() {
  std::map<const Op*, Calls> calls;
  for (const auto fill : families()) {
    Samples samples(kMostElements);
    fill(samples);
    for (const Sample& sample : samples.all()) {
      Call call{find_op(sample.op), sample.keywords};
      for (size_t i = 0; i < sample.arguments.size(); ++i)
        call.arguments.push_back({call.op->arguments[i].name, sample.arguments[i]});
      calls[call.op].push_back(call.op->is_pointwise ? shortened(call) : call);
    }
  }
  return calls;
}

std::map<const Op*, Calls> gather() {
  std::map<const Op*, Calls> calls;
  const auto add_forms = [&](const Op& op, const Calls& plain) {
    const std::vector<const Op*> forms = forms_of(op.name);
    for (const Call& call : plain) {
      const auto results = results_of(call);
      if (!results) continue;
      for (const Op* form : forms) calls[form].push_back(in_form(*form, call, *results));
    }
  };
  for (const auto& [op, sampled] : sampled_calls()) add_forms(*op, thinned(sampled));
  for (const Op& op : all_ops()) {
    if (!has_outputs(op) && calls[&op].empty()) add_forms(op, drawn_from_schema(op));
  }
  return calls;
}

}  // namespace

bool register_samples(const char* /*family*/, void (*fill)(Samples&)) { return families().push_back(fill), true; }

const OpArgument& Call::declaration_of(const Keyword& argument) const {
  return *std::ranges::find_if(op->arguments, [&](const OpArgument& each) { return each.name == argument.name; });
}

Tensors Call::tensors() const {
  Tensors found;
  for (const Keyword& argument : arguments)
    map_tensors(argument.value, [&](const Tensor& tensor) { return found.emplace_back(tensor); });
  return found;
}

const Calls& valid_calls(const Op& op) {
  static std::map<const Op*, Calls> calls = gather();
  return calls[&op];
}

}  // namespace wick::test
