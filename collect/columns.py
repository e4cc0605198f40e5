"""Arrays of numbers as named factors, and the angles that are hidden among them."""

import itertools
from collections.abc import Mapping

import numpy as np

Factors = dict[str, np.ndarray]
Angles = dict[str, tuple[str, str]]
"""For each angle's name, the factors that are its cosine and its sine."""

MAX_COLUMNS = 512  # an array with more numbers a frame is a picture or the like, not factors
CIRCLE_TOLERANCE = 1e-5  # allows for float32
# Two flags of which one is always set lie on the unit circle too, as do the four compass points.
FEWEST_ANGLES = 5


def columns(name: str, values: np.ndarray) -> Factors:
    """An array with a row for each frame, as `name` or as `name_0`, `name_1` and so on."""
    table = np.asarray(values, np.float64).reshape(len(values), -1)
    table = np.where(np.isfinite(table), table, np.nan)
    name = name.replace("/", "_")  # HDF5 would make a group of it
    if table.shape[1] == 1:
        return {name: table[:, 0]}
    return {f"{name}_{index}": column for index, column in enumerate(table.T)}


def find_angles(factors: Mapping[str, np.ndarray]) -> Angles:
    """The pairs of factors that stay on the unit circle. The first is taken for the cosine."""
    candidates = [name for name, values in factors.items() if len(set(values)) >= FEWEST_ANGLES]
    found = [
        (a, b)
        for a, b in itertools.combinations(candidates, 2)
        if (abs(np.hypot(factors[a], factors[b]) - 1) < CIRCLE_TOLERANCE).all()
    ]
    names = ["angle"] if len(found) == 1 else [f"angle_{index}" for index in range(len(found))]
    names = [f"{name}_radians" if name in factors else name for name in names]
    return dict(zip(names, found, strict=True))


def with_angles(factors: Factors, angles: Angles) -> Factors:
    """These factors, and each angle in radians from -pi to pi."""
    return factors | {
        name: np.arctan2(factors[sine], factors[cosine]) for name, (cosine, sine) in angles.items()
    }


def periods(angles: Angles) -> dict[str, float]:
    return dict.fromkeys(angles, 2 * np.pi)
