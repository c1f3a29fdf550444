"""The layers of neural networks, with the signatures of torch.nn.functional."""

from ._activations import *
from ._layers import *
from ._losses import *
from ._pooling import *
from ._resampling import *
