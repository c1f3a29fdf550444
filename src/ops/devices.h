// Copying between devices.
#pragma once

#include <wick/core/tensor.h>

namespace wick::ops {

// `from` broadcasts to `to`, which has elements and is on another device.
void copy_across(const Tensor& to, const Tensor& from, bool non_blocking);

}  // namespace wick::ops
