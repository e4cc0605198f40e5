"""Reading the x and y of an object that can be anywhere: a lone blob of its colour and size."""

import cv2
import numpy as np
from scipy import ndimage
from sklearn.metrics import pairwise_distances_argmin

from analysis.measures import pixels
from analysis.measures.pixels import Pictures
from analysis.swaps.reader import MARGIN, Mask, Reader, Values, box

REACH = 24  # pixels from its stated position within which the object is looked for
EXAMPLES = 400
LEVELS = 16  # per channel, in the table of colours
RARE = 0.002  # A colour with a smaller share of the pixels is an edge or an accident.


class SpriteReader(Reader):
    """Learns shape and colours from what real frames show around the stated positions.

    An object that is hidden, or touches something of its own colour, is illegible.
    """

    tolerance = 3.0

    def __init__(self, frames: Pictures, values: np.ndarray) -> None:
        self.low, self.high = values.min(0) - MARGIN, values.max(0) + MARGIN
        some = np.unique(np.linspace(0, len(frames) - 1, EXAMPLES).astype(int))
        frames, values = frames[some], values[some]
        self.background = np.median(frames[::8], axis=0).astype(np.uint8)
        self.ground = np.median(self.background, axis=(0, 1)).astype(np.uint8)

        moving = pixels.difference(frames, self.background) > pixels.VISIBLE
        shape = _shape(_around(moving, values).mean(0))
        offsets = np.argwhere(shape) - REACH  # (row, column), from the position
        self.first, self.last, self.area = offsets.min(0), offsets.max(0), len(offsets)
        self.centre = offsets.mean(0)[::-1]

        colours = _colour(frames)
        self.is_own = _own_colours(_around(colours, values), shape, colours[::8])
        self.scenery = self.is_own[colours].mean(0) > 0.98  # such as walls of the object's colour

    def blobs(self, picture: np.ndarray) -> np.ndarray:
        """The (x, y) of everything in the picture that looks like the object."""
        own = self.is_own[_colour(picture)] & ~self.scenery
        _, _, stats, centres = cv2.connectedComponentsWithStats(own.astype(np.uint8))
        extent, area = stats[1:, [cv2.CC_STAT_HEIGHT, cv2.CC_STAT_WIDTH]], stats[1:, -1]
        size, places = self.last - self.first + 1, centres[1:] - self.centre
        fits = (extent <= 1.25 * size + 2).all(1) & (area >= 0.4 * self.area)
        return places[fits & ((self.low <= places) & (places <= self.high)).all(1)]

    def read(self, pictures: Pictures) -> Values:
        found = map(self.blobs, pictures)
        return np.array([blobs[0] if len(blobs) == 1 else (np.nan, np.nan) for blobs in found])

    def home(self, before: np.ndarray, after: np.ndarray) -> Mask:
        return self._box(before) | self._box(after)

    def has_room(self, frame: np.ndarray, value: np.ndarray) -> bool:
        place = self._box(value)
        seen = frame[place]
        gap = np.minimum(
            *(pixels.difference(seen, b) for b in (self.background[place], self.ground))
        )
        return not (self.is_own[_colour(seen)] | (gap > pixels.VISIBLE)).any()

    def _box(self, value: np.ndarray) -> Mask:
        return box(self.scenery.shape, value[::-1] + self.first, value[::-1] + self.last)


def _around(images: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """From each image, the square around its (x, y). Past the edge, the edge repeats."""
    span = positions.round().astype(int)[:, :, None] + np.arange(-REACH, REACH + 1)
    rows, columns = span[:, 1].clip(0, images.shape[1] - 1), span[:, 0].clip(0, images.shape[2] - 1)
    return images[np.arange(len(images))[:, None, None], rows[:, :, None], columns[:, None, :]]


def _shape(moving: np.ndarray) -> Mask:
    """The patch around the position that differs from the background most often."""
    patches, _ = ndimage.label(moving >= (moving.max() + moving.min()) / 2)
    return patches == patches.flat[moving.argmax()]


def _colour(rgb: np.ndarray) -> np.ndarray:
    """Each pixel's row in the table of colours."""
    level = rgb // (256 // LEVELS)
    return (level[..., 0].astype(np.uint16) * LEVELS + level[..., 1]) * LEVELS + level[..., 2]


def _own_colours(around: np.ndarray, shape: Mask, anywhere: np.ndarray) -> np.ndarray:
    """Which colours are the object's: those seen in it far more often than just beside it."""
    ring = ndimage.binary_dilation(shape, iterations=2) & ~shape
    inside, beside, overall = (
        np.bincount(seen.ravel(), minlength=LEVELS**3) / max(seen.size, 1)
        for seen in (around[:, shape], around[:, ring], anywhere)
    )
    # A colour that real frames lack, such as a decoder's faded red, goes with the nearest known.
    known = np.flatnonzero(np.max([inside, beside, overall], axis=0) > RARE)
    table = np.indices((LEVELS,) * 3).reshape(3, -1).T.astype(float)
    own = (inside > 2 * beside) & (inside > RARE)
    return own[known[pairwise_distances_argmin(table, table[known])]]
