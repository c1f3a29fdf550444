"""PyTorch's own OpInfo samples, through the function or method of the same name in wick's Python API."""

import functools
import itertools
import random
import zlib

import numpy as np
import pytest
import torch
from differences import OPINFO_DIFFERENCES
from oracle import assert_agree, to_wick
from torch.testing._internal.common_methods_invocations import op_db

import wick

SAMPLES_PER_DTYPE = 16
OTHER_DTYPES = [torch.float32, torch.int64, torch.complex128, torch.bool, torch.uint8]


def find(lib, name):
    try:
        return functools.reduce(getattr, name.split("."), lib)
    except AttributeError:
        return None


def callables(name):
    """wick's and PyTorch's, both functions or both methods."""
    for path in (name, f"Tensor.{name}"):
        if callable(ours := find(wick, path)) and callable(theirs := find(torch, path)):
            return ours, theirs
    return None


def dtypes_for(entry):
    """float64, and one other that varies from entry to entry."""
    supported = entry.supported_dtypes("cpu")
    others = [dtype for dtype in OTHER_DTYPES if dtype in supported]
    chosen = [others[zlib.crc32(entry.full_name.encode()) % len(others)]] if others else []
    return [torch.float64] * (torch.float64 in supported) + chosen


def spread_evenly(samples):
    samples = list(itertools.islice(samples, 8 * SAMPLES_PER_DTYPE))
    return samples[:: len(samples) // SAMPLES_PER_DTYPE + 1]


@pytest.mark.parametrize("entry", [each for each in op_db if callables(each.name)], ids=lambda each: each.full_name)
def test_samples_agree(entry):
    if reason := OPINFO_DIFFERENCES.get(entry.full_name):
        pytest.skip(reason)
    ours, theirs = callables(entry.name)
    compared = 0
    for dtype in dtypes_for(entry):
        for seed in (torch.default_generator.manual_seed, random.seed, np.random.seed):
            seed(0)
        for sample in spread_evenly(entry.sample_inputs("cpu", dtype, set_seed=False)):
            arguments, keywords = (sample.input, *sample.args), sample.kwargs
            try:
                converted = to_wick(arguments), to_wick(keywords)
                want = theirs(*arguments, **keywords)
                to_wick(want)
            except Exception:  # PyTorch refuses the sample, or wick has no such dtype or layout.
                continue
            if keywords.get("dropout_p", 0) == 0:
                assert_agree(
                    entry.name,
                    ours(*converted[0], **converted[1]),
                    want,
                    f"{dtype} {tuple(getattr(sample.input, 'shape', ()))} {list(keywords)}",
                )
                compared += 1
    if not compared:
        pytest.skip("no sample suits a plain call")
