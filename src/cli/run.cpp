// `wick run`.
#include <wick/ops/functions.h>

#include <iostream>

#include "cli/model.h"
#include "cli/output.h"

namespace wick::cli {
namespace {

using Value = ProgramInfo::Value;
using Tree = ProgramInfo::Tree;

// As the model returned it in Python.
IValue nested(const Tree& tree, std::vector<IValue>::const_iterator& next) {
  if (tree.kind == Tree::Kind::value) return *next++;
  std::vector<IValue> items;
  items.reserve(tree.children.size());
  for (const Tree& child : tree.children) items.push_back(nested(child, next));
  if (tree.kind != Tree::Kind::dict)
    return tree.kind == Tree::Kind::list ? IValue(GenericList(items)) : IValue(ivalue::Tuple::create(items));
  const GenericDict dict;
  for (size_t i = 0; i < items.size(); ++i) dict.insert(tree.keys[i], items[i]);
  return dict;
}

// Only as many elements as fit on a screen.
void print_result(const std::string& name, const IValue& value) {
  constexpr int64_t kMaxPrinted = 200, kAtEachEnd = 4;
  std::cout << escaped(name) << ": ";
  if (!value.isTensor()) {
    std::cout << escaped(str(value)) << '\n';
    return;
  }
  const Tensor &tensor = value.toTensor(), elements = tensor.reshape(-1);
  std::cout << dtype_name(tensor.scalar_type()) << tensor.sizes() << '\n';
  if (tensor.numel() <= kMaxPrinted) {
    std::cout << value << '\n';
    return;
  }
  for (int64_t i = 0; i < kAtEachEnd; ++i) std::cout << ' ' << elements[i].item();
  std::cout << " ...";
  for (int64_t i = -kAtEachEnd; i < 0; ++i) std::cout << ' ' << elements[i].item();
  std::cout << "\n(-o FILE saves all of it)\n";
}

}  // namespace

void run(const Arguments& arguments) {
  const bool is_pt = !arguments.output.empty() && check_output_name(arguments.output);
  const Program program = load_model(arguments);
  const std::vector<Value>& described = program.info().outputs;
  std::vector<IValue> outputs = program.run(inputs_for(program, arguments));
  const GenericDict tensors;
  for (size_t i = 0; i < outputs.size(); ++i) {
    IValue& output = outputs[i];
    if (output.isTensor()) output = output.toTensor().cpu(), tensors.insert(described[i].name, output);
    if (output.isScalar()) tensors.insert(described[i].name, full({}, output.toScalar(), output.toScalar().type()));
    if (arguments.output.empty()) print_result(described[i].name, output);
  }
  auto next = outputs.cbegin();
  if (!arguments.output.empty()) save_file(is_pt ? nested(program.info().result, next) : tensors, arguments.output);
}

}  // namespace wick::cli
