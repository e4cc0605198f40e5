"""Taking gymnasium's observations apart."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from collect.columns import MAX_COLUMNS


def arrays(space: spaces.Space, value: Any, name: str = "") -> Iterator[tuple[str, np.ndarray]]:
    """The named arrays in an observation, or in a batch of them. Text and graphs are left out."""
    if isinstance(space, spaces.Dict):
        for key, part in space.items():
            yield from arrays(part, value[key], f"{name}_{key}" if name else str(key))
    elif isinstance(space, spaces.Tuple):
        for index, part in enumerate(space):
            yield from arrays(part, value[index], f"{name or 'obs'}_{index}")
    elif space.shape is not None:
        yield name or "obs", np.array(value)


def is_state(shape: tuple[int, ...]) -> bool:
    """Whether one frame's array of this shape holds variables, and not a picture."""
    return len(shape) < 3 and math.prod(shape) <= MAX_COLUMNS
