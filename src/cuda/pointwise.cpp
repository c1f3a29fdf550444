// Running a formula over operands of any strides and dtypes.
#include "cuda/pointwise.h"

#include "cuda/map.h"

namespace wick::cuda {

void pointwise(Device device, const PointwiseCall& call, LoopPlan& plan) {
  static constexpr const char* kFunctions[] = {
#define WICK_FUNCTION(group, name) "Apply<formulas::" #name ">",
      WICK_FOR_EACH_FORMULA(WICK_FUNCTION)
#undef WICK_FUNCTION
  };
  map(device, "formulas.cuh", kFunctions[static_cast<size_t>(call.formula)], call.compute, plan, call.immediates);
}

}  // namespace wick::cuda
