"""Reading the x and y of an object that can be anywhere: a blob of its colours and size."""

import cv2
import numpy as np
from scipy import ndimage, stats
from sklearn.metrics import pairwise_distances_argmin

from analysis.measures import pixels, varies
from analysis.measures.pixels import Pictures
from analysis.swaps.reader import MARGIN, Box, Labels, Mask, Reader, Values, box, spread

WINDOW = 24  # pixels from its stated position within which the object's colours are looked for
EXAMPLES, BACKGROUND_EXAMPLES = 300, 50
LEVELS = 16  # per channel, in the table of colours
RARE = 0.002  # A colour with a smaller share of the pixels is an edge or an accident.
FADED = np.c_[[0.5, 0.7]]  # shares of the object's contrast that still count as the object
PIXELS: tuple[np.ndarray, np.ndarray] = np.ones(2), np.zeros(2)  # the scale and shift of pixels
TOLERANCE = 3.0  # pixels, or more for a keypoint that lies off the centre of a turning body
SPARE = 1.25  # times the usual miss of such a keypoint; with less, too many real frames are misread
GROWTH = 1.4  # A blob may be this many times its usual size, since things turn and blur.
STRAYS = (
    3  # blobs, such as the blurred corners of other things, among which an object is still seen
)
SPECKS = 0.02  # A place with no larger a share of other things in it is still free.


class SpriteReader(Reader):
    """Learns colours and size from what real frames show around the stated positions.

    An object that is hidden, or touches something of its own colour, is illegible. Labels are in
    pixels, unless `calibrate` finds their units from the largest thing that moves.
    """

    def __init__(
        self,
        columns: list[int],
        frames: Pictures,
        labels: Labels,
        rows: np.ndarray,
        calibrate: bool,
    ) -> None:
        self.columns, values = columns, labels[:, columns]
        # One frame for each position, or a thing that rests would become part of the background.
        cells = np.round(values[rows] / np.ptp(values[rows], axis=0).max() * 100)
        rows = spread(rows[np.sort(np.unique(cells, axis=0, return_index=True)[1])], EXAMPLES)
        self.background = np.median(frames[spread(rows, BACKGROUND_EXAMPLES)], 0).astype(np.uint8)
        self.ground = np.median(self.background, axis=(0, 1)).astype(np.uint8)
        frames = frames[rows]
        moving = pixels.difference(frames, self.background) > pixels.VISIBLE
        self.scale, self.shift = _units(moving, values[rows]) if calibrate else PIXELS
        places = self.to_pixels(values[rows])

        colours = _colour(frames)
        self.is_own = _own_colours(_around(colours, places), _around(moving, places), colours[::8])
        own = self.is_own[colours]
        self.scenery = own.mean(0) > 0.98  # such as walls of the object's colour
        bodies = list(map(_nearest_blob, own & ~self.scenery, places, strict=True))
        extents = np.array([np.ptp(body, axis=0) + 1 for body in bodies])
        self.largest = GROWTH * np.quantile(extents, 0.7, axis=0) + 2
        self.least_area = 0.4 * np.quantile([len(body) for body in bodies], 0.1)
        offsets = np.array([body.mean(0) for body in bodies]) - places
        self.offset = np.median(offsets, axis=0)  # of the blob's centre from the label

        whole = zip(
            map(_nearest_blob, moving, places, strict=True), places + self.offset, strict=True
        )
        self.radius = GROWTH * np.median([np.hypot(*(body - at).T).max() for body, at in whole])
        known = self.to_pixels(values)
        low, high = np.nanmin(known, 0), np.nanmax(known, 0)
        alone = (extents <= self.largest).all(1)
        scatter = SPARE * np.quantile(abs(offsets - self.offset).max(1)[alone], 0.9)
        self.tolerance = max(TOLERANCE, min(scatter, self.radius, (high - low).max() / 5))
        # The labels' range shuts out clutter at the edges, but may cut a look-alike's path in two.
        tallies = {}
        for spare in self.tolerance, np.inf:
            self.low, self.high = low - spare, high + spare
            tallies[spare] = np.bincount([len(self.blobs(f)) for f in frames], minlength=2)[1:]
        spare = max(tallies, key=lambda spare: tallies[spare].max())
        self.low, self.high = low - spare, high + spare
        self.count = 1 + tallies[spare].argmax()  # the object and its look-alikes

    def to_pixels(self, values: np.ndarray) -> np.ndarray:
        return values * self.scale + self.shift

    def blobs(self, picture: np.ndarray) -> np.ndarray:
        """The (x, y) in pixels of everything in the picture that looks like the object."""
        own = self.is_own[_colour(picture)] & ~self.scenery
        _, _, boxes, centres = cv2.connectedComponentsWithStats(own.view(np.uint8))
        places, boxes = centres[1:] - self.offset, boxes[1:]
        fits = (boxes[:, 2:4] <= self.largest).all(1) & (boxes[:, 4] >= self.least_area)
        fits &= ((self.low <= places) & (places <= self.high)).all(1)
        for number in np.flatnonzero(fits):  # A speck of the background may have the colour too.
            left, top, width, height, _ = boxes[number]
            area = np.s_[top : top + height, left : left + width]
            fits[number] = (
                pixels.difference(picture[area], self.background[area]).max() > pixels.VISIBLE
            )
        return places[fits]

    def read(self, pictures: Pictures, expected: Labels) -> Values:
        found = np.full((len(pictures), 2), np.nan)
        for row, place in enumerate(self.to_pixels(expected[:, self.columns])):
            blobs = self.blobs(pictures[row])
            if self.count <= len(blobs) <= self.count + STRAYS:
                nearest = blobs[np.hypot(*(blobs - place).T).argmin()]
                if len(blobs) == self.count or abs(nearest - place).max() <= self.tolerance:
                    found[row] = nearest
        return (found - self.shift) / self.scale

    def distance(self, a: Values, b: Values) -> np.ndarray:
        return abs((a - b) * self.scale).max(1)

    def place(self, value: np.ndarray) -> Box:
        centre = (self.to_pixels(value) + self.offset)[::-1]
        reach = self.radius + self.tolerance - MARGIN
        return box(centre - reach, centre + reach)

    def has_room(self, frame: np.ndarray, old: np.ndarray, new: np.ndarray) -> bool:
        place, others = self.place(new), np.ones(frame.shape[:2], bool)
        others[self.place(old)] = False
        seen = frame[place]
        gap = np.minimum(
            *(pixels.difference(seen, b) for b in (self.background[place], self.ground))
        )
        taken = (self.is_own[_colour(seen)] | (gap > pixels.VISIBLE)) & others[place]
        return taken.sum() <= SPECKS * taken.size


def _units(moving: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The scale and shift of each axis that take labels to the largest moving blob's centre."""
    centres = np.zeros(values.shape)
    for row, mask in enumerate(moving):
        count, _, boxes, found = cv2.connectedComponentsWithStats(mask.view(np.uint8))
        centres[row] = found[1 + boxes[1:, 4].argmax()] if count > 1 else 0
    if not varies(values).all():
        return PIXELS
    scale, shift = np.transpose([*map(stats.siegelslopes, centres.T, values.T, strict=True)])
    return np.where(scale == 0, 1, scale), shift


def _nearest_blob(mask: Mask, place: np.ndarray) -> np.ndarray:
    """The (x, y) of each pixel in the blob that comes nearest to `place`."""
    if (found := cv2.findNonZero(mask.view(np.uint8))) is None:
        return place[None]
    points = found.reshape(-1, 2).astype(int)
    blob = cv2.connectedComponents(mask.view(np.uint8))[1][points[:, 1], points[:, 0]]
    return points[blob == blob[((points - place) ** 2).sum(1).argmin()]]


def _around(images: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """From each image, the square around its (x, y). Past the edge, the edge repeats."""
    span = positions.round().astype(int)[:, :, None] + np.arange(-WINDOW, WINDOW + 1)
    rows, columns = span[:, 1].clip(0, images.shape[1] - 1), span[:, 0].clip(0, images.shape[2] - 1)
    return images[np.arange(len(images))[:, None, None], rows[:, :, None], columns[:, None, :]]


def _colour(rgb: np.ndarray) -> np.ndarray:
    """Each pixel's row in the table of colours."""
    level = rgb // (256 // LEVELS)
    return (level[..., 0].astype(np.uint16) * LEVELS + level[..., 1]) * LEVELS + level[..., 2]


def _own_colours(around: np.ndarray, moving: np.ndarray, anywhere: np.ndarray) -> np.ndarray:
    """Which colours are the object's: those far more common in it than in the background beside it.

    The object is the patch around the position that differs from the background most often.
    """
    often = moving.mean(0)
    patches, _ = ndimage.label(often >= (often.max() + often.min()) / 2)
    shape = patches == patches.flat[often.argmax()]
    ring = ndimage.binary_dilation(shape, iterations=2) & ~shape
    inside, beside, overall = (
        np.bincount(seen.ravel(), minlength=LEVELS**3) / max(seen.size, 1)
        for seen in (around[moving & shape], around[~moving & ring], anywhere)
    )
    shares = np.max([inside, beside, overall], axis=0)
    known = np.flatnonzero(shares >= min(RARE, shares.max()))
    own = ((inside > 2 * beside) & (inside > RARE))[known]
    # A colour that real frames lack goes with the nearest known one, or with the object's own as a
    # soft decoder would fade it into the background.
    table = np.indices((LEVELS,) * 3).reshape(3, -1).T.astype(float)
    faded = table[beside.argmax()] + FADED * (table[inside.argmax()] - table[beside.argmax()])
    nearest = pairwise_distances_argmin(table, np.vstack([table[known], faded]))
    return np.append(own, np.full(len(faded), own.any()))[nearest]
