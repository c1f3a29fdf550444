"""The functions whose signatures in PyTorch's Python are not their ops' schemas."""

from collections.abc import Sequence
from typing import Any

from . import _C, _table
from ._C import Tensor
from ._size import Size
from ._types import Ints

__all__ = [
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "block_diag",
    "broadcast_shapes",
    "broadcast_tensors",
    "cartesian_prod",
    "cdist",
    "einsum",
    "is_complex",
    "is_floating_point",
    "is_tensor",
    "meshgrid",
    "nonzero",
    "norm",
    "numel",
    "split",
    "stft",
    "tensordot",
    "unique",
    "unique_consecutive",
    "unravel_index",
]
_CDIST_MODES = {
    "use_mm_for_euclid_dist_if_necessary": None,
    "use_mm_for_euclid_dist": 1,
    "donot_use_mm_for_euclid_dist": 2,
}


def is_tensor(obj: object) -> bool:
    return isinstance(obj, Tensor)


def is_complex(input: Tensor) -> bool:
    return input.is_complex()


def is_floating_point(input: Tensor) -> bool:
    return input.is_floating_point()


def numel(input: Tensor) -> int:
    return input.numel()


def _spread(tensors: tuple[Any, ...]) -> Any:
    """Tensors given one by one, or in one list."""
    return tensors[0] if len(tensors) == 1 and isinstance(tensors[0], list | tuple) else tensors


def atleast_1d(*tensors: Any) -> Any:
    return _table.atleast_1d(tensors[0] if len(tensors) == 1 else tensors)


def atleast_2d(*tensors: Any) -> Any:
    return _table.atleast_2d(tensors[0] if len(tensors) == 1 else tensors)


def atleast_3d(*tensors: Any) -> Any:
    return _table.atleast_3d(tensors[0] if len(tensors) == 1 else tensors)


def block_diag(*tensors: Tensor) -> Tensor:
    return _table.block_diag(tensors)


def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    return _table.broadcast_tensors(tensors)


def broadcast_shapes(*shapes: Ints) -> Size:
    point = _table.empty(())
    return broadcast_tensors(point, *(point.expand(shape) for shape in shapes))[0].shape


def cartesian_prod(*tensors: Tensor) -> Tensor:
    return _table.cartesian_prod(tensors)


def meshgrid(*tensors: Tensor | Sequence[Tensor], indexing: str | None = None) -> tuple[Tensor, ...]:
    return _table.meshgrid(_spread(tensors), indexing=indexing or "ij")


def _letters(subscripts: Sequence[Any]) -> str:
    if not all(each is ... or 0 <= each < 52 for each in subscripts):
        raise ValueError(f"einsum: a subscript must be from 0 to 51, got {subscripts}")
    return "".join("..." if each is ... else chr(each + (65 if each < 26 else 71)) for each in subscripts)


def einsum(*args: Any) -> Tensor:
    """Takes an equation and the operands; or each operand and a list of its subscripts, and then maybe the result's."""
    if not args or isinstance(args[0], str):
        return _table.einsum(args[0] if args else "", _spread(args[1:]))
    result = f"->{_letters(args[-1])}" if len(args) % 2 == 1 else ""
    return _table.einsum(",".join(map(_letters, args[1::2])) + result, args[: len(args) // 2 * 2 : 2])


def tensordot(a: Tensor, b: Tensor, dims: Any = 2, out: Tensor | None = None) -> Tensor:
    dims = dims.tolist() if isinstance(dims, Tensor) else dims
    if isinstance(dims, int):
        if not 0 <= dims <= min(a.dim(), b.dim()):
            raise RuntimeError(
                f"tensordot: cannot contract {dims} dimensions of sizes {list(a.shape)} and {list(b.shape)}"
            )
        dims = list(range(-dims, 0)), list(range(dims))
    dims_a, dims_b = dims
    return _table.tensordot(a, b, dims_a, dims_b, out=out)


def cdist(x1: Tensor, x2: Tensor, p: float = 2.0, compute_mode: str = "use_mm_for_euclid_dist_if_necessary") -> Tensor:
    if compute_mode not in _CDIST_MODES:
        raise ValueError(f"cdist: the compute_mode must be one of {list(_CDIST_MODES)}, got '{compute_mode}'")
    return _table.cdist(x1, x2, p, _CDIST_MODES[compute_mode])


def nonzero(input: Tensor, *, out: Tensor | None = None, as_tuple: bool = False) -> Any:
    if as_tuple and out is not None:
        raise TypeError("nonzero: cannot take both as_tuple and out")
    return _table.where(input) if as_tuple else _table.nonzero(input, out=out)


def norm(
    input: Tensor,
    p: float | str | None = "fro",
    dim: Ints | None = None,
    keepdim: bool = False,
    out: Tensor | None = None,
    dtype: _C.dtype | None = None,
) -> Tensor:
    order = 2 if p is None or p == "fro" else p
    if isinstance(order, str):
        return _table.linalg_matrix_norm(input, order, (-2, -1) if dim is None else dim, keepdim, dtype=dtype, out=out)
    return _table.linalg_vector_norm(input, order, dim, keepdim, dtype=dtype, out=out)


def split(tensor: Tensor, split_size_or_sections: Ints, dim: int = 0) -> tuple[Tensor, ...]:
    return _table.split(tensor, split_size_or_sections, dim)


def stft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
) -> Tensor:
    frames = (n_fft, hop_length, win_length, window)
    return _table.stft(input, *frames, center, pad_mode, normalized, onesided, return_complex, align_to_window)


def _chosen(results: tuple[Tensor, Tensor, Tensor], return_inverse: bool, return_counts: bool) -> Any:
    values, inverse, counts = results
    extras = [inverse] * return_inverse + [counts] * return_counts
    return (values, *extras) if extras else values


def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    flags = sorted, return_inverse, return_counts
    results = _table._unique2(input, *flags) if dim is None else _table.unique_dim(input, dim, *flags)
    return _chosen(results, return_inverse, return_counts)


def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Any:
    return _chosen(_table.unique_consecutive(input, return_inverse, return_counts, dim), return_inverse, return_counts)


def unravel_index(indices: Tensor, shape: Ints) -> tuple[Tensor, ...]:
    if indices.is_floating_point() or indices.is_complex() or indices.dtype is _C.bool:
        raise TypeError(f"unravel_index: needs integers, got {indices.dtype}")
    coordinates, rest = [], indices.long()
    for size in reversed([shape] if isinstance(shape, int) else shape):
        coordinates.append(rest % size)
        rest = rest // size
    return tuple(reversed(coordinates))
