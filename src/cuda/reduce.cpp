// Choosing how a reduction is loaded and shared: one launch, or two where a few outputs have many elements.
#include "cuda/reduce.h"

#include <optional>

#include "cuda/kernels/reduce.h"
#include "cuda/memory.h"
#include "cuda/plan.h"
#include "cuda/teams.h"

namespace wick::cuda {
namespace {

using Axis = ReductionPlan::Axis;
using Axes = ReductionPlan::Axes;

constexpr int64_t kStepsWorthALaunch = 32;  // Loads by one thread.
constexpr int64_t kMaxSteps = 256;          // Bounds the rounding error of a thread's running state.
constexpr int64_t kMaxStateFields = 4;

template <int kOperands, int kCapacity>
void set_walk(Walk<kOperands, kCapacity>& walk, const Axes& axes, int64_t itemsize) {
  walk.rank = static_cast<int>(axes.size());
  WICK_CHECK(walk.rank <= kCapacity, "on CUDA it takes at most ", kCapacity, " dimensions that cannot be merged, got ",
             walk.rank);
  for (int d = 0; d < walk.rank; ++d) {
    walk.dims[d].size = Divisor(axes[d].size);
    walk.dims[d].stride_bytes[0] = axes[d].stride * itemsize;
    if constexpr (kOperands > 1) walk.dims[d].stride_bytes[1] = axes[d].result_stride;
  }
}

ScalarType index_dtype(const ReductionPlan& plan) {
  int64_t reach = 0;
  for (const Axes* axes : {&plan.kept, &plan.reduced}) {
    for (const Axis& axis : *axes)
      reach += (axis.size - 1) * axis.stride * static_cast<int64_t>(elementSize(plan.dtype));
  }
  // Half the range, as a thread looks several steps past the end.
  return std::max({reach, 2 * plan.length, 2 * plan.outputs}) <= kMaxNarrowIndex ? kInt : kLong;
}

// Whether groups of `width` along one axis are whole and aligned everywhere.
bool has_aligned_groups(const ReductionPlan& plan, const Axis& along, int width) {
  bool aligned = along.stride == 1 && along.size % width == 0 && is_aligned_for(plan.data, plan.dtype, width);
  for (const Axes* axes : {&plan.kept, &plan.reduced}) {
    for (const Axis& axis : *axes) aligned = aligned && (&axis == &along || axis.size == 1 || axis.stride % width == 0);
  }
  return aligned;
}

struct Access {
  Loads loads;
  int width;
  bool interleaved;
};

Access choose_access(const ReductionPlan& plan) {
  const Axis &kept = plan.kept[0], &reduced = plan.reduced[0];
  const int width = load_width(plan.dtype);
  if (kept.size > 1 && (reduced.size == 1 || kept.lies_inside(reduced))) {
    return has_aligned_groups(plan, kept, width) ? Access{Loads::across_outputs, width, true}
                                                 : Access{Loads::along_walk, 1, true};
  }
  if (plan.reduced.size() == 1 && reduced.stride == 1 && reduced.size >= 8 * width)
    return {Loads::along_line, width, false};
  return {Loads::along_walk, has_aligned_groups(plan, reduced, width) ? width : 1, false};
}

// There is no second try here, so squares are summed where they must fit.
ReductionCall with_enough_range(ReductionCall call, ScalarType input) {
  if (call.reducer != ReducerId::PlainNorm || input == kHalf) return call;
  if (input == kDouble) call.reducer = ReducerId::ScaledNorm;
  call.compute = kDouble;
  return call;
}

}  // namespace

void reduce(Device device, const ReductionPlan& plan, const ReductionCall& given) {
  static constexpr const char* kReducers[] = {
#define WICK_NAME(name) "formulas::reducers::" #name,
      WICK_FOR_EACH_REDUCER(WICK_NAME)
#undef WICK_NAME
  };
  const ReductionCall call = with_enough_range(given, plan.dtype);
  const char* reducer = kReducers[static_cast<size_t>(call.reducer)];
  const ScalarType field = call.compute != kBool ? call.compute : call.reducer == ReducerId::Sum ? kLong : kByte;
  const auto dtype_of_result = [&](int k) { return call.results[k].data == nullptr ? field : call.results[k].dtype; };
  const ScalarType first = dtype_of_result(0), second = dtype_of_result(1), index = index_dtype(plan);

  const auto [loads, width, interleaved] = choose_access(plan);
  const int64_t slices = loads == Loads::across_outputs ? plan.outputs / width : plan.outputs;
  const int64_t groups = loads == Loads::across_outputs ? plan.length : ceil_div(plan.length, width);
  const Teams teams = teams_for(device, slices, groups, interleaved);
  const int64_t steps = ceil_div(groups, teams.members), threads = round_up(slices, teams.count) * teams.members;
  // Many more blocks than run at once, so that the last of them to finish leave little of the device idle.
  const int64_t to_fill = steps <= kStepsWorthALaunch ? 1 : std::min(8 * threads_to_fill(device) / threads, steps / 8);
  const int64_t splits = std::min(std::max(to_fill, ceil_div(steps, kMaxSteps)), kMaxBlocksYZ);

  std::optional<DeviceScratch<char>> partials;
  if (splits > 1)
    partials.emplace(device, splits * plan.outputs * kMaxStateFields * std::max<int64_t>(elementSize(field), 4));

  ReduceArguments arguments;  // NOLINT(cppcoreguidelines-pro-type-member-init): only the dimensions in use are written.
  arguments.input = reinterpret_cast<const char*>(plan.data);
  for (int k = 0; k < 2; ++k) arguments.results[k] = reinterpret_cast<char*>(call.results[k].data);
  arguments.partials = partials ? partials->data() : nullptr;
  arguments.outputs = plan.outputs;
  arguments.length = plan.length;
  arguments.splits = splits;
  arguments.parameter = call.parameter;
  arguments.takes_root = call.takes_root;
  arguments.teams = teams;
  set_walk(arguments.kept, plan.kept, static_cast<int64_t>(elementSize(plan.dtype)));
  set_walk(arguments.reduced, plan.reduced, static_cast<int64_t>(elementSize(plan.dtype)));
  launch(device, {"reduce.cuh", "reduce_elements"},
         {reducer, field, first, second, index, plan.dtype, call.compute, loads, width, plan.reduced.size() == 1},
         grid_of(teams, slices, splits), arguments);
  if (splits == 1) return;

  arguments.teams = teams_for(device, plan.outputs, splits, plan.outputs >= 32);
  launch(device, {"reduce.cuh", "reduce_partials"}, {reducer, field, first, second, index},
         grid_of(arguments.teams, plan.outputs), arguments);
}

}  // namespace wick::cuda
