"""A clip: a video file or a folder of images, as a stream of upright RGB pictures."""

import hashlib
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from collect.console import progress

MAX_PIXELS = 80_000_000
# Cameras put 8, 10 or 12 bits into 16-bit files, which would be black if read at full range.
WHITES = (1, 2**8 - 1, 2**10 - 1, 2**12 - 1, 2**16 - 1)


class Shape(NamedTuple):
    """Of an upright picture, in the original's pixels."""

    width: int
    height: int
    pixel_width: float = 1
    """How wide a player shows each pixel, relative to its height."""


class Picture(NamedTuple):
    """A decoded frame. Its pixels are converted to RGB only if they are asked for."""

    number: int
    time: float
    shape: Shape
    deep: bool
    """Whether it has more than 8 bits, of which the file does not say how many are used."""
    pixels: Callable[[], np.ndarray]


class Clip(ABC):
    path: Path
    files: Sequence[Path]
    expected_length: int
    """The number of frames, as far as it is known without decoding them."""

    @property
    @abstractmethod
    def digest(self) -> str:
        """Identifies the contents, whatever the files are called."""

    @abstractmethod
    def pictures(self, wanted: Container[int] | None = None) -> Iterator[Picture]:
        """All the pictures in order, or those with the `wanted` numbers."""

    @abstractmethod
    def frame_name(self, number: int) -> str:
        """A frame, as a message names it."""

    @property
    def name(self) -> str:
        return Path(os.path.normpath(self.path.absolute())).name

    def rgb(self, picture: Picture) -> np.ndarray:
        """The picture as uint8 (H, W, 3)."""
        pixels = picture.pixels()
        if picture.deep:
            scaled = np.nan_to_num(pixels) * np.float32(255 / self._white)
            return scaled.round().clip(0, 255).astype(np.uint8)
        return pixels

    def survey(self) -> tuple[np.ndarray, list[Shape]]:
        """Every frame's time and shape. It decodes them all, so damage shows here."""
        times: list[float] = []
        shapes: list[Shape] = []
        with progress(f"Checking {self.name}", self.expected_length) as advance:
            for picture in self.pictures():
                times.append(picture.time)
                shapes.append(picture.shape)
                advance(1)
        return np.array(times), shapes

    @cached_property
    def _white(self) -> float:
        deep = (picture for picture in self.pictures() if picture.deep)
        brightest = max(float(np.nan_to_num(picture.pixels()).max()) for picture in deep)
        return next(white for white in (*WHITES, brightest) if white >= brightest)


def files_digest(files: Sequence[Path]) -> str:
    """Names the contents, so that files may move between a stopped run and the next."""
    digest = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]
