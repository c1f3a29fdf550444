// The table of users' own ops.
#include <wick/ops/library.h>

#include <map>

#include "base/fork.h"
#include "ops/boundary.h"

namespace wick {
namespace {

struct UserOp {
  bool defined = false;  // Its kernels may be registered first, from another file.
  std::map<DispatchKey, std::shared_ptr<const BoxedKernel>> kernels;
};

auto& user_ops() {
  return per_process([] { return std::pair<TableMutex, std::map<std::string, UserOp>>(); });
}

template <class Action>
auto with_op(const std::string& name, Action action) {
  auto& [mutex, ops] = user_ops();
  const std::lock_guard lock(mutex);
  return action(ops[name]);
}

std::string qualified(std::string_view name_space, std::string_view schema) {
  const std::string_view name = schema.substr(0, schema.find_first_of(" ("));
  return name.find("::") != std::string_view::npos ? std::string(name) : str(name_space, "::", name);
}

void append_tensors(std::vector<Tensor>& tensors, const IValue& value) {
  if (value.isTensor()) tensors.push_back(value.toTensor());
  if (!value.isTensorList()) return;
  for (const Tensor& tensor : value.toTensorVector()) tensors.push_back(tensor);
}

}  // namespace

Library& Library::def(std::string_view schema) {
  const std::string name = qualified(name_space_, schema);
  WICK_CHECK(!with_op(name, [](UserOp& op) { return std::exchange(op.defined, true); }), "def: ", name,
             " is already defined");
  return *this;
}

Library& Library::impl(std::string_view name, DispatchKey key, BoxedKernel kernel) {
  with_op(qualified(name_space_, name),
          [&](UserOp& op) { op.kernels[key] = std::make_shared<BoxedKernel>(std::move(kernel)); });
  return *this;
}

OperatorHandle Dispatcher::findSchemaOrThrow(std::string_view name, std::string_view overload) {
  const std::string full = overload.empty() ? std::string(name) : str(name, '.', overload);
  const bool exists = name.starts_with("aten::") ? find_op(full) != nullptr
                                                 : with_op(full, [](const UserOp& op) { return op.defined; });
  WICK_CHECK(exists, "findSchemaOrThrow: there is no op ", full);
  return OperatorHandle(full);
}

std::vector<IValue> OperatorHandle::call(ArrayRef<IValue> arguments) const try {
  if (const Op* op = name_.starts_with("aten::") ? find_op(name_) : nullptr) return op->call(arguments);
  std::vector<Tensor> inputs;
  for (const IValue& argument : arguments) append_tensors(inputs, argument);
  const unsigned traits = ops::traits_of(TensorList(inputs));
  const bool on_gpu = (traits & TensorImpl::kOnDevice) != 0, recorded = ops::is_recorded(traits);
  const auto first_of = [&](DispatchKey own, DispatchKey general) {
    return with_op(name_, [&](UserOp& op) { return op.kernels[op.kernels[own] != nullptr ? own : general]; });
  };
  const auto with_gradient =
      recorded ? first_of(on_gpu ? DispatchKey::AutogradCUDA : DispatchKey::AutogradCPU, DispatchKey::Autograd)
               : nullptr;
  if (with_gradient != nullptr) return with_gradient->call(arguments);
  const auto kernel = first_of(on_gpu ? DispatchKey::CUDA : DispatchKey::CPU, DispatchKey::CatchAll);
  WICK_CHECK_WITH(NotImplementedError, kernel != nullptr, "has no kernel for ", on_gpu ? kCUDA : kCPU);
  if (!recorded) return kernel->call(arguments);
  const std::initializer_list<ops::Tensors> all_inputs = {inputs};
  ops::Composition composition("a user's op", all_inputs);
  composition.replaced();
  std::vector<IValue> results = kernel->call(arguments);
  std::vector<Tensor> outputs;
  for (const IValue& result : results) append_tensors(outputs, result);
  composition.finish(outputs);
  return results;
} catch (...) {
  ops::rethrow_as(name_.c_str());
}

}  // namespace wick
