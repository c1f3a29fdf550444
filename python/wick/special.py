"""Special functions: the ops named special_* in the table, and SciPy's names for some others."""

from typing import TYPE_CHECKING

from . import _table

erf, erfc, erfinv = _table.erf, _table.erfc, _table.erfinv
digamma, exp2, expm1 = _table.digamma, _table.exp2, _table.expm1
i0, log1p, logit, round, sinc, xlogy = _table.i0, _table.log1p, _table.logit, _table.round, _table.sinc, _table.xlogy
log_softmax, logsumexp, softmax = _table.log_softmax, _table.logsumexp, _table.softmax
expit, gammaln, multigammaln, psi = _table.sigmoid, _table.lgamma, _table.mvlgamma, _table.digamma
gammainc, gammaincc = _table.igamma, _table.igammac

if TYPE_CHECKING:
    from ._stubs.special import *
else:
    globals().update(_table._family("special_"))
