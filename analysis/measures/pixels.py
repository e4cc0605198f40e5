"""Comparing and reducing batches of RGB pictures."""

import cv2
import numpy as np
from jaxtyping import Float, UInt8

Pictures = UInt8[np.ndarray, "pictures height width 3"]

VISIBLE = 32  # of 255: a smaller difference is a decoder's shimmer or a codec's noise


def difference(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Per pixel, the largest difference in any channel. Broadcasts."""
    return strongest(np.maximum(a, b) - np.minimum(a, b))


def difference_beyond_a_shift(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """`difference` of two pictures, less what moving an edge by one pixel would explain."""
    near = np.ones((3, 3), np.uint8)
    gap = np.zeros_like(a)
    for one, other in (a, b), (b, a):
        gap = cv2.max(gap, cv2.subtract(one, cv2.dilate(other, near)))
        gap = cv2.max(gap, cv2.subtract(cv2.erode(other, near), one))
    return strongest(gap)


def strongest(rgb: np.ndarray) -> np.ndarray:
    return np.maximum(np.maximum(rgb[..., 0], rgb[..., 1]), rgb[..., 2])  # 20x `rgb.max(-1)`


def grey(pictures: Pictures) -> UInt8[np.ndarray, "pictures height width"]:
    return np.stack([cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture in pictures])


def thumbnails(pictures: Pictures, side: int) -> Float[np.ndarray, "pictures values"]:
    """Each picture shrunk to `side` by `side` and flattened, from 0 to 1."""
    small = [cv2.resize(p, (side, side), interpolation=cv2.INTER_AREA) for p in pictures]
    return np.reshape(small, (len(pictures), -1)).astype(np.float32) / 255
