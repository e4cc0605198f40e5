"""Chains of points on a grid of factors, as in the pairs of Locatello et al. (2020)."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

Changes = Literal["one", "random"]


def walk(
    rng: np.random.Generator, sizes: Sequence[int], frames: int, changes: Changes
) -> np.ndarray:
    """Grid indices (frames, factors), from a uniform start.

    Each step gives another value to one factor, or to a number of them that is uniform in 1 to
    n - 1. A factor with a single value is not counted.
    """
    counts = np.array(sizes)
    varying = np.flatnonzero(counts > 1)
    most = 1 if changes == "one" else max(1, len(varying) - 1)
    ranks = rng.random((frames, len(varying))).argsort(axis=1)
    changed = ranks < rng.integers(1, most + 1, (frames, 1))
    steps = np.zeros((frames, len(counts)), int)
    steps[:, varying] = changed * rng.integers(1, counts[varying], changed.shape)
    steps[0] = rng.integers(counts)
    return steps.cumsum(axis=0) % counts
