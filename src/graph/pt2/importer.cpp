// Walks the exported nodes in order, checking each against its op's schema, since the passes trust what they are given.
#include "graph/pt2/importer.h"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "core/geometry.h"
#include "graph/aliases.h"
#include "graph/op_kernel.h"
#include "graph/pt2/signature.h"
#include "graph/pt2/targets.h"
#include "graph/pt2/vmap.h"
#include "io/text.h"

namespace wick::graph::pt2 {
namespace {

// What all the graphs of a program share.
struct Context {
  const Placement& placement;
  std::unordered_set<const StorageImpl*> written{};  // The weights that the program is known to write.
  std::unordered_map<std::string_view, int64_t> size_ids{};
  bool has_cond = false;
};

const StorageImpl* storage_of(const Tensor& tensor) { return tensor.unsafeGetTensorImpl()->storage(); }
bool is_floating(const Value* value) { return value->type.is_tensor() && isFloatingType(value->type.dtype); }
bool is_number(const Value* value) { return !value->type.is_tensor() && (!value->held || value->held->isScalar()); }

// The name in {"as_tensor": {"name": ...}} or {"as_sym_int": {"as_name": ...}}. Empty for a literal.
std::string_view name_in(const Json& argument) {
  const Json& choice = argument.choice();
  if (choice.key() == "as_tensor") return choice["name"].text();
  const bool is_named = choice.key().starts_with("as_sym_") && choice.is_object() && choice.find("as_name") != nullptr;
  return is_named ? choice["as_name"].text() : std::string_view();
}

// One exported graph, whose names are its own. A wrapper's goes into the graph around it.
class Scope {
 public:
  Scope(Context& context, Graph& graph, const Json& json, bool autocasts)
      : context_(context), graph_(graph), json_(json), records_(json), batches_(graph), autocasts_(autocasts) {}

  Type type_of(const Json& argument) const {
    return argument.choice().key() == "as_tensor" ? tensor_type(name_in(argument)) : Type();
  }

  // Returns its outputs.
  std::vector<Value*> import(const std::vector<Value*>& inputs) {
    WICK_CHECK(json_["inputs"].size() == inputs.size(), "the file is damaged: a subgraph takes ",
               json_["inputs"].size(), " inputs, and is given ", inputs.size());
    auto input = inputs.begin();
    for (const Json& argument : json_["inputs"]) values_[name_in(argument)] = *input++;
    for (const Json& node : json_["nodes"]) io::about(escaped(short_name(node["target"].text())), [&] { add(node); });
    std::vector<Value*> outputs;
    for (const Json& output : json_["outputs"]) append(output, outputs);
    return outputs;
  }

  Value* value(std::string_view name) const {
    const auto found = values_.find(name);
    WICK_CHECK(!name.empty() && found != values_.end(), "the file is damaged: ", io::quote(name), " is not defined");
    return found->second;
  }

  Argument argument(const Json& json) {
    const Json& choice = json.choice();
    const std::string_view kind = choice.key();
    if (kind == "as_tensor") return value(choice["name"].text());
    if (kind == "as_name") return value(choice.text());
    const bool is_wrapper = kind.starts_with("as_sym_") || kind.starts_with("as_optional_");
    if (kind != "as_tensors" && !is_wrapper) return graph_.constant(context_.placement.literal(json));
    if (!choice.is_list()) return argument(choice);
    std::vector<Value*> items;
    for (const Json& item : choice) is_wrapper ? append(item, items) : items.push_back(value(item["name"].text()));
    return Argument::list(std::move(items));
  }

 private:
  struct Results {
    std::vector<std::string_view> names;
    std::vector<Type> types;
  };

  void append(const Json& json, std::vector<Value*>& values) {
    const Argument spread = argument(json);
    values.insert(values.end(), spread.items.begin(), spread.items.end());
  }

  // The node's inputs from that one on, with lists spread out. Empty lists come as lists of ints.
  std::vector<Value*> operands(const Json& node, size_t first) {
    std::vector<Value*> values;
    size_t position = 0;
    for (const Json& input : node["inputs"]) {
      const Json& choice = input["arg"].choice();
      if (position++ >= first && !(choice.is_list() && choice.size() == 0)) append(input["arg"], values);
    }
    return values;
  }

  Type tensor_type(std::string_view name) const {
    const Json& record = records_.at(name);
    Type type{context_.placement.dtype(dtype_from(record["dtype"])), {}, context_.placement.device(record["device"])};
    DimVector known;
    for (const Json& size : record["sizes"]) {
      const auto expression = expression_of(size);
      if (!expression) known.push_back(example_of(size));
      auto& ids = context_.size_ids;
      type.sizes.push_back(expression ? ids.try_emplace(*expression, -1 - std::ssize(ids)).first->second
                                      : known.back());
    }
    checked_numel(known);
    for (const Json& stride : record["strides"]) type.strides.push_back(example_of(stride));
    const bool is_known = std::all_of(type.strides.begin(), type.strides.end(), [](int64_t each) { return each >= 0; });
    if (!is_known || type.strides.size() != type.sizes.size()) type.strides.clear();
    return type;
  }

  void add_result(const Json& output, Results& results) const {
    if (output.choice().key() != "as_tensors") {
      results.names.push_back(name_in(output));
      return results.types.push_back(type_of(output));
    }
    for (const Json& item : output.choice()) {
      results.names.push_back(item["name"].text());
      results.types.push_back(tensor_type(results.names.back()));
    }
  }

  void define(const Results& results, const std::vector<Value*>& values) {
    WICK_CHECK(results.names.size() == values.size(), "the file is damaged: expected ", results.names.size(),
               " results, got ", values.size());
    for (size_t i = 0; i < values.size(); ++i) values_[results.names[i]] = values[i];
  }

  void add(const Json& node) {
    const Target target = find_target(node["target"].text());
    if (target.kind == Target::Kind::op) return add_op(node, target);
    if (target.kind == Target::Kind::ignored) return;
    Results results;
    for (const Json& output : node["outputs"]) add_result(output, results);
    if (target.kind == Target::Kind::cond) return define(results, add_cond(node, results.types));
    if (target.kind == Target::Kind::kernel) return define(results, add_kernel(node, results.types));
    if (target.kind == Target::Kind::enter_vmap || target.kind == Target::Kind::leave_vmap)
      return define(results, {add_vmap_mark(node, target.kind == Target::Kind::enter_vmap)});
    const bool is_autocast = target.kind == Target::Kind::autocast;
    const bool autocasts = is_autocast ? node["inputs"].at(2)["arg"]["as_bool"].boolean() : autocasts_;
    const size_t body = is_autocast ? 4 : 1;
    const auto outputs =
        Scope(context_, graph_, subgraph(node, body), autocasts).import(plain_operands(node, body + 1));
    // A wrapper that only has effects gives None.
    if (std::any_of(results.names.begin(), results.names.end(), [](auto each) { return !each.empty(); }))
      define(results, outputs);
  }

  static const Json& subgraph(const Json& node, size_t position) {
    return node["inputs"].at(position)["arg"]["as_graph"]["graph"];
  }

  Value* add_vmap_mark(const Json& node, bool enters) {
    const std::vector<Value*> given = operands(node, 0);
    WICK_CHECK(given.size() == (enters ? 3 : 4), "the file is damaged: it has the wrong number of inputs");
    const auto integer = [&](size_t position) { return node["inputs"].at(position)["arg"]["as_int"].integer(); };
    return enters ? batches_.enter(given[0], integer(1), integer(2))
                  : batches_.leave(given[0], integer(1), given[2], integer(3), type_of(node["outputs"].at(0)));
  }

  // For a subgraph, which would take a whole batch for one item.
  std::vector<Value*> plain_operands(const Json& node, size_t first) {
    std::vector<Value*> values = operands(node, first);
    for (const Value* value : values) {
      WICK_CHECK_WITH(NotImplementedError, !batches_.is_batched(value),
                      "wick cannot run this within vmap; save `program.run_decompositions()` instead");
    }
    return values;
  }

  std::vector<Value*> add_kernel(const Json& node, const std::vector<Type>& types) {
    std::vector<Value*> values = operands(node, 0);
    auto kernel = kernel_for(node, values.size(), types.size());
    if (types.empty()) values.resize(1);  // The rest of a check's arguments are in the kernel.
    WICK_CHECK(types.empty() || !types[0].is_tensor(), "the file is damaged: arithmetic on sizes gives a tensor");
    return graph_.add(nullptr, std::move(kernel), std::vector<Argument>(values.begin(), values.end()), types).outputs;
  }

  // Constants go straight into the branches, where they can be packed.
  std::vector<Value*> add_cond(const Json& node, const std::vector<Type>& types) {
    context_.has_cond = true;
    const auto is_fixed = [&](const Value* value) {
      return value->held &&
             !(value->held->isTensor() && context_.written.contains(storage_of(value->held->toTensor())));
    };
    const std::vector<Value*> given = plain_operands(node, 3);
    Graph branches[2];
    for (size_t i = 0; i < 2; ++i) {
      std::vector<Value*> inputs;
      inputs.reserve(given.size());
      for (const Value* value : given)
        inputs.push_back(is_fixed(value) ? branches[i].constant(*value->held) : branches[i].add_input(value->type));
      for (Value* output : Scope(context_, branches[i], subgraph(node, i + 1), autocasts_).import(inputs))
        branches[i].add_output(output);
      branches[i].remove_unused();
    }
    std::vector<Argument> inputs{argument(node["inputs"].at(0)["arg"])};
    WICK_CHECK(!inputs[0].is_list, "the file is damaged: a condition is a list");
    for (Value* value : given) {
      if (!is_fixed(value)) inputs.emplace_back(value);
    }
    return graph_.add_cond(std::move(branches[0]), std::move(branches[1]), std::move(inputs), types).outputs;
  }

  void add_op(const Json& node, const Target& target) {
    const Op& op = *target.op;
    const auto position_of = [&](std::string_view name) -> size_t {
      const auto is_named = [&](const OpArgument& each) { return each.name == name; };
      return std::find_if(op.arguments.begin(), op.arguments.end(), is_named) - op.arguments.begin();
    };
    std::vector<Argument> inputs(op.arguments.size());
    for (const Json& input : node["inputs"]) {
      const std::string_view name = target.argument_for(input["name"].text());
      if (name.empty()) continue;
      const size_t position = position_of(name);
      WICK_CHECK_WITH(NotImplementedError, position < inputs.size(), "there is no argument ", io::quote(name));
      inputs[position] = fitted(argument(input["arg"]), op, op.arguments[position]);
    }

    Results results;
    for (size_t i = 0; i < op.results.size(); ++i) {
      const Json& output = node["outputs"].at(i);
      const std::string_view kind = output.choice().key();
      const ValueKind expected = op.results[i].kind;
      const bool may_be_absent = op.results.size() > 1 && kind == "as_none";
      WICK_CHECK(may_be_absent || ((kind == "as_tensor") == (expected == ValueKind::tensor) &&
                                   (kind == "as_tensors") == (expected == ValueKind::tensors)),
                 "the file is damaged: a result is of the wrong kind");
      add_result(output, results);
    }

    if (!results.types.empty() && results.types[0].is_tensor()) {
      const Type& result = results.types[0];
      // What a factory leaves open would follow the process's defaults, not the program's.
      const auto settle = [&](std::string_view name, const IValue& value) {
        const size_t position = position_of(name);
        if (position == inputs.size()) return;
        Argument& given = inputs[position];
        if (given.items.empty() || given.items[0]->is_none()) given = graph_.constant(value);
      };
      if (!op.arguments.empty() && op.arguments[0].kind != ValueKind::tensor && position_of("device") < inputs.size()) {
        settle("device", result.device);
        settle("dtype", result.dtype);
      }
      if (short_name(node["target"].text()).starts_with("_scaled_dot_product")) settle("enable_gqa", true);
      if (autocasts_ && !batches_.reaches(op, inputs)) cast_inputs(op, result.dtype, inputs);
    }
    const Node& added = batches_.reaches(op, inputs) && !results.types.empty()
                            ? *batches_.call(op, std::move(inputs), results.types[0])->producer
                            : graph_.add(nullptr, op, std::move(inputs), results.types);
    kernel_of(added);  // Throws if a constant does not suit its argument.
    define(results, added.outputs);
  }

  // In the one form that the passes expect for that argument.
  Argument fitted(Argument given, const Op& op, const OpArgument& argument) {
    const auto all = [&](auto test) { return std::all_of(given.items.begin(), given.items.end(), test); };
    const auto require = [&](bool holds) {
      WICK_CHECK(holds, "the file is damaged: the argument '", argument.name, "' must be ", argument.type);
    };
    Value* single = given.is_list ? nullptr : given.items[0];
    if (single != nullptr && single->is_none()) return given;
    const auto* integers = single != nullptr ? single->constant<std::vector<int64_t>>() : nullptr;
    const auto* number = single != nullptr ? single->constant<Scalar>() : nullptr;

    if (argument.kind == ValueKind::tensors || argument.kind == ValueKind::optional_tensors) {
      if (integers != nullptr && integers->empty()) return Argument::list({});
      require(given.is_list && all([](const Value* item) { return item->type.is_tensor() || item->is_none(); }));
      return given;
    }
    if (argument.kind == ValueKind::tensor && single != nullptr && single->type.is_tensor()) return given;
    require(all([](const Value* item) { return !item->type.is_tensor(); }));
    if (given.is_list) {
      require(argument.kind >= ValueKind::integers && all(is_number));
      return given;
    }
    if (argument.kind == ValueKind::tensor) {
      require(is_number(single) && !argument.is_written);
      if (!op.is_pointwise && number != nullptr) return graph_.constant(wrapped_scalar_tensor(*number).clone());
    }
    // An op's error may repeat its text as it is.
    if (const auto* text = single->constant<std::string>()) {
      WICK_CHECK(escaped(*text) == *text, "the file is damaged: the argument '", argument.name, "' is ",
                 io::quote(*text));
    }
    if (argument.kind == ValueKind::reals && integers != nullptr)
      return graph_.constant(std::vector<double>(integers->begin(), integers->end()));
    if (argument.kind == ValueKind::integers && number != nullptr && number->isIntegral(false))
      return graph_.constant(std::vector<int64_t>(std::max<size_t>(argument.length, 1), number->toLong()));
    if (number != nullptr && number->isFloatingPoint() && fills(op, argument))
      return graph_.constant(context_.placement.fill_value(number->toDouble()));
    return given;
  }

  static bool fills(const Op& op, const OpArgument& argument) {
    const std::string_view name = argument.name;
    return name == "value" || name == "fill_value" || name == "s" || std::string_view(op.name).starts_with("where");
  }

  // The casts of autocast are not in the graph, but the dtype of each result tells which there were.
  void cast_inputs(const Op& op, ScalarType dtype, std::vector<Argument>& inputs) {
    if (!isFloatingType(dtype) || op.is_view || op.results[0].is_written) return;
    const auto has_dtype = [&](const Argument& each) {
      return !each.items.empty() && each.items[0]->type.dtype == dtype;
    };
    const bool may_mix = op.is_pointwise || std::string_view(op.name).find("norm") != std::string_view::npos;
    if (may_mix && std::any_of(inputs.begin(), inputs.end(), has_dtype)) return;
    for (Argument& input : inputs) {
      for (Value*& item : input.items) {
        if (!is_floating(item) || item->type.dtype == dtype) continue;
        const Type type{dtype, item->type.sizes, item->type.device};
        item = graph_.call(nullptr, "_to_copy", {item, graph_.constant(dtype)}, type);
      }
    }
  }

  Context& context_;
  Graph& graph_;
  const Json& json_;
  TensorRecords records_;
  Batches batches_;
  bool autocasts_;
  std::unordered_map<std::string_view, Value*> values_;
};

bool is_same_view(const Tensor& a, const Tensor& b) {
  return a.storage_offset() == b.storage_offset() && a.dtype() == b.dtype() && a.sizes() == b.sizes() &&
         a.strides() == b.strides();
}

// Adds the weights that the graph writes to those of the context.
Graph import_once(Context& context, const Json& module, ArrayRef<ProgramInfo::Weight> weights,
                  ArrayRef<Tensor> tensors) {
  Graph graph;
  Scope scope(context, graph, module["graph"], false);
  std::vector<Value*> inputs;
  std::unordered_map<std::string_view, Value*> by_name;
  std::unordered_map<const StorageImpl*, Value*> by_storage;
  size_t next = 0;
  for_each_input(module, [&](std::string_view kind, const Json&, const Json& input) {
    if (is_argument(kind)) return inputs.push_back(graph.add_input(scope.type_of(input)));
    const Tensor& tensor = tensors[next];
    Value*& tied = by_storage[storage_of(tensor)];
    if (tied == nullptr || !is_same_view(tied->held->toTensor(), tensor)) tied = graph.constant(tensor);
    inputs.push_back(by_name[weights[next++].name] = tied);
  });
  scope.import(inputs);

  // A graph with no in-place ops gives the new values of what the model wrote as extra outputs.
  for (const Json& spec : module["signature"]["output_specs"]) {
    const std::string_view kind = spec.choice().key();
    if (kind == "user_output") {
      const Argument output = scope.argument(spec.choice()["arg"]);
      WICK_CHECK(!output.is_list, "the file is damaged: an output is a list");
      graph.add_output(output.items[0]);
      continue;
    }
    WICK_CHECK_WITH(NotImplementedError, kind.ends_with("_mutation"),
                    "its graph has an output that wick does not support, of the kind ", io::quote(kind));
    const std::string_view name = spec.choice()[str(kind.substr(0, kind.rfind('_')), "_name")].text();
    Value* target = kind == "user_input_mutation" ? scope.value(name) : by_name[name];
    Value* contents = scope.value(spec.choice()["arg"]["name"].text());
    WICK_CHECK(target != nullptr && target->type.is_tensor() && contents->type.is_tensor(),
               "the file is damaged: it writes to ", io::quote(name), ", which is no tensor of its own");
    graph.call(nullptr, "copy_", {target, contents}, target->type);
  }

  Aliases aliases(graph);
  for (const auto& [name, value] : by_name) {
    if (aliases.group(value).is_written) context.written.insert(storage_of(value->held->toTensor()));
  }
  graph.remove_unused();
  return graph;
}

void count_into(const Json& graph, std::map<std::string_view, int64_t>& counts) {
  for (const Json& node : graph["nodes"]) {
    ++counts[node["target"].text()];
    for (const Json& input : node["inputs"]) {
      if (const Json* subgraph = input["arg"].find("as_graph")) count_into((*subgraph)["graph"], counts);
    }
  }
}

}  // namespace

std::vector<ProgramInfo::OpCount> count_ops(const Json& graph) {
  std::map<std::string_view, int64_t> counts;
  count_into(graph, counts);
  std::vector<ProgramInfo::OpCount> ops;
  ops.reserve(counts.size());
  for (const auto& [target, count] : counts)
    ops.push_back({escaped(short_name(target)), count, find_target(target).kind != Target::Kind::unsupported});
  return ops;
}

Graph import_graph(const Json& module, const Placement& placement, std::vector<ProgramInfo::Weight>& weights,
                   ArrayRef<Tensor> tensors) {
  Context context{placement};
  Graph graph = import_once(context, module, weights, tensors);
  // A branch must not take for a constant what turned out to be written.
  if (context.has_cond && !context.written.empty()) graph = import_once(context, module, weights, tensors);
  for (size_t i = 0; i < weights.size(); ++i) weights[i].is_written = context.written.contains(storage_of(tensors[i]));
  return graph;
}

}  // namespace wick::graph::pt2
