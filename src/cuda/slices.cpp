// Launching the scans, softmax and the norms.
#include "cuda/slices.h"

#include "cuda/kernels/slices.h"
#include "cuda/memory.h"
#include "cuda/plan.h"
#include "cuda/teams.h"

namespace wick::cuda {
namespace {

// Positions count elements. Half the range, as teams overshoot the last slice.
ScalarType index_dtype(const Slices& slices) {
  return slices.outer * slices.length * slices.inner <= kMaxNarrowIndex / 2 ? kInt : kLong;
}

// The widest load that suits a run of so many elements.
int width_for(const Slices& slices, int64_t run) {
  const int width = load_width(slices.dtype);
  return run % width == 0 && is_aligned_for(slices.input, slices.dtype, width) &&
                 is_aligned_for(slices.result, slices.dtype, width)
             ? width
             : 1;
}

// How teams share slices in normalize.cuh.
struct Sharing {
  Sharing(Device device, const Slices& slices, int width) {
    constexpr int kMaxHeldBytes = 128;  // Of a thread's registers.
    const int64_t count = slices.outer * slices.inner, groups = slices.length / width;
    const int most_held =
        std::min(kMaxHeldBytes / width / static_cast<int>(elementSize(toOpMathType(slices.dtype))), 16);
    const bool interleaved = slices.inner > 1;
    // Holding twice as much counts as twice the loads. Few long slices need every thread that a block can have.
    const Teams teams = teams_for(device, count, most_held < 8 ? 2 * groups : groups, interleaved,
                                  groups > int64_t{most_held} * kTeamThreads ? kMaxTeamThreads : kTeamThreads);
    const int64_t steps = ceil_div(groups, teams.members);
    held = steps > most_held ? 0 : std::max(power_of_two_for(steps, most_held), 2);
    arguments = {slices.result, slices.input, count, slices.length, Divisor(slices.inner), teams};
  }
  Grid grid() const { return grid_of(arguments.teams, arguments.slices); }

  int held;
  SliceArguments arguments;
};

}  // namespace

void scan(Device device, const Slices& slices, Scan kind) {
  const int64_t count = slices.outer * slices.inner;
  const int members = slices.inner > 1 ? 1 : power_of_two_for(slices.length, 32);
  // Too few slices to fill the device are cut into chunks, which start from a scan of the totals before them.
  const int64_t shortest = 32 * int64_t{members};
  const bool whole = slices.length <= 4 * shortest || 2 * count * members >= threads_to_fill(device);
  const int64_t chunk_length = whole ? slices.length : shortest, chunks = ceil_div(slices.length, chunk_length);
  const Teams teams = {kTeamThreads / members, members, false};
  ScanArguments arguments = {{slices.result, slices.input, count * chunks, slices.length, Divisor(slices.inner), teams},
                             chunk_length,
                             Divisor(chunks),
                             nullptr};
  const auto run = [&](void* result, bool only_totals) {
    arguments.result = result;
    launch(device, {"scan.cuh", "scan_chunks"}, {slices.dtype, kind == Scan::product, only_totals},
           grid_of(teams, count * chunks), arguments);
  };
  if (whole) return run(slices.result, false);

  const int64_t nbytes = count * chunks * 8;
  const DeviceScratch<std::byte> scratch(device, 2 * nbytes);
  std::byte *const totals = scratch.data(), *const running = totals + nbytes;
  run(totals, true);
  scan(device, {running, totals, slices.dtype == kLong ? kLong : kDouble, slices.outer, chunks, slices.inner}, kind);
  arguments.totals = running;
  run(slices.result, false);
}

void softmax(Device device, const Slices& slices, bool logarithmic) {
  const int width = slices.inner > 1 ? 1 : width_for(slices, slices.length);
  const Sharing sharing(device, slices, width);
  launch(device, {"normalize.cuh", "softmax_slices"},
         {slices.dtype, index_dtype(slices), width, sharing.held, logarithmic}, sharing.grid(), sharing.arguments);
}

void normalize_rows(Device device, const Slices& slices, const RowNorm& norm) {
  const ScalarType parameter = norm.weight != nullptr || norm.bias != nullptr ? norm.parameter_dtype : slices.dtype;
  int width = width_for(slices, slices.length);
  if (!is_aligned_for(norm.weight, parameter, width) || !is_aligned_for(norm.bias, parameter, width)) width = 1;
  const Sharing sharing(device, slices, width);
  launch(device, {"normalize.cuh", "normalize_slices"},
         {slices.dtype, index_dtype(slices), width, sharing.held, parameter}, sharing.grid(),
         RowNormArguments{sharing.arguments, norm.weight, norm.bias, norm.eps, norm.centers});
}

void normalize_channels(Device device, const Slices& slices, const ChannelNorm& norm) {
  const bool channels_last = slices.inner == 1;
  const int64_t run = channels_last ? slices.length : slices.inner;
  const int width = width_for(slices, run);
  const int64_t across = run / width;
  // Pixels go together, to share the cost of their coefficients, once there are enough to fill the device anyway.
  constexpr int kPixels = 4;
  const bool together = channels_last && slices.outer * across >= 2 * threads_to_fill(device) &&
                        (norm.outer_per_moments == slices.outer || norm.outer_per_moments % kPixels == 0);
  const int pixels = together ? kPixels : 1;
  const int64_t tasks = ceil_div(slices.outer, pixels) * (channels_last ? 1 : slices.length) * across;
  const ScalarType parameter = norm.weight != nullptr || norm.bias != nullptr ? norm.parameter_dtype : slices.dtype;
  launch(device, {"normalize.cuh", "normalize_channel_groups"},
         {slices.dtype, index_dtype(slices), width, channels_last, pixels, norm.moment_dtype, parameter},
         grid_for(tasks),
         ChannelNormArguments{slices.result, slices.input, norm.mean, norm.variance, norm.weight, norm.bias, norm.eps,
                              tasks, slices.outer, slices.length / norm.group_size, Divisor(across),
                              Divisor(slices.length), Divisor(norm.group_size), Divisor(norm.outer_per_moments)});
}

}  // namespace wick::cuda
