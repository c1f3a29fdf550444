// Compiles for the GPU what the emulator has run, many kernels to a program.
#include <dlfcn.h>
#include <nvrtc.h>

#include <fstream>
#include <iterator>
#include <map>
#include <set>
#include <sstream>

#include "cuda/support/cuda_testing.h"

#define REAL(function) reinterpret_cast<decltype(&(function))>(dlsym(real_nvrtc(), #function))

namespace wick::test {
namespace {

void* real_nvrtc() {
  static void* const library = dlopen(REAL_NVRTC, RTLD_LAZY);
  WICK_CHECK(library != nullptr, "cannot load " REAL_NVRTC);
  return library;
}

testing::AssertionResult compiles(const std::string& text, const std::string& option_line, const std::string& folder) {
  std::istringstream line(option_line + "--Ofast-compile=max");
  std::vector<std::string> words(std::istream_iterator<std::string>(line), {});
  words.push_back("-I" + folder);
  std::vector<const char*> options;
  options.reserve(words.size());
  for (const std::string& word : words) options.push_back(word.c_str());

  nvrtcProgram program = nullptr;
  REAL(nvrtcCreateProgram)(&program, text.c_str(), "kernels.cu", 0, nullptr, nullptr);
  const nvrtcResult result = REAL(nvrtcCompileProgram)(program, static_cast<int>(options.size()), options.data());
  size_t size = 0;
  REAL(nvrtcGetProgramLogSize)(program, &size);
  std::string log(size, '\0');
  REAL(nvrtcGetProgramLog)(program, log.data());
  REAL(nvrtcDestroyProgram)(&program);
  return result == NVRTC_SUCCESS ? testing::AssertionSuccess() : testing::AssertionFailure() << log.substr(0, 4000);
}

}  // namespace

testing::AssertionResult compile_for_real(const std::vector<emulator::Module>& modules) {
  std::map<std::string, std::vector<const emulator::Module*>> by_headers;
  for (const emulator::Module& module : modules) by_headers[module.headers].push_back(&module);
  for (const auto& [headers, batch] : by_headers) {
    const std::string folder = BINARY_FOLDER "/cache/" + headers;
    std::set<std::string> passed;
    std::ifstream record(folder + "/passed");
    for (std::string line; std::getline(record, line);) passed.insert(line + '\n');

    std::string entries, program;
    for (const emulator::Module* module : batch) {
      const size_t second_line = module->program.find('\n') + 1;
      std::string entry = module->program.substr(second_line);
      if (!passed.insert(entry).second) continue;
      entries += entry;
      if (program.empty()) program = module->program.substr(0, second_line);
      program += entry.insert(entry.find(','), std::to_string(passed.size()));  // Each needs a name of its own.
    }
    if (program.empty()) continue;
    if (testing::AssertionResult result = compiles(program, batch[0]->options, folder); !result) return result;
    std::ofstream(folder + "/passed", std::ios::app) << entries;
  }
  return testing::AssertionSuccess();
}

}  // namespace wick::test
