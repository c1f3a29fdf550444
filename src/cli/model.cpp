// Loading a program, and matching files and numbers to its inputs.
#include "cli/model.h"

#include <wick/ops/functions.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <iostream>

#include "cli/output.h"

namespace wick::cli {
namespace {

using Value = ProgramInfo::Value;

// None if it is not one.
IValue number_from(std::string_view text) {
  const auto reads_as = [&](auto& number) {
    const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), number);
    return failure == std::errc() && end == text.data() + text.size();
  };
  if (int64_t integer = 0; reads_as(integer)) return integer;
  if (double real = 0; reads_as(real)) return real;
  if (text == "True" || text == "true") return true;
  return text == "False" || text == "false" ? IValue(false) : IValue();
}

// Matches the command's INPUTs to the program's flat inputs: first all that have names, then the rest in order.
class Inputs {
 public:
  Inputs(const Program& program, const Arguments& arguments) : info_(program.info()), converts_(arguments.dtype) {
    for (const std::string& text : arguments.inputs) add(text);
    // The export fixed the constants, so they may be left out.
    const bool has_constants = unnamed_.size() == info_.inputs.size() - named_.size();
    auto next = unnamed_.begin();
    for (const Value& input : info_.inputs) {
      if (named_.contains(input.name)) {
        values.push_back(fitted(named_[input.name], input));
      } else if (input.constant && !has_constants) {
        values.push_back(*input.constant);
      } else {
        check(next != unnamed_.end(), str("the input '", escaped(input.name), "' is missing"));
        values.push_back(fitted(*next++, input));
      }
    }
    check(next == unnamed_.end(), str("got ", counted(unnamed_.end() - next, "input"), " too many"));
  }

  std::vector<IValue> values;

 private:
  void check(bool condition, const std::string& fault) const {
    WICK_CHECK(condition, fault, "; the model takes ", escaped(info_.signature));
  }

  bool is_input(std::string_view name) const { return std::ranges::count(info_.inputs, name, &Value::name) > 0; }

  void add_named(const std::string& name, const IValue& value) {
    check(is_input(name), str("there is no input '", escaped(name), "'"));
    check(named_.emplace(name, value).second, str("got the input '", escaped(name), "' twice"));
  }

  void add(const std::string& text) {
    const size_t equals = text.find('=');
    const bool has_name = equals != std::string::npos && !std::ifstream(text).is_open();  // A path may have one too.
    const std::string source = has_name ? text.substr(equals + 1) : text;
    const IValue number = number_from(source);
    const IValue content = number.isNone() ? load(source, {.device = kCPU}) : number;
    const Fields leaves = named_leaves(content);
    if (has_name) {
      const std::string name = text.substr(0, equals);
      if (leaves.size() == 1 && is_input(name)) return add_named(name, leaves[0].second);
      const auto same = std::ranges::find(leaves, name, &Fields::value_type::first);
      if (same != leaves.end() && is_input(name)) return add_named(name, same->second);
      check(!is_input(name), str(escaped(source), " holds ", counted(std::ssize(leaves), "value"), ", none named '",
                                 escaped(name), "'"));
      for (const auto& [part, leaf] : leaves)
        add_named(content.isTensor() || content.isScalar() ? name : str(name, '.', part), leaf);
      return;
    }
    const bool has_names = std::ranges::any_of(leaves, [&](const auto& leaf) { return is_input(leaf.first); });
    for (const auto& [name, leaf] : leaves) {
      if (!has_names) {
        unnamed_.push_back(leaf);
      } else if (is_input(name)) {
        add_named(name, leaf);
      } else {
        std::cerr << "wick: warning: " << escaped(source) << ": '" << escaped(name) << "' is no input of the model\n";
      }
    }
  }

  // Only .pt can hold a plain number, and a command line holds no tensor, so each stands for the other.
  IValue fitted(const IValue& value, const Value& input) const {
    if (input.dtype == ScalarType::Undefined)
      return value.isTensor() && value.toTensor().dim() == 0 ? IValue(value.toTensor().item()) : value;
    if (value.isScalar() && input.sizes.empty() && canCast(value.toScalar().type(), input.dtype))
      return full({}, value.toScalar(), TensorOptions(input.dtype).device(input.device));
    if (!value.isTensor()) return value;
    const Tensor tensor = value.toTensor().detach().to(input.device);
    return converts_ && tensor.is_floating_point() && isFloatingType(input.dtype) ? tensor.to(input.dtype) : tensor;
  }

  const ProgramInfo& info_;
  bool converts_;
  std::map<std::string, IValue> named_;
  std::vector<IValue> unnamed_;
};

}  // namespace

Program load_model(const Arguments& arguments) {
  ProgramOptions options{.dtype = arguments.dtype, .optimize = arguments.optimize};
  if (!arguments.device.empty()) options.device = Device(arguments.device);
  return load_program(arguments.file, options);
}

std::vector<IValue> inputs_for(const Program& program, const Arguments& arguments) {
  return arguments.inputs.empty() ? program.sample_inputs() : Inputs(program, arguments).values;
}

uint64_t bytes_of(const ProgramInfo::Weight& weight) {
  return multiply_integers(weight.sizes) * elementSize(weight.dtype);
}

uint64_t weight_bytes(const ProgramInfo& info) {
  uint64_t total = 0;
  for (const ProgramInfo::Weight& weight : info.weights) total += bytes_of(weight);
  return total;
}

}  // namespace wick::cli
