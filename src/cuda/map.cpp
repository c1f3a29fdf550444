// Chooses how an element-wise kernel reaches each operand.
#include "cuda/map.h"

#include <wick/base/small_vector.h>

#include <bit>
#include <cstring>

#include "cuda/kernels/map.h"
#include "cuda/plan.h"

namespace wick::cuda {
namespace {

static_assert(kMapOperands == kMaxOperands);

class Mapper {
 public:
  Mapper(Device device, const char* file, const char* function, ScalarType compute, LoopPlan& plan, unsigned immediates)
      : device_(device),
        file_(file),
        plan_(plan),
        immediates_(immediates),
        instance_{function, compute, index_dtype(plan)} {
    for (int k = 0; k < plan.operands; ++k) {
      if (is_immediate(k)) {
        std::memcpy(arguments_.operands[k].value, plan.data[k], elementSize(plan.dtypes[k]));
      } else {
        arguments_.operands[k].data = reinterpret_cast<char*>(plan.data[k]);
      }
    }
  }

  void run() {
    const int across = transposed_dim();
    across != 0 ? run_tiles(across) : run_rows();
  }

 private:
  bool is_immediate(int k) const { return ((immediates_ >> k) & 1) != 0; }
  int64_t itemsize(int k) const { return static_cast<int64_t>(elementSize(plan_.dtypes[k])); }
  bool runs_along(int dim, int k) const {
    return plan_.stride_bytes[dim][k] == itemsize(k) && std::abs(plan_.stride_bytes[0][k]) > itemsize(k);
  }

  // A long dimension along which an input is contiguous though the result is not, or 0.
  int transposed_dim() const {
    constexpr int64_t kShortest = 16;
    for (int d = 1; d < plan_.dim && plan_.sizes[0] >= kShortest; ++d) {
      for (int k = 1; k < plan_.operands && plan_.sizes[d] >= kShortest; ++k) {
        if (runs_along(d, k)) return d;
      }
    }
    return 0;
  }

  // How many neighbours a thread takes at once: 16 bytes of the widest operand if all allow it, else 1.
  int64_t vector_width() const {
    int64_t widest = 1;
    for (int k = 0; k < plan_.operands; ++k) {
      if (plan_.stride_bytes[0][k] != 0) widest = std::max(widest, itemsize(k));
    }
    const int64_t width = 16 >> std::countr_zero(static_cast<uint64_t>(widest));
    if (plan_.dim > 1 && (plan_.sizes[0] & (width - 1)) != 0) return 1;
    for (int k = 0; k < plan_.operands; ++k) {
      if (k > 0 && plan_.stride_bytes[0][k] == 0) continue;
      auto offsets = reinterpret_cast<int64_t>(plan_.data[k]);
      for (int d = 1; d < plan_.dim; ++d) offsets |= plan_.stride_bytes[d][k];
      if (plan_.stride_bytes[0][k] != itemsize(k) || (offsets & (width * itemsize(k) - 1)) != 0) return 1;
    }
    return width;
  }

  void run_rows() {
    const int64_t width = vector_width();
    unsigned repeated = 0;
    for (int k = 1; k < plan_.operands && width > 1; ++k) repeated |= plan_.stride_bytes[0][k] == 0 ? 1U << k : 0;
    arguments_.numel = plan_.numel;
    set_walk(arguments_.walk, plan_);
    const auto per_block = static_cast<uint64_t>(kRowThreads * steps_per_thread(static_cast<int>(width)) * width);
    launch_on(((plan_.numel - 1) >> std::countr_zero(per_block)) + 1, kRowThreads, "map_rows", width, repeated);
  }

  void run_tiles(int across) {
    plan_.swap_dims(1, across);
    unsigned turned = 0;
    int64_t turned_bytes = 0;
    for (int k = 1; k < plan_.operands; ++k) {
      if (!runs_along(1, k) || turned_bytes + itemsize(k) > 32) continue;
      turned |= 1U << k;
      turned_bytes += itemsize(k);
    }
    // Large tiles need the shared memory to spare, and enough of them to fill the GPU.
    const bool large = turned_bytes <= 4 && plan_.operands <= 3 && std::min(plan_.sizes[0], plan_.sizes[1]) > 32 &&
                       plan_.numel >= 1 << 21;
    const int64_t side = large ? 64 : 32;
    int64_t tiles = plan_.numel / (plan_.sizes[0] * plan_.sizes[1]);
    for (int d = 0; d < 2; ++d) {
      arguments_.tiled_sizes[d] = plan_.sizes[d];
      tiles *= plan_.sizes[d] = ceil_div(plan_.sizes[d], side);
    }
    set_walk(arguments_.walk, plan_);
    launch_on(tiles, kTileThreads, "map_tiles", side, turned);
  }

  void launch_on(int64_t blocks, int64_t threads, const char* kernel, int64_t size, unsigned special) {
    // A smaller capacity makes the arguments smaller, and the launch quicker.
    const int capacity = plan_.dim == 1 ? 1 : plan_.dim <= 4 ? 4 : kMaxMapRank;
    for (const int64_t number : {int64_t{capacity}, size, int64_t{special & ~immediates_}, int64_t{immediates_}})
      instance_.push_back(number);
    for (int k = 0; k < plan_.operands; ++k) instance_.push_back(plan_.dtypes[k]);
    launch(device_, {file_, kernel}, instance_, {blocks, threads}, arguments_);
  }

  Device device_;
  const char* file_;
  LoopPlan& plan_;
  unsigned immediates_;
  SmallVector<TemplateArgument, 16> instance_;
  MapArguments<kMaxMapRank> arguments_;
};

}  // namespace

void map(Device device, const char* file, const char* function, ScalarType compute, LoopPlan& plan,
         unsigned immediates) {
  Mapper(device, file, function, compute, plan, immediates).run();
}

}  // namespace wick::cuda
