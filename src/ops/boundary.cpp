// Screening arguments, and delivering results into the caller's tensors.
#include "ops/boundary.h"

#include <new>

#include "cuda/memory.h"
#include "ops/mkldnn.h"
#include "ops/support.h"

namespace wick::ops {

bool screen(std::initializer_list<TensorArgument> arguments, unsigned rules) {
  bool any_mkldnn = false;
  const char* first_name = nullptr;
  Device device = kCPU;
  const auto inspect = [&](const char* name, const Tensor& tensor) {
    WICK_CHECK(tensor.defined(), "the tensor '", name, "' is undefined");
    WICK_CHECK_WITH(NotImplementedError, (rules & kCpuOnly) == 0 || tensor.is_cpu(), "has no form for ",
                    tensor.device().type(), ", where '", name, "' is; move it to the CPU");
    any_mkldnn |= tensor.is_mkldnn();
    if (tensor.is_cuda()) cuda::record_use(tensor.unsafeGetTensorImpl()->storage()->memory());
    if ((rules & kAnyDevice) != 0 || ((rules & kHostScalars) != 0 && tensor.is_cpu() && tensor.dim() == 0)) return;
    if (first_name == nullptr) std::tie(first_name, device) = std::pair(name, tensor.device());
    WICK_CHECK(tensor.device() == device, "all tensors must be on one device, but '", first_name, "' is on ", device,
               " and '", name, "' is on ", tensor.device());
  };
  for (const TensorArgument& argument : arguments) {
    for (const Tensor& tensor : argument.required) inspect(argument.name, tensor);
    for (const OptionalTensor tensor : argument.optional) {
      if (tensor) inspect(argument.name, *tensor);
    }
  }
  return any_mkldnn;
}

Tensor strided(const Tensor& tensor) { return tensor.to_dense(); }
Tensor strided(OptionalTensor tensor) { return tensor ? tensor->to_dense() : Tensor(); }

std::vector<Tensor> strided(TensorList tensors) {
  std::vector<Tensor> result;
  for (const Tensor& tensor : tensors) result.push_back(strided(tensor));
  return result;
}

std::vector<std::optional<Tensor>> strided(OptionalTensorList tensors) {
  std::vector<std::optional<Tensor>> result;
  for (const OptionalTensor tensor : tensors) result.push_back(tensor ? std::optional(strided(tensor)) : std::nullopt);
  return result;
}

Tensor strided_read_only(const Tensor& tensor) {
  Tensor copy = strided(tensor);
  if (tensor.is_mkldnn()) copy.unsafeGetTensorImpl()->storage()->make_read_only();
  return copy;
}

void write_back(const Tensor& target, const Tensor& written) {
  if (!target.is_mkldnn()) return;
  if (target.sizes() != written.sizes()) return rebind(target, written);
  if (is_recorded(traits_of(written))) take_history(target, written);
  assign_mkldnn(target, written);
  mark_written(target);
}

void rebind(const Tensor& target, const Tensor& changed) {
  if (target.is_mkldnn()) become(target, changed.to_mkldnn());
}

void check_no_self_overlap(const Tensor& target) {
  WICK_CHECK(target.is_contiguous() || !overlaps_itself(array_of(target)),
             "cannot write to a tensor in which elements share memory (sizes ", target.sizes(), ", strides ",
             target.strides(), "); clone it first");
}

void check_castable(ScalarType result, const Tensor& target) {
  WICK_CHECK_WITH(TypeError, canCast(result, target.scalar_type()), "a result of dtype ", result,
                  " cannot be written to a tensor of dtype ", target.scalar_type());
}

void check_deliverable(const Tensor& out, const Tensor& result) {
  check_castable(result.scalar_type(), out);
  if (out.sizes() == result.sizes()) return check_no_self_overlap(out);
  // The storage grows now, through another tensor, so that no output is written unless all have their memory.
  resize_to(detached(out), result.sizes(), contiguous_strides(result.sizes()));
}

void deliver_checked(const Tensor& out, const Tensor& result) {
  if (out.sizes() != result.sizes()) resize_to(out, result.sizes(), strides_like(result, MemoryFormat::Preserve));
  out.copy_(result);
}

void overwrite(const Tensor& self, const Tensor& result) {
  WICK_CHECK(self.sizes() == result.sizes(), "a result of sizes ", result.sizes(),
             " cannot be written in place to a tensor of sizes ", self.sizes());
  check_castable(result.scalar_type(), self);
  self.copy_(result);
}

void rethrow_as(const char* op) {
  try {
    throw;
  } catch (Error& error) {
    error.set_op(op);
    throw;
  } catch (const std::bad_alloc&) {
    OutOfMemoryError error("out of host memory");
    error.set_op(op);
    throw error;
  }
}

}  // namespace wick::ops
