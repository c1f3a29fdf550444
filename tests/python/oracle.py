"""Handing PyTorch's values to wick, and comparing the two libraries' results."""

import re
from functools import partial

import torch

import wick

# Only the dtypes and shapes of these ops' results are promised.
UNSPECIFIED = re.compile(
    r"empty|resize|rand|normal$|uniform|bernoulli|multinomial|cauchy|exponential|geometric|dropout|rrelu|poisson$"
)
# Among equal values any index is right, so only the first result counts.
HAS_TIES = re.compile(r"^(sort|topk|kthvalue|mode|(nan)?median)$")
# Their vectors are right up to a sign or a phase.
HAS_FREE_SIGNS = re.compile(r"(svd|eig|eigh|qr)$")
TOLERANCES = {torch.float16: 1e-2, torch.bfloat16: 5e-2, torch.float64: 1e-8, torch.complex128: 1e-8}


class UnsupportedError(Exception):
    """A value that wick has no counterpart for, such as a sparse tensor."""


def to_wick(value):
    """A tensor is copied with its whole storage, so that its strides and offset stay as they are."""
    if isinstance(value, torch.Tensor):
        if value.layout != torch.strided:
            raise UnsupportedError
        value = value.detach().resolve_conj().resolve_neg()
        to_wick(value.dtype)
        storage = wick.from_dlpack(value.new_empty(0).set_(value.untyped_storage())).clone()
        return storage.as_strided(value.shape, value.stride(), value.storage_offset())
    if isinstance(value, torch.dtype | torch.layout | torch.memory_format):
        if (constant := getattr(wick, str(value).removeprefix("torch."), None)) is None:
            raise UnsupportedError
        return constant
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(to_wick, value))
    if isinstance(value, dict):
        return {name: to_wick(each) for name, each in value.items()}
    if callable(value):
        raise UnsupportedError
    return str(value) if isinstance(value, torch.device) else value


def flattened(results):
    return [leaf for each in results for leaf in flattened(each)] if isinstance(results, list | tuple) else [results]


def assert_agree(name, got, want, sample):
    name = name.split(".")[-1].removesuffix("_")
    for position, (ours, theirs) in enumerate(zip(flattened(got), flattened(want), strict=True)):
        if not isinstance(theirs, torch.Tensor):
            assert ours == to_wick(theirs) or (ours != ours and theirs != theirs), f"{sample}: {ours} is not {theirs}"
            continue
        where = f"{sample}, result {position}"
        kinds = [(ours.dtype, ours.shape), (to_wick(theirs.dtype), theirs.shape)]
        assert kinds[0] == kinds[1], f"{where}: {kinds[0]} is not {kinds[1]}"
        if UNSPECIFIED.search(name) or (position > 0 and HAS_TIES.search(name)):
            continue
        ours, theirs = torch.from_dlpack(ours), theirs.resolve_conj().resolve_neg()
        if HAS_FREE_SIGNS.search(name):
            ours, theirs = ours.abs(), theirs.abs()
        is_exact = not (theirs.is_floating_point() or theirs.is_complex())
        tolerance = 0 if is_exact else TOLERANCES.get(theirs.dtype, 2e-4)
        torch.testing.assert_close(
            ours, theirs, rtol=tolerance, atol=tolerance, equal_nan=True, msg=partial(str.__add__, f"{where}: ")
        )
