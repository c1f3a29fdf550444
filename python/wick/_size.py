"""The type of a tensor's shape."""

import math
from typing import Any


class Size(tuple[int, ...]):
    """A tuple of sizes. Slices, sums and repeats of it are Sizes too."""

    __slots__ = ()
    __module__ = "wick"

    def numel(self) -> int:
        return math.prod(self)

    def __getitem__(self, key: Any) -> Any:
        item = tuple.__getitem__(self, key)
        return Size(item) if isinstance(key, slice) else item

    def __add__(self, other: Any) -> "Size":
        return Size(tuple.__add__(self, other))

    def __mul__(self, count: Any) -> "Size":
        return Size(tuple.__mul__(self, count))

    def __repr__(self) -> str:
        return f"wick.Size({list(self)})"
