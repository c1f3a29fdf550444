// The special functions under the names of torch::special.
#pragma once

#include <wick/ops/functions.h>

namespace wick::special {

using wick::digamma, wick::erf, wick::erfc, wick::erfinv, wick::exp2, wick::expm1, wick::i0, wick::log1p,
    wick::log_softmax, wick::logit, wick::logsumexp, wick::round, wick::sinc, wick::softmax, wick::xlogy;

#define WICK_RENAME(name, op)                  \
  template <class... Arguments>                \
  Tensor name(const Arguments&... arguments) { \
    return wick::op(arguments...);             \
  }
#define WICK_SPECIAL(name) WICK_RENAME(name, special_##name)
WICK_RENAME(expit, sigmoid)
WICK_RENAME(gammainc, igamma)
WICK_RENAME(gammaincc, igammac)
WICK_RENAME(gammaln, lgamma)
WICK_RENAME(multigammaln, mvlgamma)
WICK_RENAME(psi, digamma)
WICK_SPECIAL(airy_ai)
WICK_SPECIAL(bessel_j0)
WICK_SPECIAL(bessel_j1)
WICK_SPECIAL(bessel_y0)
WICK_SPECIAL(bessel_y1)
WICK_SPECIAL(chebyshev_polynomial_t)
WICK_SPECIAL(chebyshev_polynomial_u)
WICK_SPECIAL(chebyshev_polynomial_v)
WICK_SPECIAL(chebyshev_polynomial_w)
WICK_SPECIAL(entr)
WICK_SPECIAL(erfcx)
WICK_SPECIAL(hermite_polynomial_h)
WICK_SPECIAL(hermite_polynomial_he)
WICK_SPECIAL(i0e)
WICK_SPECIAL(i1)
WICK_SPECIAL(i1e)
WICK_SPECIAL(laguerre_polynomial_l)
WICK_SPECIAL(legendre_polynomial_p)
WICK_SPECIAL(log_ndtr)
WICK_SPECIAL(modified_bessel_i0)
WICK_SPECIAL(modified_bessel_i1)
WICK_SPECIAL(modified_bessel_k0)
WICK_SPECIAL(modified_bessel_k1)
WICK_SPECIAL(ndtr)
WICK_SPECIAL(ndtri)
WICK_SPECIAL(polygamma)
WICK_SPECIAL(scaled_modified_bessel_k0)
WICK_SPECIAL(scaled_modified_bessel_k1)
WICK_SPECIAL(shifted_chebyshev_polynomial_t)
WICK_SPECIAL(shifted_chebyshev_polynomial_u)
WICK_SPECIAL(shifted_chebyshev_polynomial_v)
WICK_SPECIAL(shifted_chebyshev_polynomial_w)
WICK_SPECIAL(spherical_bessel_j0)
WICK_SPECIAL(xlog1py)
WICK_SPECIAL(zeta)
#undef WICK_SPECIAL
#undef WICK_RENAME

}  // namespace wick::special
