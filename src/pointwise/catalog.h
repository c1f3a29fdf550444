// The formulas by number, for the code that picks one at run time.
#pragma once

#include <wick/base/scalar_type.h>

#include "pointwise/formula.h"
#include "pointwise/formula_list.h"

namespace wick {

enum class FormulaId : uint16_t {
#define WICK_ENUMERATOR(group, name) name,
  WICK_FOR_EACH_FORMULA(WICK_ENUMERATOR)
#undef WICK_ENUMERATOR
      count
};

struct FormulaInfo {
  const char* name;
  const char* group;  // Its file in formulas/, without the extension.
  int inputs;
  int parameters;
  unsigned traits;

  constexpr bool has(FormulaTrait trait) const { return (traits & trait) != 0; }
  constexpr bool accepts(ScalarType dtype) const { return (traits & (1U << static_cast<int>(kind_of(dtype)))) != 0; }
  // Whether it is compiled for that dtype.
  constexpr bool computes_in(ScalarType dtype) const {
    return accepts(dtype) && !isReducedFloatingType(dtype) && !(has(kInDouble) && toRealValueType(dtype) == kFloat);
  }
  // The dtype of its result when it computes in `dtype`.
  constexpr ScalarType gives(ScalarType dtype) const {
    return has(kGivesBool) ? kBool : has(kGivesReal) ? toRealValueType(dtype) : dtype;
  }
};

extern const FormulaInfo kFormulas[static_cast<size_t>(FormulaId::count)];
inline const FormulaInfo& info(FormulaId id) { return kFormulas[static_cast<size_t>(id)]; }

}  // namespace wick
