// cuDNN's backend API, for the few operations that attention is made of.
#include "cuda/cudnn_graph.h"

#include <algorithm>
#include <optional>

#include "cuda/memory.h"

#if WICK_WITH_CUDNN

namespace wick::cuda {

BackendDescriptor::BackendDescriptor(cudnnBackendDescriptorType_t type)
    : handle_(nullptr, [](void* handle) { WICK_TRY_CUDNN(cudnnBackendDestroyDescriptor, handle); }) {
  cudnnBackendDescriptor_t created = nullptr;
  WICK_CUDNN(cudnnBackendCreateDescriptor, type, &created);
  handle_.reset(created);
}

void BackendDescriptor::set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, size_t count,
                            const void* values) const {
  WICK_CUDNN(cudnnBackendSetAttribute, get(), name, type, static_cast<int64_t>(count), values);
}

bool BackendDescriptor::finalize() const { return WICK_TRY_CUDNN(cudnnBackendFinalize, get()) == CUDNN_STATUS_SUCCESS; }

cudnnBackendDescriptor_t CudnnGraph::keep(BackendDescriptor descriptor) {
  is_supported_ &= descriptor.finalize();
  return descriptors_.emplace_back(std::move(descriptor)).get();
}

CudnnGraph::Value CudnnGraph::tensor(cudnnDataType_t type, Dims sizes, Dims strides, bool is_virtual, bool is_on_host) {
  const auto id = static_cast<int64_t>(descriptors_.size()) + 1;
  BackendDescriptor tensor(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
  tensor.set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, type);
  tensor.set(CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, sizes.size(), sizes.data());
  tensor.set(CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, strides.size(), strides.data());
  tensor.set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, id);
  tensor.set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, int64_t{16});
  tensor.set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, is_virtual);
  tensor.set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, is_on_host);
  if (!is_virtual) argument_ids_.push_back(id);
  return {keep(std::move(tensor)), sizes};
}

CudnnGraph::Value CudnnGraph::argument(cudnnDataType_t type, Dims sizes, Dims strides) {
  return tensor(type, sizes, strides, false, false);
}

CudnnGraph::Value CudnnGraph::scalar_argument() {
  return tensor(CUDNN_DATA_FLOAT, {1, 1, 1, 1}, {1, 1, 1, 1}, false, true);
}

CudnnGraph::Value CudnnGraph::intermediate(Dims sizes, cudnnDataType_t type) {
  return tensor(type, sizes, {sizes[1] * sizes[2] * sizes[3], sizes[2] * sizes[3], sizes[3], 1}, true, false);
}

CudnnGraph::Value CudnnGraph::matmul(Value a, Value b, Value result) {
  BackendDescriptor settings(CUDNN_BACKEND_MATMUL_DESCRIPTOR), operation(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR);
  settings.set(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT);
  operation.link(CUDNN_ATTR_OPERATION_MATMUL_DESC, keep(std::move(settings)));
  operation.link(CUDNN_ATTR_OPERATION_MATMUL_ADESC, a.descriptor);
  operation.link(CUDNN_ATTR_OPERATION_MATMUL_BDESC, b.descriptor);
  operation.link(CUDNN_ATTR_OPERATION_MATMUL_CDESC, result.descriptor);
  operations_.push_back(keep(std::move(operation)));
  return result;
}

CudnnGraph::Value CudnnGraph::reduce(cudnnReduceTensorOp_t how, Value x) {
  const Value result = intermediate({x.sizes[0], x.sizes[1], x.sizes[2], 1});
  BackendDescriptor settings(CUDNN_BACKEND_REDUCTION_DESCRIPTOR),
      operation(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR);
  settings.set(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT);
  settings.set(CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, how);
  operation.link(CUDNN_ATTR_OPERATION_REDUCTION_DESC, keep(std::move(settings)));
  operation.link(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, x.descriptor);
  operation.link(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, result.descriptor);
  operations_.push_back(keep(std::move(operation)));
  return result;
}

CudnnGraph::Value CudnnGraph::pointwise(cudnnPointwiseMode_t mode, ArrayRef<Value> inputs, cudnnDataType_t type,
                                        int64_t axis) {
  constexpr cudnnBackendAttributeName_t kInputs[] = {
      CUDNN_ATTR_OPERATION_POINTWISE_XDESC, CUDNN_ATTR_OPERATION_POINTWISE_BDESC, CUDNN_ATTR_OPERATION_POINTWISE_TDESC};
  const Value result = intermediate(inputs[0].sizes, type);
  const bool is_16_bit = type == CUDNN_DATA_HALF || type == CUDNN_DATA_BFLOAT16;
  BackendDescriptor settings(CUDNN_BACKEND_POINTWISE_DESCRIPTOR),
      operation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
  settings.set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode);
  settings.set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, is_16_bit ? CUDNN_DATA_FLOAT : type);
  if (axis >= 0) settings.set(CUDNN_ATTR_POINTWISE_AXIS, CUDNN_TYPE_INT64, axis);
  operation.link(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, keep(std::move(settings)));
  for (size_t i = 0; i < inputs.size(); ++i) operation.link(kInputs[i], inputs[i].descriptor);
  operation.link(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result.descriptor);
  operations_.push_back(keep(std::move(operation)));
  return result;
}

std::shared_ptr<const FusedKernel> CudnnGraph::compile(Device device) && {
  if (!is_supported_) return nullptr;
  const CudnnHandle lent(device);
  cudnnHandle_t handle = lent;
  BackendDescriptor whole(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR), heuristics(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  whole.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, operations_.size(), operations_.data());
  whole.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle);
  cudnnBackendDescriptor_t graph = keep(std::move(whole));
  if (!is_supported_) return nullptr;
  heuristics.link(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph);
  heuristics.set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, CUDNN_HEUR_MODE_A);
  cudnnBackendDescriptor_t ranking = keep(std::move(heuristics));
  if (!is_supported_) return nullptr;

  int64_t count = 0;
  WICK_CUDNN(cudnnBackendGetAttribute, ranking, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, &count,
             nullptr);
  if (count == 0) return nullptr;
  std::vector<cudnnBackendDescriptor_t> engines(static_cast<size_t>(count));
  for (auto& engine : engines) engine = descriptors_.emplace_back(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).get();
  WICK_CUDNN(cudnnBackendGetAttribute, ranking, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, count,
             &count, engines.data());
  engines.resize(std::min(engines.size(), static_cast<size_t>(count)));
  for (cudnnBackendDescriptor_t engine : engines) {
    BackendDescriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle);
    plan.link(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, engine);
    if (plan.finalize()) return std::make_shared<FusedKernel>(std::move(*this), std::move(plan));
  }
  return nullptr;
}

FusedKernel::FusedKernel(CudnnGraph graph, BackendDescriptor plan) : graph_(std::move(graph)), plan_(std::move(plan)) {
  int64_t count = 0;
  WICK_CUDNN(cudnnBackendGetAttribute, plan_.get(), CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1,
             &count, &workspace_bytes_);
}

void FusedKernel::run(Device device, ArrayRef<const void*> arguments) const {
  const CudnnHandle handle(device);
  std::optional<DeviceScratch<std::byte>> workspace;
  if (workspace_bytes_ > 0) workspace.emplace(device, workspace_bytes_);
  const BackendDescriptor pack(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
  pack.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, graph_.argument_ids_.size(),
           graph_.argument_ids_.data());
  pack.set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, arguments.size(), arguments.data());
  pack.set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace ? workspace->data() : nullptr);
  WICK_CUDNN(cudnnBackendFinalize, pack.get());
  WICK_CUDNN(cudnnBackendExecute, handle, plan_.get(), pack.get());
}

}  // namespace wick::cuda

#endif
