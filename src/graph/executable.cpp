// The steps of a graph, and the frames in which they run.
#include "graph/executable.h"

#include <wick/core/grad_mode.h>

#include <algorithm>
#include <chrono>

#include "base/fork.h"
#include "core/arena.h"
#include "graph/aliases.h"
#include "graph/op_kernel.h"
#include "graph/replay.h"

namespace wick::graph {
namespace {

class Cond final : public Kernel {
 public:
  explicit Cond(std::vector<Graph>& branches) : if_true_(std::move(branches[0])), if_false_(std::move(branches[1])) {}

  std::string name() const override { return "cond"; }

  void run(ArrayRef<const IValue*> inputs, IValue* outputs) const override {
    const bool holds = inputs[0]->isTensor() ? inputs[0]->toTensor().is_nonzero() : !inputs[0]->toScalar().equal(0);
    std::vector<IValue> operands;
    for (const IValue* operand : inputs.slice(1)) operands.push_back(*operand);
    std::vector<IValue> results = (holds ? if_true_ : if_false_).run(operands);
    std::move(results.begin(), results.end(), outputs);
  }

 private:
  Executable if_true_, if_false_;
};

// Where a value is found: among the constants, or in a slot of the frame.
struct Place {
  const IValue* constant;
  size_t slot;
};

struct Step {
  std::shared_ptr<const Kernel> kernel;
  size_t first_input, inputs;  // Among the places of all the steps.
  size_t first_output, outputs;
  bool makes_result;             // Its tensors may outlive the run, so they are kept out of the arena.
  std::vector<size_t> finished;  // The slots that no later step reads.
};

// All that one run writes.
struct Frame {
  Frame(size_t count, const std::vector<Place>& places) : slots(count) {
    for (const Place& place : places) inputs.push_back(find(place));
  }
  const IValue* find(const Place& place) const {
    return place.constant != nullptr ? place.constant : &slots[place.slot];
  }

  Arena arena;
  std::vector<IValue> slots;
  std::vector<const IValue*> inputs;
};

int64_t now_ns() { return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count(); }

// A caller who wrote to such a result would change the program, and a later call could change the result.
void copy_results_held_by_program(Graph& graph) {
  Aliases aliases(graph);
  for (size_t i = 0; i < graph.outputs().size(); ++i) {
    Value* output = graph.outputs()[i];
    if (aliases.group(output).has_constant) graph.set_output(i, graph.call(nullptr, "clone", {output}, output->type));
  }
}

}  // namespace

class Executable::Plan {
 public:
  explicit Plan(Graph source) : graph(std::move(source)) {
    copy_results_held_by_program(graph);
    replayer_ = Replayer::of(graph);
    Aliases aliases(graph);
    std::unordered_map<const Value*, size_t> slots;
    std::vector<size_t> last_steps;
    const auto define = [&](const Value* value) {
      slots[value] = last_steps.size();
      last_steps.push_back(steps_.size());
    };
    const auto use = [&](const Value* value) {
      if (value->held) return Place{&*value->held, 0};
      last_steps[slots.at(value)] = steps_.size();
      return Place{nullptr, slots.at(value)};
    };

    for (const Value* input : graph.inputs()) define(input);
    for (Node* node : graph.nodes()) {
      const std::vector<Value*> inputs = node->all_inputs();
      Step step{node->branches.empty() ? kernel_of(*node) : std::make_shared<Cond>(node->branches),
                places_.size(),
                inputs.size(),
                last_steps.size(),
                node->outputs.size(),
                false};
      for (const Value* input : inputs) places_.push_back(use(input));
      for (const Value* output : node->outputs) {
        define(output);
        step.makes_result |= aliases.group(output).has_output;
      }
      for (const Value* written : written_by(*node)) has_state_ |= aliases.group(written).has_constant;
      steps_.push_back(std::move(step));
    }
    for (const Value* output : graph.outputs()) results_.push_back(use(output));
    slot_count_ = last_steps.size();
    for (size_t slot = 0; slot < slot_count_; ++slot) {
      (last_steps[slot] < steps_.size() ? steps_[last_steps[slot]].finished : kept_to_the_end_).push_back(slot);
    }
  }

  std::vector<IValue> run(ArrayRef<IValue> inputs, std::vector<StepTime>* profile) {
    WICK_CHECK(inputs.size() == graph.inputs().size(), "needs ", graph.inputs().size(), " inputs, got ", inputs.size());
    const NoGradGuard no_grad;
    if (replayer_ == nullptr || profile != nullptr) return run_steps(inputs, profile);
    return replayer_->call(inputs, [this](ArrayRef<IValue> values) { return run_steps(values, nullptr); });
  }

  size_t arena_bytes() {
    const std::lock_guard lock(frames_mutex_);
    size_t bytes = 0;
    for (const auto& frame : idle_frames_) bytes += frame->arena.bytes();
    return bytes;
  }

  Graph graph;

 private:
  std::vector<IValue> run_steps(ArrayRef<IValue> inputs, std::vector<StepTime>* profile) {
    const auto turn = has_state_ ? std::unique_lock(state_mutex_) : std::unique_lock<Mutex>();
    // After an error the frame is dropped, with all that it holds.
    std::unique_ptr<Frame> frame = take_frame();
    std::copy(inputs.begin(), inputs.end(), frame->slots.begin());
    const int64_t origin = profile != nullptr ? now_ns() : 0;
    for (const Step& step : steps_) {
      const Arena::Scope scope(step.makes_result ? nullptr : &frame->arena);
      const int64_t start = profile != nullptr ? now_ns() : 0;
      IValue* outputs = frame->slots.data() + step.first_output;
      step.kernel->run({frame->inputs.data() + step.first_input, step.inputs}, outputs);
      if (profile != nullptr) [[unlikely]] {
        const int64_t duration = now_ns() - start;
        const bool has_sizes = step.outputs > 0 && outputs->isTensor();
        profile->push_back(
            {step.kernel->name(), has_sizes ? str(outputs->toTensor().sizes()) : "", start - origin, duration});
      }
      for (const size_t slot : step.finished) frame->slots[slot] = IValue();
    }
    std::vector<IValue> results;
    results.reserve(results_.size());
    for (const Place& place : results_) results.push_back(*frame->find(place));
    for (const size_t slot : kept_to_the_end_) frame->slots[slot] = IValue();
    frame->arena.reset();
    const std::lock_guard lock(frames_mutex_);
    idle_frames_.push_back(std::move(frame));
    return results;
  }

  std::unique_ptr<Frame> take_frame() {
    const std::lock_guard lock(frames_mutex_);
    if (idle_frames_.empty()) return std::make_unique<Frame>(slot_count_, places_);
    std::unique_ptr<Frame> frame = std::move(idle_frames_.back());
    idle_frames_.pop_back();
    return frame;
  }

  std::vector<Step> steps_;
  std::vector<Place> places_, results_;
  std::vector<size_t> kept_to_the_end_;
  size_t slot_count_ = 0;
  bool has_state_ = false;
  std::unique_ptr<Replayer> replayer_;
  Mutex state_mutex_;
  TableMutex frames_mutex_;
  std::vector<std::unique_ptr<Frame>> idle_frames_;  // As many as have ever run at once.
};

Executable::Executable(Graph graph) : plan_(std::make_unique<Plan>(std::move(graph))) {}
Executable::Executable(Executable&&) noexcept = default;
Executable& Executable::operator=(Executable&&) noexcept = default;
Executable::~Executable() = default;

std::vector<IValue> Executable::run(ArrayRef<IValue> inputs, std::vector<StepTime>* profile) const {
  return plan_->run(inputs, profile);
}

const Graph& Executable::graph() const { return plan_->graph; }

size_t Executable::arena_bytes() const { return plan_->arena_bytes(); }

}  // namespace wick::graph
