// What all optimizers share: groups, saving and loading, and the schedules of their rates.
#include <wick/io/archive.h>
#include <wick/ops/creation.h>
#include <wick/optim/schedulers.h>

#include <algorithm>
#include <iostream>
#include <limits>

namespace wick::optimizers {
namespace {

using serialize::InputArchive, serialize::OutputArchive;

[[noreturn]] void refuse_missing(const char* function) {
  WICK_THROW(NotImplementedError, "this subclass of an optimizer's options or state does not override ", function);
}

std::string numbered(const char* list, size_t position) { return std::string(list) + "/" + std::to_string(position); }

void write_size(OutputArchive& archive, const char* list, size_t size) {
  archive.write(std::string(list) + "/size", wick::tensor(static_cast<int64_t>(size)));
}

void check_size(InputArchive& archive, const char* list, size_t size) {
  Tensor saved;
  archive.read(std::string(list) + "/size", saved);
  WICK_CHECK(saved.item<int64_t>() == static_cast<int64_t>(size), "cannot load an optimizer that has ",
             saved.item<int64_t>(), " ", list, " where this one has ", size);
}

}  // namespace

OptimizerParamState::~OptimizerParamState() = default;
std::unique_ptr<OptimizerParamState> OptimizerParamState::clone() const { refuse_missing("clone"); }
void OptimizerParamState::serialize(InputArchive&) { refuse_missing("serialize"); }
void OptimizerParamState::serialize(OutputArchive&) const { refuse_missing("serialize"); }

OptimizerOptions::~OptimizerOptions() = default;
std::unique_ptr<OptimizerOptions> OptimizerOptions::clone() const { refuse_missing("clone"); }
void OptimizerOptions::serialize(InputArchive&) { refuse_missing("serialize"); }
void OptimizerOptions::serialize(OutputArchive&) const { refuse_missing("serialize"); }
double OptimizerOptions::get_lr() const { refuse_missing("get_lr"); }
void OptimizerOptions::set_lr(double) { refuse_missing("set_lr"); }

OptimizerParamGroup::OptimizerParamGroup(std::vector<Tensor> params) : params_(std::move(params)) {}
OptimizerParamGroup::OptimizerParamGroup(std::vector<Tensor> params, std::unique_ptr<OptimizerOptions> options)
    : params_(std::move(params)), options_(std::move(options)) {}
OptimizerParamGroup::OptimizerParamGroup(const OptimizerParamGroup& other)
    : params_(other.params_), options_(other.has_options() ? other.options().clone() : nullptr) {}
OptimizerParamGroup::OptimizerParamGroup(OptimizerParamGroup&&) noexcept = default;
OptimizerParamGroup& OptimizerParamGroup::operator=(OptimizerParamGroup&&) noexcept = default;
OptimizerParamGroup::~OptimizerParamGroup() = default;

bool OptimizerParamGroup::has_options() const { return options_ != nullptr; }
OptimizerOptions& OptimizerParamGroup::options() {
  WICK_CHECK(has_options(), "this group of parameters has no options");
  return *options_;
}
const OptimizerOptions& OptimizerParamGroup::options() const {
  return const_cast<OptimizerParamGroup*>(this)->options();
}
void OptimizerParamGroup::set_options(std::unique_ptr<OptimizerOptions> options) { options_ = std::move(options); }

Optimizer::Optimizer(const std::vector<OptimizerParamGroup>& param_groups, std::unique_ptr<OptimizerOptions> defaults)
    : defaults_(std::move(defaults)) {
  WICK_CHECK(defaults_ != nullptr, "an optimizer needs default options");
  for (const OptimizerParamGroup& group : param_groups) add_param_group(group);
}
Optimizer::Optimizer(std::vector<Tensor> parameters, std::unique_ptr<OptimizerOptions> defaults)
    : Optimizer(std::vector{OptimizerParamGroup(std::move(parameters))}, std::move(defaults)) {}
Optimizer::Optimizer(Optimizer&&) noexcept = default;
Optimizer& Optimizer::operator=(Optimizer&&) noexcept = default;
Optimizer::~Optimizer() = default;

void Optimizer::add_param_group(const OptimizerParamGroup& param_group) {
  for (const Tensor& parameter : param_group.params()) {
    WICK_CHECK(parameter.is_leaf(), "cannot optimize a tensor that is not a leaf");
    WICK_CHECK(!state_.contains(parameter.unsafeGetTensorImpl()), "a parameter cannot be in more than one group");
  }
  OptimizerParamGroup group = param_group;
  group.has_options() ? group.options().inherit(*defaults_) : group.set_options(defaults_->clone());
  param_groups_.push_back(std::move(group));
}

void Optimizer::zero_grad(bool set_to_none) {
  for (const OptimizerParamGroup& group : param_groups_) {
    for (const Tensor& parameter : group.params()) {
      if (!parameter.grad().defined()) continue;
      Tensor& gradient = parameter.mutable_grad();
      if (set_to_none) {
        gradient.reset();
      } else {
        if (gradient.requires_grad()) gradient = gradient.detach();
        gradient.zero_();
      }
    }
  }
}

void Optimizer::add_parameters(const std::vector<Tensor>& parameters) {
  this->parameters().insert(this->parameters().end(), parameters.begin(), parameters.end());
}
std::vector<Tensor>& Optimizer::parameters() {
  WICK_CHECK(!param_groups_.empty(), "the optimizer has no group of parameters");
  return param_groups_.front().params();
}
const std::vector<Tensor>& Optimizer::parameters() const { return const_cast<Optimizer*>(this)->parameters(); }

size_t Optimizer::size() const noexcept {
  size_t count = 0;
  for (const OptimizerParamGroup& group : param_groups_) count += group.params().size();
  return count;
}

OptimizerOptions& Optimizer::defaults() noexcept { return *defaults_; }
const OptimizerOptions& Optimizer::defaults() const noexcept { return *defaults_; }
void Optimizer::save(OutputArchive&) const {}
void Optimizer::load(InputArchive&) {}

OutputArchive& operator<<(OutputArchive& archive, const Optimizer& optimizer) {
  return optimizer.save(archive), archive;
}
InputArchive& operator>>(InputArchive& archive, Optimizer& optimizer) { return optimizer.load(archive), archive; }

// The layout is LibTorch's. It names a parameter by its address, where this has its position.
void save_optimizer(OutputArchive& archive, const Optimizer& optimizer) {
  OutputArchive states, groups;
  write_size(groups, "param_groups", optimizer.param_groups().size());
  size_t position = 0;
  for (size_t g = 0; g < optimizer.param_groups().size(); ++g) {
    const OptimizerParamGroup& group = optimizer.param_groups()[g];
    OutputArchive members, options;
    write_size(members, "params", group.params().size());
    for (size_t i = 0; i < group.params().size(); ++i) {
      const std::string name = std::to_string(position++);
      members.write(numbered("params", i), IValue(name));
      const auto found = optimizer.state().find(group.params()[i].unsafeGetTensorImpl());
      if (found == optimizer.state().end() || found->second == nullptr) continue;
      OutputArchive state;
      found->second->serialize(state);
      states.write(name, state);
    }
    group.options().serialize(options);
    members.write("options", options);
    groups.write(numbered("param_groups", g), members);
  }
  archive.write("pytorch_version", IValue("1.5.0"));
  archive.write("state", states);
  archive.write("param_groups", groups);
}

void load_optimizer(InputArchive& archive, Optimizer& optimizer, StateReader new_state) {
  InputArchive states, groups;
  WICK_CHECK(archive.try_read("param_groups", groups),
             "the archive does not hold an optimizer: it has no param_groups");
  const bool has_states = archive.try_read("state", states);
  std::vector<OptimizerParamGroup>& own = optimizer.param_groups();
  check_size(groups, "param_groups", own.size());
  Optimizer::States loaded;
  std::vector<InputArchive> options(own.size());
  std::vector<std::unique_ptr<OptimizerOptions>> before(own.size());
  for (size_t g = 0; g < own.size(); ++g) {
    InputArchive members;
    groups.read(numbered("param_groups", g), members);
    check_size(members, "params", own[g].params().size());
    members.read("options", options[g]);
    own[g].options().clone()->serialize(options[g]);  // A trial, so that only an allocation can fail below.
    before[g] = own[g].options().clone();
    for (size_t i = 0; i < own[g].params().size(); ++i) {
      const Tensor& parameter = own[g].params()[i];
      IValue name;
      members.read(numbered("params", i), name);
      if (InputArchive state; has_states && states.try_read(name.toStringRef(), state))
        loaded[parameter.unsafeGetTensorImpl()].reset(new_state(state, parameter));
    }
  }
  try {
    for (size_t g = 0; g < own.size(); ++g) own[g].options().serialize(options[g]);
  } catch (...) {
    for (size_t g = 0; g < own.size(); ++g) own[g].set_options(std::move(before[g]));
    throw;
  }
  optimizer.state() = std::move(loaded);
}

LRScheduler::~LRScheduler() = default;

void LRScheduler::step() {
  const std::vector<double> rates = get_lrs();
  std::vector<OptimizerParamGroup>& groups = optimizer_.param_groups();
  WICK_CHECK(rates.size() == groups.size(), "the scheduler gave ", rates.size(), " rates for ", groups.size(),
             " groups of parameters");
  for (size_t g = 0; g < groups.size(); ++g) groups[g].options().set_lr(rates[g]);
  ++step_count_;
}

std::vector<double> LRScheduler::get_current_lrs() const {
  std::vector<double> rates;
  rates.reserve(optimizer_.param_groups().size());
  for (const OptimizerParamGroup& group : optimizer_.param_groups()) rates.push_back(group.options().get_lr());
  return rates;
}

StepLR::StepLR(Optimizer& optimizer, unsigned step_size, double gamma)
    : LRScheduler(optimizer), step_size_(step_size), gamma_(gamma) {
  WICK_CHECK_WITH(ValueError, step_size > 0, "StepLR: step_size must be positive");
}

std::vector<double> StepLR::get_lrs() {
  std::vector<double> rates = get_current_lrs();
  if (step_count_ == 0 || step_count_ % step_size_ != 0) return rates;
  for (double& rate : rates) rate *= gamma_;
  return rates;
}

ReduceLROnPlateauScheduler::ReduceLROnPlateauScheduler(Optimizer& optimizer, SchedulerMode mode, float factor,
                                                       int patience, double threshold, ThresholdMode threshold_mode,
                                                       int cooldown, const std::vector<float>& min_lr, double eps,
                                                       bool verbose)
    : optimizer_(optimizer),
      mode_(mode),
      threshold_mode_(threshold_mode),
      verbose_(verbose),
      factor_(factor),
      best_(mode == min ? std::numeric_limits<float>::max() : std::numeric_limits<float>::lowest()),
      patience_(patience),
      cooldown_(cooldown),
      threshold_(threshold),
      eps_(eps),
      min_lr_(min_lr.empty() ? std::vector<float>{0} : min_lr) {
  WICK_CHECK_WITH(ValueError, min_lr_.size() == 1 || min_lr_.size() >= optimizer.param_groups().size(),
                  "ReduceLROnPlateauScheduler: min_lr has ", min_lr.size(), " values for ",
                  optimizer.param_groups().size(), " groups of parameters");
}

ReduceLROnPlateauScheduler::~ReduceLROnPlateauScheduler() = default;

void ReduceLROnPlateauScheduler::step(float metric) {
  ++epoch_;
  const double margin = mode_ == min ? -threshold_ : threshold_;
  const double bar = threshold_mode_ == rel ? best_ * (1 + margin) : best_ + margin;
  const bool improves = mode_ == min ? metric < bar : metric > bar;
  if (improves) best_ = metric;
  bad_epochs_ = improves || cooldown_left_ > 0 ? 0 : bad_epochs_ + 1;
  if (cooldown_left_ > 0) --cooldown_left_;
  if (bad_epochs_ <= patience_) return;
  reduce_rates();
  cooldown_left_ = cooldown_;
  bad_epochs_ = 0;
}

void ReduceLROnPlateauScheduler::reduce_rates() {
  for (size_t g = 0; g < optimizer_.param_groups().size(); ++g) {
    OptimizerOptions& options = optimizer_.param_groups()[g].options();
    const double rate = std::max<double>(options.get_lr() * factor_, min_lr_[std::min(g, min_lr_.size() - 1)]);
    if (options.get_lr() - rate <= eps_) continue;
    options.set_lr(rate);
    if (!verbose_) continue;
    const auto precision = std::cout.precision(4);
    std::cout << "Epoch " << epoch_ << ": reducing learning rate of group " << g << " to " << rate << '\n';
    std::cout.precision(precision);
  }
}

}  // namespace wick::optimizers
