// Runs the fuzzers.
//
//   wick_fuzz                               lists them
//   wick_fuzz --NAME FOLDER [-FLAG...]      runs one under libFuzzer, which keeps its corpus in the folder
//   wick_fuzz --NAME FILE...                runs it on inputs that it has found
//   fuzz_seeds                              runs each on its seeds and on a few changes to them, without libFuzzer
#include <sys/stat.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>

#include "fuzz/fuzzer.h"

namespace wick::fuzz {
namespace {

std::vector<Fuzzer>& all_fuzzers() {
  static std::vector<Fuzzer> fuzzers;
  return fuzzers;
}

bool accepts(const Fuzzer& fuzzer, std::string_view input) try {
  return fuzzer.run(input), true;
} catch (const Error&) {
  return false;
}

}  // namespace

Registered::Registered(Fuzzer fuzzer) { all_fuzzers().push_back(std::move(fuzzer)); }

void fail(const std::string& fault) {
  std::fprintf(stderr, "find: %s\n", fault.c_str());
  std::abort();
}

void check_message(const Error& error, std::string_view op) {
  if (!error.msg().starts_with(op)) fail(str("an error does not start with '", op, "': ", error.msg()));
  for (const uint8_t byte : error.msg()) {
    if (byte < ' ') fail("an error has a control character: " + error.msg());
  }
}

}  // namespace wick::fuzz

using namespace wick::fuzz;

#ifdef WICK_LIBFUZZER

namespace {

const Fuzzer* chosen = nullptr;

void write_seeds(const std::string& folder) {
  int count = 0;
  for (const std::string& seed : chosen->seeds()) std::ofstream(wick::str(folder, "/seed-", count++)) << seed;
}

std::string write_dictionary(const std::string& path) {
  std::ofstream file(path);
  for (const std::string& word : chosen->words) {
    file << '"';
    for (const uint8_t byte : word) file << "\\x" << std::hex << byte / 16 << byte % 16;
    file << "\"\n";
  }
  return path;
}

std::string_view text_of(const uint8_t* bytes, size_t count) { return {reinterpret_cast<const char*>(bytes), count}; }

size_t mutate(std::string input, std::string_view other, uint8_t* to, size_t room, Choices choices) {
  chosen->mutate(input, other, choices);
  return input.copy(reinterpret_cast<char*>(to), room);
}

}  // namespace

extern "C" {

size_t LLVMFuzzerMutate(uint8_t* bytes, size_t count, size_t room);

int LLVMFuzzerInitialize(int* argc, char*** argv) {
  for (const Fuzzer& fuzzer : all_fuzzers()) {
    if (*argc == 1) std::puts(fuzzer.name);
    if (*argc > 2 && (*argv)[1] == wick::str("--", fuzzer.name)) chosen = &fuzzer;
  }
  if (*argc > 1 && chosen == nullptr) std::fputs("usage: wick_fuzz [--NAME FOLDER|FILE [-FLAG...]]\n", stderr);
  if (chosen == nullptr) std::exit(*argc == 1 ? 0 : 2);

  // The caller's flags come later, and so override these.
  static std::vector<std::string> flags = {wick::str("-max_len=", chosen->max_bytes), "-len_control=0"};
  const std::string path = (*argv)[2];
  if (struct stat status{}; stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode)) {
    write_seeds(path);
    if (!chosen->words.empty()) flags.push_back("-dict=" + write_dictionary(path + ".dict"));
  }
  static std::vector<char*> arguments = {(*argv)[0]};
  for (std::string& flag : flags) arguments.push_back(flag.data());
  arguments.insert(arguments.end(), *argv + 2, *argv + *argc + 1);
  *argc = static_cast<int>(arguments.size() - 1);
  *argv = arguments.data();
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t count) {
  accepts(*chosen, text_of(bytes, count));
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t* bytes, size_t count, size_t room, unsigned seed) {
  Choices choices(seed);
  if (chosen->mutate == nullptr || choices.below(8) == 0) return LLVMFuzzerMutate(bytes, count, room);
  const std::string input(text_of(bytes, count));
  return mutate(input, input, bytes, room, choices);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t* first, size_t first_count, const uint8_t* second, size_t second_count,
                                 uint8_t* to, size_t room, unsigned seed) {
  Choices choices(seed);
  const std::string_view a = text_of(first, first_count), b = text_of(second, second_count);
  if (chosen->mutate != nullptr) return mutate(std::string(a), b, to, room, choices);
  std::string joined(a.substr(0, choices.below(a.size() + 1)));
  return joined.append(b.substr(choices.below(b.size() + 1))).copy(reinterpret_cast<char*>(to), room);
}

}  // extern "C"

#else

int main() {
  constexpr int kChanges = 300;
  for (const Fuzzer& fuzzer : all_fuzzers()) {
    const std::vector<std::string> seeds = fuzzer.seeds();
    for (const std::string& seed : seeds) fuzzer.run(seed);
    Choices choices(1);
    int accepted = 0;
    for (int i = 0; i < kChanges; ++i) {
      std::string input = choices.among(seeds);
      if (fuzzer.mutate != nullptr) {
        fuzzer.mutate(input, choices.among(seeds), choices);
      } else if (!input.empty()) {
        const size_t position = choices.below(input.size());
        input[position] = static_cast<char>(input[position] ^ 1 << choices.below(8));
      }
      accepted += accepts(fuzzer, input);
    }
    std::printf("%s: %zu seeds; accepted %d of %d changes\n", fuzzer.name, seeds.size(), accepted, kChanges);
  }
}

#endif
