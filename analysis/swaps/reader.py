"""What the swap test asks of a reader."""

from abc import ABC, abstractmethod

import numpy as np
from jaxtyping import Bool, Float

from analysis.measures.pixels import Pictures

Values = Float[np.ndarray, "pictures values"]
Mask = Bool[np.ndarray, "height width"]

MARGIN = 3  # pixels around an object that still belong to it, for the sake of blurry decoders


class Reader(ABC):
    """Reads one factor, or an object's x and y."""

    tolerance: float

    @abstractmethod
    def read(self, pictures: Pictures) -> Values:
        """The value that each picture shows; NaN where it is illegible."""

    def home(self, before: np.ndarray, after: np.ndarray) -> Mask | None:
        """Where the picture may change when the value does. None if that is everywhere."""
        return None

    def has_room(self, frame: np.ndarray, value: np.ndarray) -> bool:
        """Whether this value would be legible in this frame's scene."""
        return True

    def agrees(self, a: Values, b: Values) -> np.ndarray:
        return np.linalg.norm(a - b, axis=1) <= self.tolerance


def box(size: tuple[int, ...], first: np.ndarray, last: np.ndarray) -> Mask:
    """The rectangle from one (row, column) to another, with the margin."""
    top, left = (first - MARGIN).round().astype(int).clip(min=0)
    bottom, right = (last + MARGIN + 1).round().astype(int).clip(min=0)
    mask = np.zeros(size, bool)
    mask[top:bottom, left:right] = True
    return mask
