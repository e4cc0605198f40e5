"""Reading a thing that keeps to its place or its line."""

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics import pairwise_distances_argmin_min

from analysis.measures import pixels
from analysis.measures.pixels import Pictures
from analysis.swaps.reader import Mask, Reader, Values, box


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
