// Wild calls of ops, as a fuzzer. An input is the op's place in the table, then the choices that make the call.
#include "fuzz/fuzzer.h"

#include "fuzz/calls/call.h"

namespace wick::fuzz {
namespace {

constexpr size_t kMaxBytes = 128;

std::vector<std::string> one_for_each_op() {
  Choices choices(1);
  std::vector<std::string> seeds;
  for (size_t i = 0; i < all_ops().size(); ++i) {
    std::string seed{static_cast<char>(i % 256), static_cast<char>(i / 256)};
    while (seed.size() < kMaxBytes / 4) seed += static_cast<char>(choices.below(256));
    seeds.push_back(seed);
  }
  return seeds;
}

void call_an_op(std::string_view input) {
  static const bool is_capped = test::prepare_for_wild_calls();
  if (!is_capped) fail("this system cannot limit a process's memory");
  test::ByteChoices choices({reinterpret_cast<const uint8_t*>(input.data()), input.size()});
  const Op& op = all_ops()[choices.below(all_ops().size())];
  test::ByteChoices again = choices;
  const std::string fault = test::fault_in(test::wild_call(op, choices));
  if (!fault.empty()) fail(fault + ": " + test::describe(test::wild_call(op, again)));
}

const Registered kRegistry({.name = "registry", .seeds = one_for_each_op, .run = call_an_op, .max_bytes = kMaxBytes});

}  // namespace
}  // namespace wick::fuzz
