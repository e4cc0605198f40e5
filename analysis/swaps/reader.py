"""What the swap test asks of a reader."""

from abc import ABC, abstractmethod

import numpy as np
from jaxtyping import Bool, Float

from analysis.measures.pixels import Pictures

Values = Float[np.ndarray, "pictures values"]
Labels = Float[np.ndarray, "pictures factors"]
Box = tuple[slice, slice]
Mask = Bool[np.ndarray, "height width"]

MARGIN = 3  # pixels around an object that still belong to it, for the sake of blurry decoders


class Reader(ABC):
    """Reads one factor, or an object's x and y. It learns from real frames and their labels."""

    columns: list[int]
    tolerance: float

    @abstractmethod
    def read(self, pictures: Pictures, expected: Labels) -> Values:
        """The value that each picture shows; NaN where it is illegible.

        `expected` says only which of several look-alikes is meant.
        """

    def place(self, value: np.ndarray) -> Box | None:
        """Where the picture shows this value. None if that is everywhere."""
        return None

    def has_room(self, frame: np.ndarray, old: np.ndarray, new: np.ndarray) -> bool:
        """Whether the new value would be legible in this frame, which shows the old one."""
        return True

    def distance(self, a: Values, b: Values) -> np.ndarray:
        return abs(a - b).max(1)

    def agrees(self, a: Values, b: Values) -> np.ndarray:
        return self.distance(a, b) <= self.tolerance


def box(first: np.ndarray, last: np.ndarray) -> Box:
    """The rectangle from one (row, column) to another, with the margin."""
    top, left = (max(round(edge - MARGIN), 0) for edge in first.tolist())
    bottom, right = (max(round(edge + MARGIN + 1), 0) for edge in last.tolist())
    return slice(top, bottom), slice(left, right)


def overlap(a: Box, b: Box) -> bool:
    return all(p.start < q.stop and q.start < p.stop for p, q in zip(a, b, strict=True))


def spread(rows: np.ndarray, most: int) -> np.ndarray:
    """At most so many of `rows`, evenly spaced."""
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]
