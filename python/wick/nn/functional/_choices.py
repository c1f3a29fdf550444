"""Options that Python gives as words and ops take as numbers."""

from collections.abc import Sequence

from ..._types import Ints


def number_of(name: str, word: str, words: Sequence[str]) -> int:
    if word not in words:
        raise ValueError(f"the {name} must be one of {list(words)}, got '{word}'")
    return words.index(word)


def for_each_dim(value: Ints, dims: int) -> list[int]:
    values = [value] if isinstance(value, int) else list(value)
    return values * dims if len(values) == 1 else values
