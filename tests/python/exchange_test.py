"""Sharing memory with NumPy and PyTorch."""

import array
import subprocess
import sys
import weakref

import numpy as np
import pytest
import torch

import wick

DTYPES = [
    "bool",
    "uint8",
    "int8",
    "int16",
    "int32",
    "int64",
    "float16",
    "float32",
    "float64",
    "complex64",
    "complex128",
]
IMPORTS = [wick.from_numpy, wick.from_dlpack, wick.as_tensor]
EXPORTS = [wick.Tensor.numpy, np.from_dlpack, np.asarray]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("into", "back"), list(zip(IMPORTS, EXPORTS, strict=True)))
def test_arrays_go_both_ways_without_a_copy(dtype, into, back):
    whole = np.arange(24).reshape(2, 3, 4).astype(dtype)
    for source in (whole, whole.T[1:, ::2], whole[1, 1, 1, ...], whole[:, :0]):
        tensor = into(source)
        assert (tensor.dtype, tensor.tolist()) == (getattr(wick, dtype), source.tolist())
        np.testing.assert_array_equal(back(tensor), source, strict=True)
        assert source.size == 0 or np.shares_memory(back(tensor), source)


@pytest.mark.parametrize("dtype", [*DTYPES, "bfloat16"])
def test_pytorchs_tensors_go_both_ways_without_a_copy(dtype):
    source = torch.arange(6).view(2, 3).to(getattr(torch, dtype)).T
    tensor = wick.from_dlpack(source)
    assert (tensor.dtype, tensor.stride(), tensor.tolist()) == (getattr(wick, dtype), (1, 3), source.tolist())
    for back in (torch.from_dlpack(tensor), torch.from_dlpack(wick.to_dlpack(tensor))):
        assert (back.dtype, back.data_ptr()) == (source.dtype, source.data_ptr())


@pytest.mark.parametrize("into", IMPORTS)
def test_read_only_memory_stays_read_only(into):
    source = np.ones(3)
    source.flags.writeable = False
    tensor = into(source)
    for write in (tensor.zero_, lambda: tensor[1:].add_(1), lambda: tensor.__setitem__(0, 2)):
        with pytest.raises(RuntimeError, match="read-only"):
            write()
    assert not any(export(tensor).flags.writeable for export in EXPORTS)
    with pytest.raises(BufferError, match="read-only"):
        wick.to_dlpack(tensor)


@pytest.mark.parametrize("awkward", [np.arange(4.0)[::-1], np.frombuffer(bytearray(17), np.float64, offset=1)])
def test_negative_strides_and_unaligned_memory_are_copied_or_refused(awkward):
    assert wick.tensor(awkward).tolist() == wick.as_tensor(awkward).tolist() == awkward.tolist()
    for into in (wick.from_numpy, wick.from_dlpack):
        with pytest.raises((ValueError, BufferError), match="copy it first"):
            into(awkward)


@pytest.mark.parametrize("dtype", [">f4", "uint32", "U1", "object"])
def test_foreign_dtypes_are_refused(dtype):
    with pytest.raises(TypeError, match="no dtype"):
        wick.from_numpy(np.zeros(2, dtype))


@pytest.mark.parametrize("into", IMPORTS)
def test_borrowed_memory_lives_as_long_as_its_views(into):
    source = np.arange(3.0)
    alive, view = weakref.ref(source), into(source)[1:]
    del source
    assert alive() is not None
    del view
    assert alive() is None


@pytest.mark.parametrize("export", EXPORTS)
def test_lent_memory_neither_moves_nor_dies(export):
    tensor = wick.ones(1000)
    lent = export(tensor)
    with pytest.raises(RuntimeError, match="grow"):
        tensor.resize_(100000)
    tensor.set_(wick.zeros(1))
    assert not wick.zeros(1000).any()  # It would reuse freed memory.
    assert lent.sum() == 1000


def test_a_capsule_is_used_once():
    capsule = wick.to_dlpack(wick.ones(2))
    assert wick.from_dlpack(capsule).tolist() == [1, 1]
    with pytest.raises(RuntimeError, match="not been used"):
        wick.from_dlpack(capsule)


def test_other_buffers():
    numbers = array.array("i", [1, 2, 3])
    wick.frombuffer(numbers, dtype=wick.int32, offset=4).neg_()
    assert numbers.tolist() == [1, -2, -3]
    assert memoryview(wick.eye(2).T).tolist() == [[1, 0], [0, 1]]
    with pytest.raises(TypeError, match="BFloat16"):
        wick.ones(1, dtype=wick.bfloat16).numpy()


def test_numpys_scalars_and_arrays_as_arguments():
    x = wick.arange(4.0)
    assert (np.float32(2) * x).tolist() == (x * np.uint16(2)).tolist() == (x + np.arange(4)).tolist() == [0, 2, 4, 6]
    assert x.view(np.int64(2), 2)[np.int32(1), np.array([1])].tolist() == [3]
    assert wick.tensor([np.float64(1), 2]).dtype is wick.double
    assert isinstance(np.sqrt(x), wick.Tensor)


@pytest.mark.parametrize("order", ["wick, torch", "torch, wick"])
def test_wick_and_pytorch_share_a_process(order):
    code = "a = torch.ones(300, 300); w = wick.from_dlpack(a); assert torch.from_dlpack(w @ w).equal(a @ a)"
    subprocess.run([sys.executable, "-c", f"import {order}; {code}"], check=True)
