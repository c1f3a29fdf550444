// Tensors from the program's own data.
#include <wick/ops/creation.h>

#include "cpu/copy.h"
#include "ops/boundary.h"
#include "ops/support.h"

namespace wick {
namespace {

struct Loan {
  void* data;
  Deleter deleter;
};

void end_loan(void* context) {
  const std::unique_ptr<Loan> loan(static_cast<Loan*>(context));
  if (loan->deleter) loan->deleter(loan->data);
}

Tensor borrow(void* data, IntArrayRef sizes, OptionalIntArrayRef given_strides, Deleter deleter,
              const TensorOptions& options) try {
  ops::check_options(options.requires_grad(std::nullopt));
  WICK_CHECK(options.layout() == kStrided, "memory can only be borrowed in the strided layout");
  const DimVector strides = given_strides
                                ? DimVector(*given_strides)
                                : strides_for(sizes, options.memory_format_opt().value_or(MemoryFormat::Contiguous));
  const int64_t extent = checked_extent(sizes, strides);
  WICK_CHECK(data != nullptr || extent == 0, "the pointer is null");
  // An empty storage settles the device's index, and refuses a device that is not there.
  const Device device = options.device().is_cpu() ? kCPU : ops::new_storage(0, kByte, options.device()).device();
  Loan* loan = deleter ? new Loan{data, nullptr} : nullptr;
  // A view of a tensor without elements may still have an offset, which cannot be added to a null pointer.
  alignas(64) static std::byte nowhere[1];
  Storage storage({data != nullptr ? data : nowhere, loan != nullptr ? end_loan : nullptr, loan}, extent,
                  options.dtype(), device, Ownership::borrowed);
  Tensor result = tensor_over(std::move(storage), options.dtype(), sizes, strides);
  if (options.requires_grad()) result.requires_grad_();
  if (loan != nullptr) loan->deleter = std::move(deleter);
  return result;
} catch (...) {
  ops::rethrow_as("from_blob");
}

}  // namespace

Tensor from_blob(void* data, IntArrayRef sizes, const TensorOptions& options) {
  return borrow(data, sizes, std::nullopt, nullptr, options);
}
Tensor from_blob(void* data, IntArrayRef sizes, Deleter deleter, const TensorOptions& options) {
  return borrow(data, sizes, std::nullopt, std::move(deleter), options);
}
Tensor from_blob(void* data, IntArrayRef sizes, IntArrayRef strides, const TensorOptions& options) {
  return borrow(data, sizes, strides, nullptr, options);
}
Tensor from_blob(void* data, IntArrayRef sizes, IntArrayRef strides, Deleter deleter, const TensorOptions& options) {
  return borrow(data, sizes, strides, std::move(deleter), options);
}

ScalarType TensorData::common_dtype() const {
  if (form_ != Form::list)
    return dtype_ == kInt ? kLong : dtype_ == kFloat || dtype_ == kDouble ? get_default_dtype() : dtype_;
  ScalarType common = length_ == 0 ? get_default_dtype() : kBool;
  for (int64_t i = 0; i < length_; ++i) common = promoteTypes(common, items_[i].common_dtype());
  return common;
}

void TensorData::write(std::byte*& to, ScalarType dtype, IntArrayRef sizes) const {
  const bool fits = form_ == Form::number
                        ? sizes.empty()
                        : !sizes.empty() && sizes[0] == length_ && (form_ == Form::list || sizes.size() == 1);
  WICK_CHECK(fits, "the lists are ragged: expected an item of sizes ", sizes);
  if (form_ == Form::list) {
    for (int64_t i = 0; i < length_; ++i) items_[i].write(to, dtype, sizes.slice(1));
  } else if (form_ == Form::array) {
    cpu::copy_contiguous(to, dtype, array_, dtype_, length_);
    to += length_ * elementSize(dtype);
  } else {
    (isIntegralType(dtype, false) ? ops::checked_fill_value(number_, dtype) : number_).store(to, dtype);
    to += elementSize(dtype);
  }
}

Tensor TensorData::to_tensor(const TensorOptions& options) const try {
  if (options.requires_grad()) return to_tensor(options.requires_grad(std::nullopt)).requires_grad_();
  ops::check_options(options);
  DimVector sizes;
  for (const TensorData* level = this; level != nullptr && level->form_ != Form::number;
       level = level->length_ > 0 ? level->items_ : nullptr) {
    sizes.push_back(level->length_);
  }
  const Tensor result = new_host_tensor(sizes, options.dtype_opt().value_or(common_dtype()));
  std::byte* to = ops::array_of(result).data;
  write(to, result.scalar_type(), sizes);
  return result.to(options);
} catch (...) {
  ops::rethrow_as("tensor");
}

}  // namespace wick
