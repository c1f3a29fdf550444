// Writes a program as torch.export does, by running it.
#pragma once

#include <wick/ops/creation.h>
#include <wick/ops/functions.h>
#include <wick/ops/registry.h>

#include <algorithm>
#include <map>

#include "fuzz/containers.h"

namespace wick::fuzz {

// A size of 7 is written as the symbol s0, so it may vary.
constexpr int64_t kVarying = 7;
constexpr int64_t kWeightElements = 512;

inline std::string listed(const std::vector<std::string>& items, const char* brackets = "[]") {
  std::string text(1, brackets[0]);
  for (const std::string& item : items) text.append(text.size() > 1 ? "," : "").append(item);
  return text + brackets[1];
}

// `program` is four lines of JSON: the program, its weights, and the trees of its inputs and outputs. In the file those
// trees are strings within the program, where a mutator could not reach them.
inline std::string pt2_of(std::string_view program, const std::vector<Member>& more = {}) {
  std::string lines[4];
  for (std::string& line : lines) {
    line = program.substr(0, program.find('\n'));
    program.remove_prefix(std::min(line.size() + 1, program.size()));
  }
  for (const auto& [mark, line] : {std::pair("@in", 2), std::pair("@out", 3)}) {
    std::string quoted;
    for (const char c : lines[line]) quoted.append(c == '"' || c == '\\' ? "\\" : "") += c;
    if (const size_t at = lines[0].find(mark); at != std::string::npos)
      lines[0].replace(at, std::string_view(mark).size(), quoted);
  }
  static const std::string weights = [] {
    const Tensor values = linspace(0.1, 1, kWeightElements, kFloat);
    return std::string(static_cast<const char*>(values.data_ptr()), values.nbytes());
  }();
  std::vector<Member> members = {{"a/models/model.json", lines[0]},
                                 {"a/data/weights/model_weights_config.json", lines[1]},
                                 {"a/data/constants/model_constants_config.json", R"({"config":{}})"},
                                 {"a/data/weights/parameter", weights},
                                 {"a/data/weights/buffer", weights}};
  members.insert(members.end(), more.begin(), more.end());
  return zip_of(members);
}

// Its strings are JSON with ' in place of ".
class Tracer {
 public:
  Tensor input(IntArrayRef sizes, ScalarType dtype = kFloat) {
    const Tensor tensor = named(ones(sizes, dtype));
    inputs_.push_back(argument(tensor));
    input_specs_.push_back(str("{'user_input':{'arg':", argument(tensor), "}}"));
    leaves_.emplace_back("{'type':null}");
    return tensor;
  }

  // The kind is "parameter" or "buffer". All of a kind are views of one storage.
  Tensor weight(IntArrayRef sizes, const char* kind = "parameter") {
    const Tensor tensor = named(ones(sizes));
    inputs_.push_back(argument(tensor));
    input_specs_.push_back(str("{'", kind, "':{'", kind, "_name':'", name_of(tensor), "'}}"));
    weights_.push_back(str('\'', name_of(tensor), "':{'path_name':'", kind,
                           "','use_pickle':false,'tensor_meta':", record(tensor), '}'));
    return tensor;
  }

  // Returns the op's first tensor. A string that starts with a brace is an argument as it stands, and means kVarying.
  Tensor operator()(std::string_view name, const std::vector<IValue>& arguments) {
    const Op& op = *find_op(name);
    std::vector<std::string> inputs, outputs;
    std::vector<IValue> samples;
    for (const IValue& value : arguments) {
      const OpArgument& parameter = op.arguments[inputs.size()];
      inputs.push_back(str("{'name':'", parameter.name, "','arg':", argument(value), '}'));
      const bool is_list = parameter.kind == ValueKind::integers;
      samples.push_back(!is_literal(value) ? value : is_list ? IValue(std::vector{kVarying, int64_t{-1}}) : kVarying);
    }
    const std::vector<IValue> results = op.call(samples);
    for (const IValue& result : results) {
      for (const IValue& each : result.isList() ? result.toList() : GenericList({result})) named(each.toTensor());
      outputs.push_back(argument(result));
    }
    nodes_.push_back(str("{'target':'torch.ops.aten.", name, name.find('.') == name.npos ? ".default" : "",
                         "','inputs':", listed(inputs), ",'outputs':", listed(outputs), '}'));
    return results[0].isList() ? results[0].toTensorVector()[0] : results[0].toTensor();
  }

  // A node that is not run. Each argument is a name and a value.
  void node(std::string_view target, const std::vector<std::pair<std::string, IValue>>& arguments,
            const IValue& result = {}) {
    std::vector<std::string> inputs;
    inputs.reserve(arguments.size());
    for (const auto& [name, value] : arguments)
      inputs.push_back(str("{'name':'", name, "','arg':", argument(value), '}'));
    if (result.isTensor()) named(result.toTensor());
    nodes_.push_back(str("{'target':'", target, "','inputs':", listed(inputs), ",'outputs':[",
                         result.isNone() ? "" : argument(result), "]}"));
  }

  // An extra output, whose contents go into that buffer.
  void write_back(const Tensor& buffer, const Tensor& contents) {
    output_specs_.push_back(
        str("{'buffer_mutation':{'buffer_name':'", name_of(buffer), "','arg':{'name':'", name_of(contents), "'}}}"));
  }

  // As an argument of another graph.
  std::string subgraph(const Tensor& result) const { return str("{'as_graph':{'graph':", graph(result), "}}"); }

  // For `pt2_of`.
  std::string program(const Tensor& result, std::string_view guard = "True") const {
    std::vector<std::string> output_specs = output_specs_;
    output_specs.push_back(str("{'user_output':{'arg':", argument(result), "}}"));
    const auto tree = [](const char* type, const char* context, const std::vector<std::string>& children) {
      return str("{'type':'builtins.", type, "','context':'", context, "','children_spec':", listed(children), '}');
    };
    std::string text =
        str("{'schema_version':{'major':8},'graph_module':{'graph':", graph(result),
            ",'signature':{'input_specs':", listed(input_specs_), ",'output_specs':", listed(output_specs),
            "},'module_call_graph':[{'signature':{'in_spec':'@in','out_spec':'@out','forward_arg_names':['x','y']}}]},"
            "'range_constraints':{'s0':{'min_val':3,'max_val':99}},'guards_code':['",
            guard, "']}\n{'config':", listed(weights_, "{}"), "}\n[1,",
            tree("tuple", "", {tree("tuple", "", leaves_), tree("dict", "[]", {})}), "]\n[1,",
            tree("dict", "[\\'out\\']", {tree("list", "", {"{'type':null}"})}), ']');
    std::ranges::replace(text, '\'', '"');
    std::ranges::replace(text, '`', '\'');
    return text;
  }

 private:
  static bool is_literal(const IValue& value) { return value.isString() && value.toStringRef().starts_with('{'); }

  static int code_of(ScalarType dtype) {
    return std::map<ScalarType, int>{{kLong, 5}, {kHalf, 6}, {kFloat, 7}, {kDouble, 8}, {kBool, 12}}.at(dtype);
  }

  static std::string record(const Tensor& tensor) {
    std::vector<std::string> sizes, strides;
    for (int64_t d = 0; d < tensor.dim(); ++d) {
      sizes.push_back(tensor.size(d) != kVarying
                          ? str("{'as_int':", tensor.size(d), '}')
                          : "{'as_expr':{'expr_str':'Symbol(`s0`, integer=True)','hint':{'as_int':7}}}");
      strides.push_back(str("{'as_int':", tensor.stride(d), '}'));
    }
    return str("{'dtype':", code_of(tensor.scalar_type()), ",'sizes':", listed(sizes), ",'strides':", listed(strides),
               ",'storage_offset':{'as_int':0},'layout':7,'device':{'type':'cpu'}}");
  }

  Tensor named(const Tensor& tensor) {
    tensors_.push_back(tensor);
    records_.push_back(str('\'', name_of(tensor), "':", record(tensor)));
    return tensor;
  }

  // An op that works in place gives its tensor a new name.
  std::string name_of(const Tensor& tensor) const {
    size_t position = tensors_.size() - 1;
    while (!tensors_.at(position).is_same(tensor)) --position;
    return str('t', position);
  }

  std::string argument(const IValue& value) const {
    if (is_literal(value)) return value.toStringRef();
    if (value.isNone()) return "{'as_none':true}";
    if (value.isTensor()) return str("{'as_tensor':{'name':'", name_of(value.toTensor()), "'}}");
    if (value.isBool()) return value.toBool() ? "{'as_bool':true}" : "{'as_bool':false}";
    if (value.isInt()) return str("{'as_int':", value, '}');
    if (value.isDouble())
      return value.toDouble() < -1e38 ? "{'as_float':'-Infinity'}" : str("{'as_float':", value.toDouble(), '}');
    if (value.isString()) return str("{'as_string':'", value, "'}");
    if (value.is<ScalarType>()) return str("{'as_scalar_type':", code_of(value.toScalarType()), '}');
    if (value.isIntList()) return str("{'as_ints':", value, '}');
    std::vector<std::string> items;
    for (const Tensor& tensor : value.toTensorVector()) items.push_back(str("{'name':'", name_of(tensor), "'}"));
    return str("{'as_tensors':", listed(items), '}');
  }

  std::string graph(const Tensor& result) const {
    return str("{'inputs':", listed(inputs_), ",'outputs':[", argument(result), "],'nodes':", listed(nodes_),
               ",'tensor_values':", listed(records_, "{}"), ",'sym_int_values':{}}");
  }

  std::vector<Tensor> tensors_;
  std::vector<std::string> inputs_, input_specs_, output_specs_, leaves_, weights_, nodes_, records_;
};

}  // namespace wick::fuzz
