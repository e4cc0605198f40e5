"""Reading a factor from a picture, as learned from real frames and never from the model."""

from abc import ABC, abstractmethod

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float
from scipy import sparse
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import pairwise_distances_argmin_min

from analysis import pixels
from analysis.pixels import Pictures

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


class TemplateReader(Reader):
    """For a digit or a paddle: the nearest real frame, on the pixels that the factor decides."""

    STRICTNESS = (0.99, 0.9, 0.7, 0.4)
    MOST_PIXELS = 2000
    # A picture is legible if it is this much nearer to its template than the mean picture is.
    # Without the limit, a picture with no paddle would read as one half hidden by the wall.
    LEGIBLE = 0.7

    def __init__(self, frames: Pictures, values: np.ndarray, tolerance: float) -> None:
        self.tolerance = tolerance
        grey = pixels.grey(frames).reshape(len(frames), -1)
        decided = _decided(grey, values[:, 0].round())
        ranked = np.argsort(-decided, kind="stable")[: self.MOST_PIXELS]
        regions = [ranked[decided[ranked] >= s * decided.max()] for s in self.STRICTNESS]

        def accuracy(region: np.ndarray) -> float:
            seen, cut = grey[:, region].astype(np.float32), len(grey) * 3 // 4
            nearest, _ = pairwise_distances_argmin_min(seen[cut:], seen[:cut])
            return round(self.agrees(values[nearest], values[cut:]).mean(), 2)

        self.region = max(regions, key=accuracy)  # of equals, the strictest
        seen = grey[:, self.region].astype(np.float32)
        # Frames that look alike vote, since a label can be a frame ahead of the screen.
        alike = pd.DataFrame(values).groupby(pd.factorize(pd.Series(map(bytes, seen)))[0])
        self.templates = seen[alike.head(1).index]
        self.values = alike.quantile(interpolation="nearest").to_numpy()
        self.contrast = np.linalg.norm(self.templates - seen.mean(0), axis=1)
        places = np.column_stack(np.unravel_index(self.region, frames.shape[1:3]))
        self.mask = box(frames.shape[1:3], places.min(0), places.max(0))

    def read(self, pictures: Pictures) -> Values:
        seen = pixels.grey(pictures).reshape(len(pictures), -1)[:, self.region].astype(np.float32)
        nearest, distance = pairwise_distances_argmin_min(seen, self.templates)
        legible = distance < self.LEGIBLE * self.contrast[nearest]
        return np.where(legible[:, None], self.values[nearest], np.nan)

    def home(self, before: np.ndarray, after: np.ndarray) -> Mask:
        return self.mask


class RegressionReader(Reader):
    """For what changes the whole picture, like the light on a face: kernel ridge regression."""

    def __init__(self, frames: Pictures, values: np.ndarray) -> None:
        # Within a tenth of its range, the elevation of one real face in seven is misread.
        self.tolerance, self.mean = np.ptp(values) / 6, values.mean()
        seen = self._features(frames)
        gamma = 0.5 / max(float(seen.var(0).sum()), 1e-6)
        self.ridge = KernelRidge(0.01, kernel="rbf", gamma=gamma).fit(seen, values - self.mean)

    def read(self, pictures: Pictures) -> Values:
        return self.ridge.predict(self._features(pictures)) + self.mean

    @staticmethod
    def _features(pictures: Pictures) -> np.ndarray:
        return np.sqrt(pixels.thumbnails(pictures, 24))  # The root brings out what is in shadow.


def box(size: tuple[int, ...], first: np.ndarray, last: np.ndarray) -> Mask:
    """The rectangle from one (row, column) to another, with the margin."""
    top, left = (first - MARGIN).round().astype(int).clip(min=0)
    bottom, right = (last + MARGIN + 1).round().astype(int).clip(min=0)
    mask = np.zeros(size, bool)
    mask[top:bottom, left:right] = True
    return mask


def _decided(grey: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Per pixel, the share of its variance that the value explains, beyond what chance would."""
    _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    members = sparse.csr_array((np.ones(len(level), np.float32), (level, np.arange(len(level)))))
    varying = np.flatnonzero(np.ptp(grey, axis=0) > pixels.VISIBLE)
    decided = np.zeros(grey.shape[1])
    for part in np.array_split(varying, len(varying) // 2048 + 1):
        seen = grey.take(part, axis=1).astype(np.float32)
        seen -= seen.mean(0)
        left = 1 - ((members @ seen) ** 2 / counts[:, None]).sum(0) / (seen**2).sum(0)
        # A pixel that was lit in a frame or two fits any factor by luck.
        often = (abs(seen) > pixels.VISIBLE / 2).sum(0) >= 5
        decided[part] = often * (1 - left * len(level) / max(len(level) - len(counts), 1))
    return decided.clip(min=0)
