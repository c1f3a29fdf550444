// The helpers with which LibTorch's extensions check their arguments.
#pragma once

#include <c10/namespaces.h>
#include <wick/ops/functions.h>

namespace at {

using CheckedFrom = const char*;

struct TensorArg {
  TensorArg(const Tensor& given, const char* label, int position) : tensor(given), name(label), pos(position) {}
  const Tensor* operator->() const { return &tensor; }
  const Tensor& operator*() const { return tensor; }

  const Tensor& tensor;
  const char* name;
  int pos;
};

inline void checkDim(CheckedFrom op, const TensorArg& arg, int64_t dim) {
  WICK_CHECK(arg->dim() == dim, op, ": '", arg.name, "' needs ", dim, " dimensions, got sizes ", arg->sizes());
}
inline void checkContiguous(CheckedFrom op, const TensorArg& arg) {
  WICK_CHECK(arg->is_contiguous(), op, ": '", arg.name, "' must be contiguous");
}
inline void checkScalarType(CheckedFrom op, const TensorArg& arg, ScalarType dtype) {
  WICK_CHECK(arg->scalar_type() == dtype, op, ": '", arg.name, "' must be ", dtype, ", got ", arg->scalar_type());
}
inline void checkAllSameType(CheckedFrom op, ArrayRef<TensorArg> args) {
  for (const TensorArg& arg : args) checkScalarType(op, arg, args[0]->scalar_type());
}
inline void checkAllSameGPU(CheckedFrom op, ArrayRef<TensorArg> args) {
  for (const TensorArg& arg : args) {
    WICK_CHECK(arg->is_cuda() && arg->device() == args[0]->device(), op, ": all must be on one GPU, but '", arg.name,
               "' is on ", arg->device());
  }
}

inline int64_t maybe_wrap_dim(int64_t dim, int64_t dims) {
  const int64_t range = dims > 0 ? dims : 1;
  WICK_CHECK_INDEX(dim >= -range && dim < range, "dimension ", dim, " is out of range for ", dims, " dimensions");
  return dim < 0 ? dim + range : dim;
}

// The sizes that the two broadcast to.
inline std::vector<int64_t> infer_size(IntArrayRef a, IntArrayRef b) {
  const Tensor one = wick::empty({});
  return broadcast_tensors({one.expand(a), one.expand(b)})[0].sizes().vec();
}

}  // namespace at
