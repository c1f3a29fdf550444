"""Gives Tensor its methods: the op table's, and those below. The stubs copy the signatures marked @method."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from . import _C, _exchange, _printing, _signatures, _table
from ._C import Tensor
from ._storage import UntypedStorage
from ._types import DeviceLike, DtypeLike, Ints, Number

_Function = TypeVar("_Function", bound=Callable[..., Any])

# A method such as `float`, and the word in a name such as "wick.FloatTensor".
_CASTS = {
    _C.bool: ("bool", "Bool"),
    _C.uint8: ("byte", "Byte"),
    _C.int8: ("char", "Char"),
    _C.int16: ("short", "Short"),
    _C.int32: ("int", "Int"),
    _C.int64: ("long", "Long"),
    _C.float16: ("half", "Half"),
    _C.bfloat16: ("bfloat16", "BFloat16"),
    _C.float32: ("float", "Float"),
    _C.float64: ("double", "Double"),
    _C.complex64: ("cfloat", "ComplexFloat"),
    _C.complex128: ("cdouble", "ComplexDouble"),
}
# Properties that are ops.
_VIEWS = {"T": "numpy_T", "mT": "mT", "H": "matrix_H", "mH": "mH", "real": "real", "imag": "imag", "data": "detach"}


def method(function: _Function) -> _Function:
    setattr(Tensor, function.__name__, function)
    return function


def _to_device(self: Tensor, device: Any = None, *rest: Any, **keywords: Any) -> Any:
    """The one form of `to` that is no op: a device by position, and maybe no dtype."""
    if not isinstance(device, _C.device | str | int) or len(rest) > 3:
        return NotImplemented
    return self.to(device=device, **dict(zip(("dtype", "non_blocking", "copy"), rest, strict=False)), **keywords)


def _cast_to(dtype: _C.dtype) -> Callable[..., Tensor]:
    def cast(self: Tensor, *, memory_format: _C.memory_format | None = None) -> Tensor:
        return self.to(dtype, False, False, memory_format)

    return cast


def _install() -> None:
    members: dict[str, object] = {name: _C.method(name) for name in _C.op_names(True) if name not in vars(Tensor)}
    members |= {name: _cast_to(dtype) for dtype, (name, _) in _CASTS.items()}
    members |= {name: property(getattr(_table, op)) for name, op in _VIEWS.items()}
    members |= {"to": _C.method("to", _to_device), "grad": None, "grad_fn": None, "is_leaf": True, "is_sparse": False}
    members["__array_priority__"] = 1000  # So that NumPy's scalars leave the operation to the tensor.
    for name, member in members.items():
        setattr(Tensor, name, member)


_install()


@method
def cpu(self: Tensor, memory_format: _C.memory_format | None = None) -> Tensor:
    return self.to(device="cpu", memory_format=memory_format)


@method
def cuda(
    self: Tensor,
    device: DeviceLike | None = None,
    non_blocking: bool = False,
    memory_format: _C.memory_format | None = None,
) -> Tensor:
    target = _C.device(device) if device is not None else self.device if self.is_cuda else _C.device("cuda")
    if target.type != "cuda":
        raise RuntimeError(f"cuda: needs a CUDA device, got {target}")
    return self.to(device=target, non_blocking=non_blocking, memory_format=memory_format)


@method
def type(self: Tensor, dtype: DtypeLike | None = None, non_blocking: bool = False) -> Any:
    if dtype is None:
        return f"wick.{'cuda.' if self.is_cuda else ''}{_CASTS[self.dtype][1]}Tensor"
    return self.to(dtype, non_blocking)


@method
def new_tensor(self: Tensor, data: Any, *, dtype: DtypeLike | None = None, device: DeviceLike | None = None) -> Tensor:
    return _C.tensor(data, dtype or self.dtype, self.device if device is None else device)


@method
def requires_grad_(self: Tensor, requires_grad: bool = True) -> Tensor:
    if requires_grad:
        raise NotImplementedError("requires_grad needs autograd, which wick does not have yet")
    return self


@method
def is_conj(self: Tensor) -> bool:
    """Never: wick conjugates at once."""
    return False


@method
def is_neg(self: Tensor) -> bool:
    return False


@method
def untyped_storage(self: Tensor) -> UntypedStorage:
    return UntypedStorage(self)


@method
def nonzero(self: Tensor, *, as_tuple: bool = False) -> Any:
    return _signatures.nonzero(self, as_tuple=as_tuple)


@method
def norm(
    self: Tensor,
    p: float | str | None = "fro",
    dim: Ints | None = None,
    keepdim: bool = False,
    dtype: _C.dtype | None = None,
) -> Tensor:
    return _signatures.norm(self, p, dim, keepdim, dtype=dtype)


@method
def stft(self: Tensor, n_fft: int, *args: Any, **kwargs: Any) -> Tensor:
    return _signatures.stft(self, n_fft, *args, **kwargs)


@method
def unique(self: Tensor, *args: Any, **kwargs: Any) -> Any:
    return _signatures.unique(self, *args, **kwargs)


@method
def unique_consecutive(self: Tensor, *args: Any, **kwargs: Any) -> Any:
    return _signatures.unique_consecutive(self, *args, **kwargs)


@method
def numpy(self: Tensor, *, force: bool = False) -> Any:
    """An array over the same memory, read-only if that is. With `force`, a tensor on a GPU is copied."""
    import numpy

    try:
        return numpy.asarray(memoryview(self.cpu() if force else self))
    except BufferError as error:
        raise TypeError(f"numpy: {error}") from None


@method
def __array__(self: Tensor, dtype: Any = None, copy: bool | None = None) -> Any:
    array = numpy(self)
    return array.astype(array.dtype if dtype is None else dtype, copy=bool(copy))


@method
def __array_wrap__(self: Tensor, array: Any, context: Any = None, return_scalar: bool = False) -> Tensor:
    return _C.as_tensor(array)


@method
def __dlpack__(
    self: Tensor,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    return _exchange.export(self, stream, max_version, dl_device, copy)


@method
def __dlpack_device__(self: Tensor) -> tuple[int, int]:
    return _exchange.dlpack_device(self)


@method
def __reduce__(self: Tensor) -> tuple[Any, ...]:
    return _exchange.unpickled, _exchange.pickled(self), getattr(self, "__dict__", None) or None


@method
def __copy__(self: Tensor) -> Tensor:
    return self.detach()


@method
def __repr__(self: Tensor) -> str:
    return _printing.describe(self)


@method
def __format__(self: Tensor, spec: str) -> str:
    return format(self.item(), spec) if self.dim() == 0 else object.__format__(self, spec)


@method
def __complex__(self: Tensor) -> complex:
    return complex(self.item())


@method
def __iter__(self: Tensor) -> Iterator[Tensor]:
    return map(self.__getitem__, range(len(self)))


@method
def __reversed__(self: Tensor) -> Any:
    return self.flip(0) if self.dim() > 0 else self


@method
def __contains__(self: Tensor, element: Tensor | Number) -> bool:
    return bool(self.eq(element).any())
