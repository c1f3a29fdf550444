// The life of nodes and of the state that ties tensors to them.
#include "autograd/history.h"

#include <wick/autograd/autograd.h>

#include <algorithm>

#include "autograd/window.h"
#include "core/geometry.h"
#include "ops/boundary.h"

namespace wick {

struct detail::History {
  static GradientState*& state(TensorImpl& impl) { return impl.gradient_state_; }
  static TensorImpl*& base(TensorImpl& impl) { return impl.base_; }
  // Atomic, since a thread that finds a view up to date goes on to the history that another has just given it.
  static std::atomic_ref<uint32_t> rewrites(TensorImpl& impl) { return std::atomic_ref(impl.rewrites_); }
  static uint8_t& traits(TensorImpl& impl) { return impl.traits_; }
  static void watch(StorageImpl& storage) { storage.traits_ = TensorImpl::kWatched; }
};

namespace {

bool holds_same_numbers(const TensorImpl& a, const TensorImpl& b) {
  return a.storage() == b.storage() && toRealValueType(a.dtype()) == toRealValueType(b.dtype());
}

}  // namespace

bool TensorImpl::inherits_gradient() const noexcept {
  return base_->requires_grad() && holds_same_numbers(*this, *base_);
}

std::atomic<uint32_t>& TensorImpl::version_counter_of_state() const noexcept {
  return gradient_state_->version ? *gradient_state_->version : storage_->version_;
}

void TensorImpl::share_version_of(const TensorImpl& source) {
  if (source.gradient_state_ == nullptr || !source.gradient_state_->version) return;
  gradient_state_ = new GradientState;
  gradient_state_->version = source.gradient_state_->version;
}

void TensorImpl::destroy_gradient_state() noexcept {
  if (gradient_state_->sink && gradient_state_->sink.use_count() > 1)
    static_cast<autodiff::Sink&>(*gradient_state_->sink).orphan();
  delete gradient_state_;
}

}  // namespace wick

namespace wick::autodiff {
namespace {

using detail::History;

struct Tape {
  uint64_t sequence;
  Node* doomed;
  bool destroying;
};
[[gnu::tls_model("initial-exec")]] constinit thread_local Tape tape{};

TensorImpl& impl_of(const Tensor& tensor) { return *tensor.unsafeGetTensorImpl(); }

Tensor handle_of(TensorImpl& impl) {
  impl.retain();
  return Tensor::adopt(&impl);
}

void set_requires_grad(const Tensor& tensor, bool required) {
  uint8_t& traits = History::traits(impl_of(tensor));
  const auto wanted =
      static_cast<uint8_t>((traits & TensorImpl::kPlacementTraits) | (required ? TensorImpl::kRequiresGrad : 0));
  if (traits != wanted) traits = wanted;  // Other threads may be reading a view that catches up.
}

NodePtr link(Backward backward, const char* label, std::initializer_list<Edge> edges, const Tensor& result) {
  NodePtr node = std::move(backward).take();
  Step& step = step_of(node);
  step.label = label;
  std::copy(edges.begin(), edges.end(), step.make_edges(edges.size()));
  step.form(0).describe(result);
  return node;
}

// The caller holds the mutex if the tensor retains its gradient.
void move_origin(const Tensor& tensor, Edge origin) {
  GradientState& state = state_of(tensor);
  if (state.retains_grad) {
    if (state.origin.is_valid()) {
      std::erase_if(hooks_of(step_of(state.origin.function)).retainers,
                    [&](const Edge& retainer) { return retainer.function == state.sink; });
    }
    if (origin.is_valid()) hooks_of(step_of(origin.function)).retainers.push_back({state.sink, origin.input_nr});
    state.retains_grad = origin.is_valid();
    sink_of(tensor).follow(tensor);
  }
  set_requires_grad(tensor, origin.is_valid());
  std::swap(state.origin, origin);
}

[[gnu::noinline]] bool catch_up_with(TensorImpl& base, const Tensor& view) {
  if (!base.requires_grad() || base_of(view) == nullptr) return view.requires_grad();
  const Tensor whole = handle_of(base);
  Edge edge = edge_of(whole), previous;
  // Threads that only read this view may meet here.
  const std::lock_guard lock(history_mutex());
  if (History::rewrites(impl_of(view)) == History::rewrites(base)) return true;
  WICK_CHECK(!state_of(view).is_custom_view,
             "a custom function returned a view whose base has been written in place since; clone its result");
  previous = state_of(view).origin;  // It may own hooks, which must not die under the lock.
  move_origin(view, {link(view_backward(Window(whole), Window(view)), "AsStridedBackward0", {std::move(edge)}, view)});
  History::rewrites(impl_of(view)).store(History::rewrites(base));
  return true;
}

// Tells the views of a tensor, which it has no list of, that its history is about to change.
void outdate_views(const Tensor& base) {
  ++History::rewrites(impl_of(base));
  if (base.use_count() > 1 && !base.requires_grad()) History::watch(*impl_of(base).storage());
}

}  // namespace

// A chain of any length dies in a loop: a node that is freed by another's destructor only joins a list.
void Node::destroy() noexcept {
  next_to_destroy_ = std::exchange(tape.doomed, this);
  if (std::exchange(tape.destroying, true)) return;
  while (tape.doomed != nullptr) delete std::exchange(tape.doomed, tape.doomed->next_to_destroy_);
  tape.destroying = false;
}

std::string Node::name() const { return static_cast<const Step*>(this)->label; }
uint64_t Node::sequence_nr() const { return static_cast<const Step*>(this)->sequence; }
uint32_t Node::num_inputs() const { return static_cast<uint32_t>(static_cast<const Step*>(this)->forms().size()); }
uint32_t Node::num_outputs() const { return static_cast<uint32_t>(next_edges().size()); }
ArrayRef<Edge> Node::next_edges() const { return static_cast<const Step*>(this)->edges(); }
const Edge& Node::next_edge(size_t index) const { return next_edges().at(index); }

Step::Step() : sequence(tape.sequence++) {}
Step::~Step() { delete hooks; }

Edge* Step::make_edges(size_t count) {
  edge_count_ = static_cast<uint32_t>(count);
  if (count <= std::size(few_edges_)) return few_edges_;
  more_edges_ = std::make_unique<Edge[]>(count);
  return more_edges_.get();
}

void Step::make_forms(size_t count) {
  form_count_ = static_cast<uint32_t>(count);
  if (count > 1) more_forms_ = std::make_unique<Form[]>(count);
}

void Form::describe(const Tensor& tensor) {
  dtype = tensor.scalar_type();
  device = tensor.device();
  sizes.clear();
  sizes.append(tensor.sizes().begin(), tensor.sizes().end());
}

Tensor Form::zeros() const { return wick::zeros(sizes, options()); }

TableMutex& history_mutex() {
  static constinit TableMutex mutex;
  return mutex;
}

Hooks& hooks_of(Step& step) { return step.hooks != nullptr ? *step.hooks : *(step.hooks = new Hooks); }

Sink::Sink(const Tensor& tensor) {
  label = "torch::autograd::AccumulateGrad";
  sequence = UINT64_MAX;
  is_sink = true;
  follow(tensor);
}

void Sink::apply(TensorList grads, Gradients& /*to*/) { accumulate(grads[0]); }

void Sink::follow(const Tensor& tensor) {
  Form& own = form(0);
  const IntArrayRef strides = impl_of(tensor).strides();
  if (own.dtype == tensor.scalar_type() && own.device == tensor.device() && tensor.sizes() == own.sizes &&
      strides == strides_) [[likely]] {
    return;
  }
  const std::lock_guard lock(mutex_);
  own.describe(tensor);
  strides_.clear();
  strides_.append(strides.begin(), strides.end());
}

// A gradient is laid out as its tensor is, so that an optimizer can walk both as one run of memory.
bool Sink::suits(const Tensor& gradient) const {
  for (size_t d = 0; d < strides_.size(); ++d) {
    if (gradient.sizes()[d] != 1 && gradient.strides()[d] != strides_[d])
      return gradient.is_contiguous() && !is_dense(gradient.sizes(), strides_);
  }
  return true;
}

void Sink::accumulate(Tensor gradient) {
  const std::lock_guard lock(mutex_);
  if (!is_open) return;
  if (grad.defined()) {
    GradMode::is_enabled() ? grad = grad + gradient : grad.add_(gradient);
  } else if (is_disposable(gradient) && suits(gradient)) {
    leave_base(gradient);
    grad = std::move(gradient);
  } else {
    const bool dense = gradient.numel() > 0 && is_dense(gradient.sizes(), strides_);
    grad = (dense ? empty_strided(gradient.sizes(), strides_, forms()[0].options())
                  : empty(gradient.sizes(), forms()[0].options()))
               .copy_(gradient);
  }
}

void Sink::orphan() {
  Tensor dropped;
  const std::lock_guard lock(mutex_);
  is_open = false;
  std::swap(grad, dropped);
}

bool is_exclusive(const Tensor& tensor) {
  const TensorImpl& impl = impl_of(tensor);
  const TensorImpl* base = impl.base();
  return tensor.has_storage() && impl.use_count() == 1 && (base == nullptr || base->use_count() == 1) &&
         impl.storage()->use_count() == (base == nullptr ? 1U : 2U) && impl.storage()->resizable() &&
         (base == nullptr || base->storage() == impl.storage()) && !impl.requires_grad() &&
         tensor.is_non_overlapping_and_dense();
}

bool is_disposable(const Tensor& gradient) { return !recording.enabled && is_exclusive(gradient); }

GradientState& state_of(const Tensor& tensor) {
  GradientState*& state = History::state(impl_of(tensor));
  return state != nullptr ? *state : *(state = new GradientState);
}

Sink& sink_of(const Tensor& tensor) {
  GradientState& state = state_of(tensor);
  if (!state.sink) state.sink = NodePtr::adopt(new Sink(tensor));
  return static_cast<Sink&>(*state.sink);
}

bool refresh(const Tensor& tensor) {
  TensorImpl& impl = impl_of(tensor);
  if (impl.base() != nullptr && History::rewrites(*impl.base()) != History::rewrites(impl)) [[unlikely]]
    return catch_up_with(*impl.base(), tensor);
  return (impl.all_traits() & TensorImpl::kRequiresGrad) != 0;
}

Edge edge_of(const Tensor& tensor) {
  if ((impl_of(tensor).all_traits() & TensorImpl::kRequiresGrad) == 0) return {};
  const GradientState& state = *impl_of(tensor).gradient_state();
  if (state.origin.is_valid()) return state.origin;
  static_cast<Sink&>(*state.sink).follow(tensor);
  return {state.sink};
}

Tensor with_history(const Tensor& elements, const Edge& edge) {
  Tensor result = detached(elements);
  if (edge.is_valid()) set_origin(result, edge);
  return result;
}

void set_origin(const Tensor& tensor, Edge origin) {
  if (!state_of(tensor).retains_grad) [[likely]]
    return move_origin(tensor, std::move(origin));
  const Edge previous = state_of(tensor).origin;
  const std::lock_guard lock(history_mutex());
  move_origin(tensor, std::move(origin));
}

void check_rewritable(const Tensor& target) {
  const auto is_required_leaf = [](const TensorImpl& impl) {
    return (impl.all_traits() & TensorImpl::kRequiresGrad) != 0 && !impl.gradient_state()->origin.is_valid();
  };
  const TensorImpl* base = base_of(target);
  WICK_CHECK(!is_required_leaf(base != nullptr ? *base : impl_of(target)), base != nullptr ? "a view of " : "",
             "a leaf Variable that requires grad is being used in an in-place operation; turn gradients off around it");
  WICK_CHECK(base == nullptr || !base->requires_grad() || target.requires_grad(),
             "a view that was made with gradients off cannot be written in place with them on");
  const TensorImpl* viewed = impl_of(target).base();
  if (base != nullptr || viewed == nullptr) return;
  WICK_CHECK(viewed->storage() != impl_of(target).storage() || !is_differentiable(viewed->dtype()), "a view of ",
             viewed->dtype(), " as ", target.scalar_type(), " cannot record a write in place");
}

void rewrite(const Tensor& target, Edge origin) {
  TensorImpl* base = base_of(target);
  if (base == nullptr) {
    leave_base(target);
    outdate_views(target);
    return set_origin(target, std::move(origin));
  }
  const Tensor whole = handle_of(*base);
  NodePtr node =
      link(write_backward(Window(whole), Window(target)), "CopySlices", {edge_of(whole), std::move(origin)}, whole);
  if (GradientState* state = impl_of(target).gradient_state()) state->is_custom_view = false;
  outdate_views(whole);
  set_origin(whole, {std::move(node)});
}

TensorImpl* base_of(const Tensor& tensor) {
  TensorImpl* base = impl_of(tensor).base();
  return base != nullptr && holds_same_numbers(impl_of(tensor), *base) ? base : nullptr;
}

void leave_base(const Tensor& tensor) {
  if (TensorImpl* base = std::exchange(History::base(impl_of(tensor)), nullptr)) {
    History::traits(impl_of(tensor)) &= static_cast<uint8_t>(~TensorImpl::kWatched);
    base->release();
  }
}

void separate_version(const Tensor& tensor) {
  state_of(tensor).version = std::make_shared<std::atomic<uint32_t>>(impl_of(tensor).version());
}

void count_writes_to_data(const Tensor& tensor) { state_of(tensor).counts_writes_to_data = true; }

unsigned register_gradient_hook(const Tensor& tensor, std::function<Tensor(const Tensor&)> hook) {
  WICK_CHECK(refresh(tensor), "register_hook: the tensor does not require a gradient");
  const Edge edge = edge_of(tensor);
  const std::lock_guard lock(history_mutex());
  Hooks& hooks = hooks_of(step_of(edge.function));
  hooks.hooks.push_back(
      {hooks.next_position, edge.input_nr, std::make_shared<decltype(hook)>(std::move(hook)), nullptr});
  return hooks.next_position++;
}

unsigned register_post_accumulate_grad_hook(const Tensor& leaf, std::function<void(Tensor& grad)> hook) {
  WICK_CHECK(leaf.requires_grad() && leaf.is_leaf(),
             "register_post_accumulate_grad_hook: needs a leaf that requires a gradient");
  const std::lock_guard lock(history_mutex());
  Hooks& hooks = hooks_of(sink_of(leaf));
  hooks.hooks.push_back({hooks.next_position, 0, nullptr, std::make_shared<decltype(hook)>(std::move(hook))});
  return hooks.next_position++;
}

}  // namespace wick::autodiff

namespace wick {

using autodiff::refresh, autodiff::state_of;

const Tensor& Tensor::requires_grad_(bool required) const {
  WICK_CHECK(defined(), "requires_grad_: the tensor is undefined");
  if (!is_leaf()) {
    WICK_CHECK(required, "requires_grad_: only a leaf can stop requiring a gradient; use detach()");
    return *this;
  }
  if (required) {
    WICK_CHECK(autodiff::is_differentiable(scalar_type()),
               "requires_grad_: only floating and complex tensors can require a gradient, got ", scalar_type());
    autodiff::leave_base(*this);
  }
  if (required || requires_grad()) {
    autodiff::sink_of(*this).is_open = required;
    autodiff::set_requires_grad(*this, required);
  }
  return *this;
}

bool Tensor::is_leaf() const { return !refresh(*this) || !impl_->gradient_state()->origin.is_valid(); }
autodiff::NodePtr Tensor::grad_fn() const { return is_leaf() ? nullptr : impl_->gradient_state()->origin.function; }
int64_t Tensor::output_nr() const { return is_leaf() ? 0 : impl_->gradient_state()->origin.input_nr; }

const Tensor& Tensor::grad() const {
  static constinit const Tensor none;
  const GradientState* state = impl_->gradient_state();
  return state != nullptr && state->sink ? autodiff::sink_of(*this).grad : none;
}

Tensor& Tensor::mutable_grad() const {
  WICK_CHECK(defined(), "mutable_grad: the tensor is undefined");
  return autodiff::sink_of(*this).grad;
}

void Tensor::retain_grad() const {
  WICK_CHECK(requires_grad(), "retain_grad: the tensor does not require a gradient");
  if (is_leaf()) return;
  const std::lock_guard lock(autodiff::history_mutex());
  GradientState& state = state_of(*this);
  if (std::exchange(state.retains_grad, true)) return;
  autodiff::Sink& sink = autodiff::sink_of(*this);
  sink.follow(*this);
  sink.is_open = true;
  hooks_of(step_of(state.origin.function)).retainers.push_back({state.sink, state.origin.input_nr});
}

bool Tensor::retains_grad() const {
  return impl_->gradient_state() != nullptr && impl_->gradient_state()->retains_grad;
}

void Tensor::remove_hook(unsigned position) const {
  WICK_CHECK(defined(), "remove_hook: the tensor is undefined");
  autodiff::Step& step = is_leaf() ? autodiff::sink_of(*this) : step_of(state_of(*this).origin.function);
  autodiff::Hooks::Hook removed;  // Its destructor is the user's, so it runs after the lock is gone.
  const std::lock_guard lock(autodiff::history_mutex());
  autodiff::Hooks& all = hooks_of(step);
  WICK_CHECK(position < all.next_position, "remove_hook: no hook was registered at position ", position);
  const auto found = std::ranges::find(all.hooks, position, &autodiff::Hooks::Hook::position);
  if (found == all.hooks.end()) return;
  removed = std::move(*found);
  all.hooks.erase(found);
}

Tensor& Tensor::detach_() const {
  WICK_CHECK(defined(), "detach_: the tensor is undefined");
  autodiff::leave_base(*this);
  if (is_leaf()) {
    requires_grad_(false);
  } else {
    autodiff::set_origin(*this, {});
  }
  return const_cast<Tensor&>(*this);
}

Tensor Tensor::variable_data() const {
  WICK_CHECK(defined(), "data: the tensor is undefined");
  Tensor result = detached(*this);
  const GradientState* state = impl_->gradient_state();
  if (state == nullptr || !state->counts_writes_to_data) autodiff::separate_version(result);
  return result;
}

void Tensor::set_data(const Tensor& other) const {
  WICK_CHECK(defined() && other.defined(), "set_data: a tensor is undefined");
  const bool required = refresh(*this);
  WICK_CHECK(!required || autodiff::is_differentiable(other.scalar_type()),
             "set_data: a tensor that requires a gradient cannot hold ", other.scalar_type());
  // Parameters that are given parts of one buffer must not count each other's writes.
  if (!is_alias_of(other)) autodiff::separate_version(*this);
  const NoGradGuard unrecorded;
  ops::become(*this, other);
  autodiff::leave_base(*this);
  if (required) autodiff::edge_of(*this);
}

void ops::take_history(const Tensor& target, const Tensor& source) {
  if (!refresh(source)) return;
  refresh(target);
  autodiff::check_rewritable(target);
  autodiff::set_origin(target, autodiff::edge_of(source));
}

void ops::become_recorded(const Tensor& self, const Tensor& view) {
  take_history(self, view);
  const NoGradGuard unrecorded;
  become(self, view);
}

}  // namespace wick
