// Reads the calling convention from the program's JSON, and holds each call to it.
#include "graph/pt2/signature.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "io/formats.h"

namespace wick::graph::pt2 {
namespace {

using Tree = ProgramInfo::Tree;
using Path = Expression::Path;

std::string text_of(const IValue& key) { return key.isString() ? escaped(key.toStringRef()) : str(key); }

std::string joined(ArrayRef<std::string> parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) text.append(&part == parts.begin() ? "" : separator).append(part);
  return text;
}

// A file gives a name or a type once, and may use it any number of times. This counts what each use takes.
class Budget {
 public:
  void spend(size_t bytes) {
    constexpr size_t kMaxBytes = 64 << 20;
    WICK_CHECK((spent_ += bytes) <= kMaxBytes, "its signature expands to more than the limit of ", kMaxBytes, " bytes");
  }

 private:
  size_t spent_ = 0;
};

// Trees

std::vector<IValue> keys_from(const Json& list) {
  std::vector<IValue> keys;
  for (const Json& key : list) {
    if (!key.is_text() && !key.is_integer()) return {};
    keys.push_back(key.is_text() ? IValue(key.text()) : IValue(key.integer()));
  }
  return keys;
}

// A class is free to choose its context. Most give the JSON of their keys; a dataclass, of those and the absent ones.
std::vector<IValue> keys_in_context(const Json* context) {
  if (context != nullptr && context->is_object()) context = context->find("dict_context");
  if (context == nullptr || context->is_list()) return context != nullptr ? keys_from(*context) : std::vector<IValue>();
  if (!context->is_text() || !context->text().starts_with('[')) return {};
  const JsonDocument document(context->text());
  const Json& list = document.root();
  return keys_from(list.size() > 0 && list.at(0).is_list() ? list.at(0) : list);
}

Tree tree_from(const Json& spec, const Json* named_tuples, Budget& budget) {
  budget.spend(sizeof(Tree));
  Tree tree;
  if (spec.find("type") == nullptr) return tree;
  for (const Json& child : spec["children_spec"]) tree.children.push_back(tree_from(child, named_tuples, budget));
  const std::string_view type = spec["type"].text();
  const bool is_standard = type.starts_with("builtins.") || type.starts_with("collections.") ||
                           type.starts_with("torch.fx.immutable_collections.");
  tree.kind = is_standard && (type.ends_with("list") || type.ends_with("deque")) ? Tree::Kind::list : Tree::Kind::tuple;
  if (type == "collections.namedtuple") {
    tree.class_name = spec["context"].text();
    const Json* fields = named_tuples != nullptr ? named_tuples->find(tree.class_name) : nullptr;
    if (fields != nullptr && (*fields)["field_names"].size() == tree.children.size())
      tree.keys = keys_from((*fields)["field_names"]);
  } else if (!is_standard || type.ends_with("ict")) {
    tree.keys = keys_in_context(spec.find("context"));
    if (!is_standard) tree.class_name = type;
    if (tree.keys.size() == tree.children.size()) tree.kind = Tree::Kind::dict;
  }
  for (const IValue& key : tree.keys) budget.spend(sizeof(key) + (key.isString() ? key.toStringRef().size() : 0));
  if (tree.keys.size() != tree.children.size()) tree.keys.clear();
  return tree;
}

Tree tree_from(const Json& module, std::string_view spec, Budget& budget) {
  const JsonDocument document(module["module_call_graph"].at(0)["signature"][spec].text());
  return tree_from(document.root().at(1), module.find("treespec_namedtuple_fields"), budget);
}

std::string child_name(const Tree& tree, size_t position) {
  return tree.keys.empty() ? std::to_string(position) : text_of(tree.keys[position]);
}

void collect_paths(const Tree& tree, Path& path, std::vector<Path>& paths, Budget& budget) {
  if (tree.kind == Tree::Kind::value) {
    for (const std::string& key : path) budget.spend(sizeof(std::string) + key.size());
    paths.push_back(path);
  }
  for (size_t i = 0; i < tree.children.size(); ++i) {
    path.push_back(child_name(tree, i));
    collect_paths(tree.children[i], path, paths, budget);
    path.pop_back();
  }
}

// Names the values after their places in the tree, and returns those.
std::vector<Path> name_values(const Tree& tree, Path root, std::vector<ProgramInfo::Value>& values, Budget& budget) {
  std::vector<Path> paths;
  collect_paths(tree, root, paths, budget);
  WICK_CHECK(paths.size() == values.size(), "the file is damaged: its signature has ", paths.size(),
             " values where its graph has ", values.size());
  for (size_t i = 0; i < paths.size(); ++i) io::check_name(values[i].name = joined(paths[i], "."));
  return paths;
}

// These three take a value for each leaf, and advance `next`.

std::string describe(const Tree& tree, const ProgramInfo::Value*& next) {
  if (tree.kind == Tree::Kind::value) return next++->type;
  std::vector<std::string> parts;
  parts.reserve(tree.children.size());
  for (size_t i = 0; i < tree.children.size(); ++i)
    parts.push_back((tree.keys.empty() ? "" : child_name(tree, i) + ": ") + describe(tree.children[i], next));
  const char* brackets = tree.kind == Tree::Kind::dict ? "{}" : tree.kind == Tree::Kind::list ? "[]" : "()";
  return brackets[0] + joined(parts, ", ") + brackets[1];
}

IValue nested(const Tree& tree, IValue*& next) {
  if (tree.kind == Tree::Kind::value) return std::move(*next++);
  std::vector<IValue> items;
  items.reserve(tree.children.size());
  for (const Tree& child : tree.children) items.push_back(nested(child, next));
  if (tree.kind == Tree::Kind::tuple) return ivalue::Tuple::create(std::move(items));
  if (tree.kind == Tree::Kind::list) return GenericList(std::move(items));
  const GenericDict dict;
  for (size_t i = 0; i < items.size(); ++i) dict.insert(tree.keys[i], std::move(items[i]));
  return dict;
}

// Whether the value nests as the tree does. Tuples and lists stand for each other.
bool flatten_into(const Tree& tree, const IValue& value, IValue*& next) {
  if (tree.kind == Tree::Kind::value) return *next++ = value, true;
  const size_t count = tree.children.size();
  if (value.isGenericDict()) {
    const GenericDict dict = value.toGenericDict();
    if (dict.size() != count || tree.keys.size() != count) return false;
    for (size_t i = 0; i < count; ++i) {
      const auto entry = dict.find(tree.keys[i]);
      if (entry == dict.end() || !flatten_into(tree.children[i], entry->value(), next)) return false;
    }
    return true;
  }
  if (tree.kind == Tree::Kind::dict || !(value.isTuple() || value.isList())) return false;
  const GenericList items = value.toList();
  for (size_t i = 0; i < count && items.size() == count; ++i) {
    if (!flatten_into(tree.children[i], items[i], next)) return false;
  }
  return items.size() == count;
}

// Values

// With symbols by their names. Expressions in outputs are only shown, so one that cannot be read does no harm.
std::string text_of_size(std::string_view expression) try {
  return Expression::parse(expression, [](const Path& path) { return Expression(0, escaped(path[0])); }).text();
} catch (const Error&) {
  return "?";
}

// A size of an input that may vary, or an input that is a number.
struct Variable {
  size_t input;
  std::optional<int64_t> dim;
  std::string_view expression;
};

class ValueReader {
 public:
  ValueReader(const Json& graph, const Placement& placement, Budget& budget)
      : graph_(graph), records_(graph), placement_(placement), budget_(budget) {}

  void add(const Json& argument) {
    ProgramInfo::Value& value = values.emplace_back();
    const Json& choice = argument.choice();
    const bool is_symbolic = choice.key().starts_with("as_sym_");
    if (choice.key() == "as_tensor") {
      read_tensor(records_.at(choice["name"].text()), value);
    } else if (is_symbolic && choice.choice().key() == "as_name") {
      value.type = escaped(choice.key().substr(7));
      const Json* record = value.type == "int" ? graph_["sym_int_values"].find(choice.choice().text()) : nullptr;
      if (record != nullptr && expression_of(*record))
        variables.push_back({values.size() - 1, std::nullopt, *expression_of(*record)});
    } else {
      value.constant = placement_.literal(is_symbolic ? choice : argument);
      value.type = value.constant->isString() ? io::quote(value.constant->toStringRef()) : str(*value.constant);
    }
    budget_.spend(sizeof(value) + value.type.size());
  }

  std::vector<ProgramInfo::Value> values;
  std::vector<Variable> variables;

 private:
  void read_tensor(const Json& record, ProgramInfo::Value& value) {
    value.dtype = placement_.dtype(dtype_from(record["dtype"]));
    value.device = placement_.device(record["device"]);
    std::vector<std::string> texts;
    for (const Json& size : record["sizes"]) {
      const auto expression = expression_of(size);
      budget_.spend(sizeof(Variable) + expression.value_or("").size());
      if (expression) variables.push_back({values.size() - 1, std::ssize(value.sizes), *expression});
      value.sizes.push_back(expression ? -1 : example_of(size));
      texts.push_back(expression ? text_of_size(*expression) : std::to_string(value.sizes.back()));
    }
    value.type = str(value.dtype, '[', joined(texts, ", "), ']');
  }

  const Json& graph_;
  TensorRecords records_;
  const Placement& placement_;
  Budget& budget_;
};

std::string type_of(const IValue& value) {
  if (!value.isTensor()) return value.isScalar() || value.isNone() ? str(value) : value.tagKind();
  const Tensor& tensor = value.toTensor();
  if (!tensor.defined()) return "an undefined tensor";
  return str(tensor.scalar_type(), tensor.sizes(), tensor.is_mkldnn() ? " in the mkldnn layout" : "");
}

bool is_same_constant(const IValue& a, const IValue& b) {
  if (a.isString() && b.isString()) return a.toStringRef() == b.toStringRef();
  if (!a.isScalar() || !b.isScalar()) return a.isNone() && b.isNone();
  if (a.isInt() && b.isInt()) return a.toInt() == b.toInt();
  const auto x = a.toComplexDouble(), y = b.toComplexDouble();
  return x == y || (std::isnan(x.real()) && std::isnan(y.real()));
}

bool has_kind(const ProgramInfo::Value& expected, const IValue& value) {
  if (expected.dtype != ScalarType::Undefined) {
    return value.isTensor() && value.toTensor().has_storage() && value.toTensor().scalar_type() == expected.dtype;
  }
  if (expected.constant) return is_same_constant(*expected.constant, value);
  return expected.type == "bool" ? value.isBool() : value.isInt() || (expected.type == "float" && value.isDouble());
}

bool has_sizes(IntArrayRef expected, IntArrayRef sizes) {
  return std::equal(expected.begin(), expected.end(), sizes.begin(), sizes.end(),
                    [](int64_t wanted, int64_t size) { return wanted == size || wanted == -1; });
}

// Constraints

// Restates all that the export assumed of the symbols as conditions on the inputs' sizes.
class ConstraintReader {
 public:
  ConstraintReader(const std::vector<ProgramInfo::Value>& inputs, const std::vector<Path>& paths, Budget& budget)
      : inputs_(inputs), budget_(budget) {
    for (size_t i = 0; i < paths.size(); ++i) positions_.emplace(joined(paths[i], "_"), i);
    // As a strict export names them.
    for (size_t i = 0; i < paths.size(); ++i) positions_.emplace(str("flat_args_", i), i);
  }

  void add_variables(const std::vector<Variable>& variables) {
    std::vector<std::pair<Expression, std::string_view>> derived;
    std::map<std::string_view, Expression> seen;
    for (const Variable& variable : variables) {
      const Expression size = Expression::input(variable.input, inputs_[variable.input].name, variable.dim);
      budget_.spend(size.text().size() + variable.expression.size());
      const auto [first, is_new] = seen.emplace(variable.expression, size);
      if (!is_new) {
        require("eq", size, first->second);
      } else if (variable.expression.starts_with("Symbol(")) {
        symbols_.emplace(text_of_size(variable.expression), size);
      } else {
        derived.emplace_back(size, variable.expression);
      }
    }
    for (const auto& [size, expression] : derived) {
      solve(size, expression);
      if (const auto value = in_symbols(expression)) require("eq", size, *value);
    }
  }

  // The exporter assumes every size to be at least 2, yet PyTorch lets 0 and 1 through. So do we.
  void add_range(const Json& range) {
    const auto value = in_symbols(range.key());
    const Json *least = range.find("min_val"), *most = range.find("max_val");
    if (value && least != nullptr && least->real() > 2) require("ge", *value, Expression(least->integer()));
    if (value && most != nullptr && most->real() < 0x1p63) require("le", *value, Expression(most->integer()));
  }

  void add_guard(std::string_view code) {
    if (auto guard = parsed(code, [&](const Path& path) { return in_inputs(path); })) add(*guard);
  }

  std::vector<Expression> constraints;

 private:
  // Thrown for a name that the inputs' sizes do not determine: a size that depends on data, or a stride.
  struct Unknown {};

  static std::optional<Expression> parsed(std::string_view source, const Expression::Resolver& resolve) try {
    return Expression::parse(source, resolve);
  } catch (const Unknown&) {
    return std::nullopt;
  }

  std::optional<Expression> in_symbols(std::string_view source) const {
    return parsed(source, [&](const Path& path) {
      const auto found = symbols_.find(path[0]);
      return found != symbols_.end() ? found->second : throw Unknown();
    });
  }

  Expression in_inputs(const Path& path) const {
    if (path.size() < 2 || path[0] != "L") throw Unknown();
    const bool is_size = path.size() > 3 && (path[path.size() - 2] == "size()" || path[path.size() - 2] == "shape");
    const ArrayRef<std::string> name(path.data() + 1, path.size() - (is_size ? 3 : 1));
    // The items of *args are called args_0 and so on, and those of **kwargs go by their keys.
    auto found = positions_.find(joined(name, "_"));
    if (found == positions_.end()) found = positions_.find(joined(name.slice(1), "_"));
    if (found == positions_.end()) throw Unknown();
    const ProgramInfo::Value& input = inputs_[found->second];
    if (input.constant || is_size != (input.dtype != ScalarType::Undefined)) throw Unknown();
    return Expression::input(
        found->second, input.name,
        is_size ? std::optional<int64_t>(std::strtoll(path.back().c_str(), nullptr, 10)) : std::nullopt);
  }

  // Defines s from a size that is a * s + b, as those of derived dimensions are, if no input has it alone.
  void solve(const Expression& size, std::string_view expression) {
    std::string symbol;
    const auto at = [&](int64_t number) {
      const auto value = parsed(expression, [&](const Path& path) {
        if (symbols_.contains(path[0]) || (!symbol.empty() && symbol != path[0])) throw Unknown();
        symbol = path[0];
        return Expression(number);
      });
      return value ? value->evaluate({}).cast<double>() : NAN;
    };
    const double scale = at(1001) - at(1000), offset = at(1000) - 1000 * scale;
    if (!(scale >= 1 && scale < 1e9 && std::abs(offset) < 1e15 && at(7919) == 7919 * scale + offset)) return;
    Expression value = size;
    if (offset != 0)
      value = Expression::call(offset > 0 ? "sub" : "add", {value, Expression(std::llround(std::abs(offset)))});
    if (scale != 1) value = Expression::call("floordiv", {value, Expression(std::llround(scale))});
    symbols_.emplace(symbol, value);
  }

  void require(std::string_view comparison, const Expression& a, const Expression& b) {
    add(Expression::call(comparison, {a, b}));
  }

  void add(const Expression& constraint) {
    constexpr size_t kBytesPerCharacter = 16;  // With its steps, about.
    budget_.spend(sizeof(constraint) + kBytesPerCharacter * constraint.text().size());
    constraints.push_back(constraint);
  }

  const std::vector<ProgramInfo::Value>& inputs_;
  Budget& budget_;
  std::map<std::string, size_t> positions_;
  std::map<std::string, Expression> symbols_;
};

ProgramInfo::Weight weight_from(std::string_view kind, const Json& spec, const ProgramInfo::Value& value) {
  using Kind = ProgramInfo::Weight::Kind;
  const Kind known = kind == "parameter" ? Kind::parameter : kind == "buffer" ? Kind::buffer : Kind::constant;
  return {std::string(spec[str(kind, "_name")].text()), known, value.dtype, value.sizes, value.device};
}

// The tree of (args, kwargs) as one dict.
void read_arguments(const Json& module, ProgramInfo& info, Budget& budget) {
  const Tree call = tree_from(module, "in_spec", budget);
  WICK_CHECK(call.children.size() == 2 && call.children[1].kind == Tree::Kind::dict,
             "the file is damaged: its inputs are not arguments and keywords");
  const Json* names = module["module_call_graph"].at(0)["signature"].find("forward_arg_names");
  Tree& all = info.arguments = {Tree::Kind::dict, {}, {}, call.children[0].children};
  info.positional_count = all.children.size();
  if (names != nullptr) all.keys = keys_from(*names);
  while (all.keys.size() < info.positional_count) all.keys.emplace_back(str("input_", all.keys.size()));
  all.keys.resize(info.positional_count);
  const Tree& keywords = call.children[1];
  all.keys.insert(all.keys.end(), keywords.keys.begin(), keywords.keys.end());
  all.children.insert(all.children.end(), keywords.children.begin(), keywords.children.end());
}

std::string signature_of(const ProgramInfo& info) {
  const ProgramInfo::Value *input = info.inputs.data(), *output = info.outputs.data();
  std::vector<std::string> parts;
  for (size_t i = 0; i < info.arguments.children.size(); ++i) {
    if (i == info.positional_count) parts.emplace_back("*");
    parts.push_back(child_name(info.arguments, i) + ": " + describe(info.arguments.children[i], input));
  }
  return "(" + joined(parts, ", ") + ") -> " + describe(info.result, output);
}

}  // namespace

void for_each_input(const Json& module, const std::function<void(std::string_view, const Json&, const Json&)>& visit) {
  const Json &specs = module["signature"]["input_specs"], &inputs = module["graph"]["inputs"];
  WICK_CHECK(specs.size() == inputs.size(), "the file is damaged: its signature does not match its graph's inputs");
  Json::Iterator input = inputs.begin();
  for (const Json& spec : specs) {
    visit(spec.choice().key(), spec.choice(), *input);
    ++input;
  }
}

Signature::Signature(const Json& program, const Placement& placement) {
  const Json& module = program["graph_module"];
  if (const Json* version = program.find("torch_version")) info.torch_version = escaped(version->text());

  Budget budget;
  ValueReader inputs(module["graph"], placement, budget), weights = inputs, outputs = inputs;
  for_each_input(module, [&](std::string_view kind, const Json& spec, const Json& input) {
    if (is_argument(kind)) return inputs.add(input);
    WICK_CHECK_WITH(NotImplementedError, kind == "parameter" || kind == "buffer" || kind == "tensor_constant",
                    "its graph has an input that wick does not support, of the kind ", io::quote(kind));
    weights.add(input);
    info.weights.push_back(weight_from(kind, spec, weights.values.back()));
  });
  for (const Json& spec : module["signature"]["output_specs"]) {
    if (spec.choice().key() == "user_output") outputs.add(spec.choice()["arg"]);
  }
  info.inputs = std::move(inputs.values);
  info.outputs = std::move(outputs.values);

  read_arguments(module, info, budget);
  info.result = tree_from(module, "out_spec", budget);
  const std::vector<Path> paths = name_values(info.arguments, {}, info.inputs, budget);
  const bool has_names = !info.result.keys.empty();
  name_values(info.result, has_names ? Path() : Path{"output"}, info.outputs, budget);
  info.signature = signature_of(info);
  takes_only_values_ = info.positional_count == info.arguments.children.size() &&
                       std::all_of(info.arguments.children.begin(), info.arguments.children.end(),
                                   [](const Tree& tree) { return tree.kind == Tree::Kind::value; });

  ConstraintReader reader(info.inputs, paths, budget);
  reader.add_variables(inputs.variables);
  for (const Json& range : program["range_constraints"]) reader.add_range(range);
  if (const Json* guards = program.find("guards_code")) {
    for (const Json& guard : *guards) reader.add_guard(guard.text());
  }
  constraints_ = std::move(reader.constraints);
  for (const Expression& constraint : constraints_) info.constraints.push_back(constraint.text());
}

std::vector<IValue> Signature::flatten(ArrayRef<IValue> positional, ArrayRef<Keyword> keywords) const {
  const auto refuse = [&](const std::string& cause) {
    WICK_THROW(TypeError, cause, "; the program takes ", info.signature);
  };
  const Tree& all = info.arguments;
  if (positional.size() > info.positional_count) refuse(str("got ", positional.size(), " positional arguments"));
  std::vector<const IValue*> given(all.children.size());
  for (size_t i = 0; i < positional.size(); ++i) given[i] = &positional[i];
  for (const Keyword& keyword : keywords) {
    const auto is_named = [&](const IValue& key) { return key.isString() && key.toStringRef() == keyword.name; };
    const size_t position = std::find_if(all.keys.begin(), all.keys.end(), is_named) - all.keys.begin();
    if (position == given.size()) refuse("there is no argument " + io::quote(keyword.name));
    if (std::exchange(given[position], &keyword.value) != nullptr) refuse("got " + io::quote(keyword.name) + " twice");
  }

  std::vector<IValue> inputs(info.inputs.size());
  IValue* next = inputs.data();
  for (size_t i = 0; i < given.size(); ++i) {
    const Tree& tree = all.children[i];
    if (given[i] != nullptr) {
      if (!flatten_into(tree, *given[i], next)) refuse("'" + child_name(all, i) + "' has other items than expected");
      continue;
    }
    // A constant can have but one value, so it may be left out.
    if (tree.kind != Tree::Kind::value || !info.inputs[next - inputs.data()].constant)
      refuse("the argument '" + child_name(all, i) + "' is missing");
    *next = *info.inputs[next - inputs.data()].constant;
    ++next;
  }
  return inputs;
}

void Signature::check(ArrayRef<IValue> inputs) const {
  WICK_CHECK_WITH(TypeError, inputs.size() == info.inputs.size(), "got ", inputs.size(), " inputs; the program takes ",
                  info.signature);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const ProgramInfo::Value& expected = info.inputs[i];
    const auto mismatch = [&] {
      return str("the input '", expected.name, "' must be ", expected.type,
                 expected.constant ? ", as it was when exported" : "", ", got ", type_of(inputs[i]));
    };
    WICK_CHECK_WITH(TypeError, has_kind(expected, inputs[i]), mismatch());
    if (!inputs[i].isTensor()) continue;
    const Tensor& tensor = inputs[i].toTensor();
    WICK_CHECK(has_sizes(expected.sizes, tensor.sizes()), mismatch(),
               tensor.sizes().size() == expected.sizes.size()
                   ? "; a size can vary only if the export has it in dynamic_shapes"
                   : "");
    WICK_CHECK(tensor.device() == expected.device, "the input '", expected.name, "' must be on ", expected.device,
               ", got one on ", tensor.device());
  }
  for (const Expression& constraint : constraints_) {
    if (!constraint.evaluate(inputs).equal(0)) continue;
    std::vector<std::string> facts;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (constraint.reads(i)) facts.push_back("'" + info.inputs[i].name + "' is " + type_of(inputs[i]));
    }
    WICK_THROW(Error, "the program was exported for ", constraint.text(), ", but ", joined(facts, " and "));
  }
}

IValue Signature::nest(std::vector<IValue> outputs) const {
  IValue* next = outputs.data();
  return nested(info.result, next);
}

}  // namespace wick::graph::pt2
