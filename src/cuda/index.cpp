// Launches the kernel that gathers and scatters.
#include "cuda/index.h"

#include "cuda/faults.h"
#include "cuda/kernels/index.h"
#include "cuda/launch.h"
#include "cuda/plan.h"

namespace wick::cuda {

void run_indexed(Device device, IndexPlan& plan) {
  constexpr const char* kActions[] = {"CheckIndex", "LocateIndex", "ReadIndexed", "AssignIndexed", "AddIndexed"};
  plan.widen_rows();
  const LoopPlan& loop = plan.loop;
  const auto itemsize = static_cast<int64_t>(elementSize(loop.dtypes[IndexPlan::kPlain]));
  const ScalarType dtype = plan.only_moves() ? dtype_of_size(itemsize) : loop.dtypes[IndexPlan::kPlain];

  const auto bytes = [&](int operand) { return reinterpret_cast<char*>(loop.data[operand]); };
  IndexArguments<kMaxIndexRank> arguments{bytes(IndexPlan::kPlain),
                                          bytes(IndexPlan::kIndexed),
                                          bytes(IndexPlan::kIndex),
                                          plan.verdict,
                                          loop.numel,
                                          plan.dim.size,
                                          plan.dim.stride,
                                          plan.dim.wraps,
                                          fault_reporter(device, "an indexing op")};
  set_walk(arguments.walk, loop);
  launch(device, {"index.cuh", "run_indexed"},
         {kActions[static_cast<int>(plan.action)], dtype, index_dtype(loop),
          loop.dim <= kLowIndexRank ? kLowIndexRank : kMaxIndexRank},
         {ceil_div(loop.numel, int64_t{kIndexThreads} * kIndexSteps), kIndexThreads}, arguments);
}

}  // namespace wick::cuda
