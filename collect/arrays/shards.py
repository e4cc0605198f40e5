"""Making the shards of a file, which is read through once however its frames are drawn on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import numpy as np
from isal import isal_zlib

from collect.arrays.images import Images
from collect.arrays.labels import Tables
from collect.columns import Angles, Factors, columns, with_angles
from collect.files import writing
from collect.pictures import Levels, as_bytes, shrunk
from collect.sequences import Selection
from collect.shards import Episode


def factors_at(tables: Tables, frames: np.ndarray) -> Factors:
    return {k: v for name in tables for k, v in columns(name, tables[name][frames]).items()}


@dataclass
class Shards:
    """Scattered reads of a zip or of large HDF5 chunks crawl. So the frames that are wanted are
    first copied, compressed one by one, into a temporary file beside the shards.
    """

    images: Sequence[Images]
    levels: Levels
    size: int | None
    tables: Tables
    angles: Angles
    plan: list[dict[int, Selection]]
    out: Path

    def __call__(self, number: int) -> list[Episode]:
        return [
            Episode(
                episode,
                np.stack([self._frame(frame) for frame in frames.tolist()]),
                pairs,
                with_angles(factors_at(self.tables, frames), self.angles),
            )
            for episode, (frames, pairs) in self.plan[number].items()
        ]

    def close(self) -> None:
        if "_copies" in vars(self):
            self._copies[0].close()

    def _frame(self, number: int) -> np.ndarray:
        file, extents, shape = self._copies
        start, length = extents[number].tolist()
        file.seek(start)
        return np.frombuffer(isal_zlib.decompress(file.read(length)), np.uint8).reshape(shape)

    @cached_property
    def _copies(self) -> tuple[IO[bytes], np.ndarray, tuple[int, ...]]:
        """The temporary file, each frame's start and length in it, and the frames' shape."""
        count = self.images[0].count
        wanted = np.zeros(len(self.images) * count, bool)
        for shard in self.plan:
            for selection in shard.values():
                wanted[selection.frames] = True
        file = TemporaryFile(dir=self.out)  # noqa: SIM115
        extents = np.zeros((len(wanted), 2), np.int64)
        for which, images in enumerate(self.images):
            for numbers, pixels in images.pieces():
                numbers += which * count
                kept = wanted[numbers]
                with writing(self.out):
                    for number, place in zip(
                        numbers[kept], np.argwhere(kept).tolist(), strict=True
                    ):
                        frame = as_bytes(pixels[tuple(place)], self.levels)
                        frame = shrunk(frame, self.size) if self.size else frame
                        packed = isal_zlib.compress(frame.tobytes(), 1)
                        extents[number] = file.tell(), file.write(packed)
                    file.flush()
        return file, extents, frame.shape
