"""Losses. `size_average` and `reduce` are the old way to give a reduction."""

import math
from collections.abc import Callable, Sequence

from ... import _table
from ..._C import Tensor, as_tensor
from ._choices import number_of

_NONE, _MEAN, _SUM = 0, 1, 2


def _reduction(reduction: str, size_average: bool | None = None, reduce: bool | None = None) -> int:
    if size_average is None and reduce is None:
        return number_of("reduction", reduction, ("none", "mean", "sum"))
    return _NONE if reduce is False else _SUM if size_average is False else _MEAN


def _reduced(losses: Tensor, reduction: int) -> Tensor:
    return losses if reduction == _NONE else losses.mean() if reduction == _MEAN else losses.sum()


def _weighted(losses: Tensor, weight: Tensor, reduction: int) -> Tensor:
    total = _reduced(losses * weight, reduction and _SUM)
    return total / weight.sum() if reduction == _MEAN else total


def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    mode = _reduction(reduction, size_average, reduce)
    if weight is not None:
        return _weighted(_table.l1_loss(input, target, _NONE), weight, mode)
    return _table.l1_loss(input, target, mode)


def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    mode = _reduction(reduction, size_average, reduce)
    if weight is not None:
        return _weighted(_table.mse_loss(input, target, _NONE), weight, mode)
    return _table.mse_loss(input, target, mode)


def huber_loss(
    input: Tensor, target: Tensor, reduction: str = "mean", delta: float = 1.0, weight: Tensor | None = None
) -> Tensor:
    if weight is not None:
        return _reduced(_table.huber_loss(input, target, _NONE, delta) * weight, _reduction(reduction))
    return _table.huber_loss(input, target, _reduction(reduction), delta)


def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    return _table.smooth_l1_loss(input, target, _reduction(reduction, size_average, reduce), beta)


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    mode = _reduction(reduction, size_average, reduce)
    return _table.cross_entropy_loss(input, target, weight, mode, ignore_index, label_smoothing)


def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    return _table.nll_loss_nd(input, target, weight, _reduction(reduction, size_average, reduce), ignore_index)


def binary_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    return _table.binary_cross_entropy(input, target, weight, _reduction(reduction, size_average, reduce))


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    mode = _reduction(reduction, size_average, reduce)
    return _table.binary_cross_entropy_with_logits(input, target, weight, pos_weight, mode)


def kl_div(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    if reduction == "batchmean" and size_average is None and reduce is None:
        total = _table.kl_div(input, target, _SUM, log_target=log_target)
        return total / len(input) if input.dim() > 0 else total
    return _table.kl_div(input, target, _reduction(reduction, size_average, reduce), log_target=log_target)


def poisson_nll_loss(
    input: Tensor,
    target: Tensor,
    log_input: bool = True,
    full: bool = False,
    size_average: bool | None = None,
    eps: float = 1e-8,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    return _table.poisson_nll_loss(input, target, log_input, full, eps, _reduction(reduction, size_average, reduce))


def gaussian_nll_loss(
    input: Tensor, target: Tensor, var: Tensor | float, full: bool = False, eps: float = 1e-6, reduction: str = "mean"
) -> Tensor:
    variance = var if isinstance(var, Tensor) else _table.full_like(input, var)
    if variance.shape != input.shape and variance.shape == input.shape[:-1]:
        variance = variance[..., None]
    if (variance < 0).any():
        raise ValueError("gaussian_nll_loss: a variance is negative")
    variance = variance.clamp_min(eps)
    losses = (variance.log() + (input - target).square() / variance) / 2
    return _reduced(losses + math.log(math.tau) / 2 if full else losses, _reduction(reduction))


def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Tensor | Sequence[int],
    target_lengths: Tensor | Sequence[int],
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    inputs, labels = (as_tensor(lengths).flatten().tolist() for lengths in (input_lengths, target_lengths))
    return _table.ctc_loss(log_probs, targets, inputs, labels, blank, _reduction(reduction), zero_infinity)


def soft_margin_loss(
    input: Tensor, target: Tensor, size_average: bool | None = None, reduce: bool | None = None, reduction: str = "mean"
) -> Tensor:
    return _table.soft_margin_loss(input, target, _reduction(reduction, size_average, reduce))


def hinge_embedding_loss(
    input: Tensor,
    target: Tensor,
    margin: float = 1.0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    return _table.hinge_embedding_loss(input, target, margin, _reduction(reduction, size_average, reduce))


def cosine_embedding_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    return _table.cosine_embedding_loss(input1, input2, target, margin, _reduction(reduction, size_average, reduce))


def margin_ranking_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    return _table.margin_ranking_loss(input1, input2, target, margin, _reduction(reduction, size_average, reduce))


def multi_margin_loss(
    input: Tensor,
    target: Tensor,
    p: float = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    return _table.multi_margin_loss(input, target, p, margin, weight, _reduction(reduction, size_average, reduce))


def multilabel_margin_loss(
    input: Tensor, target: Tensor, size_average: bool | None = None, reduce: bool | None = None, reduction: str = "mean"
) -> Tensor:
    return _table.multilabel_margin_loss(input, target, _reduction(reduction, size_average, reduce))


def multilabel_soft_margin_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    losses = _table.binary_cross_entropy_with_logits(input, target, weight, None, _NONE)
    return _reduced(losses.mean(-1), _reduction(reduction, size_average, reduce))


def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    mode = _reduction(reduction, size_average, reduce)
    return _table.triplet_margin_loss(anchor, positive, negative, margin, p, eps, swap, mode)


def triplet_margin_with_distance_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
) -> Tensor:
    distance = distance_function or _table.pairwise_distance
    far = distance(anchor, negative)
    far = far.minimum(distance(positive, negative)) if swap else far
    return _reduced((distance(anchor, positive) + margin - far).clamp_min(0), _reduction(reduction))
