// Turning bytes into a call of an op with wild arguments, and judging what the op does with it.
#pragma once

#include "cuda/samples/calls.h"

namespace wick::test {

// Decisions read from bytes. When those run out, each takes its first option.
class ByteChoices {
 public:
  explicit ByteChoices(ArrayRef<uint8_t> bytes) : bytes_(bytes) {}

  size_t below(size_t count) { return (count > 256 ? byte() + 256 * below(256) : byte()) % count; }
  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(below(high - low + 1)); }
  bool one_in(size_t count) { return below(count) == count - 1; }
  template <class T>
  T pick(ArrayRef<T> options) {
    return options[below(options.size())];
  }

 private:
  size_t byte() { return used_ < bytes_.size() ? bytes_[used_++] : 0; }

  ArrayRef<uint8_t> bytes_;
  size_t used_ = 0;
};

struct Call {
  const Op* op = nullptr;
  std::vector<Keyword> arguments;  // Those with defaults may be left out.
  int derivatives = 0;             // How many times the results are differentiated.

  const OpArgument& declaration_of(const Keyword& argument) const;
  Tensors tensors() const;
};

// A few small, valid calls of the op: from its samples, or else drawn from its schema.
const std::vector<Call>& valid_calls(const Op& op);

// A valid call in fresh memory, with up to three changes. Arguments that are all wild would fail the first check.
Call wild_call(const Op& op, ByteChoices& choices);

std::string describe(const Call& call);

// Makes the call with little memory to spare, and says what was wrong with its outcome, or nothing. A wick::Error is a
// good outcome.
std::string fault_in(const Call& call);

// Comes first. False if this system does not hold a process to a limit on memory.
bool prepare_for_wild_calls();

}  // namespace wick::test
