"""Sprites: small things that move. Each has three units: x and y in pixels, and size.

Size is 1 for the sprite's usual area and 0 while it is absent. Four more units say how far it
extends from there: to the left, upwards, to the right and downwards.
"""

from jaxtyping import Float
from numpy.typing import NDArray
from torch import Tensor

SpriteCode = Float[Tensor, "batch sprites 3"]
Extents = Float[Tensor, "batch sprites 4"]

SIDES = ("left", "up", "right", "down")
COLOURS = 2**15  # at five bits a channel


def colour_number[Pixels: (NDArray, Tensor)](pixels: Pixels) -> Pixels:
    """Of an array or a tensor of bytes (..., 3): a number below `COLOURS`."""
    coarse = (pixels >> 3).int() if isinstance(pixels, Tensor) else (pixels >> 3).astype("u2")
    return coarse[..., 0] << 10 | coarse[..., 1] << 5 | coarse[..., 2]
