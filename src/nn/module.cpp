// The tree of modules: walking, converting, saving, cloning and printing it.
#include <cxxabi.h>
#include <wick/core/grad_mode.h>
#include <wick/io/archive.h>
#include <wick/nn/module.h>
#include <wick/ops/functions.h>

#include <cstdlib>

#include "io/text.h"
#include "nn/module_support.h"

namespace wick::neural {
namespace {

std::string joined(const std::string& prefix, const std::string& name) {
  return prefix.empty() ? name : prefix + '.' + name;
}

void check_name(const char* kind, const std::string& name) {
  WICK_CHECK_WITH(ValueError, !name.empty() && name.find('.') == std::string::npos, kind,
                  " name must not be empty or contain a dot, got '", name, "'");
}

std::shared_ptr<Module> owner_of(const Module& module) {
  std::shared_ptr<Module> owner = const_cast<Module&>(module).weak_from_this().lock();
  WICK_CHECK(owner, module.name(), " is not owned by a shared_ptr or a holder: use one, or pass include_self=false");
  return owner;
}

void apply_below(const NamedModules& children, const Module::NamedModulePointerApplyFunction& function,
                 const std::string& prefix) {
  for (const auto& child : children) child.value()->apply(function, joined(prefix, child.key()));
}

void append_defined(std::vector<Tensor>& list, const NamedTensors& own) {
  for (const auto& item : own) {
    if (item->defined()) list.push_back(*item);
  }
}

void append_defined(NamedTensors& list, const NamedTensors& own, const std::string& prefix) {
  for (const auto& item : own) {
    if (item->defined()) list.insert(joined(prefix, item.key()), *item);
  }
}

void convert(const Module& module, std::optional<Device> device, std::optional<ScalarType> dtype, bool non_blocking) {
  const NoGradGuard no_grad;
  const auto converted = [&](const Tensor& tensor) {
    const bool is_inexact = tensor.is_floating_point() || tensor.is_complex();
    return tensor.to(TensorOptions().device(device).dtype(is_inexact ? dtype : std::nullopt), non_blocking);
  };
  for (const Tensor& parameter : module.parameters(false)) {
    parameter.set_data(converted(parameter));
    if (parameter.is_leaf() && parameter.grad().defined()) parameter.mutable_grad() = converted(parameter.grad());
  }
  for (const Tensor& buffer : module.buffers(false)) buffer.set_data(converted(buffer));
}

// Older checkpoints lack the batch norms' counters.
bool may_be_absent(const std::string& name) { return name.ends_with("num_batches_tracked"); }

void read_all(const serialize::InputArchive& archive, const NamedTensors& tensors, bool are_buffers) {
  for (const auto& item : tensors) {
    Tensor found;
    if (!item->defined() || (may_be_absent(item.key()) && !archive.try_read(item.key(), found, are_buffers))) continue;
    if (!found.defined()) archive.read(item.key(), found, are_buffers);
    item->set_data(found.detach().to(item->scalar_type()));
  }
}

void print_tree(std::ostream& out, const Module& module, const std::string& indent) {
  module.pretty_print(out);
  const NamedModules children = module.named_children();
  if (children.is_empty()) return;
  out << "(\n";
  for (const auto& child : children) {
    out << indent << "  (" << child.key() << "): ";
    print_tree(out, *child.value(), indent + "  ");
    out << '\n';
  }
  out << indent << ')';
}

}  // namespace

std::string class_name(const std::type_info& type) {
  const std::unique_ptr<char, void (*)(void*)> readable(abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr),
                                                        std::free);
  const std::string_view name = readable ? readable.get() : type.name(), own = "wick::neural::";
  return name.starts_with(own) ? str("torch::nn::", name.substr(own.size())) : std::string(name);
}

Tensor copy_on(const Tensor& tensor, const std::optional<Device>& device) {
  return tensor.detach().to(TensorOptions().device(device), false, true);
}

Module::Module() : parameters_("Parameter"), buffers_("Buffer"), children_("Submodule") {}
Module::Module(std::string name) : Module() { name_ = std::move(name); }
Module::Module(const Module& other) = default;
Module::Module(Module&& other) noexcept = default;
Module& Module::operator=(const Module& other) = default;
Module& Module::operator=(Module&& other) noexcept = default;
Module::~Module() = default;

const std::string& Module::name() const {
  if (name_.empty()) name_ = class_name(typeid(*this));
  return name_;
}

void Module::apply(const ModuleApplyFunction& function) {
  function(*this);
  for (const auto& child : children_) child.value()->apply(function);
}

void Module::apply(const ConstModuleApplyFunction& function) const {
  function(*this);
  for (const auto& child : children_) std::as_const(*child.value()).apply(function);
}

void Module::apply(const NamedModuleApplyFunction& function, const std::string& name_prefix) {
  function(name_prefix, *this);
  for (const auto& child : children_) child.value()->apply(function, joined(name_prefix, child.key()));
}

void Module::apply(const ConstNamedModuleApplyFunction& function, const std::string& name_prefix) const {
  function(name_prefix, *this);
  for (const auto& child : children_) std::as_const(*child.value()).apply(function, joined(name_prefix, child.key()));
}

void Module::apply(const ModulePointerApplyFunction& function) const {
  apply([&](const std::string&, const std::shared_ptr<Module>& module) { function(module); });
}

void Module::apply(const NamedModulePointerApplyFunction& function, const std::string& name_prefix) const {
  function(name_prefix, owner_of(*this));
  apply_below(children_, function, name_prefix);
}

std::vector<Tensor> Module::parameters(bool recurse) const {
  std::vector<Tensor> list;
  const auto append = [&](const Module& module) { append_defined(list, module.parameters_); };
  recurse ? apply(append) : append(*this);
  return list;
}

std::vector<Tensor> Module::buffers(bool recurse) const {
  std::vector<Tensor> list;
  const auto append = [&](const Module& module) { append_defined(list, module.buffers_); };
  recurse ? apply(append) : append(*this);
  return list;
}

NamedTensors Module::named_parameters(bool recurse) const {
  NamedTensors list("Parameter");
  const auto append = [&](const std::string& path, const Module& module) {
    append_defined(list, module.parameters_, path);
  };
  recurse ? apply(append) : append("", *this);
  return list;
}

NamedTensors Module::named_buffers(bool recurse) const {
  NamedTensors list("Buffer");
  const auto append = [&](const std::string& path, const Module& module) {
    append_defined(list, module.buffers_, path);
  };
  recurse ? apply(append) : append("", *this);
  return list;
}

std::vector<std::shared_ptr<Module>> Module::modules(bool include_self) const {
  return named_modules({}, include_self).values();
}

NamedModules Module::named_modules(const std::string& name_prefix, bool include_self) const {
  NamedModules list("Submodule");
  const auto append = [&](const std::string& path, const std::shared_ptr<Module>& module) {
    list.insert(path, module);
  };
  include_self ? apply(append, name_prefix) : apply_below(children_, append, name_prefix);
  return list;
}

std::vector<std::shared_ptr<Module>> Module::children() const { return children_.values(); }
NamedModules Module::named_children() const { return children_; }

NamedTensors Module::state_dict() const {
  NamedTensors state;
  apply([&](const std::string& path, const Module& module) {
    append_defined(state, module.parameters_, path);
    append_defined(state, module.buffers_, path);
  });
  for (auto& item : state) *item = item->detach();
  return state;
}

void Module::load_state_dict(const NamedTensors& state, bool strict) {
  const NamedTensors own = state_dict();
  std::string faults;
  for (const auto& item : own) {
    const Tensor* given = state.find(item.key());
    if (given && given->defined() && given->is_same_size(*item)) continue;
    if (given)
      faults += str("\n  '", item.key(), "' has sizes ", given->sizes(), ", but the module's has ", item->sizes());
    if (!given && strict && !may_be_absent(item.key())) faults += str("\n  '", item.key(), "' is missing");
  }
  for (const auto& item : state) {
    if (strict && !own.contains(item.key())) faults += str("\n  ", io::quote(item.key()), " is not in the module");
  }
  WICK_CHECK_WITH(ValueError, faults.empty(), "load_state_dict: the state does not fit ", name(), ":", faults);
  const NoGradGuard no_grad;
  for (const auto& item : own) {
    if (const Tensor* given = state.find(item.key())) item->copy_(*given);
  }
}

void Module::train(bool on) {
  for (const auto& child : children_) child.value()->train(on);
  is_training_ = on;
}

void Module::to(Device device, ScalarType dtype, bool non_blocking) {
  for (const auto& child : children_) child.value()->to(device, dtype, non_blocking);
  convert(*this, device, dtype, non_blocking);
}

void Module::to(ScalarType dtype, bool non_blocking) {
  for (const auto& child : children_) child.value()->to(dtype, non_blocking);
  convert(*this, std::nullopt, dtype, non_blocking);
}

void Module::to(Device device, bool non_blocking) {
  for (const auto& child : children_) child.value()->to(device, non_blocking);
  convert(*this, device, std::nullopt, non_blocking);
}

void Module::zero_grad(bool set_to_none) {
  for (const auto& child : children_) child.value()->zero_grad(set_to_none);
  for (const auto& parameter : parameters_) {
    if (!parameter->defined() || !parameter->grad().defined()) continue;
    Tensor& gradient = parameter->mutable_grad();
    gradient = set_to_none ? Tensor() : gradient.detach().zero_();
  }
}

void Module::save(serialize::OutputArchive& archive) const {
  for (const auto& item : named_parameters(false)) archive.write(item.key(), *item);
  for (const auto& item : named_buffers(false)) archive.write(item.key(), *item, true);
  for (const auto& child : children_) {
    if (!child.value()->is_serializable()) continue;
    serialize::OutputArchive nested;
    child.value()->save(nested);
    archive.write(child.key(), nested);
  }
}

void Module::load(serialize::InputArchive& archive) {
  read_all(archive, parameters_, false);
  read_all(archive, buffers_, true);
  for (const auto& child : children_) {
    if (!child.value()->is_serializable()) continue;
    serialize::InputArchive nested;
    archive.read(child.key(), nested);
    child.value()->load(nested);
  }
}

serialize::OutputArchive& operator<<(serialize::OutputArchive& archive, const Module& module) {
  module.save(archive);
  return archive;
}

serialize::InputArchive& operator>>(serialize::InputArchive& archive, Module& module) {
  std::vector<std::pair<Tensor, Tensor>> before;
  for (const auto& tensors : {module.parameters(), module.buffers()}) {
    for (const Tensor& tensor : tensors) before.emplace_back(tensor, tensor.detach());
  }
  try {
    module.load(archive);
  } catch (...) {
    // Not set_data, which allocates: it may be memory that has run out.
    for (const auto& [tensor, data] : before) tensor.unsafeGetTensorImpl()->assign(*data.unsafeGetTensorImpl());
    throw;
  }
  return archive;
}

serialize::OutputArchive& operator<<(serialize::OutputArchive& archive, const std::shared_ptr<const Module>& module) {
  WICK_CHECK_WITH(ValueError, module, "save: the module is null");
  return archive << *module;
}

serialize::InputArchive& operator>>(serialize::InputArchive& archive, const std::shared_ptr<Module>& module) {
  WICK_CHECK_WITH(ValueError, module, "load: the module is null");
  return archive >> *module;
}

void Module::pretty_print(std::ostream& out) const { out << name(); }

std::ostream& operator<<(std::ostream& out, const Module& module) {
  print_tree(out, module, "");
  return out;
}

Tensor& Module::register_parameter(std::string name, Tensor tensor, bool requires_grad) {
  check_name("a parameter's", name);
  if (tensor.defined() && tensor.requires_grad() != requires_grad) tensor.set_requires_grad(requires_grad);
  return parameters_.insert(std::move(name), std::move(tensor));
}

Tensor& Module::register_buffer(std::string name, Tensor tensor) {
  check_name("a buffer's", name);
  return buffers_.insert(std::move(name), std::move(tensor));
}

void Module::add_child(std::string name, std::shared_ptr<Module> module) {
  check_name("a submodule's", name);
  WICK_CHECK_WITH(ValueError, module, "the submodule '", name, "' is null");
  children_.insert(std::move(name), std::move(module));
}

void Module::replace_child(const std::string& name, std::shared_ptr<Module> module) {
  WICK_CHECK_WITH(ValueError, module, "the submodule '", name, "' is null");
  children_[name] = std::move(module);
}

void Module::unregister_module(const std::string& name) { children_.erase(name); }

std::shared_ptr<Module> Module::clone(const std::optional<Device>&) const {
  WICK_THROW(NotImplementedError, "clone: ", name(), " must derive from Cloneable<", name(), "> to be cloned");
}

std::shared_ptr<Module> Module::deepen(Module* copy, void (*reset)(Module&),
                                       const std::optional<Device>& device) const {
  std::shared_ptr<Module> owner(copy);
  const NoGradGuard no_grad;
  copy->parameters_.clear();
  copy->buffers_.clear();
  copy->children_.clear();
  reset(*copy);
  copy->copy_state_of(*this, device);
  return owner;
}

void Module::copy_state_of(const Module& original, const std::optional<Device>& device) {
  WICK_CHECK(parameters_.size() == original.parameters_.size() && buffers_.size() == original.buffers_.size() &&
                 children_.size() == original.children_.size(),
             "clone: reset() of ", original.name(),
             " must register every parameter, buffer and submodule; the constructor should call it");
  for (const auto& item : original.parameters_) {
    if (item->defined()) parameters_[item.key()].set_data(copy_on(*item, device));
  }
  for (const auto& item : original.buffers_) {
    if (item->defined()) buffers_[item.key()].set_data(copy_on(*item, device));
  }
  for (const auto& child : original.children_) children_[child.key()]->become_clone_of(*child.value(), device);
  is_training_ = original.is_training_;
}

void Module::become_clone_of(const Module& original, const std::optional<Device>& device) {
  copy_state_of(original, device);
}

}  // namespace wick::neural
