// Finding the instruction set to use.
#include "cpu/dispatch.h"

#include <hwy/targets.h>
#include <wick/base/error.h>
#include <wick/context.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>

namespace wick {
namespace cpu {

constinit std::atomic<InstructionSet> chosen_instruction_set = InstructionSet::undecided;

InstructionSet choose_instruction_set() {
  const int64_t supported = hwy::SupportedTargets();
  InstructionSet set = (supported & HWY_AVX3) != 0   ? InstructionSet::avx512
                       : (supported & HWY_AVX2) != 0 ? InstructionSet::avx2
                                                     : InstructionSet::baseline;
  if (const char* text = std::getenv("WICK_CPU_CAPABILITY"); text != nullptr && *text != '\0') {
    const std::string_view limit = text;
    WICK_CHECK(limit == "default" || limit == "avx2" || limit == "avx512",
               "WICK_CPU_CAPABILITY must be 'default', 'avx2' or 'avx512', got '", limit, "'");
    if (limit != "avx512") set = std::min(set, limit == "avx2" ? InstructionSet::avx2 : InstructionSet::baseline);
  }
  chosen_instruction_set = set;
  return set;
}

}  // namespace cpu

std::string get_cpu_capability() {
  switch (cpu::instruction_set()) {
    case cpu::InstructionSet::avx512: return "AVX512";
    case cpu::InstructionSet::avx2: return "AVX2";
    default: return "DEFAULT";
  }
}

}  // namespace wick
