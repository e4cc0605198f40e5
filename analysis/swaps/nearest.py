"""Reading a thing that keeps to its place or its line."""

from itertools import product

import cv2
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics import pairwise_distances_argmin_min

from analysis.measures import pixels
from analysis.measures.pixels import Pictures
from analysis.swaps.reader import Box, Labels, Reader, Values, box

# A decoder's edges may be soft and off by a pixel, so pictures are blurred and tried at each shift.
BLUR = 0.8
SHIFTS = list(product([0, -1, 1], repeat=2))


class TemplateReader(Reader):
    """For a digit or a paddle: the nearest real frame, on the pixels that the factor decides."""

    STRICTNESS = (0.99, 0.9, 0.7, 0.4)
    MOST_PIXELS = 2000
    # A picture is legible if it is this much nearer to its template than the mean picture is.
    # Without the limit, a picture with no paddle would read as one half hidden by the wall.
    LEGIBLE = 0.7
    DECIDED = 0.8

    def __init__(self, column: int, frames: Pictures, known: np.ndarray, tolerance: float) -> None:
        self.columns, self.tolerance, values = [column], tolerance, known[:, None]
        grey = pixels.grey(frames).reshape(len(frames), -1)
        decided = _decided(grey, np.round(known / (tolerance / 4 or 1)))
        ranked = np.argsort(-decided, kind="stable")[: self.MOST_PIXELS]
        regions = [ranked[decided[ranked] >= s * decided.max()] for s in self.STRICTNESS]

        soft = _soft(frames)

        def accuracy(region: np.ndarray) -> float:
            seen, cut = soft[:, region].astype(np.float32), len(grey) * 3 // 4
            nearest, _ = pairwise_distances_argmin_min(seen[cut:], seen[:cut])
            return round(self.agrees(values[nearest], values[cut:]).mean(), 2)

        self.region = max(regions, key=accuracy)  # of equals, the strictest
        seen = soft[:, self.region].astype(np.float32)
        # Frames that look alike vote, since a label can be a frame ahead of the screen.
        alike = pd.DataFrame(values).groupby(pd.factorize(pd.Series(map(bytes, seen)))[0])
        self.templates = seen[alike.head(1).index]
        self.values = alike.quantile(interpolation="nearest").to_numpy()
        self.contrast = np.linalg.norm(self.templates - seen.mean(0), axis=1)
        places = np.column_stack(np.unravel_index(self.region, frames.shape[1:3]))
        # A factor that decides no pixel by itself has no place that is its own.
        self.box = box(places.min(0), places.max(0)) if decided.max() >= self.DECIDED else None

    def read(self, pictures: Pictures, expected: Labels) -> Values:
        soft, width = _soft(pictures), pictures.shape[2]
        shifted = (self.region + width * down + across for down, across in SHIFTS)
        seen = np.concatenate(
            [soft.take(s, axis=1, mode="clip") for s in shifted], dtype=np.float32
        )
        found = pairwise_distances_argmin_min(seen, self.templates)
        nearests, distances = (each.reshape(len(SHIFTS), -1) for each in found)
        best = distances.argmin(0), np.arange(len(pictures))
        nearest, distance = nearests[best], distances[best]
        legible = distance < self.LEGIBLE * self.contrast[nearest]
        return np.where(legible[:, None], self.values[nearest], np.nan)

    def place(self, value: np.ndarray) -> Box | None:
        return self.box


def _soft(pictures: Pictures) -> np.ndarray:
    """Grey, blurred and flattened."""
    grey = pixels.grey(pictures)
    for picture in grey:
        cv2.GaussianBlur(picture, (3, 3), BLUR, dst=picture)
    return grey.reshape(len(grey), -1)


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
