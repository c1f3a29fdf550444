// How an op gets its gradient. tools/opgen finds the macros below at the start of a line in src/autograd/rules/*.cpp.
//
// An op that only calls public ops needs nothing here: those are recorded. If it also reaches a tensor that requires a
// gradient in another way (data_ptr, array_of, view_of, item, a kernel), its results raise an error in backward.
//
// WICK_RULE(row) names a row of the op table, with `_` for the `.` before an overload. Its body sees the row's
// arguments by name, `result`, and `op`. It runs after the op, with recording off, and returns the backward step:
//
//   WICK_RULE(mm) {
//     return [a = op.save(self, op.needs(1)), b = op.save(mat2, op.needs(0))](const Tensor& grad, Gradients& to) {
//       if (to.needs(0)) to[0] = grad.mm(b->mH());
//       if (to.needs(1)) to[1] = a->mH().mm(grad);
//     };
//   }
//   WICK_RULE(flip) {
//     return [dims = DimVector(dims)](const Tensor& grad) { return grad.flip(dims); };
//   }
//
// - A step takes `(const Tensor& grad)`, `(const Tensor& grad, Gradients& to)` or `(TensorList grads, Gradients& to)`.
//   In the first two, only the op's first result is differentiable. A tensor that it returns goes to `to[0]`.
// - It must own what it captures: tensors through op.save, lists as DimVector, never a string_view.
// - A gradient may have any dtype, and any sizes that the input broadcasts to. It may be `grad` itself or a view of it.
// - It is recorded in its turn for create_graph, which is when GradMode::is_enabled() inside it.
// - `return {};` says that the results need no gradient, and `return no_gradient();` that asking for one is an error.
// - The rule serves the row's in-place form and the rows that say `calls=` it. The rule of a row that is itself in
//   place, such as index_put_, runs before the write, has no `result`, and gets a copy if it saves `self`.
//
// WICK_WHEN_RECORDED(row) is run instead of the op, with recording on. It composes the op differently, or makes a step
// of its own from a forward pass that keeps more. It may fall back on ops::NAME.
//
//   WICK_WHEN_RECORDED(layer_norm) { return std::get<0>(native_layer_norm(input, normalized_shape, weight, bias, eps));
//   }
//
//   Recorder op("NameBackward0", {input, weight});  // Recording is off while it lives.
//   auto [output, kept] = ...;
//   op.set_results(output);
//   op.record([kept = op.save(kept)](const Tensor& grad, Gradients& to) { ... });
//   return output;
#pragma once

#include <wick/core/grad_mode.h>
#include <wick/ops/operators.h>

#include "autograd/step.h"
#include "ops/implementations.h"
#include "ops/recorded.h"

namespace wick::autodiff {

// A tensor kept for a backward step, and read only there. Reading it throws if it has been written to since.
class Saved {
 public:
  struct Pointer {
    Tensor tensor;
    const Tensor* operator->() const { return &tensor; }
  };

  Saved() = default;
  explicit operator bool() const { return elements_.defined(); }
  // Undefined if nothing was saved.
  Tensor operator*() const;
  Pointer operator->() const { return {**this}; }
  // Perhaps without its history, so not for create_graph.
  const Tensor& elements() const;
  // With the history that it had as an input or a result of this step.
  Tensor restored(Step& step) const;

 private:
  friend class Recorder;
  static constexpr uint32_t kPositions = (1U << 30) - 1;
  enum class Source : uint32_t { none, input, result };

  void check_version(const Step& step) const;

  Tensor elements_;  // Without history, which could lead back to the step that holds it.
  uint32_t version_ = 0;
  uint32_t position_ : 30 = 0;
  Source source_ : 2 = Source::none;
};

// A closure made into a step.
class Backward {
 public:
  Backward() = default;
  Backward(NodePtr step, bool takes_all_results) : step_(std::move(step)), takes_all_results_(takes_all_results) {}
  template <class Closure>
  requires(!std::is_same_v<Closure, Backward>) Backward(Closure closure)
      : Backward(NodePtr::adopt(new Holder<Closure>(std::move(closure))), kTakesAll<Closure>) {}

  NodePtr take() && { return std::move(step_); }

 private:
  friend class Recorder;

  template <class Closure>
  static constexpr bool kTakesAll = std::is_invocable_v<const Closure&, TensorList, Gradients&>;

  template <class Closure>
  struct Holder final : Step {
    explicit Holder(Closure&& given) : closure(std::move(given)) {}
    void release_saved() override { closure.reset(); }
    void apply(TensorList grads, Gradients& to) override {
      const Closure& run = *closure;
      if constexpr (kTakesAll<Closure>) {
        answer(run, grads, to);
      } else if constexpr (std::is_invocable_v<const Closure&, const Tensor&>) {
        if (to.needs(0)) to[0] = run(grads[0]);
      } else {
        answer(run, grads[0], to);
      }
    }
    template <class Grads>
    static void answer(const Closure& run, const Grads& grads, Gradients& to) {
      if constexpr (std::is_void_v<decltype(run(grads, to))>) {
        run(grads, to);
      } else if (to.needs(0)) {
        to[0] = run(grads, to);
      }
    }

    std::optional<Closure> closure;
  };

  NodePtr step_;
  bool takes_all_results_ = false;
};

Backward no_gradient();

// One call of an op, on its way into the graph. Its inputs and results must outlive it.
class Recorder {
 public:
  Recorder(const char* name, ArrayRef<ops::Tensors> inputs);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  // Positions are those of Gradients.
  bool needs(size_t input) const { return input < inputs_.size() && inputs_[input].needs_gradient; }
  bool needs_any() const { return needs_any_; }
  Saved save(OptionalTensor tensor, bool wanted = true);

  // For an op in place, after the write. The public function may have yet to count it.
  Saved save_result(size_t position, uint32_t writes_to_come = 0);

  // Returns whether there is anything to record.
  bool set_results(ops::Tensors results);
  template <class... Results>
  bool set_results(const std::tuple<Results...>& results) {
    std::apply([&](const auto&... each) { (add_result(each), ...); }, results);
    return has_work();
  }
  // For an op in place, before the write: refuses a tensor whose history cannot change.
  bool set_target(const Tensor& target);
  // After the write, if there is one.
  void record(Backward backward);

  // The parts of record, for custom functions.
  void connect(Step& step) const;
  void attach(const Tensor& result, Edge origin) const;

 private:
  struct Input {
    const Tensor* tensor;
    bool needs_gradient;
  };

  void add_result(const Tensor& result) { results_.push_back(&result); }
  template <class Other>
  void add_result(const Other&) {}
  bool is_input(const Tensor& tensor) const;
  bool has_work() const;

  const char* name_;
  SmallVector<Input, 6> inputs_;
  SmallVector<const Tensor*, 4> results_;
  const Tensor* target_ = nullptr;
  bool needs_any_ = false, has_saved_ = false, was_recording_;
};

}  // namespace wick::autodiff

#define WICK_RULE(row) \
  ::wick::autodiff::Backward rule_##row([[maybe_unused]] ::wick::autodiff::Recorder& op, WICK_RULE_OF_##row)
#define WICK_WHEN_RECORDED(row) auto when_recorded_##row WICK_SIGNATURE_OF_##row
