"""The rarer layers and losses against PyTorch, with gradients, at sizes that cross their vectors and blocks."""

import random

import pytest
import torch
from oracle import to_wick

import wick

SEEDS = range(24)


def as_torch(tensor, like):
    return torch.tensor(tensor.tolist(), dtype=like.dtype).view(tuple(tensor.shape))


def compare(name, *arguments, tolerance=1e-9, results=1, leaves=(0,), before=lambda x: x):
    """The first results, then the gradients of the arguments at `leaves`."""
    found, seed = [], None
    for lib, given in ((torch, list(arguments)), (wick, to_wick(list(arguments)))):
        for i in leaves:
            given[i] = given[i].detach().requires_grad_()
        outputs = getattr(lib.ops.aten, name)(before(given[0]), *given[1:])
        outputs = list(outputs[:results]) if isinstance(outputs, tuple | list) else [outputs]
        if leaves:
            seed = torch.rand_like(outputs[0]) if lib is torch else to_wick(seed)
            outputs += lib.autograd.grad(outputs[0], [given[i] for i in leaves], seed)
        found.append(outputs)
    for want, got in zip(*found, strict=True):
        torch.testing.assert_close(as_torch(got, want), want.detach(), rtol=tolerance, atol=tolerance, equal_nan=True)


@pytest.fixture(params=SEEDS)
def dice(request):
    torch.manual_seed(request.param)
    return random.Random(request.param)


def images(dice, rank, least=1):
    sizes = [dice.randint(least, {1: 700, 2: 19, 3: 7}[rank]) for _ in range(rank)]
    x = torch.randn(dice.randint(1, 2), dice.choice([1, 2, 3, 5, 8, 17, 35]), *sizes, dtype=torch.float64)
    return x.movedim(1, -1).contiguous().movedim(-1, 1) if dice.random() < 0.4 else x


def test_grid_sampler(dice):
    rank = dice.choice([2, 2, 3])
    x, most = images(dice, rank), dice.choice([2, 17 if rank == 2 else 7])
    grid = torch.randn(len(x), *[dice.randint(1, most) for _ in range(rank)], rank, dtype=x.dtype)
    modes = dice.randint(0, 4 - rank), dice.randint(0, 2), dice.random() < 0.5
    compare("grid_sampler", x, grid, *modes, leaves=(0, 1))
    compare("grid_sampler", x.float(), grid.float(), *modes, leaves=(0, 1), tolerance=2e-3)


@pytest.mark.parametrize(
    ("name", "rank"),
    [
        ("upsample_nearest", 1),
        ("upsample_nearest", 2),
        ("_upsample_nearest_exact", 1),
        ("_upsample_nearest_exact", 3),
        ("upsample_linear", 1),
        ("upsample_bilinear", 2),
        ("upsample_trilinear", 3),
        ("upsample_bicubic", 2),
    ],
)
def test_resizing(dice, name, rank):
    x = images(dice, rank)
    sizes = [max(1, round(each * dice.choice([0.1, 0.7, 1, 1.3]))) for each in x.shape[2:]]
    corners = [] if "nearest" in name else [dice.random() < 0.5]
    # PyTorch's gradients round positions otherwise than its results do.
    compare(f"{name}{rank}d", x, sizes, *corners, None, tolerance=1e-4, leaves=(0,) if corners else ())
    if not corners:
        compare(f"{name}{rank}d", x, [2 * each for each in x.shape[2:]], None)


@pytest.mark.parametrize("name", ["upsample_nearest", "_upsample_nearest_exact"])
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64])
def test_nearest_neighbours_in_long_lines(name, dtype):
    x = torch.rand(1, 2, 13373, 3).to(dtype).mT
    compare(f"{name}1d", x[:, :, 0], [18722], None, tolerance=0, leaves=())
    compare(f"{name}2d", x, [2, 18722], None, tolerance=0, leaves=())


@pytest.mark.parametrize("name", ["_upsample_bilinear2d_aa", "_upsample_bicubic2d_aa"])
def test_antialiasing(dice, name):
    x, sizes = images(dice, 2, 2), [dice.randint(2, 25), dice.randint(2, 25)]
    compare(name, x, sizes, False, None, tolerance=1e-6)
    compare(name, (x * 99).abs().clamp(max=255).byte(), sizes, False, None, tolerance=0, leaves=())


def test_uneven_pooling_picks_the_first_of_equal_maxima(dice):
    rank = dice.randint(1, 3)
    x = images(dice, rank, 4).round().to(dice.choice([torch.float32, torch.float64]))
    sizes = [dice.randint(1, each - 2) for each in x.shape[2:]]
    compare(f"adaptive_max_pool{rank}d", x, sizes, results=2, tolerance=1e-5)
    if rank > 1:
        samples = torch.rand(*x.shape[:2], rank, dtype=x.dtype)
        compare(f"fractional_max_pool{rank}d", x, [2] * rank, sizes, samples, results=2, tolerance=1e-5)


def test_pooling(dice):
    rank = dice.randint(2, 3)
    x = images(dice, rank, 4)
    compare(f"avg_pool{rank}d", x, [dice.randint(2, 4)], [dice.randint(1, 3)], [dice.randint(0, 1)])
    compare(f"max_pool{rank}d_with_indices", x, [3], [2], [1], results=2)
    compare("adaptive_avg_pool1d", x.flatten(2), [dice.randint(2, 9)])
    compare("max_unpool2d", *torch.ops.aten.max_pool2d_with_indices(x.flatten(3), [2]), list(x.flatten(3).shape[2:]))
    compare(f"adaptive_avg_pool{rank}d", x, [dice.randint(1, 5) for _ in range(rank)])
    compare(f"adaptive_max_pool{rank}d", x, [dice.randint(1, 25) for _ in range(rank)], results=2)


def test_own_padding_and_columns(dice):
    x = images(dice, 2, 4)
    for mode in ("reflect", "replicate", "circular"):
        compare("pad", x, [dice.randint(0, 3) for _ in range(4)], mode, leaves=())
    window = [2, 3], [2, 1], [dice.randint(0, 2), 1], dice.choice([[1, 2], [3, 1]])
    compare("im2col", x, *window)
    compare("col2im", torch.ops.aten.im2col(x, *window), list(x.shape[2:]), *window)


@pytest.mark.parametrize("name", ["max_pool2d", "avg_pool2d"])
def test_16_bit_gradients_of_pooling_are_rounded_once(dice, name):
    x = torch.randn(2, 9, 11, dice.choice([1, 5, 70])).bfloat16().permute(0, 3, 1, 2)
    x, window, found = to_wick(dice.choice([x, x.contiguous()])), dice.choice([[[2], [2]], [[3], [1]]]), []
    for leaf in (x.detach().requires_grad_(), x.float().requires_grad_()):
        y = getattr(wick.ops.aten, name)(leaf, *window)
        found += wick.autograd.grad(y, [leaf], y.detach().bfloat16().to(y.dtype))
    assert wick.equal(found[0], found[1].bfloat16())


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
@pytest.mark.parametrize("batch", [(), (2,)])
def test_gradients_from_kept_factors(dtype, batch):
    torch.manual_seed(0)
    a, b = torch.randn(*batch, 35, 35, dtype=dtype) / 9 + torch.eye(35).flip(0), torch.randn(3, 35, dtype=dtype)
    compare("linalg_det", a)
    compare("logdet", a @ a.mH)
    compare("linalg_solve", a, b.mT, leaves=(0, 1))
    compare("linalg_solve", a, b[0], leaves=(0, 1))


def test_embedding_bag(dice):
    table = torch.randn(30, dice.choice([1, 3, 8, 37, 70]), dtype=torch.float64)
    indices, mode = torch.randint(30, [60]), dice.randint(0, 2)
    offsets = torch.tensor([0, *sorted(dice.choices(range(61), k=12))])
    weights = torch.randn(60, dtype=table.dtype) if mode == 0 else None
    arguments = table, indices, offsets, False, mode, False, weights, False, dice.choice([None, 3])
    compare("embedding_bag", *arguments, leaves=(0, 6) if mode == 0 else (0,))


def test_pair_losses(dice):
    x, t, w = torch.rand(3, dice.randint(1, 70), dice.choice([1, 7, 48]), dtype=torch.float64)
    x, t, reduction = x.T, dice.choice([t.T, t.T.contiguous()]), dice.randint(0, 2)
    leaves, weight = dice.choice([(0,), (0, 1)]), dice.choice([None, w.T])
    for name, *rest in (("mse_loss",), ("l1_loss",), ("huber_loss", 0.3), ("smooth_l1_loss", 0.3)):
        compare(name, x, t, reduction, *rest, leaves=leaves)
    compare("binary_cross_entropy", x, t, weight, reduction, leaves=leaves)
    compare("binary_cross_entropy_with_logits", 40 * x - 20, t, weight, None, reduction, leaves=leaves)


def test_margin_losses(dice):
    x = torch.randn(5, dice.randint(1, 12), dtype=torch.float64)
    labels = torch.rand_like(x).argsort().masked_fill(torch.rand_like(x) < dice.choice([0, 0.3, 1]), -1)
    compare("multilabel_margin_loss", x, labels, dice.randint(0, 2))
    compare("multi_margin_loss", x, labels[:, 0].clamp(0), dice.randint(1, 2), 0.7)


def test_ctc_loss(dice):
    steps = dice.randint(1, 40)
    scores, targets = torch.randn(steps, 3, 5, dtype=torch.float64), torch.randint(1, 5, [3, 20])
    durations, lengths = [dice.randint(1, steps) for _ in range(3)], [dice.randint(0, 20) for _ in range(3)]
    compare(
        "ctc_loss", scores, targets, durations, lengths, 0, dice.randint(0, 2), True, before=lambda x: x.log_softmax(2)
    )


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_float_bits(dtype):
    info = torch.finfo(getattr(torch, dtype))
    sizes = [0, info.tiny * info.eps, info.tiny * 0.375, info.tiny, 0.3, 1, info.max, float("inf"), float("nan")]
    x = torch.tensor(sizes + [-each for each in sizes], dtype=getattr(torch, dtype))
    compare("frexp", x[x.isfinite()], results=2, tolerance=0, leaves=())
    compare("nextafter", x[:, None], x, tolerance=0, leaves=())
