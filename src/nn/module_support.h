// What modules and their containers share.
#pragma once

#include <wick/nn/module.h>

namespace wick::neural {

using NamedTensors = OrderedDict<std::string, Tensor>;
using NamedModules = OrderedDict<std::string, std::shared_ptr<Module>>;

// The library's own classes go by the names that LibTorch programs look for.
std::string class_name(const std::type_info& type);

// A leaf with its own memory, on the same device unless one is given.
Tensor copy_on(const Tensor& tensor, const std::optional<Device>& device);

}  // namespace wick::neural
