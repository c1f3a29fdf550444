"""The layers of neural networks, as functions."""

from . import functional

__all__ = ["functional"]
