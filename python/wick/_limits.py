"""The ranges of the dtypes."""

import math

from . import _C
from ._types import DtypeLike

# The bits of the exponent and of the stored fraction.
_FLOAT_FORMATS = {_C.float16: (5, 10), _C.bfloat16: (8, 7), _C.float32: (8, 23), _C.float64: (11, 52)}


class _Limits:
    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Limits) and vars(self) == vars(other)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value}' for name, value in vars(self).items())})"


def _as_dtype(type: DtypeLike) -> _C.dtype:
    return _C.tensor([], type).dtype


class finfo(_Limits):
    """Of a floating dtype, or of the parts of a complex one."""

    def __init__(self, type: DtypeLike | None = None) -> None:
        dtype = _as_dtype(type or _C.get_default_dtype()).to_real()
        if dtype not in _FLOAT_FORMATS:
            raise TypeError(f"finfo: needs a floating dtype, got {dtype}; use iinfo")
        exponent_bits, fraction_bits = _FLOAT_FORMATS[dtype]
        max_exponent = 2 ** (exponent_bits - 1) - 1
        self.bits = 8 * dtype.itemsize
        self.eps = math.ldexp(1, -fraction_bits)
        self.max = math.ldexp(2 - self.eps, max_exponent)
        self.min = -self.max
        self.tiny = self.smallest_normal = math.ldexp(1, 1 - max_exponent)
        self.resolution = float(f"1e-{int(fraction_bits * math.log10(2))}")
        self.dtype = str(dtype).removeprefix("wick.")


class iinfo(_Limits):
    """Of an integer dtype."""

    def __init__(self, type: DtypeLike) -> None:
        dtype = _as_dtype(type)
        if dtype.is_floating_point or dtype.is_complex or dtype is _C.bool:
            raise TypeError(f"iinfo: needs an integer dtype, got {dtype}")
        self.bits = 8 * dtype.itemsize
        self.min = -(1 << (self.bits - 1)) if dtype.is_signed else 0
        self.max = self.min + (1 << self.bits) - 1
        self.dtype = str(dtype).removeprefix("wick.")
