"""Comparing and reducing batches of RGB pictures."""

import cv2
import numpy as np
from jaxtyping import Float, UInt8

Pictures = UInt8[np.ndarray, "pictures height width 3"]

VISIBLE = 32  # of 255: a smaller difference is a decoder's shimmer or a codec's noise


def difference(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Per pixel, the largest difference in any channel. Broadcasts."""
    gap = np.maximum(a, b) - np.minimum(a, b)
    return np.maximum(np.maximum(gap[..., 0], gap[..., 1]), gap[..., 2])  # 20x `gap.max(-1)`


def grey(pictures: Pictures) -> UInt8[np.ndarray, "pictures height width"]:
    return np.stack([cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture in pictures])


def thumbnails(pictures: Pictures, side: int) -> Float[np.ndarray, "pictures values"]:
    """Each picture shrunk to `side` by `side` and flattened, from 0 to 1."""
    small = [cv2.resize(p, (side, side), interpolation=cv2.INTER_AREA) for p in pictures]
    return np.reshape(small, (len(pictures), -1)).astype(np.float32) / 255
