// Getting writes out of the way of the other passes.
#include <algorithm>
#include <numeric>
#include <unordered_set>

#include "graph/aliases.h"
#include "graph/passes/formula_of.h"
#include "graph/passes/passes.h"

namespace wick::graph {
namespace {

bool returns_its_input(const Node& node) {
  if (node.op == nullptr || node.outputs.size() != 1) return false;
  const std::string_view name = node.op->name;
  const bool is_dropout =
      name.find("dropout") != name.npos && node.op->results.size() == 1 && node.input("p") != nullptr;
  return name == "detach_" ||
         (is_dropout && (node.input("train")->number() == 0.0 || node.input("p")->number() == 0.0));
}

// The op that computes what an in-place one writes. Their overloads may have different names.
const Op* plain_form(const Op& op) {
  const std::string_view name = op.name, base = name.substr(0, name.find('.'));
  if (!base.ends_with('_') || !op.arguments[0].is_written) return nullptr;
  const std::string_view wanted = base.substr(0, base.size() - 1);
  const auto same_kind = [](const OpArgument& a, const OpArgument& b) { return a.kind == b.kind && !b.is_written; };
  for (const Op& other : all_ops()) {
    const std::string_view other_name = other.name;
    if (other_name.substr(0, other_name.find('.')) == wanted && (other.is_pointwise || other.is_view) &&
        std::equal(op.arguments.begin(), op.arguments.end(), other.arguments.begin(), other.arguments.end(), same_kind))
      return &other;
  }
  return nullptr;
}

// Lays a tensor out densely, with its dimensions in a given order.
class Arrange final : public Kernel {
 public:
  Arrange(const Type& type, bool always_copies) : order_(type.sizes.size()), always_copies_(always_copies) {
    std::iota(order_.begin(), order_.end(), 0);
    if (type.strides.size() == order_.size() && std::count(type.strides.begin(), type.strides.end(), 0) == 0) {
      std::ranges::sort(order_, {}, [&](int64_t d) { return std::pair(-type.strides[d], d); });
    }
    inverse_ = order_;
    for (size_t d = 0; d < order_.size(); ++d) inverse_[order_[d]] = static_cast<int64_t>(d);
    is_identity_ = std::is_sorted(order_.begin(), order_.end());
  }

  std::string name() const override { return always_copies_ ? "copy" : "arrange"; }
  bool is_view() const override { return !always_copies_; }

  void run(ArrayRef<const IValue*> inputs, IValue* outputs) const override {
    const auto dense = [&](const Tensor& tensor) {
      return always_copies_ ? tensor.clone(MemoryFormat::Contiguous) : tensor.contiguous();
    };
    const Tensor& input = inputs[0]->toTensor();
    outputs[0] = is_identity_ ? dense(input) : dense(input.permute(order_)).permute(inverse_);
  }

 private:
  DimVector order_, inverse_;
  bool always_copies_, is_identity_;
};

Value* arranged(Graph& graph, Node* place, Value* value, bool always_copies) {
  return graph.add(place, std::make_shared<Arrange>(value->type, always_copies), {value}, value->type).output();
}

// The groups that are written, or whose memory is read by address.
std::unordered_set<const Aliases::Group*> exposed_groups(const Graph& graph, Aliases& aliases) {
  std::unordered_set<const Aliases::Group*> groups;
  for (const Node* node : graph.nodes()) {
    for (const Value* written : written_by(*node)) groups.insert(&aliases.group(written));
    if (node->op == nullptr) continue;
    for (const std::string_view start : {"as_strided", "sym_stride", "sym_storage_offset", "sym_is_contiguous"}) {
      if (std::string_view(node->op->name).starts_with(start)) groups.insert(&aliases.group(node->inputs[0].items[0]));
    }
  }
  return groups;
}

}  // namespace

void remove_mutation(Graph& graph) {
  for (Node* node : graph.nodes()) {
    if (node->removed || !returns_its_input(*node) || node->input(0) == nullptr) continue;
    graph.replace(node->output(), node->input(0));
    graph.remove(*node);
  }

  const std::vector<Node*> nodes = graph.nodes();
  std::unordered_map<const Node*, size_t> positions{{nullptr, nodes.size()}};
  for (size_t i = 0; i < nodes.size(); ++i) positions[nodes[i]] = i;
  Aliases aliases(graph);
  // The last use of what each group has held so far. A write at or after it is seen only through its own result.
  std::unordered_map<const Aliases::Group*, size_t> last_uses;
  std::vector<std::pair<Node*, const Op*>> unseen;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const Op* plain = nodes[i]->op != nullptr && nodes[i]->outputs.size() == 1 ? plain_form(*nodes[i]->op) : nullptr;
    if (const Value* target = nodes[i]->input(0); plain != nullptr && target != nullptr) {
      const Aliases::Group& group = aliases.group(target);
      const bool keeps_dtype = plain->is_view || formula_of(*plain, nodes[i]->inputs).dtype == target->type.dtype;
      if (!group.has_input && !group.has_constant && last_uses[&group] <= i && keeps_dtype)
        unseen.emplace_back(nodes[i], plain);
    }
    for (const Value* output : nodes[i]->outputs) {
      size_t& last = last_uses[&aliases.group(output)];
      for (const Node* user : output->users) last = std::max(last, positions[user]);
    }
  }
  for (const auto& [node, plain] : unseen) {
    graph.replace(node->output(), graph.add(node, *plain, node->inputs, node->output()->type).output());
    graph.remove(*node);
  }
  graph.remove_unused();
}

void pin_layouts(Graph& graph) {
  {
    // A copy cuts an exposed group off from the node that made it, which is then as free as any other.
    Aliases aliases(graph);
    const auto exposed = exposed_groups(graph, aliases);
    const std::vector<Node*> nodes = graph.nodes();
    for (size_t i = 0; i < nodes.size(); ++i) {
      if (!viewed_by(*nodes[i]).empty()) continue;
      for (Value* output : nodes[i]->outputs) {
        if (output->type.is_tensor() && !output->users.empty() && exposed.contains(&aliases.group(output)))
          graph.replace(output, arranged(graph, i + 1 < nodes.size() ? nodes[i + 1] : nullptr, output, true));
      }
    }
  }
  Aliases aliases(graph);
  const auto exposed = exposed_groups(graph, aliases);
  for (const Node* node : graph.nodes()) {
    for (const auto& values : {node->all_inputs(), node->outputs}) {
      for (Value* value : values) value->changes = exposed.contains(&aliases.group(value));
    }
  }
  for (size_t i = 0; i < graph.outputs().size(); ++i) {
    Value* output = graph.outputs()[i];
    const bool is_callers = aliases.group(output).has_input || output->changes;
    if (output->type.is_tensor() && !is_callers) graph.set_output(i, arranged(graph, nullptr, output, false));
  }
  // These need the last dimension to be contiguous, and the offset to be aligned.
  for (Node* node : graph.nodes()) {
    if (!node->is({"view.dtype", "view_as_complex"})) continue;
    const auto copy = std::make_shared<Arrange>(node->input(0)->type.with_sizes(node->input(0)->type.sizes), true);
    graph.set_input(*node, 0, graph.add(node, copy, {node->input(0)}, node->input(0)->type).output());
  }
}

}  // namespace wick::graph
