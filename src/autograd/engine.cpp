// Backward passes. Each runs on its caller's thread and keeps its bookkeeping to itself, so any number may share a
// graph.
#include <wick/autograd/autograd.h>

#include <algorithm>

#include "autograd/history.h"
#include "autograd/rule.h"
#include "core/geometry.h"
#include "ops/boundary.h"

namespace wick::autodiff {
namespace {

class Pass;

struct Running {
  Pass* pass;
  Step* step;
};
[[gnu::tls_model("initial-exec")]] constinit thread_local Running running{};
constinit std::atomic<bool> detecting_anomalies = false;

constexpr uint32_t kNone = UINT32_MAX;

// Numbers the steps that have been seen, in a table with open addressing.
class StepNumbers {
 public:
  // kNone for a new step, to be filled in.
  uint32_t& operator[](const Step* step) {
    if (2 * used_ >= entries_.size()) grow();
    Entry& entry = find(step);
    used_ += entry.step == nullptr ? 1 : 0;
    entry.step = step;
    return entry.number;
  }

 private:
  struct Entry {
    const Step* step;
    uint32_t number;
  };

  Entry& find(const Step* step) {
    size_t place = (reinterpret_cast<uintptr_t>(step) * 0x9E3779B97F4A7C15U) >> 32;
    for (;; ++place) {
      Entry& entry = entries_[place & (entries_.size() - 1)];
      if (entry.step == step || entry.step == nullptr) return entry;
    }
  }
  void grow() {
    const auto old = entries_;
    entries_.clear();
    entries_.resize(old.empty() ? 32 : 4 * old.size(), {nullptr, kNone});
    for (const Entry& entry : old) {
      if (entry.step != nullptr) find(entry.step) = entry;
    }
  }

  SmallVector<Entry, 32> entries_;
  size_t used_ = 0;
};

// Keeps a step's saved tensors alive while it runs. The last pass to leave frees them, if any has asked for that.
class Claim {
 public:
  Claim(Step& step, bool frees) : step_(step) {
    if (!step.has_saved) return;
    uint32_t seen = step.runners.load(std::memory_order_relaxed);
    do {
      WICK_CHECK((seen & 1) == 0, "trying to backward through the graph a second time, but ", step.label,
                 " has freed its saved tensors; pass retain_graph the first time");
    } while (!step.runners.compare_exchange_weak(seen, (seen + 2) | (frees ? 1 : 0), std::memory_order_acquire));
    is_last_ = frees && seen == 0;
  }
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim() {
    if (step_.has_saved && (is_last_ || step_.runners.fetch_sub(2, std::memory_order_acq_rel) == 3))
      step_.release_saved();
  }

 private:
  Step& step_;
  bool is_last_ = false;
};

bool fits(const Tensor& gradient, const Form& form) {
  return gradient.scalar_type() == form.dtype && gradient.sizes() == form.sizes && gradient.device() == form.device &&
         !gradient.is_mkldnn();
}

[[gnu::noinline]] void conform(Tensor& gradient, const Form& form, const char* sender) {
  if (gradient.is_mkldnn()) gradient = gradient.to_dense();
  if (gradient.sizes() != form.sizes) {
    WICK_CHECK(broadcasts_to(form.sizes, gradient.sizes()), sender, " gave a gradient of sizes ", gradient.sizes(),
               " for a tensor of sizes ", form.sizes);
    gradient = gradient.sum_to_size(form.sizes);
  }
  if (gradient.is_complex() && !isComplexType(form.dtype)) gradient = real(gradient);
  gradient = gradient.to(form.device, form.dtype);
}

void add_to(Tensor& sum, Tensor&& gradient) {
  if (!sum.defined()) {
    sum = std::move(gradient);
  } else if (is_disposable(sum)) {
    sum.add_(gradient);
  } else if (is_disposable(gradient)) {
    gradient.add_(sum);
    sum = std::move(gradient);
  } else {
    sum = sum + gradient;
  }
}

class Pass {
 public:
  // With no `targets`, every leaf is one. With `capturing`, their gradients are kept for captured() instead.
  Pass(std::vector<Edge> roots, std::vector<Edge> targets, bool capturing)
      : roots_(std::move(roots)), targets_(std::move(targets)), capturing_(capturing), outer_(running) {
    for (const Edge& target : targets_) tasks_[number_of(step_of(target.function))].is_target = true;
    for (const Edge& root : roots_) explore(number_of(step_of(root.function)));
    gradients_.resize(gradient_count_);
    running = {this, nullptr};
  }
  Pass(const Pass&) = delete;
  Pass& operator=(const Pass&) = delete;
  ~Pass() { running = outer_; }

  void run(variable_list seeds, bool retain_graph, bool create_graph) {
    const AutoGradMode mode(create_graph);
    for (size_t i = 0; i < roots_.size(); ++i) {
      Step& step = step_of(roots_[i].function);
      const uint32_t number = number_of(step);
      const Form& form = step.forms()[roots_[i].input_nr];
      if (!fits(seeds[i], form)) conform(seeds[i], form, "the caller");
      add_to(gradients_[tasks_[number].first_gradient + roots_[i].input_nr], std::move(seeds[i]));
      ++tasks_[number].waiting;
    }
    for (const Edge& root : roots_) arrive(number_of(step_of(root.function)));
    while (!ready_.empty()) {
      std::pop_heap(ready_.begin(), ready_.end());
      const uint32_t number = ready_.back().number;
      ready_.pop_back();
      run_task(tasks_[number], retain_graph);
    }
    // A callback may queue more.
    while (!callbacks.empty()) {
      for (const auto& callback : std::exchange(callbacks, {})) callback();
    }
  }

  bool reaches(size_t target) { return tasks_[number_of(step_of(targets_[target].function))].first_edge != kNone; }
  Tensor captured(size_t target) {
    const Edge& edge = targets_[target];
    return gradients_[tasks_[number_of(step_of(edge.function))].first_gradient + edge.input_nr];
  }

  std::vector<std::function<void()>> callbacks;

 private:
  struct Task {
    Step* step;
    uint32_t first_gradient;
    uint32_t first_edge = kNone;  // Into children_, once it has been explored.
    uint32_t explored = 0;        // Edges.
    uint32_t waiting = 0;         // Edges that have yet to deliver.
    bool is_target = false;
    bool passes_on = false;  // Whether a target lies beyond it.

    bool is_wanted() const { return is_target || passes_on; }
  };
  // The latest step goes first, which frees saved tensors soonest, and adds up in PyTorch's order.
  struct Ready {
    uint64_t sequence;
    uint32_t number;
    bool operator<(const Ready& other) const { return sequence < other.sequence; }
  };

  uint32_t add_task(Step& step) {
    tasks_.push_back({.step = &step, .first_gradient = gradient_count_, .is_target = targets_.empty() && step.is_sink});
    gradient_count_ += static_cast<uint32_t>(step.forms().size());
    return static_cast<uint32_t>(tasks_.size() - 1);
  }

  uint32_t number_of(Step& step) {
    uint32_t& number = numbers_[&step];
    if (number == kNone) number = add_task(step);
    return number;
  }

  // Depth first, on a stack of its own. It keeps only the edges that lead to a target.
  void explore(uint32_t root) {
    SmallVector<uint32_t, 32> stack;
    const auto enter = [&](uint32_t number) {
      if (tasks_[number].first_edge != kNone) return false;
      tasks_[number].first_edge = static_cast<uint32_t>(children_.size());
      children_.resize(children_.size() + tasks_[number].step->edges().size(), kNone);
      stack.push_back(number);
      return true;
    };
    for (enter(root); !stack.empty();) {
      const uint32_t number = stack.back(), position = tasks_[number].explored;
      const ArrayRef<Edge> edges = tasks_[number].step->edges();
      if (position == edges.size()) {
        stack.pop_back();
        continue;
      }
      if (const NodePtr& next = edges[position].function) {
        const size_t place = tasks_[number].first_edge + position;
        // A step that only this edge holds cannot be met again.
        if (children_[place] == kNone)
          children_[place] = next.use_count() == 1 ? add_task(step_of(next)) : number_of(step_of(next));
        if (enter(children_[place])) continue;
        if (Task& child = tasks_[children_[place]]; child.is_wanted()) {
          ++child.waiting;
          tasks_[number].passes_on = true;
        } else {
          children_[place] = kNone;
        }
      }
      ++tasks_[number].explored;
    }
  }

  void arrive(uint32_t number) {
    Task& task = tasks_[number];
    if (--task.waiting != 0) return;
    ready_.push_back({task.step->sequence, number});
    std::push_heap(ready_.begin(), ready_.end());
  }

  static Hooks hooks_now(const Step& step) {
    const std::lock_guard lock(history_mutex());
    return *step.hooks;
  }

  [[gnu::noinline]] static void run_hooks(const Step& step, Tensor* grads, bool retaining) {
    const Hooks all = hooks_now(step);
    for (const Hooks::Hook& hook : all.hooks) {
      Tensor& gradient = grads[hook.input_nr];
      if (!hook.before || !gradient.defined()) continue;
      Tensor changed = (*hook.before)(gradient);
      if (!changed.defined()) continue;
      WICK_CHECK(fits(changed, step.forms()[hook.input_nr]), "a hook turned a ", gradient.toString(), ' ',
                 gradient.sizes(), " into a ", changed.toString(), ' ', changed.sizes());
      gradient = std::move(changed);
    }
    for (const Edge& retainer : all.retainers) {
      auto& sink = static_cast<Sink&>(*retainer.function);
      if (retaining && grads[retainer.input_nr].defined()) sink.accumulate(grads[retainer.input_nr]);
    }
  }

  static void fill(Sink& sink, Tensor&& gradient) {
    if (!gradient.defined()) return;
    sink.accumulate(std::move(gradient));
    if (sink.hooks == nullptr || !sink.is_open) return;
    for (const Hooks::Hook& hook : hooks_now(sink).hooks) {
      if (hook.after) (*hook.after)(sink.grad);
    }
  }

  void run_task(const Task& task, bool retain_graph) {
    Step& step = *task.step;
    Tensor* grads = &gradients_[task.first_gradient];
    const bool keeps = capturing_ && task.is_target;
    if (step.hooks != nullptr && (task.is_wanted() || targets_.empty()))
      run_hooks(step, grads, task.passes_on || !capturing_);
    if (step.is_sink) {
      if (task.is_target && !keeps) fill(static_cast<Sink&>(step), std::move(grads[0]));
      return;
    }
    if (!task.passes_on) return;

    const ArrayRef<Edge> edges = step.edges();
    const uint32_t* children = &children_[task.first_edge];
    if (slots_.size() < edges.size()) slots_.resize(edges.size());
    for (size_t i = 0; i < edges.size(); ++i) {
      slots_[i].answered = false;
      slots_[i].form = nullptr;
      if (children[i] == kNone) continue;
      const Task& child = tasks_[children[i]];
      slots_[i].form = &child.step->forms()[edges[i].input_nr];
      slots_[i].sent = &gradients_[child.first_gradient + edges[i].input_nr];
    }
    const TensorList received(grads, step.forms().size());
    const bool has_gradient = std::ranges::any_of(received, &Tensor::defined);
    {
      // A second reference keeps the step from reusing the memory of what the caller asked for.
      const variable_list held = keeps ? received.vec() : variable_list();
      const Claim claim(step, !retain_graph);
      running.step = &step;
      Gradients to(slots_.data(), edges.size());
      if (has_gradient) step.apply(received, to);
    }
    for (size_t i = 0; i < received.size() && !keeps; ++i) grads[i].reset();
    for (size_t i = 0; i < edges.size(); ++i) {
      Tensor gradient = std::move(slots_[i].value);
      if (children[i] == kNone) continue;
      WICK_CHECK_WITH(NotImplementedError, slots_[i].answered || !has_gradient, "the derivative of ", step.label,
                      " for its tensor argument ", i, " is not implemented");
      if (gradient.defined()) send(std::move(gradient), slots_[i], step);
      arrive(children[i]);
    }
  }

  static void send(Tensor&& gradient, const Gradients::Slot& slot, const Step& sender) {
    if (!fits(gradient, *slot.form)) conform(gradient, *slot.form, sender.label);
    if (detecting_anomalies.load(std::memory_order_relaxed)) [[unlikely]]
      WICK_CHECK(!gradient.isnan().any().item<bool>(), sender.label, " returned nan values");
    add_to(*slot.sent, std::move(gradient));
  }

  std::vector<Edge> roots_, targets_;  // They keep the graph alive.
  bool capturing_;
  Running outer_;
  StepNumbers numbers_;
  SmallVector<Task, 32> tasks_;
  SmallVector<uint32_t, 64> children_;
  SmallVector<Ready, 16> ready_;
  uint32_t gradient_count_ = 0;
  std::vector<Tensor> gradients_;
  std::vector<Gradients::Slot> slots_;
};

std::vector<Edge> edges_of(TensorList tensors, const char* role) {
  std::vector<Edge> edges;
  edges.reserve(tensors.size());
  for (const Tensor& tensor : tensors) {
    WICK_CHECK(refresh(tensor), "element ", edges.size(), " of ", role,
               " does not require grad and does not have a grad_fn");
    edges.push_back(edge_of(tensor));
  }
  return edges;
}

variable_list seeds_for(TensorList outputs, TensorList given) {
  WICK_CHECK(given.empty() || given.size() == outputs.size(), "got ", outputs.size(), " tensors and ", given.size(),
             " gradients");
  variable_list seeds(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor& output = outputs[i];
    if (given.empty() || !given[i].defined()) {
      WICK_CHECK(output.numel() == 1 && !output.is_complex(),
                 "grad can be implicitly created only for scalar outputs that are real, got a ", output.toString(), ' ',
                 output.sizes());
      seeds[i] = ones(output.sizes(), TensorOptions(output.scalar_type()).device(output.device()));
      continue;
    }
    WICK_CHECK(given[i].is_complex() == output.is_complex(), "a gradient of dtype ", given[i].scalar_type(),
               " does not go with a tensor of dtype ", output.scalar_type());
    seeds[i] = given[i];
  }
  return seeds;
}

void run_backward(TensorList tensors, TensorList grads, std::optional<bool> retain_graph, bool create_graph,
                  TensorList inputs) try {
  std::vector<Edge> roots = edges_of(tensors, "tensors"), targets = edges_of(inputs, "inputs");
  variable_list seeds = seeds_for(tensors, grads);
  for (const Tensor& input : inputs) input.retain_grad();
  Pass(std::move(roots), std::move(targets), false)
      .run(std::move(seeds), retain_graph.value_or(create_graph), create_graph);
} catch (...) {
  ops::rethrow_as("backward");
}

}  // namespace

Step& running_step() {
  WICK_CHECK(running.step != nullptr, "a saved tensor can only be read in a backward pass");
  return *running.step;
}

const Tensor* Gradients::pending(size_t input) {
  Slot& slot = needed(input);
  if (!is_disposable(*slot.sent)) return nullptr;
  slot.answered = true;
  return slot.sent;
}

const Tensor& Gradients::total(size_t input) {
  if (const Tensor* sum = slots_[input].value.defined() ? &slots_[input].value : pending(input)) return *sum;
  return (*this)[input] = zeros(input);
}

void backward(const variable_list& tensors, const variable_list& grad_tensors, std::optional<bool> retain_graph,
              bool create_graph, const variable_list& inputs) {
  run_backward(tensors, grad_tensors, retain_graph, create_graph, inputs);
}

variable_list grad(const variable_list& outputs, const variable_list& inputs, const variable_list& grad_outputs,
                   std::optional<bool> retain_graph, bool create_graph, bool allow_unused) try {
  WICK_CHECK(!inputs.empty(), "needs at least one input");
  Pass pass(edges_of(outputs, "outputs"), edges_of(inputs, "inputs"), true);
  const auto check_used = [&](size_t input, bool used) {
    WICK_CHECK(used || allow_unused, "element ", input,
               " of inputs appears to not have been used in the graph; set allow_unused if that is intended");
  };
  for (size_t i = 0; i < inputs.size(); ++i) check_used(i, pass.reaches(i));
  pass.run(seeds_for(outputs, grad_outputs), retain_graph.value_or(create_graph), create_graph);
  variable_list gradients(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) check_used(i, (gradients[i] = pass.captured(i)).defined());
  return gradients;
} catch (...) {
  ops::rethrow_as("grad");
}

void queue_callback(std::function<void()> callback) {
  WICK_CHECK(running.pass != nullptr, "queue_callback: no backward pass is running on this thread");
  running.pass->callbacks.push_back(std::move(callback));
}

bool AnomalyMode::is_enabled() { return detecting_anomalies; }
void AnomalyMode::set_enabled(bool enabled, bool check_nan) { detecting_anomalies = enabled && check_nan; }

}  // namespace wick::autodiff

void wick::Tensor::backward(const Tensor& gradient, std::optional<bool> retain_graph, bool create_graph,
                            std::optional<TensorList> inputs) const {
  WICK_CHECK(!inputs || !inputs->empty(), "backward: 'inputs' cannot be empty");
  autodiff::run_backward(*this, gradient, retain_graph, create_graph, inputs.value_or(TensorList()));
}
