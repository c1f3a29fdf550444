// Copying between devices, and the methods that concern a GPU's memory.
#include "ops/devices.h"

#include <wick/cuda.h>

#include "cuda/memory.h"
#include "cuda/transfer.h"
#include "ops/support.h"

namespace wick {
namespace {

const Memory& memory_of(const Tensor& tensor) { return tensor.unsafeGetTensorImpl()->storage()->memory(); }

// Whether one run of bytes is the same elements in both.
bool lie_alike(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype() || a.numel() != b.numel()) return false;
  if (a.is_contiguous() && b.is_contiguous()) return true;
  return a.sizes() == b.sizes() && a.strides() == b.strides() && a.is_non_overlapping_and_dense();
}

void transfer(const Tensor& to, const Tensor& from, bool non_blocking) {
  cuda::transfer(to.data_ptr(), to.device(), from.data_ptr(), from.device(), to.nbytes());
  const Stream stream = cuda::getCurrentCUDAStream((from.is_cuda() ? from : to).get_device());
  if (to.is_cuda() && from.is_cuda()) return;
  if (!non_blocking) return stream.synchronize();
  cuda::record_use(memory_of(from.is_cpu() ? from : to), stream);
}

Tensor twin_on(Device device, const Tensor& dense) {
  return ops::new_tensor(dense.sizes(), dense.strides(), dense.scalar_type(), device);
}

}  // namespace

// Only dense runs of bytes cross the bus. The GPU does the converting and broadcasting.
void ops::copy_across(const Tensor& to, const Tensor& from, bool non_blocking) {
  if (lie_alike(to, from)) return transfer(to, from, non_blocking);
  if (to.is_cuda()) {
    const Tensor dense = from.is_non_overlapping_and_dense() ? from : from.clone();
    const Tensor arrived = lie_alike(to, dense) ? to : twin_on(to.device(), dense);
    transfer(arrived, dense, true);
    if (!arrived.is_same(to)) copy_elements(to.device(), array_of(to), array_of(arrived));
    if (!non_blocking && from.is_cpu()) cuda::getCurrentCUDAStream(to.get_device()).synchronize();
    return;
  }
  const bool is_direct = to.is_non_overlapping_and_dense();
  const Tensor arrived = is_direct ? to : wick::empty_like(to), ready = twin_on(from.device(), arrived);
  copy_elements(from.device(), array_of(ready), array_of(from));
  transfer(arrived, ready, non_blocking && is_direct);
  if (!is_direct) copy_elements(kCPU, array_of(to), array_of(arrived));
}

Tensor Tensor::pin_memory(std::optional<Device> /*device*/) const {
  WICK_CHECK(is_cpu(), "pin_memory: only a tensor on the CPU can be pinned, and this one is on ", device());
  return to(TensorOptions(kStrided).pinned_memory(true));
}

void Tensor::record_stream(const Stream& stream) const {
  WICK_CHECK(is_cuda() || is_pinned(), "record_stream: needs a CUDA tensor or a pinned one");
  cuda::record_use(memory_of(*this), stream);
}

}  // namespace wick
