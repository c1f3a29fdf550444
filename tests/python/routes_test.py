"""The routes that only larger, narrower or transposed tensors take, forward and backward, against PyTorch in double."""

from math import inf, nan

import pytest
import torch
from oracle import flattened, to_wick

import wick

ROWS, COLUMNS = 90, 132
PICKS = torch.randint(ROWS, [70], generator=torch.Generator().manual_seed(0))
PLACES = torch.randint(COLUMNS, [ROWS, COLUMNS], generator=torch.Generator().manual_seed(1))


def written_in_parts(lib, x, like):
    result = x.new_zeros([2 * ROWS, COLUMNS])
    result[:ROWS].copy_(x)
    result[ROWS + 3 :, 1:].copy_(x[3:, :-1])
    return result


def bags(mode, by_frequency=False):
    def call(lib, x, like):
        # Distinct rows, since PyTorch miscounts repeated ones when it scales by frequency.
        rows = like(PICKS.unique() if by_frequency else PICKS)
        return lib.ops.aten._embedding_bag(x, rows, like(torch.tensor([0, 9, 9, 30])), by_frequency, mode)[0]

    return call


# Each takes the library, a matrix, and a function that hands that library one of PyTorch's tensors.
CALLS = {
    "slice": lambda lib, x, like: x[:, -100:-3],
    "first chunk": lambda lib, x, like: x.chunk(2)[0],
    "written in parts": written_in_parts,
    "slice_scatter": lambda lib, x, like: x.slice_scatter(x[:30], 0, 40, 70),
    "as_strided": lambda lib, x, like: x.as_strided([COLUMNS, ROWS], [1, COLUMNS]),
    "unfold": lambda lib, x, like: x.unfold(0, 7, 3),
    "channel_shuffle": lambda lib, x, like: lib.channel_shuffle(x.reshape(9, 10, 11, 12).permute(0, 3, 1, 2), 3),
    "index_fill": lambda lib, x, like: x.index_fill(0, like(PICKS), x[1, 1]) / 16,
    "trapezoid": lambda lib, x, like: lib.trapezoid(x, x.flip(0)),
    "block_diag": lambda lib, x, like: lib.block_diag(x, x[0], x[1, 1], x[:5]),
    "pad_sequence": lambda lib, x, like: lib.ops.aten.pad_sequence([x[:7], x, x[:0]], False, 2.0, "left"),
    "gather": lambda lib, x, like: x.gather(1, like(PLACES)),
    "take_along_dim": lambda lib, x, like: x.take_along_dim(like(PLACES), 1),
    "index_select": lambda lib, x, like: x.index_select(0, like(PICKS)),
    "index_add": lambda lib, x, like: x.index_add(0, like(PICKS), x[:70]),
    "index_add across": lambda lib, x, like: x.index_add(1, like(PICKS), x[:, :70]),
    "index_put": lambda lib, x, like: x.index_put([like(PICKS - 40)], x[:70], accumulate=True),
    "index_reduce": lambda lib, x, like: x.index_reduce(0, like(PICKS), x[:70], "prod"),
    "bag sums": bags(0),
    "bag means": bags(1, by_frequency=True),
    "cumprod": lambda lib, x, like: (x * (x > -1.875)).cumprod(1),
    "cumprod down": lambda lib, x, like: x.cumprod(0),
    "softmax": lambda lib, x, like: x.softmax(1),
    "short softmax": lambda lib, x, like: x.reshape(-1, 22).softmax(1),
    "log_softmax down": lambda lib, x, like: x.log_softmax(0),
    "nll_loss": lambda lib, x, like: lib.ops.aten.nll_loss_nd(x, like(PLACES[:, 0]), None, 0),
    "weight_norm": lambda lib, x, like: lib.ops.aten._weight_norm(x, x[:, :1].contiguous(), 0),
    "cross": lambda lib, x, like: lib.ops.aten.linalg_cross(x.reshape(-1, 3, 4), x[0, :12].reshape(1, 3, 4), dim=1),
    "group_norm": lambda lib, x, like: lib.group_norm(x.reshape(5, 18, COLUMNS), 6),
    "moments": lambda lib, x, like: x.var(1) + x.std(0)[:ROWS],
    "extremes": lambda lib, x, like: x.amax(1) + x.amin(0)[:ROWS],
}


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(torch.float64, 1e-12), (torch.float16, 2e-3), (torch.bfloat16, 2e-2)]
)
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("name", CALLS)
def test_values_and_gradients(name, transposed, dtype, tolerance):
    draws = torch.Generator().manual_seed(2)
    values = (torch.rand(ROWS, COLUMNS, generator=draws) * 4 - 2).to(dtype)
    values = values.mT.contiguous().mT if transposed else values
    exact = values.double().requires_grad_()
    want = CALLS[name](torch, exact, lambda tensor: tensor)
    seed = torch.rand(want.shape, generator=draws).to(dtype)
    x = to_wick(values).requires_grad_()
    got = CALLS[name](wick, x, to_wick)
    ours = [got, CALLS[name](wick, x.detach(), to_wick), wick.autograd.grad(got, [x], to_wick(seed))]
    theirs = [want, want, torch.autograd.grad(want, [exact], seed.double())]
    for a, b in zip(flattened(ours), flattened(theirs), strict=True):
        assert a.dtype == to_wick(dtype)
        assert (torch.from_dlpack(a.detach()).double() - b).norm() <= tolerance * b.norm()


def test_a_product_that_underflows_keeps_the_gradients_that_do_not():
    x = wick.tensor([1e-30, 1e-30, 0.5], requires_grad=True)
    assert wick.autograd.grad(x.prod(), [x])[0].tolist() == pytest.approx([5e-31, 5e-31, 0], rel=1e-6, abs=0)


@pytest.mark.parametrize(
    ("factors", "want"), [([0, inf, 3], [inf, 0, nan]), ([2, inf, 3], [inf, 6, inf]), ([2, nan, 3], [nan, 6, nan])]
)
def test_the_gradient_of_a_factor_does_not_depend_on_that_factor(factors, want):
    x = wick.tensor(factors, requires_grad=True)
    assert wick.autograd.grad(x.prod(), [x])[0].tolist() == pytest.approx(want, nan_ok=True)


def test_a_running_product_may_climb_further_than_double_reaches():
    x = wick.tensor([1e-300, 1, 1e200, 1e200], dtype=wick.float64, requires_grad=True)
    assert wick.autograd.grad(x.cumprod(0).sum(), [x])[0][1].item() == pytest.approx(1e100)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_weight_norm_of_rows_whose_squares_leave_the_range(scale):
    v = wick.tensor([[3 * scale, 4 * scale]])
    assert wick.ops.aten._weight_norm(v, wick.ones(1, 1), 0)[0].tolist() == pytest.approx([0.6, 0.8])


@pytest.mark.parametrize("numbers", [[-2], [3] * 5000 + [-2]])
def test_bincount_refuses_a_negative_number(numbers):
    with pytest.raises(RuntimeError, match="negative number -2"):
        wick.bincount(wick.tensor(numbers))
