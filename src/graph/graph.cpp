// Building a graph and changing it, with every value's users kept up to date.
#include "graph/graph.h"

#include <algorithm>
#include <functional>
#include <sstream>

#include <unordered_map>
#include "base/text.h"

#include "graph/aliases.h"

namespace wick::graph {
namespace {

template <class T>
const T& default_as(const OpArgument& argument) {
  return *static_cast<const T*>(argument.default_value);
}

IValue default_of(const OpArgument& argument) {
  if (argument.default_value == nullptr) return {};
  switch (argument.kind) {
    case ValueKind::scalar: return default_as<Scalar>(argument);
    case ValueKind::integer: return Scalar(default_as<int64_t>(argument));
    case ValueKind::real: return Scalar(default_as<double>(argument));
    case ValueKind::boolean: return Scalar(default_as<bool>(argument));
    case ValueKind::text: return std::string(default_as<std::string_view>(argument));
    case ValueKind::dtype: return default_as<ScalarType>(argument);
    case ValueKind::layout: return default_as<Layout>(argument);
    case ValueKind::memory_format: return default_as<MemoryFormat>(argument);
    case ValueKind::integers: return default_as<IntArrayRef>(argument).vec();
    case ValueKind::reals: return default_as<ArrayRef<double>>(argument).vec();
    case ValueKind::booleans: {
      const auto& flags = default_as<ArrayRef<bool>>(argument);
      return std::vector<int64_t>(flags.begin(), flags.end());
    }
    default: return std::vector<Tensor>();  // The table has no other default but an empty list.
  }
}

bool draws_random_numbers(const Node& node) {
  const auto may_be_set = [&](std::string_view argument) {
    const Value* value = node.input(argument);
    return value != nullptr && value->number() != 0.0;
  };
  const auto is_generator = [](const OpArgument& argument) { return argument.kind == ValueKind::generator; };
  const bool in_training = may_be_set("train") && (node.input("dropout") == nullptr || may_be_set("dropout"));
  return std::string_view(node.op->name).starts_with("rand") || in_training || may_be_set("dropout_p") ||
         std::any_of(node.op->arguments.begin(), node.op->arguments.end(), is_generator);
}

std::vector<std::pair<Value*, Node*>> uses_by(Node& node, const std::vector<Value*>& values) {
  std::vector<std::pair<Value*, Node*>> uses;
  uses.reserve(values.size());
  for (Value* value : values) uses.emplace_back(value, &node);
  return uses;
}

bool any_in_branches(const Node& node, bool (Node::*test)() const) {
  return std::any_of(node.branches.begin(), node.branches.end(), [&](const Graph& branch) {
    const std::vector<Node*> nodes = branch.nodes();
    return std::any_of(nodes.begin(), nodes.end(), std::mem_fn(test));
  });
}

bool is_unused(const Node& node) {
  return std::all_of(node.outputs.begin(), node.outputs.end(), [](const Value* value) { return value->users.empty(); });
}

}  // namespace

Type Type::of(const Tensor& tensor) {
  return {tensor.scalar_type(), DimVector(tensor.sizes()), tensor.device(), DimVector(tensor.strides())};
}

int64_t Type::size(int64_t d) const {
  WICK_CHECK(d >= -dim() && d < dim(), "the program is damaged: it gives the sizes ", IntArrayRef(sizes),
             " to a tensor that needs more dimensions");
  return sizes[d < 0 ? d + dim() : d];
}

int64_t Type::numel() const {
  int64_t count = 1;
  for (const int64_t size : sizes) {
    if (size < 0 || __builtin_mul_overflow(count, size, &count)) return -1;
  }
  return count;
}

bool Type::same_as(const Type& other) const {
  return dtype == other.dtype && sizes == other.sizes && device == other.device;
}

std::optional<double> Value::number() const {
  if (const auto* scalar = constant<Scalar>(); scalar != nullptr && !scalar->isComplex()) return scalar->cast<double>();
  const auto* tensor = constant<Tensor>();
  if (tensor != nullptr && tensor->dim() == 0 && !tensor->is_complex()) return tensor->item().cast<double>();
  return std::nullopt;
}

Node* Value::made_by(std::initializer_list<std::string_view> ops) const {
  return producer != nullptr && producer->is(ops) ? producer : nullptr;
}

Node* Value::only_user() const {
  Node* first = users.empty() ? nullptr : users[0];
  const bool is_alone = std::all_of(users.begin(), users.end(), [&](const Node* user) { return user == first; });
  return first != nullptr && is_alone && first->is_pure() ? first : nullptr;
}

Argument Argument::list(std::vector<Value*> items) {
  Argument argument;
  argument.items = std::move(items);
  argument.is_list = true;
  return argument;
}

std::string Node::name() const { return op != nullptr ? op->name : kernel != nullptr ? kernel->name() : "cond"; }

bool Node::is_random() const {
  return op != nullptr ? draws_random_numbers(*this) : any_in_branches(*this, &Node::is_random);
}

bool Node::has_effect() const {
  return outputs.empty() || !written_by(*this).empty() || is_random() || any_in_branches(*this, &Node::has_effect);
}

bool Node::is_pure() const {
  const auto any_changes = [](const std::vector<Value*>& values) {
    return std::any_of(values.begin(), values.end(), [](const Value* value) { return value->changes; });
  };
  return !removed && !any_changes(outputs) && !has_effect() &&
         std::none_of(inputs.begin(), inputs.end(), [&](const Argument& each) { return any_changes(each.items); });
}

bool Node::is(std::initializer_list<std::string_view> ops) const {
  return op != nullptr && std::find(ops.begin(), ops.end(), op->name) != ops.end() && is_pure();
}

Value* Node::input(size_t position) const {
  return position < inputs.size() && !inputs[position].is_list ? inputs[position].items[0] : nullptr;
}

Value* Node::input(std::string_view argument) const {
  for (size_t i = 0; op != nullptr && i < op->arguments.size(); ++i) {
    if (op->arguments[i].name == argument) return input(i);
  }
  return nullptr;
}

std::vector<Value*> Node::all_inputs() const {
  std::vector<Value*> values;
  for (const Argument& argument : inputs) values.insert(values.end(), argument.items.begin(), argument.items.end());
  return values;
}

Value* Graph::add_input(Type type) { return inputs_.emplace_back(&values_.emplace_back(Value{std::move(type)})); }

void Graph::add_output(Value* value) {
  outputs_.push_back(value);
  value->users.push_back(nullptr);
}

Value* Graph::constant(IValue contents) {
  const Type type = contents.isTensor() ? Type::of(contents.toTensor()) : Type();
  return &values_.emplace_back(Value{type, nullptr, std::move(contents)});
}

Node& Graph::insert(Node* place, std::vector<Argument> inputs, ArrayRef<Type> results) {
  Node& node = nodes_.emplace_back();
  node.place_ = order_.insert(place != nullptr ? place->place_ : order_.end(), &node);
  node.inputs = std::move(inputs);
  for (Value* input : node.all_inputs()) input->users.push_back(&node);
  for (const Type& type : results) node.outputs.push_back(&values_.emplace_back(Value{type, &node}));
  return node;
}

Node& Graph::add(Node* place, const Op& op, std::vector<Argument> inputs, ArrayRef<Type> results) {
  WICK_CHECK(inputs.size() <= op.arguments.size(), op.name, " takes at most ", op.arguments.size(), " arguments, got ",
             inputs.size());
  inputs.resize(op.arguments.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    WICK_CHECK(!inputs[i].is_list || op.arguments[i].kind >= ValueKind::integers, "the argument '",
               op.arguments[i].name, "' of ", op.name, " cannot be a list");
    if (inputs[i].is_list || !inputs[i].items.empty()) continue;
    WICK_CHECK(op.arguments[i].has_default, op.name, " needs the argument '", op.arguments[i].name, "'");
    inputs[i] = constant(default_of(op.arguments[i]));
  }
  Node& node = insert(place, std::move(inputs), results);
  node.op = &op;
  return node;
}

Node& Graph::add(Node* place, std::shared_ptr<const Kernel> kernel, std::vector<Argument> inputs,
                 ArrayRef<Type> results) {
  Node& node = insert(place, std::move(inputs), results);
  node.kernel = std::move(kernel);
  return node;
}

Node& Graph::add_cond(Graph if_true, Graph if_false, std::vector<Argument> inputs, ArrayRef<Type> results) {
  Node& node = insert(nullptr, std::move(inputs), results);
  node.branches.push_back(std::move(if_true));
  node.branches.push_back(std::move(if_false));
  for (const Graph& branch : node.branches) {
    WICK_CHECK(branch.inputs().size() + 1 == node.all_inputs().size() && branch.outputs().size() == results.size(),
               "a branch of a cond does not match its operands or results");
  }
  return node;
}

Value* Graph::call(Node* place, std::string_view op, std::vector<Argument> inputs, const Type& result) {
  const Op* found = find_op(op);
  WICK_CHECK(found != nullptr, "there is no op ", op);
  return add(place, *found, std::move(inputs), result).output();
}

void Graph::replace(Value* value, Value* replacement) {
  if (value == replacement) return;
  std::vector<Node*> kept;
  for (Node* user : value->users) {
    if (user != nullptr && user == replacement->producer) {
      kept.push_back(user);
      continue;
    }
    replacement->users.push_back(user);
    if (user == nullptr) {
      std::replace(outputs_.begin(), outputs_.end(), value, replacement);
      continue;
    }
    for (Argument& each : user->inputs) std::replace(each.items.begin(), each.items.end(), value, replacement);
  }
  value->users = std::move(kept);
  // Giving up a use that was only just made has the value looked at like any other.
  value->users.push_back(nullptr);
  drop_uses({{value, nullptr}});
}

void Graph::set_input(Node& node, size_t position, Argument argument) {
  for (Value* value : argument.items) value->users.push_back(&node);
  drop_uses(uses_by(node, std::exchange(node.inputs[position], std::move(argument)).items));
}

void Graph::set_output(size_t position, Value* value) {
  value->users.push_back(nullptr);
  drop_uses({{std::exchange(outputs_[position], value), nullptr}});
}

void Graph::remove(Node& node) {
  if (node.removed) return;
  unlink(node);
  drop_uses(uses_by(node, node.all_inputs()));
}

void Graph::remove_unused() {
  for (Node* node : nodes()) {
    if (is_unused(*node) && !node->has_effect()) remove(*node);
  }
  for (Value& value : values_) {
    if (value.users.empty()) value.held.reset();
  }
}

void Graph::unlink(Node& node) {
  order_.erase(node.place_);
  node.removed = true;
  node.kernel.reset();
  node.branches.clear();
}

void Graph::drop_uses(std::vector<std::pair<Value*, Node*>> uses) {
  while (!uses.empty()) {
    const auto [value, user] = uses.back();
    uses.pop_back();
    value->users.erase(std::find(value->users.begin(), value->users.end(), user));
    if (!value->users.empty()) continue;
    // Other constants stay readable, which spares the passes that take them from a node that they have replaced.
    if (value->type.is_tensor()) value->held.reset();
    Node* producer = value->producer;
    if (producer == nullptr || producer->removed || !is_unused(*producer) || producer->has_effect()) continue;
    unlink(*producer);
    for (Value* input : producer->all_inputs()) uses.emplace_back(input, producer);
  }
}

std::string Graph::text() const {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  std::unordered_map<const Value*, size_t> numbers;
  const auto write = [&](const std::vector<Value*>& values, bool with_types) {
    const char* separator = "";
    for (const Value* value : values) {
      out << std::exchange(separator, ", ");
      if (!value->held) {
        out << '%' << numbers.try_emplace(value, numbers.size()).first->second << (with_types ? " " : "");
      } else if (!value->type.is_tensor()) {
        out << printable(str(*value->held));
      }
      if (value->type.is_tensor() && (with_types || value->held)) out << value->type.dtype << value->type.sizes;
    }
  };
  out << "inputs ";
  write(inputs_, true);
  for (const Node* node : order_) {
    out << '\n';
    write(node->outputs, true);
    out << " = " << node->name() << '(';
    write(node->all_inputs(), false);
    out << ')';
  }
  out << "\noutputs ";
  write(outputs_, false);
  return out.str();
}

}  // namespace wick::graph
