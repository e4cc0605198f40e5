"""An array of pictures: which of its axes is which, and its frames in pieces."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from collect.arrays.files import Array, is_numeric
from collect.errors import UserError, require
from collect.pictures import MIN_SIDE
from collect.shards import MAX_SIDE

AXES = "NTHWC"  # sequence, time, height, width, channel
LEGEND = "N is the sequence or pair, T time, H height, W width and C the colour"
USUAL_AXES = ["THW", "THWC", "TCHW", "NTHW", "NTHWC", "NTCHW", "NCTHW"]
MAX_FRAMES = 50_000_000
PIECE_BYTES = 2**24
CHUNKED_PIECE_BYTES = 2**28  # a piece may grow to this, so that no HDF5 chunk is unpacked twice


@dataclass
class Images:
    name: str
    array: Array
    axes: str

    def __post_init__(self) -> None:
        self.sizes = dict.fromkeys(AXES, 1) | dict(zip(self.axes, self.array.shape, strict=True))
        self.count = self.sizes["N"] * self.sizes["T"]
        require(
            self.count <= MAX_FRAMES and max(self.sizes["H"], self.sizes["W"]) <= 4 * MAX_SIDE,
            f"`{self.name}` has shape {self.array.shape}, past the limit of {MAX_FRAMES:,} frames "
            f"of {4 * MAX_SIDE:,} pixels a side; check --axes, or split the file.",
        )

    def read(self, **parts: slice) -> np.ndarray:
        """Slices of N and T, with the axes in the order of `AXES`."""
        pixels = self.array[tuple(parts.get(axis, slice(None)) for axis in self.axes)]
        axes = self.axes + "".join(axis for axis in AXES if axis not in self.axes)
        return np.einsum(f"{axes}->{AXES}", pixels.reshape(pixels.shape + (1,) * (5 - pixels.ndim)))

    def pieces(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """All frames in the file's order: their numbers (n, t), and pixels (n, t, H, W, C)."""
        outer, inner = sorted("NT", key=self.axes.find)
        chunks = dict(zip(self.axes, self.array.chunks or (), strict=False))
        size = math.prod(self.sizes[axis] for axis in "HWC") * self.array.dtype.itemsize
        steps = {}
        for axis, others in [(inner, chunks.get(outer, 1)), (outer, 1)]:
            chunk = chunks.get(axis, 1)
            whole_chunks = max(1, PIECE_BYTES // (size * chunk * others)) * chunk
            steps[axis] = min(self.sizes[axis], whole_chunks, max(1, CHUNKED_PIECE_BYTES // size))
            size *= steps[axis]
        for starts in itertools.product(
            *(range(0, self.sizes[a], steps[a]) for a in (outer, inner))
        ):
            parts = {
                a: slice(at, at + steps[a]) for a, at in zip((outer, inner), starts, strict=True)
            }
            n, t = (np.array(range(self.sizes[axis])[parts[axis]]) for axis in "NT")
            yield n[:, None] * self.sizes["T"] + t, self.read(**parts)

    def extremes(self) -> tuple[float, float]:
        """The least and greatest value. For bytes, only whether any is above 1 matters."""
        low, high = math.inf, -math.inf
        for _, pixels in self.pieces():
            least, most = float(pixels.min()), float(pixels.max())
            require(
                math.isfinite(least) and math.isfinite(most),
                f"`{self.name}` holds NaN or infinity; replace those pixels.",
            )
            low, high = min(low, least), max(high, most)
            if self.array.dtype == np.uint8 and high > 1:
                break
        return low, high


def could_be_images(array: Array) -> bool:
    return is_numeric(array) and any(_fits(axes, array.shape) for axes in USUAL_AXES)


def images(name: str, array: Array, axes: str | None) -> Images:
    """The array with these axes, or with the only ones that are likely."""
    what = f"`{name}` has shape {array.shape}"
    require(is_numeric(array), f"`{name}` is not an array of numbers; save the frames as one.")
    if axes:
        axes = axes.upper()
        axes = axes if "T" in axes else axes.replace("N", "T")  # NHWC is a usual way to say it
        require(
            len(set(axes)) == len(axes) and set("THW") <= set(axes) <= set(AXES),
            f"--axes must be letters such as NTHWC, where {LEGEND}.",
        )
        require(_fits(axes, array.shape), f"{what}, which does not fit --axes {axes} ({LEGEND}).")
        return Images(name, array, axes)
    likely = _likely_axes(name, array)
    require(likely, f"{what}, which is no usual one for frames; give --axes, where {LEGEND}.")
    if len(likely) > 1:
        choices = " or ".join(f"--axes {axes}" for axes in likely)
        raise UserError(
            f"{what}, which can be read in more than one way; give {choices} ({LEGEND})."
        )
    return Images(name, array, likely[0])


def _fits(axes: str, shape: tuple[int, ...]) -> bool:
    sizes = dict(zip(axes, shape, strict=False))
    return (
        len(axes) == len(shape)
        and sizes.get("C", 1) in (1, 3, 4)
        and min(sizes["H"], sizes["W"]) >= MIN_SIDE
        and sizes["T"] > 1
    )


def _likely_axes(name: str, array: Array) -> list[str]:
    shape = array.shape
    likely = [axes for axes in USUAL_AXES if _fits(axes, shape)]
    if len(shape) == 4 and shape[1] == 3 and "TCHW" in likely:
        return ["TCHW"]  # colour, far more often than sequences of three grey frames
    if likely == ["THWC"] and shape[3] == 4:
        return [*likely, "NHWT"]  # RGBA, or a DQN's stack of four grey frames
    if likely == ["THW"] and shape[2] > 4 * shape[1] and shape[0] >= MIN_SIDE:
        return [*likely, "HWT"]
    if len(likely) == 1 and likely[0].startswith("NT") and 1 < shape[0] < shape[1]:
        # Time may come first, as in Moving MNIST. Then frames are more alike along that axis.
        corner = Images(name, array, likely[0]).read(N=slice(2), T=slice(8)).astype(np.float32)
        across, along = (abs(np.diff(corner, axis=axis)).mean() for axis in (0, 1))
        if across < 0.8 * along:
            return [*likely, "TN" + likely[0][2:]]
    return likely
