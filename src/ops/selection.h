// The elements of a tensor that indices pick. Every indexing op describes one, then reads or writes it.
#pragma once

#include "iter/index_plan.h"
#include "ops/support.h"

namespace wick::ops {

// A tensor to write to. A new one is dropped on failure, so its indices need no pass of their own before the write.
struct Target {
  const Tensor& tensor;
  bool is_new = false;
};

// The index as int64 on the tensor's device. It may come from there or from the CPU.
Tensor index_for(const Tensor& self, const Tensor& index);

// Adds index * dim.stride to the int64 offsets, which folds one more index into them.
void add_offsets(const Tensor& offsets, const Tensor& index, const IndexedDim& dim);

class Selection {
 public:
  // `index` comes from index_for. Dimensions are then added, outermost first.
  Selection(Tensor index, const IndexedDim& dim) : index_(std::move(index)), dim_(dim) {}

  // A step along it moves this many elements through the indexed tensor and through the index.
  void add_dim(int64_t size, int64_t stride, int64_t index_stride) {
    sizes_.push_back(size);
    strides_.push_back(stride);
    index_strides_.push_back(index_stride);
  }
  void add_dim_of(const Tensor& self, int64_t dim) { add_dim(self.sizes()[dim], self.strides()[dim], 0); }
  void add_dims_of_index() {
    for (int64_t d = 0; d < index_.dim(); ++d) add_dim(index_.sizes()[d], 0, index_.strides()[d]);
  }

  IntArrayRef sizes() const { return sizes_; }

  Tensor read(const Tensor& self) const;
  // The values broadcast to sizes(), and may overlap the target. The action is one that scatters.
  void write(Target target, const Tensor& values, IndexAction action);

 private:
  void check_indices(Device device) const;
  void run(IndexAction action, const Tensor& plain, const Tensor& indexed) const;
  bool picks_long_rows(const Tensor& self, const Tensor& values) const;
  void combine_in_float(const Tensor& self, const Tensor& values, IndexAction action) const;

  Tensor index_;
  Tensor verdict_;  // On CUDA, whether the check before a write found a bad index.
  IndexedDim dim_;
  DimVector sizes_, strides_, index_strides_;
};

// What index_add and scatter_add do, with any action that scatters.
void write_slices(Target target, int64_t dim, const Tensor& index, const Tensor& source, IndexAction action,
                  const Scalar& alpha);
void write_elements(Target target, int64_t dim, const Tensor& index, const Tensor& src, IndexAction action);

// Refuses values that are not of the tensor's dtype and device. A CPU tensor of no dimensions goes with any device.
void check_values(const Tensor& self, const Tensor& values);

}  // namespace wick::ops
