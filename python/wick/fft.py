"""Discrete Fourier transforms: the ops named fft_* in the table."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._stubs.fft import *
else:
    from ._table import _family

    globals().update(_family("fft_"))
