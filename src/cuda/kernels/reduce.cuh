// The reduction kernels. The order of operations is fixed by the launch, so a result is the same on every run.
#pragma once

#include "cuda/kernels/formulas.cuh"
#include "cuda/kernels/reduce.h"
#include "cuda/kernels/team.cuh"

#define WICK_OUTLINED WICK_FN

namespace wick::cuda {
namespace formulas::reducers {

template <class T>
using Position = Lane<int64_t>;

template <bool kLargest, class T>
WICK_FN T extreme(T a, T b) {
  return kLargest ? maximum(a, b) : minimum(a, b);
}

#include "pointwise/reducers.inc"

}  // namespace formulas::reducers

// A reducer over lanes of type Field, with results of types First and Second.
template <template <class> class ReducerOf, class Field, class First, class Second, class Index>
struct Reduction {
  using Lane = formulas::Lane<Field>;
  using State = typename ReducerOf<Lane>::State;

  const ReduceArguments& arguments;
  const ReducerOf<Lane> reducer;
  const Team<Index> team;

  explicit Reduction(const ReduceArguments& given)
      : arguments(given),
        reducer{
            formulas::reducers::Reducer<Lane>{is_integral<Field> ? Lane(1) : Lane(given.parameter), given.takes_root}},
        team(given.teams) {}

  State merge_team(State state) const {
    return team.template combine<kTeamThreads>(state, [&](State a, State b) { return reducer.merge(a, b); });
  }

  State* partials(Index split) const {
    return reinterpret_cast<State*>(arguments.partials) + split * arguments.outputs;
  }

  void finish(State state, Index output) const {
    const Index place = arguments.kept.offsets(output)[1];
    const auto write = [&]<class Out>(Out* result, auto value) {
      if (result != nullptr) result[place] = convert<Out>(value.raw);
    };
    const auto values = reducer.finish(state);
    if constexpr (sizeof(values) == sizeof(Lane)) {
      write(reinterpret_cast<First*>(arguments.results[0]), values.value);
    } else {
      const auto [first, second] = values;
      write(reinterpret_cast<First*>(arguments.results[0]), first);
      write(reinterpret_cast<Second*>(arguments.results[1]), second);
    }
  }
};

template <class T, int kCount>
struct Copies {
  T items[kCount];
};
template <int... k, class T>
Copies<T, sizeof...(k)> copies_of(Numbers<k...>, T value) {
  return {{(static_cast<void>(k), value)...}};
}

// Elements of type In are converted to Compute, then held as Field.
template <template <class> class ReducerOf, class Field, class First, class Second, class Index, class In,
          class Compute, Loads kLoads, int kWidth, bool kOneAxis>
void reduce_elements(const ReduceArguments& arguments) {
  using Job = Reduction<ReducerOf, Field, First, Second, Index>;
  using State = typename Job::State;
  using Group = Vector<InMemory<In>, kWidth>;
  constexpr int kOutputs = kLoads == Loads::across_outputs ? kWidth : 1, kAlong = kWidth / kOutputs;
  constexpr int kInFlight = kWidth == 1 ? 8 : 4;

  const Job job(arguments);
  const auto& reducer = job.reducer;
  const auto lane_of = [](InMemory<In> element) { return typename Job::Lane(convert<Compute>(convert<In>(element))); };

  // A team past the last output has no elements, but still joins the block's exchanges.
  const Index output = job.team.number * kOutputs;
  const bool active = output < arguments.outputs;
  const Index length = active ? static_cast<Index>(arguments.length) : 0;
  const char* data = arguments.input + arguments.kept.offsets(active ? output : 0)[0];
  const Index worker = static_cast<Index>(blockIdx.y) * job.team.members + job.team.member;
  const Index workers = static_cast<Index>(gridDim.y) * job.team.members;

  Index head = 0;  // Elements before the first aligned group. A line is longer than a group.
  if (kLoads == Loads::along_line && active) head = -reinterpret_cast<uint64_t>(data) % sizeof(Group) / sizeof(In);
  const Index groups = (length - head) / kAlong;
  const auto stride =
      static_cast<Index>(kLoads == Loads::along_line ? sizeof(In) : arguments.reduced.dims[0].stride_bytes[0]);
  const auto load_group = [&](Index group) {
    const Index position = head + group * kAlong;
    return *reinterpret_cast<const Group*>(data +
                                           (kOneAxis ? position * stride : arguments.reduced.offsets(position)[0]));
  };

  auto chains = copies_of(numbers_from_one<kWidth>(), reducer.identity());
  int seen = 0;
  const auto take = [&](const Group& elements, Index group) {
#pragma unroll
    for (int k = 0; k < kWidth; ++k) {
      chains.items[k] = reducer.step(chains.items[k], lane_of(elements[k]), head + group * kAlong + k % kAlong, seen);
    }
    ++seen;
  };
  for (Index group = worker; group < groups; group += kInFlight * workers) {
    Group loaded[kInFlight] = {};
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      if (group + i * workers < groups) loaded[i] = load_group(group + i * workers);
    }
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      if (group + i * workers < groups) take(loaded[i], group + i * workers);
    }
  }

#pragma unroll
  for (int k = 1; k < kAlong; ++k) chains.items[0] = reducer.merge(chains.items[0], chains.items[k]);
  if constexpr (kLoads == Loads::along_line) {
    for (Index edge = worker; edge < length - groups * kAlong; edge += workers) {
      const Index position = edge < head ? edge : edge + groups * kAlong;
      const auto element = lane_of(reinterpret_cast<const InMemory<In>*>(data)[position]);
      chains.items[0] = reducer.merge(chains.items[0], reducer.step(reducer.identity(), element, position, 0));
    }
  }

#pragma unroll
  for (int k = 0; k < kOutputs; ++k) {
    const State state = job.merge_team(chains.items[k]);
    if (!active || job.team.member != 0) continue;
    if (arguments.partials != nullptr) {
      job.partials(blockIdx.y)[output + k] = state;
    } else {
      job.finish(state, output + k);
    }
  }
}

template <template <class> class ReducerOf, class Field, class First, class Second, class Index>
void reduce_partials(const ReduceArguments& arguments) {
  const Reduction<ReducerOf, Field, First, Second, Index> job(arguments);
  const Index output = job.team.number, splits = output < arguments.outputs ? static_cast<Index>(arguments.splits) : 0;
  auto state = job.reducer.identity();
#pragma unroll 4
  for (Index split = job.team.member; split < splits; split += job.team.members) {
    state = job.reducer.merge(state, job.partials(split)[output]);
  }
  state = job.merge_team(state);
  if (splits > 0 && job.team.member == 0) job.finish(state, output);
}

}  // namespace wick::cuda
