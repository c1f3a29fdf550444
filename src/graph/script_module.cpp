// torch::jit's Module: a program that can be replaced, and the weights that it has lent to its user.
#include <wick/core/grad_mode.h>
#include <wick/script_module.h>

#include <algorithm>
#include <cstdio>

#include "autograd/history.h"
#include "base/fork.h"
#include "io/text.h"

namespace wick::scripting {
namespace {

using Weight = ProgramInfo::Weight;

size_t position_of(const std::string& name, const std::vector<Weight>& weights) {
  return std::find_if(weights.begin(), weights.end(), [&](const Weight& each) { return each.name == name; }) -
         weights.begin();
}

std::vector<Tensor> without_names(const std::vector<NameTensor>& named) {
  std::vector<Tensor> tensors;
  tensors.reserve(named.size());
  for (const NameTensor& each : named) tensors.push_back(each.value);
  return tensors;
}

Module with_extra_files(const Program& program, ExtraFilesMap& files) {
  for (auto& [name, contents] : files) contents = program.extra_file(name).value_or(contents);
  return Module(program);
}

}  // namespace

class Module::State {
 public:
  explicit State(Program program) : program_(std::move(program)) {}

  Program program() {
    const std::lock_guard lock(mutex_);
    for (size_t i = 0; i < lent_.size(); ++i) {
      if (stamp_of(i) != stamps_[i]) adopt(program_.with_weights(lent_, program_.options()));
    }
    return program_;
  }

  void move_to(std::optional<Device> device, std::optional<ScalarType> dtype) {
    const std::lock_guard lock(mutex_);
    const auto suits = [&](const auto& value) {
      const bool is_there = !device || *device == value.device || *device == value.device.type();
      return value.dtype == ScalarType::Undefined ||
             (is_there && (!dtype || !isFloatingType(value.dtype) || value.dtype == *dtype));
    };
    const ProgramInfo& info = program_.info();
    if (std::all_of(info.weights.begin(), info.weights.end(), suits) &&
        std::all_of(info.inputs.begin(), info.inputs.end(), suits))
      return;
    ProgramOptions options = program_.options();
    if (device) options.device = device;
    if (dtype) options.dtype = dtype;
    adopt(lent_.empty() ? program_.to(options) : program_.with_weights(lent_, options));
  }

  std::vector<NameTensor> lend(std::optional<Weight::Kind> kind, bool recurse) {
    const std::lock_guard lock(mutex_);
    if (lent_.empty()) {
      lent_ = program_.weights();
      for (const Tensor& weight : lent_) autodiff::count_writes_to_data(weight);
      restamp();
    }
    std::vector<NameTensor> named;
    for (size_t i = 0; i < lent_.size(); ++i) {
      const Weight& weight = program_.info().weights[i];
      if (weight.kind == kind.value_or(weight.kind) && (recurse || weight.name.find('.') == std::string::npos))
        named.push_back({weight.name, lent_[i]});
    }
    return named;
  }

 private:
  using Stamp = std::pair<const void*, int64_t>;

  // What the program itself writes, it reads afresh in every call.
  Stamp stamp_of(size_t i) const {
    const TensorImpl& tensor = *lent_[i].unsafeGetTensorImpl();
    return {tensor.address(), program_.info().weights[i].is_written ? 0 : tensor.version()};
  }

  void restamp() {
    stamps_.clear();
    for (size_t i = 0; i < lent_.size(); ++i) stamps_.push_back(stamp_of(i));
  }

  // The user's handles follow the weights to their new device or dtype.
  void adopt(Program program) {
    program_ = std::move(program);
    if (lent_.empty()) return;
    const std::vector<Tensor> weights = program_.weights();
    for (size_t i = 0; i < lent_.size(); ++i) lent_[i].set_data(weights[i]);
    restamp();
  }

  Mutex mutex_;
  Program program_;
  std::vector<Tensor> lent_;
  std::vector<Stamp> stamps_;  // As when the program was made from them.
};

Module::Module(Program program) : state_(std::make_shared<State>(std::move(program))) {}

Module::State& Module::state() const {
  WICK_CHECK(state_ != nullptr, "the module is empty: assign it the result of torch::jit::load");
  return *state_;
}

Program Module::program() const { return state().program(); }

IValue Module::forward(const std::vector<IValue>& inputs) const { return program().call(inputs); }

IValue Module::forward(const std::vector<IValue>& inputs, const Kwargs& keywords) const {
  std::vector<Keyword> named;
  named.reserve(keywords.size());
  for (const auto& [name, value] : keywords) named.push_back({name, value});
  return program().call(inputs, named);
}

void Module::check_method(const std::string& name) {
  WICK_CHECK(name == "forward", "there is no method ", io::quote(name),
             ": an exported program has only 'forward', so export each method to a file of its own");
}

Method Module::get_method(const std::string& name) const {
  check_method(name);
  return Method(*this);
}

std::optional<Method> Module::find_method(const std::string& name) const {
  return name == "forward" ? std::optional(Method(*this)) : std::nullopt;
}

std::vector<Method> Module::get_methods() const { return {Method(*this)}; }

void Module::train(bool on) const {
  WICK_CHECK_WITH(NotImplementedError, !on, "train: an exported program keeps the mode that it was exported in");
}

void Module::to(Device device, ScalarType dtype, bool) const { state().move_to(device, dtype); }
void Module::to(Device device, bool) const { state().move_to(device, std::nullopt); }
void Module::to(ScalarType dtype, bool) const { state().move_to(std::nullopt, dtype); }

parameter_list Module::parameters(bool recurse) const { return without_names(named_parameters(recurse)); }
buffer_list Module::buffers(bool recurse) const { return without_names(named_buffers(recurse)); }
named_parameter_list Module::named_parameters(bool recurse) const {
  return state().lend(Weight::Kind::parameter, recurse);
}
named_buffer_list Module::named_buffers(bool recurse) const { return state().lend(Weight::Kind::buffer, recurse); }

bool Module::hasattr(const std::string& name) const {
  const Program current = program();
  return position_of(name, current.info().weights) < current.info().weights.size();
}

IValue Module::attr(const std::string& name) const {
  WICK_CHECK(hasattr(name), "there is no attribute ", io::quote(name),
             ": an exported program keeps only parameters, buffers and constant tensors");
  return state().lend(std::nullopt, true)[position_of(name, program().info().weights)].value;
}

void Module::setattr(const std::string& name, const IValue& value) const {
  const NoGradGuard no_grad;
  const Tensor weight = attr(name).toTensor();
  WICK_CHECK(value.toTensor().sizes() == weight.sizes(), "setattr: ", io::quote(name), " has sizes ", weight.sizes(),
             ", got ", value.toTensor().sizes());
  weight.copy_(value.toTensor());
}

Module Module::clone(bool) const { return deepcopy(); }

Module Module::deepcopy(std::optional<Device> device) const {
  const Program current = program();
  return Module(device ? current.to(*device) : current.to(current.options()));
}

std::string Module::dump_to_str(bool print_method_bodies, bool, bool) const {
  const Program current = program();
  return "forward" + escaped(current.info().signature) + "\n" + (print_method_bodies ? current.text() + "\n" : "");
}

void Module::dump(bool print_method_bodies, bool print_attr_values, bool print_param_values) const {
  std::fputs(dump_to_str(print_method_bodies, print_attr_values, print_param_values).c_str(), stdout);
}

Module load(const FilePath& path, std::optional<Device> device, bool) { return Module(load_program(path, {device})); }
Module load(std::istream& stream, std::optional<Device> device, bool) { return Module(load_program(stream, {device})); }

Module load(const FilePath& path, std::optional<Device> device, ExtraFilesMap& extra_files, bool) {
  return with_extra_files(load_program(path, {device}), extra_files);
}
Module load(std::istream& stream, std::optional<Device> device, ExtraFilesMap& extra_files, bool) {
  return with_extra_files(load_program(stream, {device}), extra_files);
}

}  // namespace wick::scripting
