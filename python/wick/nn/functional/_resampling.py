"""Padding, resizing and rearranging images."""

import math
from collections.abc import Sequence
from typing import Any

from ... import _table
from ..._C import Tensor
from ..._types import Ints
from ._choices import number_of

pad, channel_shuffle = _table.pad, _table.channel_shuffle
pixel_shuffle, pixel_unshuffle = _table.pixel_shuffle, _table.pixel_unshuffle

# The modes for any number of spatial dimensions, with their ops; and the others, with their number.
_ANY_RANK = {
    "nearest": "upsample_nearest{}d",
    "nearest-exact": "_upsample_nearest_exact{}d",
    "area": "adaptive_avg_pool{}d",
}
_ONE_RANK = {"linear": 1, "bilinear": 2, "bicubic": 2, "trilinear": 3}


def unfold(input: Tensor, kernel_size: Ints, dilation: Ints = 1, padding: Ints = 0, stride: Ints = 1) -> Tensor:
    return _table.im2col(input, kernel_size, dilation, padding, stride)


def fold(
    input: Tensor, output_size: Ints, kernel_size: Ints, dilation: Ints = 1, padding: Ints = 0, stride: Ints = 1
) -> Tensor:
    return _table.col2im(input, output_size, kernel_size, dilation, padding, stride)


def _spatial(name: str, value: Any, dims: int) -> Any:
    values = value if value is None or isinstance(value, list | tuple) else [value] * dims
    if values is not None and len(values) != dims:
        raise ValueError(f"interpolate: {name} needs a value for each of {dims} spatial dimensions, got {values}")
    return values


def _resampler(mode: str, dims: int, antialias: bool) -> Any:
    if antialias and (dims != 2 or mode not in ("bilinear", "bicubic")):
        raise ValueError("interpolate: antialias needs the mode 'bilinear' or 'bicubic', and 4 dimensions")
    if mode in _ANY_RANK and 1 <= dims <= 3:
        return getattr(_table, _ANY_RANK[mode].format(dims))
    name = f"_upsample_{mode}{dims}d_aa" if antialias else f"upsample_{mode}{dims}d"
    if _ONE_RANK.get(mode) != dims or not hasattr(_table, name):
        raise NotImplementedError(f"interpolate: there is no mode '{mode}' for {dims + 2} dimensions")
    return getattr(_table, name)


def interpolate(
    input: Tensor,
    size: Ints | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    if (size is None) == (scale_factor is None):
        raise ValueError("interpolate: needs either size or scale_factor")
    if align_corners is not None and mode in _ANY_RANK:
        raise ValueError(f"interpolate: align_corners means nothing in the mode '{mode}'")
    dims = input.dim() - 2
    resample = _resampler(mode, dims, antialias)
    sizes, scales = _spatial("size", size, dims), _spatial("scale_factor", scale_factor, dims)
    if scales is not None and (recompute_scale_factor or mode == "area"):
        sizes, scales = [math.floor(old * scale) for old, scale in zip(input.shape[2:], scales, strict=True)], None
    if mode == "area":
        return resample(input, sizes)
    if mode in _ANY_RANK:
        return resample(input, output_size=sizes, scale_factors=scales)
    return resample(input, output_size=sizes, align_corners=bool(align_corners), scale_factors=scales)


def grid_sample(
    input: Tensor, grid: Tensor, mode: str = "bilinear", padding_mode: str = "zeros", align_corners: bool | None = None
) -> Tensor:
    interpolation = number_of("mode", mode, ("bilinear", "nearest", "bicubic"))
    padding = number_of("padding_mode", padding_mode, ("zeros", "border", "reflection"))
    return _table.grid_sampler(input, grid, interpolation, padding, bool(align_corners))


def affine_grid(theta: Tensor, size: Sequence[int], align_corners: bool | None = None) -> Tensor:
    return _table.affine_grid_generator(theta, size, bool(align_corners))
