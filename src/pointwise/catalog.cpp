// Reads each formula's description of itself.
#include "pointwise/catalog.h"

namespace wick {
namespace described {

// No `value` is instantiated here, so the vocabulary needs only the names that the parser must know as templates.
template <class T>
constexpr bool is_integer = false;
template <class T>
constexpr bool is_unsigned = false;
template <class T>
constexpr bool is_complex = false;
template <class T>
T largest();
template <class T>
T infinity();

#define WICK_FN
#include "pointwise/tools.inc"

#include "pointwise/all_formulas.inc"

}  // namespace described

constinit const FormulaInfo kFormulas[] = {
#define WICK_DESCRIBE(group, name) \
  {#name, #group, described::name::inputs, described::name::parameters, described::name::traits},
    WICK_FOR_EACH_FORMULA(WICK_DESCRIBE)};

}  // namespace wick
