"""Taking gymnasium's observations apart."""

import math
from collections.abc import Iterator
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np
from gymnasium import spaces

from collect.columns import MAX_COLUMNS

Keys = tuple[str | int, ...]


def parts(space: spaces.Space) -> Iterator[tuple[str, Any]]:
    """The named spaces of arrays within a space. Text and graphs are left out."""
    return ((_name(keys), part) for keys, part in _leaves(space, ()))


def arrays(space: spaces.Space, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    """The arrays of those parts in an observation, or in a batch of them."""
    for keys, _ in _leaves(space, ()):
        yield _name(keys), np.asarray(reduce(getitem, keys, value))


def is_state(shape: tuple[int, ...]) -> bool:
    """Whether one frame's array of this shape holds variables, and not a picture."""
    return len(shape) < 3 and math.prod(shape) <= MAX_COLUMNS


def _leaves(space: spaces.Space, keys: Keys) -> Iterator[tuple[Keys, spaces.Space]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from _leaves(part, (*keys, key))
    elif space.shape is not None:
        yield keys, space


def _name(keys: Keys) -> str:
    return "_".join(map(str, keys if keys and isinstance(keys[0], str) else ("obs", *keys)))
