"""From a clip's frames to rows of units, in the original's pixels, a batch at a time."""

import csv
import io
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby, islice
from typing import IO, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from analysis.measures.ram import FADED
from collect.console import progress
from collect.shards import View
from collect.video.clip import Clip
from collect.video.frames import Crop, read_frames
from learner.model import Model
from learner.networks.scene.sprites import SIDES

BATCH_BYTES, BATCH_FRAMES = 2**25, 256  # at most; two batches are in memory at a time


class Place(NamedTuple):
    """Where a frame is in its clip."""

    number: int
    time: float
    view: View


@dataclass
class Thing:
    """The units named `NAME x`, `NAME y`, `NAME size` and so on."""

    name: str
    units: list[int]
    xy: list[int]
    size: int
    angle: int | None
    extents: list[int]
    """Across and down in turn, or none."""
    least_size: float
    """At or below it, the thing is absent."""
    scale: NDArray
    """The stored frames' pixels for each of its own."""


@dataclass
class Columns:
    names: list[str]
    things: list[Thing]
    angles: list[int]

    @classmethod
    def of(cls, model: Model) -> Self:
        names, things = model.unit_names, []
        index = {name: unit for unit, name in enumerate(names)}
        for name in (name.removesuffix(" size") for name in names if name.endswith(" size")):
            # A keypoint fades out. The tracker's sizes reach 0, and it may read smaller frames.
            fades = name.startswith("keypoint")
            read = model.size if fades else model.module.network.size
            thing = Thing(
                name,
                units=[index[each] for each in names if each.startswith(f"{name} ")],
                xy=[index[f"{name} x"], index[f"{name} y"]],
                size=index[f"{name} size"],
                angle=index.get(f"{name} angle"),
                extents=[index[each] for side in SIDES if (each := f"{name} {side}") in index],
                least_size=FADED if fades else 0,
                scale=np.divide(model.size, read)[::-1],
            )
            things.append(thing)
        return cls(names, things, model.angles)

    @property
    def header(self) -> bytes:
        """The prefix keeps a spreadsheet from reading a name as a formula."""
        line = io.StringIO()
        titles = ["frame", "time", *(f"unit/{name}" for name in self.names)]
        csv.writer(line, lineterminator="\n").writerow(titles)
        return line.getvalue().encode()

    def in_original(self, codes: NDArray, view: View) -> NDArray:
        """Positions and headings as they are in the original, and NaN for absent things."""
        units = codes.astype(float)
        for thing in self.things:
            units[:, thing.xy] = view.to_original((codes[:, thing.xy] + 0.5) * thing.scale - 0.5)
            across, down = thing.scale / view.scale  # The original's pixels need not be square.
            for unit, scale in zip(thing.extents, [across, down] * 2, strict=False):
                units[:, unit] = (units[:, unit] + 0.5) * scale - 0.5
            if thing.angle is not None:
                angle = units[:, thing.angle]
                angle[:] = np.arctan2(np.sin(angle) * down, np.cos(angle) * across)
            absent = np.flatnonzero(codes[:, thing.size] <= thing.least_size)
            units[absent[:, None], thing.units] = np.nan
        return units


def rows_of(
    model: Model, columns: Columns, clip: Clip, crop: Crop | None
) -> Iterator[tuple[list[Place], NDArray]]:
    """Some frames' places and their units, until the clip ends."""
    frames, places = read_frames(clip, crop=crop, size=model.size), deque[Place]()
    count = min(BATCH_FRAMES, max(1, BATCH_BYTES // (3 * model.size[0] * model.size[1])))

    def read() -> NDArray:
        pixels, filled = np.empty((count, *model.size, 3), np.uint8), 0
        for filled, frame in enumerate(islice(frames, count), 1):
            pixels[filled - 1] = frame.pixels
            places.append(Place(frame.number, frame.time, frame.view))
        return pixels[:filled]

    def batches() -> Iterator[NDArray]:
        coming = reader.submit(read)  # decoding frees Python's lock, so it runs beside the model
        while len(pixels := coming.result()):
            coming = reader.submit(read)
            yield pixels
            advance(len(pixels))

    with (
        progress(f"Reading {clip.name}", clip.expected_length) as advance,
        ThreadPoolExecutor(1) as reader,
    ):
        for codes in model.follow(batches()):
            taken = [places.popleft() for _ in codes]
            for view, group in groupby(taken, key=lambda place: place.view):
                same = list(group)
                yield same, columns.in_original(codes[: len(same)], view)
                codes = codes[len(same) :]


def write_rows(file: IO[bytes], places: list[Place], units: NDArray) -> None:
    line = b"%d,%.6f" + b",%.7g" * units.shape[1] + b"\n"
    rows = zip(places, units.tolist(), strict=True)
    file.write(b"".join(line % (*place[:2], *row) for place, row in rows).replace(b"nan", b""))


class Summary:
    """Of all the rows so far."""

    def __init__(self, units: int) -> None:
        self.rows, self.present = 0, np.zeros(units, int)
        self.low, self.high = np.full((2, units), np.nan)

    def add(self, units: NDArray) -> None:
        self.rows += len(units)
        self.present += np.isfinite(units).sum(axis=0)
        self.low = np.fmin(self.low, np.fmin.reduce(units))
        self.high = np.fmax(self.high, np.fmax.reduce(units))

    def describe(self, columns: Columns) -> str:
        shares = (f"{t.name} in {self.present[t.size] / self.rows:.1%}" for t in columns.things)
        return f"{self.rows:,} frames" + f", with {', '.join(shares)}" * bool(columns.things) + "."
