// What every Node is on the inside, and what it works with when its turn comes.
#pragma once

#include <wick/autograd/node.h>
#include <wick/base/small_vector.h>

#include <memory>

#include "core/blocks.h"

namespace wick::autodiff {

struct Hooks;

// What a tensor's gradient must look like. The engine sums over broadcast dimensions and converts to make it so.
struct Form {
  ScalarType dtype = ScalarType::Undefined;
  Device device = kCPU;
  SmallVector<int64_t, 4> sizes;

  void describe(const Tensor& tensor);
  TensorOptions options() const { return TensorOptions(dtype).device(device); }
  Tensor zeros() const;
};

// The gradients of an op's inputs, for its rule to fill in. An input's position is its place among the op's tensor
// arguments: a list takes one for each item, and an absent tensor keeps its own.
class Gradients {
 public:
  struct Slot {
    const Form* form = nullptr;  // Null if nobody wants this gradient.
    Tensor* sent = nullptr;      // The sum of what other steps have sent to the same input, where it may be added to.
    Tensor value;
    bool answered = false;
  };
  Gradients(Slot* slots, size_t size) : slots_(slots), size_(size) {}

  size_t size() const { return size_; }
  bool needs(size_t input) const { return input < size_ && slots_[input].form != nullptr; }
  std::array<bool, 3> mask(size_t first = 0) const { return {needs(first), needs(first + 1), needs(first + 2)}; }

  // Leaving out a gradient that is needed is an error. An undefined one stands for zeros.
  Tensor& operator[](size_t input) {
    slots_[input].answered = true;
    return slots_[input].value;
  }

  // The rest is only for inputs whose gradient is needed.
  IntArrayRef sizes(size_t input) const { return needed(input).form->sizes; }
  TensorOptions options(size_t input) const { return needed(input).form->options(); }
  Tensor zeros(size_t input) const { return needed(input).form->zeros(); }
  // The input's gradient so far, if there is one that may be written to. The rule then adds its share in place.
  const Tensor* pending(size_t input);
  // The same, or else new zeros. A rule that touches a few elements of a large input adds to this.
  const Tensor& total(size_t input);

 private:
  // A rule may take its one differentiable input to be needed, when it is run for an empty index that has a gradient.
  Slot& needed(size_t input) const {
    WICK_CHECK_WITH(NotImplementedError, needs(input), "an input that requires a gradient has no derivative");
    return slots_[input];
  }

  Slot* slots_;
  size_t size_;
};

// Whether nothing else can see this gradient and no graph is being recorded, so that its memory may be reused.
bool is_disposable(const Tensor& gradient);

class Step : public Node {
 public:
  static void* operator new(size_t nbytes) { return allocate_small(nbytes); }
  static void operator delete(void* block, size_t nbytes) { free_small(block, nbytes); }

  // One gradient for each result of the op, undefined where none arrived.
  virtual void apply(TensorList grads, Gradients& to) = 0;
  // Frees what apply needs.
  virtual void release_saved() {}

  ArrayRef<Edge> edges() const { return {more_edges_ ? more_edges_.get() : few_edges_, edge_count_}; }
  Edge* make_edges(size_t count);
  ArrayRef<Form> forms() const { return {more_forms_ ? more_forms_.get() : &one_form_, form_count_}; }
  void make_forms(size_t count);
  Form& form(size_t index) { return more_forms_ ? more_forms_[index] : one_form_; }

  const char* label = "";
  uint64_t sequence = 0;
  Hooks* hooks = nullptr;
  // Passes that are running it, in twos; the low bit is set once its saved tensors are to be freed.
  std::atomic<uint32_t> runners = 0;
  bool has_saved = false;
  bool is_sink = false;

 protected:
  Step();
  ~Step() override;

 private:
  uint32_t edge_count_ = 0, form_count_ = 1;
  Edge few_edges_[3];
  Form one_form_;
  std::unique_ptr<Edge[]> more_edges_;
  std::unique_ptr<Form[]> more_forms_;
};

inline Step& step_of(const NodePtr& node) { return static_cast<Step&>(*node); }
// The step that this thread's backward pass is applying.
Step& running_step();

}  // namespace wick::autodiff
