// Choosing among the copies of a kernel that Highway compiled, one for each instruction set.
#pragma once

#include <atomic>
#include <cstdint>
#include <type_traits>

namespace wick::cpu {

// The baseline is SSE2 on x86-64 and NEON on Arm.
enum class InstructionSet : uint8_t { undecided, baseline, avx2, avx512 };

extern std::atomic<InstructionSet> chosen_instruction_set;
InstructionSet choose_instruction_set();

// The best that the processor has, or a lesser one named by WICK_CPU_CAPABILITY.
inline InstructionSet instruction_set() {
  const InstructionSet chosen = chosen_instruction_set.load(std::memory_order_relaxed);
  return chosen != InstructionSet::undecided ? chosen : choose_instruction_set();
}

template <class Function>
Function best_of(Function baseline, std::type_identity_t<Function> avx2, std::type_identity_t<Function> avx512) {
  const InstructionSet set = instruction_set();
  if (set == InstructionSet::avx512 && avx512 != nullptr) return avx512;
  return set >= InstructionSet::avx2 && avx2 != nullptr ? avx2 : baseline;
}

}  // namespace wick::cpu

// The copy of a function in wick::cpu::HWY_NAMESPACE that suits this processor.
#define WICK_BEST(function) \
  ::wick::cpu::best_of(&HWY_STATIC_DISPATCH(function), HWY_CHOOSE_AVX2(function), HWY_CHOOSE_AVX3(function))
