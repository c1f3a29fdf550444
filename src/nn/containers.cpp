// Modules that hold other modules, parameters or a function.
#include <wick/nn/containers.h>
#include <wick/ops/functions.h>

#include "nn/module_support.h"

namespace wick::neural {
namespace {

void check_index(const char* container, size_t index, size_t size) {
  WICK_CHECK_INDEX(index < size, container, ": index ", index, " is out of range for ", size, " modules");
}

}  // namespace

void AnyValue::refuse(const std::type_info& wanted) const {
  WICK_THROW(TypeError, "forward: expected a value of type ", class_name(wanted), ", got ", class_name(type_info()));
}

void detail::refuse_cast(const Module& module, const std::type_info& wanted) {
  WICK_THROW(TypeError, "the module ", module.name(), " is not a ", class_name(wanted));
}

void detail::refuse_argument_count(const Module& module, size_t given) {
  WICK_THROW(TypeError, "forward: ", module.name(), " cannot take ", given, " arguments");
}

AnyModule AnyModule::clone(std::optional<Device> device) const {
  AnyModule copy = *this;
  if (module_) copy.module_ = module_->clone(device);
  return copy;
}

const std::shared_ptr<Module>& AnyModule::ptr() const {
  WICK_CHECK(module_, "this AnyModule is empty: assign a module to it first");
  return module_;
}

const std::type_info& AnyModule::type_info() const {
  const Module& module = *ptr();
  return typeid(module);
}

AnyValue AnyModule::call(AnyValue* arguments, size_t count) const { return forward_(*ptr(), arguments, count); }

#define WICK_RANGE(Container, items)                                          \
  Container::Iterator Container::begin() { return items.begin(); }            \
  Container::Iterator Container::end() { return items.end(); }                \
  Container::ConstIterator Container::begin() const { return items.begin(); } \
  Container::ConstIterator Container::end() const { return items.end(); }     \
  size_t Container::size() const noexcept { return items.size(); }
WICK_RANGE(SequentialImpl, modules_)
WICK_RANGE(ModuleListImpl, modules_)
WICK_RANGE(ModuleDictImpl, children_)
WICK_RANGE(ParameterContainer, parameters_)

Sequential::Sequential() = default;
Sequential::Sequential(std::initializer_list<NamedAnyModule> modules)
    : ModuleHolder(std::make_shared<SequentialImpl>(modules)) {}

SequentialImpl::SequentialImpl() = default;

SequentialImpl::SequentialImpl(OrderedDict<std::string, AnyModule>&& modules) {
  for (auto& item : modules) push_back(item.key(), std::move(*item));
}

SequentialImpl::SequentialImpl(std::initializer_list<NamedAnyModule> modules) {
  for (const NamedAnyModule& item : modules) push_back(item.name(), item.module());
}

std::shared_ptr<Module> SequentialImpl::clone(const std::optional<Device>& device) const {
  auto copy = std::make_shared<SequentialImpl>();
  copy->train(is_training());
  for (size_t i = 0; i < size(); ++i) copy->push_back(children_[i].key(), modules_[i].clone(device));
  return copy;
}

void SequentialImpl::pretty_print(std::ostream& out) const { out << "torch::nn::Sequential"; }

void SequentialImpl::push_back(AnyModule module) { push_back(std::to_string(size()), std::move(module)); }

void SequentialImpl::push_back(std::string name, AnyModule module) {
  register_module(std::move(name), module.ptr());
  modules_.push_back(std::move(module));
}

std::shared_ptr<Module> SequentialImpl::operator[](size_t index) const { return checked(index).ptr(); }

AnyModule& SequentialImpl::checked(size_t index) const {
  check_index("Sequential", index, size());
  return modules_[index];
}

AnyValue SequentialImpl::run_rest(AnyValue value) {
  for (size_t i = 1; i < size(); ++i) value = modules_[i].any_forward(std::move(value));
  return value;
}

ModuleListImpl::ModuleListImpl() = default;

std::shared_ptr<Module> ModuleListImpl::clone(const std::optional<Device>& device) const {
  auto copy = std::make_shared<ModuleListImpl>();
  copy->train(is_training());
  for (const auto& module : modules_) copy->push_back(module->clone(device));
  return copy;
}

void ModuleListImpl::pretty_print(std::ostream& out) const { out << "torch::nn::ModuleList"; }

std::shared_ptr<Module> ModuleListImpl::operator[](size_t index) const {
  check_index("ModuleList", index, size());
  return modules_[index];
}

void ModuleListImpl::insert_shared(size_t index, std::shared_ptr<Module> module) {
  if (index != size()) check_index("ModuleList", index, size());
  register_module(std::to_string(size()), module);
  modules_.insert(modules_.begin() + index, std::move(module));
  for (size_t i = index; i < size(); ++i) replace_module(std::to_string(i), modules_[i]);
}

ModuleDictImpl::ModuleDictImpl() = default;
ModuleDictImpl::ModuleDictImpl(const Pairs& modules) { update(modules); }
ModuleDictImpl::ModuleDictImpl(const NamedModules& modules) { update(modules); }

std::shared_ptr<Module> ModuleDictImpl::clone(const std::optional<Device>& device) const {
  auto copy = std::make_shared<ModuleDictImpl>();
  copy->train(is_training());
  for (const auto& child : children_) copy->assign(child.key(), child.value()->clone(device));
  return copy;
}

void ModuleDictImpl::pretty_print(std::ostream& out) const { out << "torch::nn::ModuleDict"; }

void ModuleDictImpl::assign(const std::string& key, const std::shared_ptr<Module>& module) {
  contains(key) ? replace_module(key, module) : register_module(key, module);
}

void ModuleDictImpl::update(const Pairs& modules) {
  for (const auto& [key, module] : modules) assign(key, module);
}

std::shared_ptr<Module> ModuleDictImpl::pop(const std::string& key) {
  std::shared_ptr<Module> module = children_[key];
  children_.erase(key);
  return module;
}

void ModuleDictImpl::clear() { children_.clear(); }
ModuleDictImpl::Pairs ModuleDictImpl::items() const { return children_.pairs(); }
std::vector<std::string> ModuleDictImpl::keys() const { return children_.keys(); }
std::vector<std::shared_ptr<Module>> ModuleDictImpl::values() const { return children(); }
bool ModuleDictImpl::contains(const std::string& key) const { return children_.contains(key); }
std::shared_ptr<Module> ModuleDictImpl::operator[](const std::string& key) const { return children_[key]; }

void ParameterContainer::print_as(const char* name, std::ostream& out) const {
  out << "torch::nn::" << name << "(\n";
  for (const auto& item : parameters_)
    out << '(' << item.key() << "): Parameter containing: [" << item->scalar_type() << " of size " << item->sizes()
        << "]\n";
  out << ')';
}

void ParameterContainer::clone_parameters_of(const Module& original, const std::optional<Device>& device) {
  const NamedTensors originals = original.named_parameters(false);
  parameters_.clear();
  for (const auto& item : originals) register_parameter(item.key(), copy_on(*item, device), item->requires_grad());
}

void ParameterContainer::become_clone_of(const Module& original, const std::optional<Device>& device) {
  clone_parameters_of(original, device);
}

std::shared_ptr<Module> ParameterListImpl::clone(const std::optional<Device>& device) const {
  auto copy = std::make_shared<ParameterListImpl>(*this);
  copy->clone_parameters_of(*this, device);
  return copy;
}

void ParameterListImpl::pretty_print(std::ostream& out) const { print_as("ParameterList", out); }

void ParameterListImpl::append(const Tensor& parameter) {
  register_parameter(std::to_string(size()), parameter, parameter.requires_grad());
}

void ParameterListImpl::append(const NamedTensors::Item& item) { append(*item); }
Tensor& ParameterListImpl::at(size_t index) { return *parameters_[index]; }
const Tensor& ParameterListImpl::at(size_t index) const { return *parameters_[index]; }

ParameterDictImpl::ParameterDictImpl(const NamedTensors& parameters) { update(parameters); }

std::shared_ptr<Module> ParameterDictImpl::clone(const std::optional<Device>& device) const {
  auto copy = std::make_shared<ParameterDictImpl>(*this);
  copy->clone_parameters_of(*this, device);
  return copy;
}

void ParameterDictImpl::pretty_print(std::ostream& out) const { print_as("ParameterDict", out); }

Tensor& ParameterDictImpl::insert(const std::string& key, const Tensor& parameter) {
  return register_parameter(key, parameter, parameter.requires_grad());
}

Tensor ParameterDictImpl::pop(const std::string& key) {
  Tensor parameter = parameters_[key];
  parameters_.erase(key);
  return parameter;
}

void ParameterDictImpl::clear() { parameters_.clear(); }
std::vector<std::string> ParameterDictImpl::keys() const { return parameters_.keys(); }
std::vector<Tensor> ParameterDictImpl::values() const { return parameters_.values(); }
bool ParameterDictImpl::contains(const std::string& key) const { return parameters_.contains(key); }
Tensor& ParameterDictImpl::get(const std::string& key) { return parameters_[key]; }
const Tensor& ParameterDictImpl::get(const std::string& key) const { return parameters_[key]; }

FunctionalImpl::FunctionalImpl(Function function) : function_(std::move(function)) {}
void FunctionalImpl::pretty_print(std::ostream& out) const { out << "torch::nn::Functional()"; }
Tensor FunctionalImpl::forward(Tensor input) { return function_(std::move(input)); }
Tensor FunctionalImpl::operator()(Tensor input) { return forward(std::move(input)); }

}  // namespace wick::neural
