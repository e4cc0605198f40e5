"""Stored frames as RGB."""

import cv2
import numpy as np


def to_rgb(
    stored: np.ndarray, palette: np.ndarray | None, out: np.ndarray | None = None
) -> np.ndarray:
    """Stored frames (n, H, W) or (n, H, W, 3) as uint8 (n, H, W, 3), in `out` if it is given."""
    if stored.ndim == 4 and out is None:
        return stored
    rgb = np.empty((*stored.shape, 3), np.uint8) if out is None else out
    if stored.ndim == 4:
        rgb[:] = stored
    elif palette is None:
        for grey, frame in zip(stored, rgb, strict=True):
            cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB, frame)
    else:
        # One 32-bit look-up a pixel, a frame at a time to stay in the cache: 4 times NumPy's speed.
        table = cv2.cvtColor(palette[None], cv2.COLOR_RGB2RGBA)[0].view(np.int32)
        for indices, frame in zip(stored, rgb, strict=True):
            rgba = cv2.LUT(indices, table).view(np.uint8).reshape(*indices.shape, 4)
            cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB, frame)
    return rgb
