// Copying, filling and joining on one device.
#include "cuda/copy.h"

#include "cuda/kernels/copy.h"
#include "cuda/map.h"
#include "cuda/plan.h"

namespace wick::cuda {
namespace {

void copy_operand(Device device, LoopPlan& plan, unsigned immediates) {
  if (plan.dtypes[0] == plan.dtypes[1])
    plan.dtypes[0] = plan.dtypes[1] = dtype_of_size(static_cast<int64_t>(elementSize(plan.dtypes[0])));
  map(device, "map.cuh", "Identity", plan.dtypes[1], plan, immediates);
}

}  // namespace

void copy(Device device, LoopPlan& plan) { copy_operand(device, plan, 0); }

void fill(Device device, const Array& target, const Scalar& value) {
  alignas(16) std::byte element[16];
  value.store(element, target.dtype);
  // Where the target is broadcast, one write is enough.
  DimVector sizes(target.sizes);
  for (size_t d = 0; d < sizes.size(); ++d) sizes[d] = target.strides[d] == 0 ? 1 : sizes[d];
  LoopPlan plan(sizes, {{target.data, target.dtype, sizes, target.strides}, {element, target.dtype, {}, {}}});
  copy_operand(device, plan, 1U << 1);
}

void iota(Device device, const Array& target, int64_t start, int64_t step) {
  launch(device, {"copy.cuh", "iota"}, {target.dtype}, grid_for(target.numel()),
         IotaArguments{target.data, target.numel(), start, step});
}

void concatenate(Device device, std::byte* to, ArrayRef<Piece> pieces, int64_t rows) {
  int64_t row_bytes = 0, alignments = reinterpret_cast<int64_t>(to) | 16;
  for (const Piece& piece : pieces) {
    row_bytes += piece.row_bytes;
    alignments |= reinterpret_cast<int64_t>(piece.data) | piece.row_bytes;
  }
  const int64_t unit = alignments & -alignments;
  const ScalarType index = rows * row_bytes / unit <= kMaxNarrowIndex ? kInt : kLong;

  JoinArguments<kManyPieces> arguments;
  arguments.rows = rows;
  arguments.row_length = row_bytes / unit;
  for (size_t first = 0; first < pieces.size(); first += kManyPieces) {
    arguments.count = static_cast<int>(std::min<size_t>(pieces.size() - first, kManyPieces));
    int64_t blocks = 0;
    for (int i = 0; i < arguments.count; ++i) {
      const Piece& piece = pieces[first + i];
      const int64_t length = piece.row_bytes / unit;
      arguments.pieces[i] = {piece.data, to, Divisor(length), blocks};
      blocks += ceil_div(rows * length, int64_t{kJoinThreads} * kJoinSteps);
      to += piece.row_bytes;
    }
    launch(device, {"copy.cuh", "join"},
           {dtype_of_size(unit), index, arguments.count <= kFewPieces ? kFewPieces : kManyPieces},
           {blocks, kJoinThreads}, arguments);
  }
}

}  // namespace wick::cuda
