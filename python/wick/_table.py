"""A function for each name in the op table, private ones included."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from . import _C

_FAMILIES = ("linalg_", "fft_", "special_")


def _public_names() -> Iterator[str]:
    return (name for name in _C.op_names() if not name.startswith(("_", *_FAMILIES)))


def _family(prefix: str) -> dict[str, object]:
    """The contents of a module such as wick.linalg."""
    return {name.removeprefix(prefix): globals()[name] for name in _C.op_names() if name.startswith(prefix)}


if TYPE_CHECKING:
    from ._stubs.table import *
else:
    globals().update({name: _C.function(name) for name in _C.op_names()})
