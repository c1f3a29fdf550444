"""The op table under ATen's names and schemas: `wick.ops.aten.add.Tensor(x, y)`, or `wick.ops.aten.add(x, y)`."""

from typing import Any

from . import _C


class OpOverloadPacket:
    """The overloads of one name. Each is an attribute, and a call picks the one that fits."""

    def __init__(self, name: str) -> None:
        self._call = _C.packet(name)
        self._overloads = {each.__name__.partition(".")[2] or "default": each for each in _C.overloads(name)}
        vars(self).update(self._overloads, __name__=name, __doc__=self._call.__doc__)

    def __getattr__(self, overload: str) -> Any:
        raise AttributeError(f"wick has no op '{vars(self).get('__name__')}.{overload}'")

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._call(*args, **kwargs)

    def overloads(self) -> list[str]:
        return list(self._overloads)

    def __repr__(self) -> str:
        return f"<wick.ops.aten.{self.__name__}>"


class _Aten:
    def __getattr__(self, name: str) -> OpOverloadPacket:
        packet = vars(self)[name] = OpOverloadPacket(name)
        return packet

    def __dir__(self) -> list[str]:
        return _C.op_names()


aten = _Aten()
