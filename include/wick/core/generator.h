// A handle to a stream of random numbers.
#pragma once

#include <wick/base/macros.h>

#include <memory>

namespace wick {

struct GeneratorState;

// Copies share one stream.
class WICK_API Generator {
 public:
  Generator() = default;
  explicit Generator(std::shared_ptr<GeneratorState> state) : state_(std::move(state)) {}

  bool defined() const { return state_ != nullptr; }
  GeneratorState* state() const { return state_.get(); }

 private:
  std::shared_ptr<GeneratorState> state_;
};

}  // namespace wick
