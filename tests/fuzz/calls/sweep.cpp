// Seeded wild calls of every op. A child process makes them, so that one run reports every crash and hang.
//
//   op_arguments_sweep [CALLS_PER_OP [SEED [PART_OF_NAME [SECONDS_PER_CALL]]]]
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <iostream>

#include "fuzz/calls/call.h"

namespace wick::test {
namespace {

// In memory that both processes share.
struct Progress {
  size_t next = 0, faults = 0;
};

struct Sweep {
  std::vector<const Op*> ops;
  size_t calls_per_op;
  uint64_t seed;
  double seconds_per_call;

  size_t size() const { return ops.size() * calls_per_op; }

  // It depends only on the seed, the op and its number among that op's calls.
  Call call(size_t index) const {
    const Op& op = *ops[index / calls_per_op];
    Dice dice(Dice(seed ^ std::hash<std::string_view>()(op.name)).bits() + index % calls_per_op);
    std::array<uint64_t, 16> words{};
    for (uint64_t& word : words) word = dice.bits();
    ByteChoices choices({reinterpret_cast<const uint8_t*>(words.data()), sizeof(words)});
    return wild_call(op, choices);
  }

  void report(Progress& progress, std::string_view fault) const {
    ++progress.faults;
    std::cerr << str(fault, ": ", describe(call(progress.next)), '\n');
  }

  // SIGPROF ends a call that uses too much processor time.
  void run(Progress& progress) const {
    const auto microseconds = static_cast<int64_t>(seconds_per_call * 1e6);
    const itimerval limit{{}, {microseconds / 1'000'000, microseconds % 1'000'000}};
    for (; progress.next < size(); ++progress.next) {
      setitimer(ITIMER_PROF, &limit, nullptr);
      const std::string fault = fault_in(call(progress.next));
      if (!fault.empty()) report(progress, fault);
    }
  }
};

size_t faults_in(const Sweep& sweep) {
  void* shared = mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  WICK_CHECK(shared != MAP_FAILED, "cannot map shared memory");
  Progress& progress = *new (shared) Progress;
  while (progress.next < sweep.size()) {
    const pid_t child = fork();
    WICK_CHECK(child >= 0, "cannot fork");
    if (child == 0) {
      sweep.run(progress);
      _exit(0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    if (progress.next == sweep.size()) break;
    sweep.report(progress, WIFSIGNALED(status) && WTERMSIG(status) == SIGPROF ? "a hang" : "a crash");
    progress.next += sweep.calls_per_op - progress.next % sweep.calls_per_op;  // The op's other calls may do the same.
  }
  return progress.faults;
}

}  // namespace
}  // namespace wick::test

int main(int argc, char** argv) {
  using namespace wick::test;
  constexpr int kSkipped = 77;
  if (!prepare_for_wild_calls()) return kSkipped;
  const auto argument = [&](int i, const char* otherwise) { return i < argc ? argv[i] : otherwise; };
  Sweep sweep{{}, std::stoul(argument(1, "10")), std::stoul(argument(2, "1")), std::stod(argument(4, "20"))};
  for (const wick::Op& op : wick::all_ops()) {
    if (std::strstr(op.name, argument(3, "")) == nullptr) continue;
    if (valid_calls(op).empty()) std::cerr << "this build has no valid call of " << op.name << '\n';
    sweep.ops.push_back(&op);
  }
  const size_t faults = faults_in(sweep);
  std::cerr << faults << " faults in " << sweep.calls_per_op << " calls of each of " << sweep.ops.size() << " ops\n";
  return faults == 0 ? 0 : 1;
}
