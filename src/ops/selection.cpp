// Reading and writing the elements that indices pick.
#include "ops/selection.h"

#include "cpu/index.h"
#include "cuda/index.h"
#include "ops/boundary.h"

namespace wick::ops {
namespace {

void run_plan(Device device, IndexPlan plan, const Tensor& verdict = {}) {
  if (verdict.defined()) plan.verdict = array_of(verdict).as<int>();
  if (plan.loop.numel > 0) WICK_RUN(device, run_indexed, plan);
}

}  // namespace

Tensor index_for(const Tensor& self, const Tensor& index) {
  WICK_CHECK_INDEX(
      index.scalar_type() == kLong || index.scalar_type() == kInt || (index.numel() == 0 && !index.requires_grad()),
      "indices must be Long or Int, got ", index.scalar_type());
  if (index.device() == self.device()) return index.scalar_type() == kLong ? index : index.to(kLong);
  WICK_CHECK(index.is_cpu(), "indices on ", index.device(), " cannot index a tensor on ", self.device());
  return index.to(self.device(), kLong);
}

void check_values(const Tensor& self, const Tensor& values) {
  WICK_CHECK_WITH(TypeError, values.dtype() == self.dtype(), "cannot write values of dtype ", values.scalar_type(),
                  " to a tensor of dtype ", self.scalar_type());
  WICK_CHECK(values.device() == self.device() || (values.is_cpu() && values.dim() == 0), "cannot write values on ",
             values.device(), " to a tensor on ", self.device());
}

void add_offsets(const Tensor& offsets, const Tensor& index, const IndexedDim& dim) {
  const Array sums = array_of(offsets);
  run_plan(offsets.device(), {IndexAction::locate, sums, sums, array_of(index.expand(offsets.sizes())), dim});
}

void Selection::check_indices(Device device) const {
  const Array index = array_of(index_);
  run_plan(device, {IndexAction::check, index, index, index, dim_}, verdict_);
}

void Selection::run(IndexAction action, const Tensor& plain, const Tensor& indexed) const {
  if (indexed.numel() == 0) return check_indices(indexed.device());
  const Array picked{array_of(indexed).data, indexed.scalar_type(), sizes_, strides_};
  run_plan(indexed.device(),
           {action, array_of(plain), picked, {array_of(index_).data, kLong, sizes_, index_strides_}, dim_}, verdict_);
}

Tensor Selection::read(const Tensor& self) const {
  Tensor result = new_tensor(sizes_, self.scalar_type(), self.device());
  run(IndexAction::read, result, self);
  return result;
}

bool Selection::picks_long_rows(const Tensor& self, const Tensor& values) const {
  constexpr int64_t kLongRow = 64;
  return self.is_cpu() && index_.dim() == 1 && index_.numel() > 0 && values.numel() >= kLongRow * index_.numel() &&
         self.is_contiguous() && values.is_contiguous() && values.sizes() == sizes_ && values.dim() == self.dim() &&
         index_strides_[0] != 0 && sizes().slice(1) == self.sizes().slice(1) && dim_.size == self.size(0) &&
         dim_.stride == self.stride(0) && IntArrayRef(strides_).slice(1) == self.strides().slice(1);
}

// 16-bit floats are combined in float, and rounded once.
void Selection::combine_in_float(const Tensor& self, const Tensor& values, IndexAction action) const {
  if (picks_long_rows(self, values)) {
    check_indices(kCPU);
    const auto [rows, order] = (dim_.wraps ? index_.remainder(dim_.size) : index_).sort();
    return cpu::combine_rows(action, array_of(self), array_of(values),
                             {rows.const_data_ptr<int64_t>(), static_cast<size_t>(rows.numel())},
                             order.const_data_ptr<int64_t>());
  }
  // Otherwise that takes a float twin of the tensor. If the values are few, only their elements of it are touched.
  const Tensor twin = new_tensor(self.sizes(), self.strides(), kFloat, self.device());
  const bool few = multiply_integers(sizes_) < self.numel() / 8;
  few ? run(IndexAction::assign, read(self).to(kFloat), twin) : void(twin.copy_(self));
  run(action, values.to(kFloat), twin);
  few ? run(IndexAction::assign, read(twin).to(self.scalar_type()), self) : void(self.copy_(twin));
}

void Selection::write(Target target, const Tensor& values, IndexAction action) {
  const Tensor& self = target.tensor;
  WICK_CHECK(broadcasts_to(values.sizes(), sizes_), "values of sizes ", values.sizes(),
             " do not broadcast to the indexed elements, of sizes ", sizes_);
  checked_numel(sizes_);
  Tensor source = values.device() == self.device() ? values : values.to(self.device());
  if (!target.is_new) {
    check_no_self_overlap(self);
    if (!self.is_cpu() && index_.numel() > 1) verdict_ = self.new_zeros(1, kInt);
    if (self.is_cpu() || verdict_.defined()) check_indices(self.device());
    source = apart_from(self, source);
    if (may_overlap(array_of(self), array_of(index_))) {
      const int64_t extent = checked_extent(index_.sizes(), index_.strides());
      index_ = index_.as_strided(extent, 1).clone().as_strided(index_.sizes(), index_.strides());
    }
  }
  if (action != IndexAction::assign && isReducedFloatingType(self.scalar_type()))
    return combine_in_float(self, source, action);
  run(action, source, self);
}

}  // namespace wick::ops
