// The process's switches.
#include <wick/base/error.h>
#include <wick/context.h>

namespace wick {

Context& globalContext() {
  static constinit Context context;
  return context;
}

void Context::setFloat32MatmulPrecision(std::string_view precision) {
  WICK_CHECK_WITH(ValueError, precision == "highest" || precision == "high" || precision == "medium",
                  "setFloat32MatmulPrecision: needs 'highest', 'high' or 'medium', got '", precision, "'");
  setAllowTF32CuBLAS(precision != "highest");
}

}  // namespace wick
