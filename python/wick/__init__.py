"""PyTorch's tensors, small and fast."""

from . import _C, _exchange, ops
from ._C import *
from ._exchange import from_dlpack

for _name in _C.op_names():
    globals()[_name] = _C.function(_name)
for _name in _C.op_names(methods_only=True):
    if _name not in vars(Tensor):
        setattr(Tensor, _name, _C.method(_name))
Tensor.__dlpack__ = _exchange.dlpack
Tensor.__dlpack_device__ = _exchange.dlpack_device
