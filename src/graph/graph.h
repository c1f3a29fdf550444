// A program as a list of nodes, each an op of the table or a kernel, in the order in which they run.
#pragma once

#include <wick/base/small_vector.h>
#include <wick/ops/registry.h>

#include <deque>
#include <list>

namespace wick::graph {

class Graph;
struct Node;

// What is known of a value before the program runs.
struct Type {
  ScalarType dtype = ScalarType::Undefined;  // Stays so for what is no tensor.
  // A negative size stands for one that varies from call to call. Two that are equal are so in every call.
  DimVector sizes{};
  Device device = kCPU;
  // As when it was exported, with the example's sizes; or empty. Passes are free to lay a tensor out otherwise.
  DimVector strides{};

  static Type of(const Tensor& tensor);
  Type with_sizes(IntArrayRef others) const { return {dtype, DimVector(others), device}; }
  bool is_tensor() const { return dtype != ScalarType::Undefined; }
  int64_t dim() const { return static_cast<int64_t>(sizes.size()); }
  // Throws if there is no such dimension: a damaged file can give an op a type that it could never have.
  int64_t size(int64_t d) const;
  // Or -1, if it varies.
  int64_t numel() const;
  // But for the strides.
  bool same_as(const Type& other) const;
};

// An input of the graph, a constant, or a result of a node. Numbers are Scalars.
struct Value {
  Type type;
  Node* producer = nullptr;
  // A constant's contents. A tensor is dropped when its last user goes, so that a weight is freed once it is packed.
  std::optional<IValue> held{};
  std::vector<Node*> users{};  // Once for each use. Null stands for an output of the graph.
  // Whether some node may write to its memory, through this value or an alias. Set by the first pass.
  bool changes = false;

  bool is_constant() const { return held.has_value() && !changes; }
  bool is_none() const { return is_constant() && held->isNone(); }
  // Null unless it is a constant of that type: Tensor, Scalar, std::vector<int64_t> and so on.
  template <class T>
  const T* constant() const {
    return is_constant() && held->is<T>() ? &held->as<T>() : nullptr;
  }
  // A constant real number, bool, or tensor of no dimensions.
  std::optional<double> number() const;

  // Its producer, if Node::is holds for that.
  Node* made_by(std::initializer_list<std::string_view> ops) const;
  // The node that has all its uses, if there is one and it is pure.
  Node* only_user() const;
};

// One value, or a list of values. A list of constants, such as a stride, is better given as one constant.
struct Argument {
  Argument() = default;  // For the schema's default.
  Argument(Value* value) : items{value} {}
  static Argument list(std::vector<Value*> items);

  std::vector<Value*> items;
  bool is_list = false;
};

// A computation that is no op of the table: arithmetic on sizes, a product with packed weights, a fused chain.
// It writes to no input, and is called from many threads at once.
class Kernel {
 public:
  virtual ~Kernel() = default;
  // For profiles, tests and errors: "linear+relu".
  virtual std::string name() const = 0;
  // The inputs are the node's, with lists spread out.
  virtual void run(ArrayRef<const IValue*> inputs, IValue* outputs) const = 0;
  // Whether a result may share memory with the first input.
  virtual bool is_view() const { return false; }
};

// It has an op, a kernel or branches.
struct Node {
  const Op* op = nullptr;
  std::shared_ptr<const Kernel> kernel{};
  // For `cond`: the graphs for true and false. The first input chooses, and the others are the branch's inputs.
  std::vector<Graph> branches;

  std::vector<Argument> inputs{};  // For an op, one for every argument of its schema. Change them through the graph.
  std::vector<Value*> outputs{};   // A list of tensors is spread out. A node with none, a check, is never removed.
  bool removed = false;

  std::string name() const;
  bool is_random() const;
  // Whether it matters beyond its results: it writes, checks, or draws random numbers.
  bool has_effect() const;
  // Whether a pass may move, merge or replace it: it has no effect, and none of its values changes.
  bool is_pure() const;
  // Whether it is pure, and one of these ops: {"add.Tensor", "relu"}.
  bool is(std::initializer_list<std::string_view> ops) const;

  // Null for a list, or if the op has no such argument.
  Value* input(size_t position) const;
  Value* input(std::string_view argument) const;
  // With lists spread out.
  std::vector<Value*> all_inputs() const;
  Value* output() const { return outputs[0]; }

 private:
  friend class Graph;
  std::list<Node*>::iterator place_;
};

// Owns its nodes and values, whose addresses last as long as it does, even after a move or their removal.
class Graph {
 public:
  Graph() = default;
  Graph(Graph&&) = default;  // NOLINT(performance-noexcept-move-constructor): moving a deque allocates.
  Graph& operator=(Graph&&) = default;

  Value* add_input(Type type);
  void add_output(Value* value);
  // Weights too. A buffer that the program writes to is a constant that some in-place node has as its target.
  Value* constant(IValue contents);

  // These add a node before `place`, or at the end if that is null, with an output for each type.
  // An op's arguments are in the order of its schema. Those left out take their defaults, or it throws.
  Node& add(Node* place, const Op& op, std::vector<Argument> inputs, ArrayRef<Type> results);
  Node& add(Node* place, std::shared_ptr<const Kernel> kernel, std::vector<Argument> inputs, ArrayRef<Type> results);
  Node& add_cond(Graph if_true, Graph if_false, std::vector<Argument> inputs, ArrayRef<Type> results);
  // For an op with one result.
  Value* call(Node* place, std::string_view op, std::vector<Argument> inputs, const Type& result);

  // These three then remove every node and constant that is no longer needed. So add what is new first.
  // The replacement must be computed before the first use of `value`. If it is computed from it, that use stays.
  void replace(Value* value, Value* replacement);
  void set_input(Node& node, size_t position, Argument argument);
  void set_output(size_t position, Value* value);
  // Even if it has an effect. Its outputs must be unused.
  void remove(Node& node);
  void remove_unused();

  const std::vector<Value*>& inputs() const { return inputs_; }
  const std::vector<Value*>& outputs() const { return outputs_; }
  // A copy, so a pass can change the graph as it goes. Nodes removed meanwhile are not pure, and match no op.
  std::vector<Node*> nodes() const { return {order_.begin(), order_.end()}; }

  // A line for each node.
  std::string text() const;

 private:
  Node& insert(Node* place, std::vector<Argument> inputs, ArrayRef<Type> results);
  void unlink(Node& node);
  void drop_uses(std::vector<std::pair<Value*, Node*>> uses);

  std::deque<Value> values_;
  std::list<Node> nodes_;
  std::list<Node*> order_;
  std::vector<Value*> inputs_, outputs_;
};

}  // namespace wick::graph
