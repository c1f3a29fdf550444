// The error for a matrix on which a factorisation breaks down: singular, not positive definite, or not finite.
#pragma once

#include <wick/base/error.h>

namespace wick {

class WICK_API LinAlgError : public Error {
  using Error::Error;
};

}  // namespace wick
