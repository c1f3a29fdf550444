"""GPUs, their streams and their memory. Where a function takes a device, None means the current one."""

from collections.abc import Iterator
from contextlib import contextmanager

from . import _C
from ._C import DeviceProperties as DeviceProperties
from ._C import Event as Event
from ._C import OutOfMemoryError as OutOfMemoryError
from ._C import Stream as Stream
from ._types import DeviceLike

device_count = _C.cuda_device_count
current_device = _C.cuda_current_device
set_device = _C.cuda_set_device
synchronize = _C.cuda_synchronize
get_device_properties = _C.cuda_device_properties
memory_allocated = _C.cuda_memory_allocated
memory_reserved = _C.cuda_memory_reserved
empty_cache = _C.cuda_empty_cache
manual_seed = _C.cuda_manual_seed
manual_seed_all = _C.cuda_manual_seed_all
current_stream = _C.cuda_current_stream
set_stream = _C.cuda_set_stream
ExternalStream = _C.cuda_external_stream


def is_available() -> bool:
    return device_count() > 0


def get_device_name(device: DeviceLike | None = None) -> str:
    return get_device_properties(device).name


def get_device_capability(device: DeviceLike | None = None) -> tuple[int, int]:
    properties = get_device_properties(device)
    return properties.major, properties.minor


def default_stream(device: DeviceLike | None = None) -> Stream:
    return ExternalStream(0, device)


@contextmanager
def device(device: DeviceLike) -> Iterator[None]:
    """Makes a device the current one."""
    previous = current_device()
    set_device(device)
    try:
        yield
    finally:
        set_device(previous)


@contextmanager
def stream(stream: Stream) -> Iterator[None]:
    """Makes a stream and its device the current ones."""
    with device(stream.device):
        previous = current_stream()
        set_stream(stream)
        try:
            yield
        finally:
            set_stream(previous)
