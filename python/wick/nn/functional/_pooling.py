"""Pooling."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from ... import _table
from ..._C import Tensor
from ..._types import Ints
from ._choices import for_each_dim

# None keeps a dimension's size.
_Sizes = int | Sequence[int | None]

avg_pool1d, avg_pool2d, avg_pool3d = _table.avg_pool1d, _table.avg_pool2d, _table.avg_pool3d


def _output_sizes(input: Tensor, sizes: _Sizes) -> Ints:
    if isinstance(sizes, int):
        return sizes
    return [input.size(dim) if size is None else size for dim, size in enumerate(sizes, -len(sizes))]


def _adaptive_avg_pool(op: Callable[..., Tensor]) -> Any:
    def pool(input: Tensor, output_size: _Sizes) -> Tensor:
        return op(input, _output_sizes(input, output_size))

    return pool


def _adaptive_max_pool(op: Callable[..., tuple[Tensor, Tensor]]) -> Any:
    def pool(input: Tensor, output_size: _Sizes, return_indices: bool = False) -> Any:
        values, indices = op(input, _output_sizes(input, output_size))
        return (values, indices) if return_indices else values

    return pool


def _max_pool(op: Callable[..., Tensor], with_indices: Callable[..., tuple[Tensor, Tensor]]) -> Any:
    def pool(
        input: Tensor,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        dilation: Ints = 1,
        ceil_mode: bool = False,
        return_indices: bool = False,
    ) -> Any:
        stride = () if stride is None else stride
        return (with_indices if return_indices else op)(input, kernel_size, stride, padding, dilation, ceil_mode)

    return pool


def _fractional_max_pool(op: Callable[..., tuple[Tensor, Tensor]], dims: int) -> Any:
    def pool(
        input: Tensor,
        kernel_size: Ints,
        output_size: Ints | None = None,
        output_ratio: float | Sequence[float] | None = None,
        return_indices: bool = False,
        _random_samples: Tensor | None = None,
    ) -> Any:
        if output_size is None:
            if output_ratio is None:
                raise ValueError("fractional_max_pool: needs output_size or output_ratio")
            ratios = output_ratio if isinstance(output_ratio, Sequence) else [output_ratio] * dims
            output_size = [int(size * ratio) for size, ratio in zip(input.shape[-dims:], ratios, strict=True)]
        if _random_samples is None:
            batch = len(input) if input.dim() == dims + 2 else 1
            _random_samples = _table.rand(batch, input.size(-dims - 1), dims, dtype=input.dtype, device=input.device)
        values, indices = op(input, kernel_size, output_size, _random_samples)
        return (values, indices) if return_indices else values

    return pool


def _lp_pool(average: Callable[..., Tensor], dims: int) -> Any:
    def pool(
        input: Tensor, norm_type: float, kernel_size: Ints, stride: Ints | None = None, ceil_mode: bool = False
    ) -> Tensor:
        if norm_type == 0:
            raise ValueError("lp_pool: the norm_type cannot be 0")
        stride = () if stride is None else stride
        if math.isinf(norm_type):
            sign = 1 if norm_type > 0 else -1
            return _MAX_POOLS[dims - 1](input.abs() * sign, kernel_size, stride, ceil_mode=ceil_mode) * sign
        means = average(input.pow(norm_type), kernel_size, stride, 0, ceil_mode)
        return (means * math.prod(for_each_dim(kernel_size, dims))).pow(1 / norm_type)

    return pool


def _max_unpool(dims: int) -> Any:
    def unpool(
        input: Tensor,
        indices: Tensor,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        output_size: Sequence[int] | None = None,
    ) -> Tensor:
        kernel, padding = for_each_dim(kernel_size, dims), for_each_dim(padding, dims)
        stride = kernel if stride is None else for_each_dim(stride, dims)
        if output_size is None:
            windows = zip(input.shape[-dims:], kernel, stride, padding, strict=True)
            output_size = [(count - 1) * step + width - 2 * margin for count, width, step, margin in windows]
        sizes = list(output_size[-dims:])
        if dims == 1:
            return _table.max_unpool2d(input[..., None], indices[..., None], [*sizes, 1])[..., 0]
        if dims == 2:
            return _table.max_unpool2d(input, indices, sizes)
        return _table.max_unpool3d(input, indices, sizes, stride, padding)

    return unpool


adaptive_avg_pool1d = _adaptive_avg_pool(_table.adaptive_avg_pool1d)
adaptive_avg_pool2d = _adaptive_avg_pool(_table.adaptive_avg_pool2d)
adaptive_avg_pool3d = _adaptive_avg_pool(_table.adaptive_avg_pool3d)
adaptive_max_pool1d = _adaptive_max_pool(_table.adaptive_max_pool1d)
adaptive_max_pool2d = _adaptive_max_pool(_table.adaptive_max_pool2d)
adaptive_max_pool3d = _adaptive_max_pool(_table.adaptive_max_pool3d)
max_pool1d = _max_pool(_table.max_pool1d, _table.max_pool1d_with_indices)
max_pool2d = _max_pool(_table.max_pool2d, _table.max_pool2d_with_indices)
max_pool3d = _max_pool(_table.max_pool3d, _table.max_pool3d_with_indices)
_MAX_POOLS = (max_pool1d, max_pool2d, max_pool3d)
fractional_max_pool2d = _fractional_max_pool(_table.fractional_max_pool2d, 2)
fractional_max_pool3d = _fractional_max_pool(_table.fractional_max_pool3d, 3)
lp_pool1d, lp_pool2d, lp_pool3d = _lp_pool(avg_pool1d, 1), _lp_pool(avg_pool2d, 2), _lp_pool(avg_pool3d, 3)
max_unpool1d, max_unpool2d, max_unpool3d = _max_unpool(1), _max_unpool(2), _max_unpool(3)
