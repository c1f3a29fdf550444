// What a fuzzer is. Each is a constant in a file named NAME_fuzzer.cpp:
//
//   const Registered kEinsum({.name = "einsum", .seeds = equations, .run = contract, .words = {"->", "..."}});
#pragma once

#include <wick/base/error.h>

#include <cstdint>
#include <vector>

namespace wick::fuzz {

// The choices of a mutation. The same seed gives the same ones.
class Choices {
 public:
  explicit Choices(uint64_t seed) : state_(seed) {}

  // From 0 to count - 1.
  size_t below(size_t count) {
    state_ = state_ * 6364136223846793005 + 1442695040888963407;
    return (state_ >> 33) % count;
  }
  template <class List>
  const auto& among(const List& list) {
    return std::data(list)[below(std::size(list))];
  }

 private:
  uint64_t state_;
};

struct Fuzzer {
  const char* name;
  // Inputs that `run` accepts.
  std::vector<std::string> (*seeds)();
  // Returns, or refuses the input with an Error. Anything else is a find.
  void (*run)(std::string_view input);
  // libFuzzer's dictionary.
  std::vector<std::string> words{};
  // Makes a change that keeps the input's structure, perhaps with a part of another input. It replaces most of
  // libFuzzer's own changes.
  void (*mutate)(std::string& input, std::string_view other, Choices& choices) = nullptr;
  size_t max_bytes = 4096;
};

struct Registered {
  explicit Registered(Fuzzer fuzzer);
};

// Ends the program with a find.
[[noreturn]] void fail(const std::string& fault);

// For an error about a file: it must start with the op, and repeat none of the file's control characters.
void check_message(const Error& error, std::string_view op);

}  // namespace wick::fuzz
