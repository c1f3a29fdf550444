// A wrapped number is known by how its memory is released, so ordinary tensors carry no flag for it.
#include "ops/wrapped_number.h"

#include <wick/ops/registry.h>

#include "core/blocks.h"

namespace wick {
namespace {

using Element = std::complex<double>;  // The widest that a Scalar can be.

void release_number(void* element) { delete static_cast<Element*>(element); }

}  // namespace

Tensor wrapped_scalar_tensor(const Scalar& number) {
  auto* element = new Element;
  number.store(element, number.type());
  Storage storage({element, release_number, element}, 1, number.type(), kCPU, Ownership::read_only);
  return tensor_over(std::move(storage), number.type(), {}, {});
}

bool ops::is_wrapped_number(const Tensor& tensor) {
  return tensor.dim() == 0 && tensor.unsafeGetTensorImpl()->storage()->memory().release == release_number;
}

}  // namespace wick
