"""A white square, ellipse or heart on black, on the grid of dSprites (Matthey et al. 2017)."""

from functools import cache

import cv2
import numpy as np

SIZE = 64
REACH = 16  # pixels from a sprite's centre that its patch covers
GRID = {
    "shape": np.arange(3),
    "scale": np.linspace(0.5, 1, 6),
    "orientation": np.linspace(0, 2 * np.pi, 40, endpoint=False),
    "x": REACH + np.arange(32),
    "y": REACH + np.arange(32),
}
PERIODS = {"orientation": 2 * np.pi}

SUBPIXELS = 16  # along each side of a pixel, to antialias the edges


def draw(shape: int, scale: int, orientation: int, x: int, y: int) -> np.ndarray:
    """The grey frame at these indices into `GRID`."""
    patch = _patch(shape, scale, orientation)
    frame = np.zeros((SIZE, SIZE), np.uint8)
    frame[y : y + len(patch), x : x + len(patch)] = patch
    return frame


@cache
def _patch(shape: int, scale: int, orientation: int) -> np.ndarray:
    side = 2 * REACH + 1
    outline = _outline(shape) * GRID["scale"][scale] * np.exp(1j * GRID["orientation"][orientation])
    corners = np.stack([outline.real, -outline.imag], axis=1) * SUBPIXELS
    # An odd number of subpixels has a middle one, about which the sprite turns.
    middle = side * SUBPIXELS // 2
    fine = np.zeros((2 * middle + 1, 2 * middle + 1), np.uint8)
    cv2.fillPoly(fine, [middle + np.rint(corners).astype(np.int32)], (255,))
    return cv2.resize(fine, (side, side), interpolation=cv2.INTER_AREA)


def _outline(shape: int) -> np.ndarray:
    """The corners at scale 1 as x + iy, in pixels from the centre of mass, with y pointing up."""
    if shape == 0:
        return 11 * np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j])
    t = np.linspace(0, 2 * np.pi, 120, endpoint=False)
    if shape == 1:
        return 15 * np.cos(t) + 7.5j * np.sin(t)
    heights = 13 * np.cos(t) - 5 * np.cos(2 * t) - 2 * np.cos(3 * t) - np.cos(4 * t)
    heart = 16 * np.sin(t) ** 3 + 1j * heights
    moments = cv2.moments(np.stack([heart.real, heart.imag], axis=1).astype(np.float32))
    return 0.8 * (heart - 1j * moments["m01"] / moments["m00"])
