"""Reading a factor that has no place of its own, such as a light, a hue, a size or a heading."""

from collections.abc import Callable

import cv2
import numpy as np
from sklearn.kernel_ridge import KernelRidge

from analysis.measures import Variables, pixels
from analysis.measures.pixels import Pictures
from analysis.measures.variables import TURN
from analysis.swaps.reader import Labels, Reader, Values
from analysis.swaps.sprites import SpriteReader

#: From pictures to rows of features, which are NaN where there is nothing to see.
View = Callable[[Pictures, Labels], np.ndarray]

SIDE = 24
EDGE = 40  # A step in brightness counts fully from about this size, whatever the colours are.
# Within a tenth of its range, the elevation of one real face in seven is misread.
RANGE_PARTS = 6


def colours(pictures: Pictures, expected: Labels) -> np.ndarray:
    return np.sqrt(pixels.thumbnails(pictures, SIDE))  # The root brings out what is in shadow.


def edges(pictures: Pictures, expected: Labels) -> np.ndarray:
    """Outlines alone, for a shape that comes in many colours."""
    features = np.empty((len(pictures), 2 * SIDE, 2 * SIDE), np.float32)
    for row, picture in enumerate(pictures):
        small = cv2.resize(picture, (64, 64), interpolation=cv2.INTER_AREA)
        steps = cv2.morphologyEx(small, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        outline = np.tanh(pixels.strongest(steps) / np.float32(EDGE))
        features[row] = cv2.resize(outline, features.shape[1:], interpolation=cv2.INTER_AREA)
    return features.reshape(len(pictures), -1)


def centred_on(anchor: SpriteReader) -> View:
    """The foreground around an object, wherever it is."""
    side = 2 * round(anchor.radius) + 3

    def view(pictures: Pictures, expected: Labels) -> np.ndarray:
        centres = anchor.to_pixels(anchor.read(pictures, expected)) + anchor.offset
        features = np.full((len(pictures), SIDE * SIDE * 3), np.nan, np.float32)
        for row in np.flatnonzero(np.isfinite(centres).all(1)):
            foreground = cv2.absdiff(pictures[row], anchor.background)
            patch = cv2.getRectSubPix(foreground, (side, side), centres[row].tolist())
            features[row] = pixels.thumbnails(patch[None], SIDE)
        return features

    return view


class RegressionReader(Reader):
    """Kernel ridge regression on a view: of a number, an angle's point, or each category."""

    def __init__(self, column: int, view: View, seen: np.ndarray, target: Variables) -> None:
        self.columns, self.view, self.period = [column], view, target.periods[0]
        values = target.values
        self.categories = np.unique(values) if target.categorical[0] else None
        span = np.ptp(target.unrolled())
        self.tolerance = min(span, self.period / 2 or span) / RANGE_PARTS
        if self.categories is not None:
            self.tolerance, wanted = 0, (values == self.categories).astype(float)
        else:
            wanted = target.points().view(float) if self.period else values
        self.mean = wanted.mean(0)
        gamma = 0.5 / max(float(seen.var(0).sum()), 1e-6)
        self.ridge = KernelRidge(0.01, kernel="rbf", gamma=gamma).fit(seen, wanted - self.mean)

    def read(self, pictures: Pictures, expected: Labels) -> Values:
        return self.interpret(self.view(pictures, expected))

    def interpret(self, seen: np.ndarray) -> Values:
        guess = self.ridge.predict(np.nan_to_num(seen)) + self.mean
        if self.categories is not None:
            guess = self.categories[guess.argmax(1), None]
        elif self.period:
            guess = np.arctan2(guess[:, 1:], guess[:, :1]) * self.period / TURN
        return np.where(np.isfinite(seen[:, :1]), guess, np.nan)

    def distance(self, a: Values, b: Values) -> np.ndarray:
        half = self.period / 2
        return abs((a - b + half) % self.period - half if self.period else a - b)[:, 0]
