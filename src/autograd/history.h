// What ties a tensor to the graph, and how that changes when the tensor or its base is written.
#pragma once

#include <functional>

#include "autograd/step.h"
#include "base/fork.h"

namespace wick {

struct GradientState {
  static void* operator new(size_t nbytes) { return allocate_small(nbytes); }
  static void operator delete(void* block, size_t nbytes) { free_small(block, nbytes); }

  autodiff::Edge origin;                           // Leads nowhere for a leaf.
  autodiff::NodePtr sink;                          // Holds grad().
  std::shared_ptr<std::atomic<uint32_t>> version;  // Null if it is the storage's.
  bool retains_grad = false;
  bool counts_writes_to_data = false;
  bool is_custom_view = false;  // Its gradient is a custom function's, which its base knows nothing of.
};

}  // namespace wick

namespace wick::autodiff {

struct Hooks {
  struct Hook {
    unsigned position;
    uint32_t input_nr;
    std::shared_ptr<std::function<Tensor(const Tensor&)>> before;
    std::shared_ptr<std::function<void(Tensor&)>> after;  // Only on a sink.
  };
  std::vector<Hook> hooks;
  std::vector<Edge> retainers;  // A sink, and which of this step's inputs it keeps.
  unsigned next_position = 0;
};

// Guards every step's hooks, and the rare changes that reading a tensor makes to its state.
TableMutex& history_mutex();
Hooks& hooks_of(Step& step);

// Where a tensor's gradients add up. It holds no reference to the tensor, so the tensor can own it.
class Sink final : public Step {
 public:
  explicit Sink(const Tensor& tensor);
  void apply(TensorList grads, Gradients& to) override;

  // Catches up with a change to the tensor's dtype, device or geometry.
  void follow(const Tensor& tensor);
  void accumulate(Tensor gradient);
  // Drops the gradient, whose own history may lead here.
  void orphan();

  Tensor grad;
  std::atomic<bool> is_open = true;

 private:
  bool suits(const Tensor& gradient) const;

  Mutex mutex_;
  SmallVector<int64_t, 4> strides_;
};

inline bool is_differentiable(ScalarType dtype) { return isFloatingType(dtype) || isComplexType(dtype); }
// Whether nothing else can see its memory, all of whose elements are distinct.
bool is_exclusive(const Tensor& tensor);

GradientState& state_of(const Tensor& tensor);
Sink& sink_of(const Tensor& tensor);

// Whether it requires a gradient. A view whose base has been written since first gets a new history, through the base.
bool refresh(const Tensor& tensor);
// Where its gradient goes. It must be fresh.
Edge edge_of(const Tensor& tensor);
// A tensor over the same elements that sends its gradient along the edge.
Tensor with_history(const Tensor& elements, const Edge& edge);
void set_origin(const Tensor& tensor, Edge origin);

// Refuses a tensor whose history cannot change. It must be fresh.
void check_rewritable(const Tensor& target);
// After a write: from now on the target's elements come from `origin`, and so do those of its base and other views.
void rewrite(const Tensor& target, Edge origin);

// The tensor that shares a history with this view, or null.
TensorImpl* base_of(const Tensor& tensor);
// Makes a view stand alone, over the same memory.
void leave_base(const Tensor& tensor);
// From now on it counts its writes apart from the other tensors over its storage.
void separate_version(const Tensor& tensor);
// From now on its version counts the writes through `data()` too, for one who keeps a packed copy of it.
void count_writes_to_data(const Tensor& tensor);

}  // namespace wick::autodiff
