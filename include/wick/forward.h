// Declarations for headers that only name these types. `namespace at { class Tensor; }` would declare another class.
#pragma once

namespace wick {
class Device;
class Scalar;
class Tensor;
class TensorOptions;
}  // namespace wick
