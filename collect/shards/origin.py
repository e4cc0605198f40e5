"""Where a shard's frames came from: a clip, their numbers and times in it, a crop and a scale."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import ArrayLike

from collect.errors import require
from collect.shards.layout import checked_dataset, plain_attrs, stored_attrs


@dataclass(frozen=True)
class View:
    """The part of the original's frame that is kept, and how it is shrunk.

    Points are (x, y) in the last axis, and (0, 0) is the centre of the top left pixel.
    """

    crop: tuple[int, int, int, int]
    """Left, top, width and height, in the original's pixels."""
    scale: tuple[float, float]
    """Stored pixels for each of the original's, across and down."""

    @property
    def size(self) -> tuple[int, int]:
        """The height and width of a stored frame."""
        return round(self.crop[3] * self.scale[1]), round(self.crop[2] * self.scale[0])

    def to_stored(self, xy: ArrayLike) -> np.ndarray:
        """Points in the original's pixels, as points in the stored frames."""
        return (np.asarray(xy, float) - self.crop[:2] + 0.5) * self.scale - 0.5

    def to_original(self, xy: ArrayLike) -> np.ndarray:
        """Points in the stored frames, as points in the original's pixels."""
        return (np.asarray(xy, float) + 0.5) / self.scale - 0.5 + self.crop[:2]


@dataclass(frozen=True, eq=False)
class Origin:
    """The place of some frames in one clip."""

    name: str
    """The clip's name."""
    digest: str
    """Identifies the clip's contents, whatever it is called."""
    view: View
    frame: np.ndarray
    """Each frame's number in the clip, from 0."""
    time: np.ndarray
    """Each frame's seconds since the clip's first. NaN for images."""

    @property
    def clip(self) -> np.ndarray:
        """The clip's name, once for each frame."""
        return np.full(len(self.frame), self.name)

    def to_stored(self, xy: ArrayLike) -> np.ndarray:
        return self.view.to_stored(xy)

    def to_original(self, xy: ArrayLike) -> np.ndarray:
        return self.view.to_original(xy)


def join_origins(path: Path, origins: Sequence[Origin | None]) -> Origin | None:
    """The origins of a shard's episodes, end to end."""
    require(
        len({origin and (origin.name, origin.digest, origin.view) for origin in origins}) == 1,
        f"the episodes for {path} differ in their clip, crop or scale; give each clip its shards.",
    )
    given = [origin for origin in origins if origin]
    if not given:
        return None
    frame = np.concatenate([origin.frame for origin in given], dtype=np.int64)
    time = np.concatenate([origin.time for origin in given], dtype=np.float64)
    return replace(given[0], frame=frame, time=time)


def store_origin(origin: Origin, file: h5py.File) -> None:
    group = file.create_group("origin")
    for name in ["frame", "time"]:
        group.create_dataset(name, data=getattr(origin, name), shuffle=True, compression="gzip")
    facts = {"clip": origin.name, "digest": origin.digest, **vars(origin.view)}
    group.attrs.update(stored_attrs(facts))


def load_origin(path: Path, file: h5py.h5f.FileID, length: int) -> Origin:
    facts = plain_attrs(h5py.Group(file)["origin"].attrs)
    frame, time = (
        checked_dataset(path, file, f"origin/{name}", length).read() for name in ["frame", "time"]
    )
    view = View(tuple(facts["crop"]), tuple(facts["scale"]))
    return Origin(facts["clip"], facts["digest"], view, frame, time)
