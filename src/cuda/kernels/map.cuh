// The element-wise kernels. Operand 0 is the result. Bit k of a mask speaks of operand k.
#pragma once

#include "cuda/kernels/kernel.cuh"
#include "cuda/kernels/map.h"

namespace wick::cuda {

struct Identity {
  template <class Compute, class T>
  static T value(T x) {
    return x;
  }
};

constexpr bool has_operand(unsigned mask, int operand) { return ((mask >> operand) & 1) != 0; }

template <int... kNumbers>
struct Numbers {};

template <int kLast, int... kLater>
constexpr auto numbers_from_one() {
  if constexpr (kLast == 0) {
    return Numbers<kLater...>();
  } else {
    return numbers_from_one<kLast - 1, kLast, kLater...>();
  }
}

template <class T, bool kImmediate, class Index>
InMemory<T> element_of(const MapOperand& operand, Index offset) {
  return *reinterpret_cast<const InMemory<T>*>(kImmediate ? operand.value : operand.data + offset);
}

// A thread's share of map_rows: a few groups, each of kWidth neighbours in one row.
template <class Index, int kCapacity, int kWidth>
struct Groups {
  static constexpr int kSteps = steps_per_thread(kWidth);
  template <class T>
  using Group = Vector<T, kWidth>;

  Offsets<Index, kMapOperands> offsets[kSteps];
  Index left[kSteps];  // The elements from each group's first to the end of all.

  explicit Groups(const MapArguments<kCapacity>& arguments) {
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      const Index position =
          ((static_cast<Index>(blockIdx.x) * kSteps + step) * kRowThreads + static_cast<Index>(threadIdx.x)) * kWidth;
      left[step] = static_cast<Index>(arguments.numel) - position;
      offsets[step] = arguments.walk.offsets(left[step] > 0 ? position : 0);
    }
  }

  // Only a walk of one dimension may end within a group.
  bool is_whole(int step) const { return kCapacity > 1 || kWidth == 1 || left[step] >= kWidth; }

  template <class T, int kOperand, bool kRepeated, bool kImmediate>
  Vector<Group<InMemory<T>>, kSteps> read(const MapOperand& operand) const {
    Vector<Group<InMemory<T>>, kSteps> groups = {};
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      const Index offset = offsets[step][kOperand];
      if (left[step] <= 0) continue;
      if constexpr (kRepeated || kImmediate) {
        const InMemory<T> element = element_of<T, kImmediate>(operand, offset);
#pragma unroll
        for (int i = 0; i < kWidth; ++i) groups[step][i] = element;
      } else if (is_whole(step)) {
        groups[step] = *reinterpret_cast<const Group<InMemory<T>>*>(operand.data + offset);
      } else {
#pragma unroll
        for (int i = 0; i < kWidth - 1; ++i) {
          if (i < left[step]) groups[step][i] = reinterpret_cast<const InMemory<T>*>(operand.data + offset)[i];
        }
      }
    }
    return groups;
  }

  template <class T>
  void write(const MapOperand& operand, int step, const Group<T>& group) const {
    char* to = operand.data + offsets[step][0];
    if (is_whole(step)) {
      *reinterpret_cast<Group<T>*>(to) = group;
    } else {
#pragma unroll
      for (int i = 0; i < kWidth - 1; ++i) {
        if (i < left[step]) reinterpret_cast<T*>(to)[i] = group[i];
      }
    }
  }
};

// With a width above 1, each operand is aligned and contiguous along the rows, or repeats one element along them.
template <class Function, class Compute, class Index, int kCapacity, int kWidth, unsigned kRepeated,
          unsigned kImmediate, class Out, class... In>
void map_rows(const MapArguments<kCapacity>& arguments) {
  const Groups<Index, kCapacity, kWidth> groups(arguments);
  const auto finish = [&](const auto&... inputs) {
#pragma unroll
    for (int step = 0; step < groups.kSteps; ++step) {
      if (groups.left[step] <= 0) break;
      Vector<Out, kWidth> results;
#pragma unroll
      for (int i = 0; i < kWidth; ++i)
        results[i] = convert<Out>(Function::template value<Compute>(convert<In>(inputs[step][i])...));
      groups.write(arguments.operands[0], step, results);
    }
  };
  [&]<int... k>(Numbers<k...>) {
    finish(
        groups.template read<In, k, has_operand(kRepeated, k), has_operand(kImmediate, k)>(arguments.operands[k])...);
  }
  (numbers_from_one<sizeof...(In)>());
}

// A block's share of map_tiles: a square of the walk's first two dimensions. Columns run along the first.
template <class Index, int kCapacity, int kSide>
struct Tile {
  static constexpr int kRowsAtOnce = kTileThreads / kSide;

  const MapArguments<kCapacity>& arguments;
  Offsets<Index, kMapOperands> outer;
  Index first_column, first_row;

  explicit Tile(const MapArguments<kCapacity>& given) : arguments(given) {
    Index number = blockIdx.x;
    outer = arguments.walk.offsets(number);
    first_column = arguments.walk.dims[0].size.peel(number);
    first_row = arguments.walk.dims[1].size.peel(number);
    // The walk has moved one element for each tile.
#pragma unroll
    for (int k = 0; k < kMapOperands; ++k)
      outer.bytes[k] += (kSide - 1) * (first_column * stride(0, k) + first_row * stride(1, k));
    first_column *= kSide;
    first_row *= kSide;
  }

  Index stride(int dim, int operand) const {
    return static_cast<Index>(arguments.walk.dims[dim].stride_bytes[operand]);
  }
  Index offset(int operand, int row, int column) const {
    return outer[operand] + row * stride(1, operand) + column * stride(0, operand);
  }
  bool holds(int row, int column) const {
    return first_row + row < static_cast<Index>(arguments.tiled_sizes[1]) &&
           first_column + column < static_cast<Index>(arguments.tiled_sizes[0]);
  }

  // Reads an operand down its columns into shared memory. The spare column spreads those over the banks.
  template <class T, int kOperand, bool kStaged>
  const InMemory<T>* stage() const {
    if constexpr (kStaged) {
      __shared__ InMemory<T> staged[kSide * (kSide + 1)];
      const int row = threadIdx.x % kSide;
#pragma unroll
      for (int step = 0; step < kSide; step += kRowsAtOnce) {
        const int column = step + threadIdx.x / kSide;
        if (holds(row, column))
          staged[row * (kSide + 1) + column] =
              element_of<T, false>(arguments.operands[kOperand], offset(kOperand, row, column));
      }
      return staged;
    } else {
      return nullptr;
    }
  }

  template <class T, int kOperand, bool kStaged, bool kImmediate>
  T read(const InMemory<T>* staged, int row, int column) const {
    if constexpr (kStaged) {
      return convert<T>(staged[row * (kSide + 1) + column]);
    } else {
      return convert<T>(element_of<T, kImmediate>(arguments.operands[kOperand], offset(kOperand, row, column)));
    }
  }
};

// For inputs that are transposed against the result. They pass through shared memory, so that all accesses coalesce.
template <class Function, class Compute, class Index, int kCapacity, int kSide, unsigned kStaged, unsigned kImmediate,
          class Out, class... In>
void map_tiles(const MapArguments<kCapacity>& arguments) {
  const Tile<Index, kCapacity, kSide> tile(arguments);
  [&]<int... k>(Numbers<k...>) {
    const auto finish = [&](const auto*... staged) {
      __syncthreads();
      const int column = threadIdx.x % kSide;
#pragma unroll 4
      for (int row = threadIdx.x / kSide; row < kSide; row += tile.kRowsAtOnce) {
        if (!tile.holds(row, column)) break;
        store<Out>(arguments.operands[0].data, tile.offset(0, row, column),
                   Function::template value<Compute>(
                       tile.template read<In, k, has_operand(kStaged, k), has_operand(kImmediate, k)>(staged, row,
                                                                                                      column)...));
      }
    };
    finish(tile.template stage<In, k, has_operand(kStaged, k)>()...);
  }
  (numbers_from_one<sizeof...(In)>());
}

}  // namespace wick::cuda
