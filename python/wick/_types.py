"""Names for the types of arguments."""

from collections.abc import Sequence
from typing import TypeAlias

from ._C import device, dtype

Number: TypeAlias = bool | int | float | complex
Ints: TypeAlias = int | Sequence[int]
DtypeLike: TypeAlias = dtype | type[bool] | type[int] | type[float] | type[complex]
DeviceLike: TypeAlias = device | str | int
