"""The per-thread switch that says whether ops may be recorded for gradients. There is no autograd yet to obey it."""

from collections.abc import Iterator
from contextlib import contextmanager

from . import _C


class set_grad_enabled:
    """Sets the switch at once. In a `with` statement, it also puts it back at the end."""

    def __init__(self, mode: bool) -> None:
        self._previous = _C.is_grad_enabled()
        _C.set_grad_enabled(mode)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        _C.set_grad_enabled(self._previous)


@contextmanager
def inference_mode(mode: bool = True) -> Iterator[None]:
    with set_grad_enabled(not mode):
        yield


@contextmanager
def no_grad() -> Iterator[None]:
    with set_grad_enabled(False):
        yield


@contextmanager
def enable_grad() -> Iterator[None]:
    with set_grad_enabled(True):
        yield
