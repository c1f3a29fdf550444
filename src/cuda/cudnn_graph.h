// Describing a graph of operations to cuDNN, and running the fused kernel that it makes of them.
#pragma once

#include <wick/base/array_ref.h>

#include <array>
#include <memory>
#include <vector>

#include "cuda/cudnn.h"

#if WICK_WITH_CUDNN

namespace wick::cuda {

// Owns one of cuDNN's backend descriptors.
class BackendDescriptor {
 public:
  explicit BackendDescriptor(cudnnBackendDescriptorType_t type);

  cudnnBackendDescriptor_t get() const { return handle_.get(); }
  void set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, size_t count, const void* values) const;
  template <class T>
  void set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, const T& value) const {
    set(name, type, 1, &value);
  }
  void link(cudnnBackendAttributeName_t name, cudnnBackendDescriptor_t other) const {
    set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, other);
  }
  // False if cuDNN does not support what is described.
  bool finalize() const;

 private:
  std::unique_ptr<void, void (*)(void*)> handle_;
};

class FusedKernel;

class CudnnGraph {
 public:
  using Dims = std::array<int64_t, 4>;
  struct Value {
    cudnnBackendDescriptor_t descriptor;
    Dims sizes;
  };

  // What the kernel reads or writes: a tensor aligned to 16 bytes, or a float in host memory.
  Value argument(cudnnDataType_t type, Dims sizes, Dims strides);
  Value scalar_argument();
  // What exists only within the kernel.
  Value intermediate(Dims sizes, cudnnDataType_t type = CUDNN_DATA_FLOAT);

  Value matmul(Value a, Value b, Value result);
  // Over the last dimension.
  Value reduce(cudnnReduceTensorOp_t how, Value x);
  // The result has the sizes of the first input. Only CUDNN_POINTWISE_GEN_INDEX takes an axis.
  Value pointwise(cudnnPointwiseMode_t mode, ArrayRef<Value> inputs, cudnnDataType_t type = CUDNN_DATA_FLOAT,
                  int64_t axis = -1);

  // Null if cuDNN has no kernel for the graph on this device.
  std::shared_ptr<const FusedKernel> compile(Device device) &&;

 private:
  friend class FusedKernel;
  Value tensor(cudnnDataType_t type, Dims sizes, Dims strides, bool is_virtual, bool is_on_host);
  cudnnBackendDescriptor_t keep(BackendDescriptor descriptor);

  std::vector<BackendDescriptor> descriptors_;
  std::vector<cudnnBackendDescriptor_t> operations_;
  std::vector<int64_t> argument_ids_;
  bool is_supported_ = true;
};

class FusedKernel {
 public:
  FusedKernel(CudnnGraph graph, BackendDescriptor plan);

  // The arguments come in the order in which the graph was given them.
  void run(Device device, ArrayRef<const void*> arguments) const;

 private:
  CudnnGraph graph_;
  BackendDescriptor plan_;
  int64_t workspace_bytes_ = 0;
};

}  // namespace wick::cuda

#endif
