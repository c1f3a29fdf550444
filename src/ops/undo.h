// For an out= form whose op updates an argument before the outputs can be checked.
#pragma once

#include <wick/ops/functions.h>

namespace wick::ops {

// Calls `deliver`. If that throws, each of these tensors that has been written gets its values back.
template <class Deliver>
void undoing_on_failure(std::initializer_list<OptionalTensor> tensors, const Deliver& deliver) {
  struct Before {
    Tensor tensor, values;
    int64_t version;
  };
  std::vector<Before> saved;
  for (const OptionalTensor tensor : tensors) {
    if (tensor) saved.push_back({tensor->detach(), tensor->detach().clone(), tensor->_version()});
  }
  try {
    deliver();
  } catch (...) {
    for (const auto& [tensor, values, version] : saved) {
      if (tensor._version() != version) tensor.copy_(values);
    }
    throw;
  }
}

}  // namespace wick::ops
