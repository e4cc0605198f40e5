"""Keeping the objects that a game draws on only some of its frames.

The console has few sprites, so many games show their objects in turns, and every fourth frame can
miss an object for a whole game. An object flickers if it is missing from a frame, and is at about
the same place just before and just after. Such objects are copied in from the frames before.
Nothing else is, so moving objects are not smeared, and a frame without flicker is stored as it is.
"""

from collections import deque
from collections.abc import Callable
from functools import cache

import cv2
import numpy as np

REACH = 3  # frames to either side. A longer absence is blinking, which the player is meant to see
NOW_AND_BEFORE = 2 ** (REACH + 1) - 1  # of the bits that stand for a window's frames
# "About the same place" is a square patch and the eight around it, at either of these sides. The
# small one tells apart neighbours of one colour, and the large one follows fast shots.
PATCHES = (4, 8)


class Deflicker:
    """Takes every frame of one game, and gives each step's last, mended, to `store`."""

    def __init__(self, frame_skip: int, store: Callable[[np.ndarray], None]) -> None:
        self.frame_skip, self.store = frame_skip, store
        self.window: deque[np.ndarray] = deque(maxlen=2 * REACH + 1)
        self.middle = -REACH  # the frame in the middle of the window, counted from 1

    def add(self, frame: np.ndarray) -> None:
        self.window.extend([frame] if self.window else [frame] * (REACH + 1))
        self.middle += 1
        if self.middle > 0 and self.middle % self.frame_skip == 0:
            self.store(mended(np.array(self.window)))

    def finish(self) -> None:
        for _ in range(REACH):
            self.add(self.window[-1])


def mended(window: np.ndarray) -> np.ndarray:
    """The middle one of `2 * REACH + 1` frames, with the flickering objects that it lacks."""
    screen = window[REACH].copy()
    # Still pixels are left out, so that a wall does not pass for an object of its colour.
    pixels = np.flatnonzero(window.min(axis=0) != window.max(axis=0))
    colours = window.reshape(len(window), -1).take(pixels, axis=1)
    # Only a rarer colour may cover another: an object covers the background, bright or dark.
    counts = cv2.calcHist(
        [window[REACH - 1 : REACH + 1].reshape(2, -1)], [0], None, [256], [0, 256]
    )
    area = counts.ravel().take(colours[: REACH + 1])
    frames, places = np.nonzero(area[:REACH] < area[REACH])

    since = NOW_AND_BEFORE & -(2 << frames)  # the frames after a pixel's own, up to the middle
    # An object that comes back in another colour is known by its pixels, which alternate.
    same = colours[REACH - 2 : REACH + 3] == colours[REACH]
    alternates = (same[0] & ~same[1] & ~same[3] & same[4])[places]
    flickers = np.zeros(len(frames), bool)
    for side in PATCHES:
        patches, around, size = _patches(screen.shape, side)
        keys = patches.take(pixels) + colours  # each stands for a colour in a patch
        shown = np.zeros(size, np.uint8)  # with a bit for each frame of the window
        for frame, found in enumerate(keys):
            shown[found] |= 1 << frame
        nearby = np.bitwise_or.reduce(shown.take(around + keys[frames, places]))
        flickers |= (nearby & since == 0) & ((nearby > NOW_AND_BEFORE) | alternates)
    frames, places = frames[flickers], places[flickers]
    screen.put(pixels[places], colours[frames, places])
    return screen


@cache
def _patches(shape: tuple[int, ...], side: int) -> tuple[np.ndarray, np.ndarray, int]:
    """Each pixel's first key, the steps to the nine patches around it, and the number of keys."""
    rows, columns = np.indices(shape).reshape(2, -1) // side + 1  # with a border of patches
    across = columns.max() + 2
    steps = np.add.outer([-across, 0, across], [-1, 0, 1]).reshape(-1, 1)
    return 256 * (rows * across + columns), 256 * steps, 256 * (rows.max() + 2) * across
