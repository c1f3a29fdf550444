"""Sharing memory with other array libraries, by DLPack and with NumPy."""

from typing import Any

from . import _C
from ._C import Tensor

_CPU, _CUDA = 1, 2  # DLPack's numbers for them.
_VERSION = (1, 3)


def from_dlpack(source: Any, *, device: Any = None, copy: bool | None = None) -> Tensor:
    """A tensor over the memory of a capsule, or of any object with `__dlpack__`. It is read-only if that is."""
    if hasattr(source, "__dlpack__"):
        try:
            source = source.__dlpack__(max_version=_VERSION)
        except TypeError:  # It predates versions.
            source = source.__dlpack__()
    shared = _C.from_capsule(source)
    return _placed(shared, device, copy)


def _placed(tensor: Tensor, device: Any, copy: bool | None) -> Tensor:
    result = tensor.to(device=device, copy=bool(copy))
    if copy is False and result.device != tensor.device:
        raise BufferError(f"a tensor on {tensor.device} cannot go to {device} without a copy")
    return result


def to_dlpack(tensor: Tensor) -> object:
    """A capsule in the form that predates versions. `__dlpack__` can also share read-only memory."""
    return _C.to_capsule(tensor, False, False)


def dlpack(
    self: Tensor,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> object:
    if dl_device is not None and dl_device[0] not in (_CPU, _CUDA):
        raise BufferError(f"wick cannot use DLPack's device type {dl_device[0]}")
    device = None if dl_device is None else "cpu" if dl_device[0] == _CPU else dl_device[1]
    exported = _placed(self, device, copy)
    is_copy = bool(copy) or exported.device != self.device
    return _C.to_capsule(exported, max_version is not None and max_version[0] >= 1, is_copy)


def dlpack_device(self: Tensor) -> tuple[int, int]:
    return (_CUDA, self.get_device()) if self.is_cuda else (_CPU, 0)
