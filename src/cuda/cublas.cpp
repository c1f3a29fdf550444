// cuBLASLt's descriptors and heuristics, and a cache that spares a repeated product both.
#include "cuda/cublas.h"

#include <cublasLt.h>
#include <wick/context.h>

#include <optional>

#include "base/recent_cache.h"
#include "cuda/driver.h"
#include "cuda/memory.h"

namespace wick::cuda {
namespace {

constexpr uint64_t kMaxWorkspaceBytes = 32 << 20;  // What NVIDIA advises for Hopper and later.
constexpr size_t kCachedPlans = 1024;

const Library& cublas() {
  static const Library& library = *new Library("cuBLASLt", str("libcublasLt.so.", CUBLAS_VER_MAJOR));
  return library;
}

void check(cublasStatus_t status, const char* function) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  WICK_CHECK_WITH(OutOfMemoryError, status != CUBLAS_STATUS_ALLOC_FAILED, function, " ran out of memory");
  WICK_THROW(Error, function, " failed: ", WICK_IMPORTED(cublas, cublasLtGetStatusString)(status));
}

#define WICK_CUBLAS(function, ...) check(WICK_IMPORTED(cublas, function)(__VA_ARGS__), #function)

// Threads and streams may share one. It is never destroyed.
cublasLtHandle_t handle_for(Device device) {
  static constinit std::mutex mutex;
  static constinit cublasLtHandle_t handles[kMaxDevices] = {};
  const std::lock_guard lock(mutex);
  cublasLtHandle_t& handle = handles[device.index()];
  if (handle == nullptr) WICK_CUBLAS(cublasLtCreate, &handle);
  return handle;
}

cudaDataType data_type(ScalarType dtype) {
  switch (dtype) {
    case kHalf: return CUDA_R_16F;
    case kBFloat16: return CUDA_R_16BF;
    case kFloat: return CUDA_R_32F;
    case kDouble: return CUDA_R_64F;
    case kComplexFloat: return CUDA_C_32F;
    default: return CUDA_C_64F;
  }
}

cublasComputeType_t compute_type(ScalarType dtype) {
  if (toRealValueType(dtype) == kDouble) return CUBLAS_COMPUTE_64F;
  return toRealValueType(dtype) == kFloat && globalContext().allowTF32CuBLAS() ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                                               : CUBLAS_COMPUTE_32F;
}

// In bytes. Steps between 16 and 256 open no other kernel, and would only make more plans.
uint32_t alignment_of(const void* first, const void* second = nullptr) {
  const uintptr_t bits = reinterpret_cast<uintptr_t>(first) | reinterpret_cast<uintptr_t>(second);
  return bits % 256 == 0 ? 256 : static_cast<uint32_t>((bits | 16) & (0 - (bits | 16)));
}

// All that the choice of a kernel depends on.
struct Problem {
  int64_t rows, columns, depth, batches;
  BlasLayout a, b;
  ScalarType dtype;
  cublasComputeType_t compute;
  BlasAddend addend_is;
  DeviceIndex device;
  uint32_t a_alignment, b_alignment, result_alignment;

  auto operator<=>(const Problem&) const = default;
};

// Descriptors here live in the caller's memory, and need no destroying.
void describe(cublasLtMatmulDescOpaque_t& operation, const Problem& problem, const void* addend) {
  WICK_CUBLAS(cublasLtMatmulDescInit_internal, &operation, sizeof operation, problem.compute,
              data_type(toOpMathType(problem.dtype)));
  const auto set = [&](cublasLtMatmulDescAttributes_t attribute, auto value) {
    WICK_CUBLAS(cublasLtMatmulDescSetAttribute, &operation, attribute, &value, sizeof value);
  };
  if (problem.a.transposed) set(CUBLASLT_MATMUL_DESC_TRANSA, int32_t{CUBLAS_OP_T});
  if (problem.b.transposed) set(CUBLASLT_MATMUL_DESC_TRANSB, int32_t{CUBLAS_OP_T});
  if (problem.addend_is != BlasAddend::bias) return;
  set(CUBLASLT_MATMUL_DESC_EPILOGUE, uint32_t{CUBLASLT_EPILOGUE_BIAS});
  set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, addend);
}

void describe(cublasLtMatrixLayoutOpaque_t& matrix, const Problem& problem, const BlasLayout& layout, int64_t rows,
              int64_t columns) {
  if (layout.transposed) std::swap(rows, columns);
  WICK_CUBLAS(cublasLtMatrixLayoutInit_internal, &matrix, sizeof matrix, data_type(problem.dtype), rows, columns,
              layout.column_stride);
  if (problem.batches == 1) return;
  const auto set = [&](cublasLtMatrixLayoutAttribute_t attribute, auto value) {
    WICK_CUBLAS(cublasLtMatrixLayoutSetAttribute, &matrix, attribute, &value, sizeof value);
  };
  set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<int32_t>(problem.batches));
  set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, layout.batch_stride);
}

struct Plan {
  cublasLtHandle_t handle;
  mutable cublasLtMatrixLayoutOpaque_t a, b, result;  // cuBLASLt only reads them, but does not say so.
  cublasLtMatmulHeuristicResult_t choice;
};

// Null if there is no kernel.
std::shared_ptr<const Plan> make_plan(Device device, const Problem& problem, cublasLtMatmulDesc_t operation) {
  const auto plan = std::make_shared<Plan>();
  plan->handle = handle_for(device);
  describe(plan->a, problem, problem.a, problem.rows, problem.depth);
  describe(plan->b, problem, problem.b, problem.depth, problem.columns);
  describe(plan->result, problem, {false, problem.rows, problem.rows * problem.columns}, problem.rows, problem.columns);

  cublasLtMatmulPreferenceOpaque_t preference;
  WICK_CUBLAS(cublasLtMatmulPreferenceInit_internal, &preference, sizeof preference);
  const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
    WICK_CUBLAS(cublasLtMatmulPreferenceSetAttribute, &preference, attribute, &value, sizeof value);
  };
  prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kMaxWorkspaceBytes);
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, problem.a_alignment);
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, problem.b_alignment);
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, problem.result_alignment);
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, problem.result_alignment);
  // The other schemes would round partial sums to 16 bits.
  if (isReducedFloatingType(problem.dtype))
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});

  int found = 0;
  const cublasStatus_t status = WICK_IMPORTED(cublas, cublasLtMatmulAlgoGetHeuristic)(
      plan->handle, operation, &plan->a, &plan->b, &plan->result, &plan->result, &preference, 1, &plan->choice, &found);
  if (status != CUBLAS_STATUS_NOT_SUPPORTED) check(status, "cublasLtMatmulAlgoGetHeuristic");
  return found > 0 ? plan : nullptr;
}

}  // namespace

bool try_cublas(Device device, const BlasProduct& p) {
  const bool adds_matrices = p.addend_is == BlasAddend::matrices || p.addend_is == BlasAddend::in_result;
  const std::byte* addend =
      p.addend_is == BlasAddend::matrices || p.addend_is == BlasAddend::bias ? p.addend : p.result;
  const Problem problem{p.rows,
                        p.columns,
                        p.depth,
                        p.batches,
                        p.a.layout,
                        p.b.layout,
                        p.dtype,
                        compute_type(p.dtype),
                        p.addend_is,
                        device.index(),
                        alignment_of(p.a.data),
                        alignment_of(p.b.data),
                        alignment_of(p.result, addend)};
  const DeviceScope scope(device);
  cublasLtMatmulDescOpaque_t operation;
  describe(operation, problem, addend);
  static auto& plans = *new RecentCache<Problem, Plan>(kCachedPlans);
  const auto plan = plans.find_or_make(problem, [&] { return make_plan(device, problem, &operation); });
  if (plan == nullptr) return false;

  alignas(16) std::byte alpha[16], beta[16];
  p.alpha.store(alpha, toOpMathType(p.dtype));
  (adds_matrices ? p.beta : Scalar(0)).store(beta, toOpMathType(p.dtype));
  // From the stream's own pool, so no other stream shares it, and most products need none.
  const size_t workspace_bytes = plan->choice.workspaceSize;
  std::optional<DeviceScratch<std::byte>> workspace;
  if (workspace_bytes > 0) workspace.emplace(device, static_cast<int64_t>(workspace_bytes));
  WICK_CUBLAS(cublasLtMatmul, plan->handle, &operation, alpha, p.a.data, &plan->a, p.b.data, &plan->b, beta,
              adds_matrices ? addend : p.result, &plan->result, p.result, &plan->result, &plan->choice.algo,
              workspace ? workspace->data() : nullptr, workspace_bytes, current_stream(device));
  return true;
}

}  // namespace wick::cuda
