"""Filling a folder with shards. Every source goes through `fill`."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import joblib
import numpy as np
from threadpoolctl import threadpool_limits

from collect.console import progress, stderr
from collect.errors import require
from collect.files import atomic, exclusive
from collect.shards.folders import faults, shard_paths
from collect.shards.layout import plain_attrs, stored_attrs
from collect.shards.reading import DamagedShard, Shard
from collect.shards.writing import Episode, encode
from collect.workers import results

MAX_SHARDS = 1_000_000  # names have six digits, so that they sort


def fill(
    out: Path,
    settings: Mapping[str, Any],
    count: int,
    make: Callable[[int], Sequence[Episode]],
    *,
    palette: np.ndarray | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> int:
    """See that `out` holds shards 0 to `count - 1`, and return how many had to be made.

    `make(number)` gives one shard's episodes, with ids that no other shard uses. It must pickle
    and depend only on the number and on `settings`, which include "source" and are stored in each
    shard. A folder made with other settings is refused. `workers` defaults to all cores.
    """
    require(count <= MAX_SHARDS, f"{count:,} shards are past the limit of {MAX_SHARDS:,} a folder.")
    require(workers is None or workers >= 1, "--workers must be at least 1.")
    workers = workers or joblib.cpu_count()
    with exclusive(out):
        missing = _missing(out, settings, count, workers)
        if not missing:
            stderr.print(f"{out} has all these shards already.")
            return 0
        task = _Task(out, settings, make, palette)
        with (
            progress("Collecting", count, count - len(missing)) as advance,
            closing(results(task, missing, workers, scheduler)) as made,
        ):
            # Only this process writes, so workers need no shared disk and can die at any time.
            for number, contents in made:
                with atomic(_path(out, number)) as partial:
                    partial.write_bytes(contents)
                advance(1)
    return len(missing)


@dataclass
class _Task:
    out: Path
    settings: Mapping[str, Any]
    make: Callable[[int], Sequence[Episode]]
    palette: np.ndarray | None

    def __call__(self, number: int) -> tuple[int, bytes]:
        cv2.setNumThreads(1)
        with threadpool_limits(1):  # there is a worker for each core already
            episodes = self.make(number)
        attrs = {**self.settings, "shard": number}
        return number, encode(_path(self.out, number), episodes, attrs, self.palette)


def _path(out: Path, number: int) -> Path:
    return out / f"shard-{number:06d}.h5"


def _missing(out: Path, settings: Mapping[str, Any], count: int, workers: int) -> list[int]:
    """The shards still to make. Damaged ones are set aside, to be made again."""
    paths, wanted = shard_paths(out), plain_attrs(stored_attrs(settings))
    for path in paths:
        with suppress(DamagedShard):  # it is among the faults below
            attrs = Shard(path).attrs
            for name in settings:
                require(
                    name in attrs or name not in wanted,
                    f"{path} was made without the setting `{name}`, with other options or by an "
                    "earlier gatelens; it can still be used, but collect into another --out.",
                )
                require(
                    attrs.get(name) == wanted.get(name),
                    f"{path} was made with {name} {attrs.get(name)}, not "
                    f"{wanted.get(name)}; use the same settings or choose another --out.",
                )
            require(
                path == _path(out, attrs.get("shard", -1)),
                f"{path} is a copy or was renamed; move it away or choose another --out.",
            )
    ours, damaged = {_path(out, number): number for number in range(count)}, {}
    for path, error in faults(paths, workers).items():
        if not isinstance(error, DamagedShard) or path not in ours:
            raise error
        damaged[path] = error.fault
    for path, fault in damaged.items():
        aside = path.replace(path.with_suffix(".damaged"))
        stderr.print(f"{path} is {fault}; kept as {aside.name} and made again.")
    whole = set(paths).difference(damaged)
    return [number for path, number in ours.items() if path not in whole]
