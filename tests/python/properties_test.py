"""Seeded properties: indexing is NumPy's, and operators and printing are PyTorch's."""

import operator

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import wick

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
shapes = arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=5)
dtypes = st.sampled_from(["bool", "uint8", "int32", "int64", "float16", "float32", "float64", "complex64"])
any_arrays = arrays.arrays(dtypes, shapes)

OPERATORS = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor", "lshift", "rshift"]
RELATIONS = ["lt", "le", "eq", "ne", "gt", "ge"]


def has_positive_steps(key):
    return all(not isinstance(item, slice) or (item.step or 1) > 0 for item in np.index_exp[key])


def keys_for(shape):
    choices = [arrays.basic_indices(shape, allow_newaxis=True).filter(has_positive_steps)]
    if shape and 0 not in shape:
        picks = arrays.integer_array_indices(shape)
        masks = st.integers(1, len(shape)).flatmap(lambda dims: arrays.arrays(bool, shape[:dims]))
        choices += [picks, masks, picks.map(lambda key: (..., key[-1].tolist()))]
    return st.one_of(choices)


@seeded
@given(st.data(), shapes)
def test_subscripts_read_and_write_as_numpys(data, shape):
    array = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    tensor, key = wick.tensor(array), data.draw(keys_for(shape))
    np.testing.assert_array_equal(tensor[key].numpy(), array[key], strict=True)
    for value in (-1 - array[key], 7):
        tensor[key] = array[key] = value
        assert tensor.tolist() == array.tolist()


@seeded
@given(st.lists(st.one_of(st.integers(-4, 3), st.slices(4).filter(has_positive_steps)), max_size=3))
def test_numbers_and_slices_at_once_give_the_view_that_they_give_in_turn(key):
    tensor = wick.empty(4, 5, 4)[:, 1:].permute(2, 0, 1)
    at_once, in_turn = tensor[tuple(key)], tensor[(*key, ...)]
    assert (at_once.shape, at_once.stride(), at_once.data_ptr()) == (
        in_turn.shape,
        in_turn.stride(),
        in_turn.data_ptr(),
    )


@seeded
@given(arrays.arrays(dtypes, arrays.array_shapes(min_dims=0, max_dims=4)))
def test_lists_round_trip(array):
    tensor = wick.tensor(array.tolist(), dtype=getattr(wick, array.dtype.name))
    np.testing.assert_array_equal(np.array(tensor.tolist(), array.dtype), array, strict=True)


def assert_prints_as_pytorch(array):
    assert repr(wick.from_numpy(array)) == repr(torch.from_numpy(array)).replace("torch.", "wick.")


@seeded
@given(any_arrays)
def test_repr_of_any_values(array):
    assert_prints_as_pytorch(array)


@seeded
@given(st.lists(st.sampled_from([1, 2, 7, 30]), max_size=3), dtypes, st.sampled_from([0.01, 1, 100]))
def test_repr_wraps_and_abridges(shape, dtype, scale):
    assert_prints_as_pytorch(np.asarray(np.random.default_rng(0).uniform(0.2, 2, shape) * scale).astype(dtype))


@pytest.mark.parametrize("name", [*OPERATORS, *RELATIONS, *(f"i{name}" for name in OPERATORS)])
def test_operators_give_pytorchs_values_and_dtypes(name):
    def evaluate(lib, left, right):
        operands = [lib.tensor(each) if isinstance(each, np.ndarray) else each for each in (left, right)]
        return np.from_dlpack(getattr(operator, f"__{name}__")(*operands))

    tensors = [np.array(values, dtype) for values in ([3, 5], 2) for dtype in ("int16", "float32", "float64")]
    pairs = [(a, b) for a in tensors for b in [*tensors, 2, 1.5]] + [(a, b) for a in (7, 1.5) for b in tensors]
    compared = 0
    for pair in pairs:
        try:
            want = evaluate(torch, *pair)
        except RuntimeError:
            continue
        np.testing.assert_allclose(evaluate(wick, *pair), want, rtol=1e-6, strict=True, err_msg=str(pair))
        compared += 1
    assert compared >= 5


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "complex128", "uint8", "int64"])
def test_limits_are_pytorchs(dtype):
    kind = "iinfo" if "int" in dtype else "finfo"
    ours, theirs = (getattr(lib, kind)(getattr(lib, dtype)) for lib in (wick, torch))
    assert vars(ours) == {name: getattr(theirs, name) for name in vars(ours)}
