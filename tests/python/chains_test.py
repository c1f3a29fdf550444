"""Large tensors take chains where small ones take one formula at a time, and must get the same values."""

import re
from math import inf, nan

import pytest
import torch
from oracle import to_wick
from samples import Draw, make_keywords

import wick

ROWS, COLUMNS, PIECE = 96, 401, 32  # Only the whole is large enough for a chain.
LOSSES = re.compile(r"(l1|soft_margin|poisson_nll|hinge_embedding|margin_ranking)_loss|kl_div|.*_with_logits")
DTYPES = [torch.float32, torch.float64, torch.float16]


def operands(op, dtype):
    """Keywords whose tensors all have the same rows, in mixed layouts, with some values that take rare paths."""
    draw = Draw(24, dtype)
    keywords = make_keywords(op, draw) | {"reduction": 0, "full": True, "pos_weight": torch.ones(1, dtype=dtype)}
    keywords = {each.name: keywords[each.name] for each in op._schema.arguments if each.name in keywords}
    for position, (name, value) in enumerate(keywords.items()):
        if isinstance(value, torch.Tensor) and value.dim() > 0:
            values = draw.values([COLUMNS, ROWS], -2, 2, value.dtype).T
            if values.is_floating_point():
                values[position::7, position : position + 5] = torch.tensor([0, 1, -1, inf, nan])
            keywords[name] = values if position == 1 else values.contiguous()
    return keywords


def results(op, keywords, rows):
    """The value without recording, then the gradients."""
    part = {k: v[rows] if isinstance(v, wick.Tensor) and v.dim() > 0 else v for k, v in to_wick(keywords).items()}
    value = op(**part).clone()
    inputs = [
        v.requires_grad_()
        for v in part.values()
        if isinstance(v, wick.Tensor) and v.shape == value.shape and v.is_floating_point()
    ]
    result = op(**part)
    return [value, *wick.autograd.grad(result, inputs, wick.ones_like(result) * 0.75, allow_unused=True)]


def is_chained(name, overload):
    op = getattr(getattr(torch.ops.aten, name), overload)
    is_plain = not any(each.is_write for each in op._schema.arguments)
    return is_plain and (torch.Tag.pointwise in op.tags or LOSSES.fullmatch(name))


OPS = [(name, overload) for name in dir(wick.ops.aten) for overload in getattr(wick.ops.aten, name).overloads()]


@pytest.mark.parametrize(("name", "overload"), [row for row in OPS if is_chained(*row)])
def test_the_whole_equals_its_pieces(name, overload):
    ours, theirs = (getattr(getattr(lib.ops.aten, name), overload) for lib in (wick, torch))
    for dtype in DTYPES:
        try:
            keywords = operands(theirs, dtype)
            pieces = [results(ours, keywords, slice(row, row + PIECE)) for row in range(0, ROWS, PIECE)]
        except (RuntimeError, TypeError, AttributeError, ValueError):
            pytest.skip("it has no gradient, or takes no floats")
        for got, *parts in zip(results(ours, keywords, slice(None)), *pieces, strict=True):
            if got is not None:
                want = torch.from_dlpack(wick.cat(parts))
                torch.testing.assert_close(torch.from_dlpack(got), want, rtol=0, atol=0, equal_nan=True)
