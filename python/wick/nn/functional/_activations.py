"""Activations and dropout."""

from ... import _C, _table
from ..._C import Tensor

celu_, elu_, hardtanh_, leaky_relu_ = _table.celu_, _table.elu_, _table.hardtanh_, _table.leaky_relu_
relu_, rrelu_, selu_, threshold_ = _table.relu_, _table.rrelu_, _table.selu_, _table.threshold_
gelu, glu, hardshrink, prelu = _table.gelu, _table.glu, _table.hardshrink, _table.prelu
logsigmoid, sigmoid, tanh = _table.log_sigmoid, _table.sigmoid, _table.tanh
softplus, softshrink = _table.softplus, _table.softshrink


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    return _table.relu_(input) if inplace else _table.relu(input)


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    return _table.relu6_(input) if inplace else _table.relu6(input)


def selu(input: Tensor, inplace: bool = False) -> Tensor:
    return _table.selu_(input) if inplace else _table.selu(input)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    return _table.silu_(input) if inplace else _table.silu(input)


def mish(input: Tensor, inplace: bool = False) -> Tensor:
    return _table.mish_(input) if inplace else _table.mish(input)


def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    return _table.hardsigmoid_(input) if inplace else _table.hardsigmoid(input)


def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    return _table.hardswish_(input) if inplace else _table.hardswish(input)


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    return _table.elu_(input, alpha) if inplace else _table.elu(input, alpha)


def celu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    return _table.celu_(input, alpha) if inplace else _table.celu(input, alpha)


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    return _table.leaky_relu_(input, negative_slope) if inplace else _table.leaky_relu(input, negative_slope)


def hardtanh(input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> Tensor:
    if min_val > max_val:
        raise ValueError(f"hardtanh: min_val {min_val} is greater than max_val {max_val}")
    return _table.hardtanh_(input, min_val, max_val) if inplace else _table.hardtanh(input, min_val, max_val)


def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    return _table.threshold_(input, threshold, value) if inplace else _table.threshold(input, threshold, value)


def rrelu(
    input: Tensor, lower: float = 1 / 8, upper: float = 1 / 3, training: bool = False, inplace: bool = False
) -> Tensor:
    return _table.rrelu_(input, lower, upper, training) if inplace else _table.rrelu(input, lower, upper, training)


def softsign(input: Tensor) -> Tensor:
    return input / (input.abs() + 1)


def tanhshrink(input: Tensor) -> Tensor:
    return input - input.tanh()


def _class_dim(input: Tensor, dim: int | None) -> int:
    """Left out, it is the dimension that holds the channels of an image or of a batch."""
    return dim if dim is not None else 0 if input.dim() in (0, 1, 3) else 1


def softmax(input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: _C.dtype | None = None) -> Tensor:
    return input.softmax(_class_dim(input, dim), dtype)


def softmin(input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: _C.dtype | None = None) -> Tensor:
    return softmax(-input, dim, dtype=dtype)


def log_softmax(input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: _C.dtype | None = None) -> Tensor:
    return input.log_softmax(_class_dim(input, dim), dtype)


def gumbel_softmax(logits: Tensor, tau: float = 1, hard: bool = False, eps: float = 1e-10, dim: int = -1) -> Tensor:
    noise = _table.empty(logits.shape, dtype=logits.dtype, device=logits.device).exponential_().log_()
    soft = ((logits - noise) / tau).softmax(dim)
    return _table.zeros_like(soft).scatter_(dim, soft.argmax(dim, keepdim=True), 1) if hard else soft


def _probability(p: float) -> float:
    if not 0 <= p <= 1:
        raise ValueError(f"the probability of dropout must be from 0 to 1, got {p}")
    return p


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    return (_table.dropout_ if inplace else _table.dropout)(input, _probability(p), training)


def alpha_dropout(input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False) -> Tensor:
    result = _table.alpha_dropout(input, _probability(p), training)
    return input.copy_(result) if inplace else result


def feature_alpha_dropout(input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False) -> Tensor:
    result = _table.feature_alpha_dropout(input, _probability(p), training)
    return input.copy_(result) if inplace else result


def dropout2d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    result = _table.feature_dropout(input, _probability(p), training)
    return input.copy_(result) if inplace else result


def _drop_channels(input: Tensor, is_batch: bool, p: float, training: bool, inplace: bool) -> Tensor:
    result = dropout2d(input if is_batch else input[None], p, training, inplace)
    return input if inplace else result if is_batch else result[0]


def dropout1d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    if input.dim() not in (2, 3):
        raise RuntimeError(f"dropout1d: needs 2 or 3 dimensions, got sizes {list(input.shape)}")
    return _drop_channels(input, input.dim() == 3, p, training, inplace)


def dropout3d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    return _drop_channels(input, input.dim() == 5, p, training, inplace)
