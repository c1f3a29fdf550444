"""The default generator."""

from . import _C
from ._C import Generator, Tensor

default_generator = _C.default_generator("cpu")


def manual_seed(seed: int) -> Generator:
    """Seeds the default generators of all devices, and returns the CPU's."""
    _C.manual_seed(int(seed))
    return default_generator


def seed() -> int:
    """The same with an unpredictable seed, which it returns."""
    return manual_seed(default_generator.seed()).initial_seed()


def initial_seed() -> int:
    return default_generator.initial_seed()


def get_rng_state() -> Tensor:
    return default_generator.get_state()


def set_rng_state(new_state: Tensor) -> None:
    default_generator.set_state(new_state)
