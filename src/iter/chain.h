// Formulas that feed one another, to be run as one loop.
#pragma once

#include <vector>

#include "pointwise/catalog.h"

namespace wick {

struct Chain {
  static constexpr size_t kMaxSteps = 24;

  struct Source {
    enum Kind : uint8_t { input, number, step };
    Kind kind;
    uint8_t index;

    bool operator==(const Source&) const = default;
  };
  struct Step {
    FormulaId formula;
    std::vector<Source> sources;  // The formula's inputs, then its parameters.
  };

  ScalarType result_dtype() const {
    const FormulaInfo& last = info(steps.back().formula);
    return last.has(kTakesTruth) ? kBool : last.gives(compute);
  }

  ScalarType compute = kFloat;     // Or kDouble.
  std::vector<ScalarType> inputs;  // As they are read: as `compute`, or as bools where they are conditions.
  std::vector<double> numbers;
  std::vector<Step> steps;  // The last gives the result. One that gives bools feeds only conditions and logic.
};

}  // namespace wick
