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
  using Group = Vector<InMemory<T>, kWidth>;
  // A group stays in whole words until it is used. Splitting it sooner would wait for one load before the next starts.
  template <class T>
  using Packed =
      Choose<sizeof(T) < 4 && sizeof(T) * kWidth >= 4, Vector<uint32_t, (sizeof(T) * kWidth + 3) / 4>, Group<T>>;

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

  // Only a walk of one dimension may end within a group. One past the end has the offsets of the first, safe to read.
  bool is_whole(int step) const { return kCapacity > 1 || kWidth == 1 || left[step] >= kWidth; }

  template <class T, int kOperand, bool kRepeated, bool kImmediate>
  auto read(const MapOperand& operand) const {
    Vector<Choose<kRepeated || kImmediate, InMemory<T>, Packed<T>>, kSteps> groups = {};
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      const Index offset = offsets[step][kOperand];
      if constexpr (kRepeated || kImmediate) {
        groups[step] = element_of<T, kImmediate>(operand, offset);
      } else if (is_whole(step)) {
        groups[step] = *reinterpret_cast<const Packed<T>*>(operand.data + offset);
      } else {
        Group<T> partial = {};
#pragma unroll
        for (int i = 0; i < kWidth - 1; ++i) {
          if (i < left[step]) partial[i] = reinterpret_cast<const InMemory<T>*>(operand.data + offset)[i];
        }
        groups[step] = detail::bit_cast<Packed<T>>(partial);
      }
    }
    return groups;
  }

  template <class T>
  static T item(InMemory<T> repeated, int /*index*/) {
    return convert<T>(repeated);
  }
  template <class T>
  static T item(const Packed<T>& group, int index) {
    return convert<T>(detail::bit_cast<Group<T>>(group)[index]);
  }

  template <class T>
  void write(const MapOperand& operand, int step, const Group<T>& group) const {
    char* to = operand.data + offsets[step][0];
    if (is_whole(step)) {
      *reinterpret_cast<Packed<T>*>(to) = detail::bit_cast<Packed<T>>(group);
    } else {
#pragma unroll
      for (int i = 0; i < kWidth - 1; ++i) {
        if (i < left[step]) reinterpret_cast<InMemory<T>*>(to)[i] = group[i];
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
      Vector<InMemory<Out>, kWidth> results;
#pragma unroll
      for (int i = 0; i < kWidth; ++i)
        results[i] = convert<Out>(Function::template value<Compute>(groups.template item<In>(inputs[step], i)...));
      groups.template write<Out>(arguments.operands[0], step, results);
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
  static constexpr int kLeap = kTileThreads / kSide, kSteps = kSide / kLeap;
  template <class T>
  using Line = Vector<InMemory<T>, kSteps>;

  const MapArguments<kCapacity>& arguments;
  // A thread keeps its place along one dimension, and leaps along the other.
  const int place = threadIdx.x % kSide, first = threadIdx.x / kSide;
  Offsets<Index, kMapOperands> corner;
  int lengths[2];

  explicit Tile(const MapArguments<kCapacity>& given) : arguments(given) {
    Index number = blockIdx.x;
    corner = arguments.walk.offsets(number);
#pragma unroll
    for (int dim = 0; dim < 2; ++dim) {
      const Index tiles = arguments.walk.dims[dim].size.peel(number);
      const Index left = static_cast<Index>(arguments.tiled_sizes[dim]) - tiles * kSide;
      lengths[dim] = left < kSide ? left : kSide;
      // The walk has moved only one element for each tile.
#pragma unroll
      for (int k = 0; k < kMapOperands; ++k) corner.bytes[k] += (kSide - 1) * tiles * stride(dim, k);
    }
  }

  Index stride(int dim, int operand) const {
    return static_cast<Index>(arguments.walk.dims[dim].stride_bytes[operand]);
  }

  // Calls `body(step, offset)` for the thread's elements, with neighbouring threads side by side along kDim.
  template <int kDim, class Body>
  void for_each(int operand, Body body) const {
    if (place >= lengths[kDim]) return;
    const Index start = corner[operand] + place * stride(kDim, operand);
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      const int across = first + step * kLeap;
      if (across < lengths[1 - kDim]) body(step, start + across * stride(1 - kDim, operand));
    }
  }

  template <class T, int kOperand, bool kTurned, bool kImmediate>
  Line<T> read() const {
    Line<T> line = {};
    for_each<kTurned>(kOperand, [&](int step, Index offset) {
      line[step] = element_of<T, kImmediate>(arguments.operands[kOperand], offset);
    });
    return line;
  }

  // Trades what was read down the columns for what lies along the rows.
  template <class T, int kOperand, bool kTurned>
  Line<T> turn(Line<T> line) const {
    if constexpr (kTurned) {
      __shared__ InMemory<T>
          square[kSide][kSide + (sizeof(T) < 4 ? 4 / sizeof(T) : 1)];  // Padded, to spread a column over the banks.
#pragma unroll
      for (int step = 0; step < kSteps; ++step) square[first + step * kLeap][place] = line[step];
      __syncthreads();
#pragma unroll
      for (int step = 0; step < kSteps; ++step) line[step] = square[place][first + step * kLeap];
    }
    return line;
  }
};

// For inputs that are transposed against the result. They pass through shared memory, so that all accesses coalesce.
template <class Function, class Compute, class Index, int kCapacity, int kSide, unsigned kTurned, unsigned kImmediate,
          class Out, class... In>
void map_tiles(const MapArguments<kCapacity>& arguments) {
  const Tile<Index, kCapacity, kSide> tile(arguments);
  const auto finish = [&](const auto&... lines) {
    tile.template for_each<0>(0, [&](int step, Index offset) {
      store<Out>(arguments.operands[0].data, offset, Function::template value<Compute>(convert<In>(lines[step])...));
    });
  };
  [&]<int... k>(Numbers<k...>) {
    const auto turn = [&](const auto&... lines) {
      finish(tile.template turn<In, k, has_operand(kTurned, k)>(lines)...);
    };
    turn(tile.template read<In, k, has_operand(kTurned, k), has_operand(kImmediate, k)>()...);
  }
  (numbers_from_one<sizeof...(In)>());
}

}  // namespace wick::cuda
