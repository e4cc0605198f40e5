"""Arrays of any type and size, as the frames that a shard stores."""

import numpy as np

from collect.errors import require
from collect.shards import MAX_SIDE
from collect.video.clip import Shape
from collect.video.frames import fit, view_of

Levels = tuple[float, float]
"""The values of black and of white."""

MIN_SIDE = 5  # any shorter axis may hold channels
USUAL_LEVELS = [(0, 1), (-0.5, 0.5), (-1, 1), (0, 255), (0, 1023), (0, 4095), (0, 65535)]
OVERSHOOT = 0.1  # of floats' range, as resampling and noise leave it; that much is clipped
DIMMEST = 1 / 8  # of a range. Values that fill less of it were probably not meant for it


def check_size(size: int | None) -> None:
    require(size is None or 8 <= size <= MAX_SIDE, f"--size must be from 8 to {MAX_SIDE}.")


def shrunk(frame: np.ndarray, size: int | None) -> np.ndarray:
    """A copy of a frame, with its longer side at most `size`."""
    return fit(frame, view_of(Shape(frame.shape[1], frame.shape[0]), None, size, "a frame"))


def usual_levels(dtype: np.dtype, low: float, high: float) -> Levels | None:
    """Black and white for pixels from `low` to `high`, if those suit a common convention."""
    if dtype == np.uint8 and high > 1:
        return 0, 255
    for black, white in USUAL_LEVELS:
        slack = OVERSHOOT * (white - black) * (dtype.kind == "f")
        if black - slack <= low and high <= white + slack:
            return (black, white) if white <= 1 or high >= DIMMEST * white else None
    return None


def as_bytes(pixels: np.ndarray, levels: Levels) -> np.ndarray:
    """Pixels with their channels last as uint8: grey with no such axis, or RGB."""
    pixels = pixels[..., 0] if pixels.shape[-1] == 1 else pixels[..., :3]
    if pixels.dtype == np.uint8 and levels == (0, 255):
        return pixels
    scaled = pixels.astype(np.float32)
    scaled -= levels[0]
    scaled *= 255 / (levels[1] - levels[0])
    return np.rint(scaled.clip(0, 255, scaled), scaled).astype(np.uint8)
