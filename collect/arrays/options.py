"""The options of `collect.arrays`, apart from the code that is slow to import."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tyro.conf import Positional

from collect.grids import Changes


@dataclass(frozen=True)
class Options:
    """Write the frames in an npz, npy or HDF5 file as shards. Its other arrays become factors."""

    file: Positional[Path]
    """Sequences, ready-made pairs, or a grid of factors like dSprites or Shapes3D."""
    out: Path = Path("shards")
    """The folder to fill."""
    images: tuple[str, ...] = ()
    """The array that holds the frames, or the two that hold each pair's first and second."""
    axes: str | None = None
    """Its axes, such as NTHWC or TCHW: sequence or pair, time, height, width and channel."""
    levels: tuple[float, float] | None = None
    """The values of black and white, if they are not usual ones."""
    size: int | None = None
    """Shrink frames until their longer side is at most this."""
    layout: Literal["auto", "sequences", "grid"] = "auto"
    """Whether frames follow each other or fill a grid. With auto, the factors decide."""
    grid: tuple[int, ...] = ()
    """The number of values of each factor, slowest first, for a grid that has no table of them."""
    changes: Changes = "one"
    """On a grid: how many factors change in a pair, one or from 1 to all but one."""
    episodes: int = 1000
    """On a grid: how many episodes to draw."""
    frames: int = 100
    """On a grid: the frames in an episode."""
    seed: int = 0
    """On a grid: decides the episodes."""
