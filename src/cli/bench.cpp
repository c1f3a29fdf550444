// `wick bench`.
#include <wick/base/parallel.h>
#include <wick/cuda/device.h>

#include <algorithm>
#include <fstream>
#include <iostream>

#include "cli/model.h"
#include "cli/output.h"

namespace wick::cli {
namespace {

using Profile = std::vector<Program::StepTime>;

// getrusage would give the peak of the process that started this one, if that was higher.
uint64_t peak_memory_bytes() {
  std::ifstream status("/proc/self/status");
  uint64_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kibibytes;
  }
  return kibibytes << 10;
}

// Includes the wait for a GPU.
double milliseconds_of_call(const Program& program, const std::vector<IValue>& inputs, Profile* profile = nullptr) {
  const Stopwatch stopwatch;
  for (const IValue& output : program.run(inputs, profile)) {
    if (output.isTensor() && output.toTensor().is_cuda()) cuda::synchronize(output.toTensor().get_device());
  }
  return 1e3 * stopwatch.seconds();
}

// Sorted.
std::vector<double> latencies(const Program& program, const std::vector<IValue>& inputs, double seconds) {
  constexpr size_t kMinCalls = 3, kMaxCalls = 1'000'000;
  std::vector<double> milliseconds;
  Progress progress("timing");
  for (const Stopwatch stopwatch; milliseconds.size() < (stopwatch.seconds() < seconds ? kMaxCalls : kMinCalls);) {
    milliseconds.push_back(milliseconds_of_call(program, inputs));
    progress.report(stopwatch.seconds(), seconds);
  }
  std::ranges::sort(milliseconds);
  return milliseconds;
}

// Of the call with the median time, among a few. Timing each step slows a call, so these are apart from the latencies.
Profile typical_profile(const Program& program, const std::vector<IValue>& inputs, size_t calls) {
  std::multimap<double, Profile> by_time;
  while (by_time.size() < calls) {
    Profile profile;
    const double milliseconds = milliseconds_of_call(program, inputs, &profile);
    by_time.emplace(milliseconds, std::move(profile));
  }
  return std::next(by_time.begin(), std::ssize(by_time) / 2)->second;
}

struct OpTime {
  std::string name;
  int64_t count = 0;
  double milliseconds = 0;
};

// The slowest first.
std::vector<OpTime> times_by_op(const Profile& profile) {
  std::vector<OpTime> ops;
  for (const Program::StepTime& step : profile) {
    const auto found = std::ranges::find(ops, step.name, &OpTime::name);
    OpTime& op = found != ops.end() ? *found : ops.emplace_back(OpTime{step.name});
    ++op.count;
    op.milliseconds += static_cast<double>(step.duration_ns) / 1e6;
  }
  std::ranges::sort(ops, std::greater(), &OpTime::milliseconds);
  return ops;
}

// In Chrome's trace event format, whose times are in microseconds.
void write_trace(const Profile& profile, const std::string& path) {
  const GenericList events;
  for (const Program::StepTime& step : profile) {
    events.push_back(record({{"name", step.name},
                             {"ph", "X"},
                             {"pid", 1},
                             {"tid", 1},
                             {"ts", static_cast<double>(step.start_ns - profile[0].start_ns) / 1e3},
                             {"dur", static_cast<double>(step.duration_ns) / 1e3},
                             {"args", record({{"sizes", step.sizes}})}}));
  }
  std::ofstream file(path);
  WICK_CHECK(file << to_json(record({{"traceEvents", events}})) << std::flush, escaped(path), ": ",
             FileError(errno).what());
}

}  // namespace

void bench(const Arguments& arguments) {
  const Stopwatch loading;
  const Program program = load_model(arguments);
  const double load_ms = 1e3 * loading.seconds();
  const std::vector<IValue> inputs = inputs_for(program, arguments);
  const double first_ms = milliseconds_of_call(program, inputs);
  const uint64_t peak_bytes = peak_memory_bytes();
  const std::vector<double> times = latencies(program, inputs, arguments.seconds);
  const double median_ms = times[times.size() / 2], p90_ms = times[times.size() * 9 / 10];
  const Profile profile = typical_profile(program, inputs, std::min<size_t>(times.size() / 3, 11));
  if (!arguments.trace.empty()) write_trace(profile, arguments.trace);

  const std::vector<OpTime> ops = times_by_op(profile);
  if (arguments.as_json) {
    const GenericList records;
    for (const OpTime& op : ops)
      records.push_back(record({{"name", op.name}, {"count", op.count}, {"ms", op.milliseconds}}));
    std::cout << to_json(record({{"threads", get_num_threads()},
                                 {"calls", times.size()},
                                 {"median_ms", median_ms},
                                 {"min_ms", times[0]},
                                 {"p90_ms", p90_ms},
                                 {"load_ms", load_ms},
                                 {"first_call_ms", first_ms},
                                 {"peak_bytes", peak_bytes},
                                 {"weight_bytes", weight_bytes(program.info())},
                                 {"arena_bytes", program.arena_bytes()},
                                 {"ops", records}}));
    return;
  }
  const auto ms = [&](double milliseconds) {
    return fixed(milliseconds, median_ms < 0.1 ? 4 : median_ms < 10 ? 3 : 2);
  };
  std::cout << "latency  " << ms(median_ms) << " ms median, " << ms(times[0]) << " min, " << ms(p90_ms) << " p90 ("
            << counted(std::ssize(times), "call") << " on " << counted(get_num_threads(), "thread") << ")\n"
            << "start    " << fixed(load_ms, 1) << " ms to load, " << ms(first_ms) << " ms for the first call\n"
            << "memory   " << byte_size(peak_bytes) << " peak, " << byte_size(weight_bytes(program.info()))
            << " of weights, " << byte_size(program.arena_bytes()) << " of arena\n\n";
  double total_ms = 1e-9;
  for (const OpTime& op : ops) total_ms += op.milliseconds;
  Table table = {{"op", "count", "ms", "share"}};
  for (const OpTime& op : ops)
    table.push_back({op.name, str(op.count), ms(op.milliseconds), fixed(100 * op.milliseconds / total_ms, 1) + '%'});
  print_table(table, "<>>>");
}

}  // namespace wick::cli
