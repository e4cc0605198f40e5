"""A run's folder: its settings, the episodes that it saw and held out, and its logs."""

import json
import math
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from collect.errors import UserError, require
from collect.files import atomic
from collect.shards import Shard, open_folder
from learner.runs import logs
from learner.runs.seen import Seen, copies
from learner.settings import Settings

FORMAT_VERSION = 3
RECORD = "run.json"
WEIGHTS = "weights.safetensors"


def hold_out(shards: Sequence[Shard]) -> list[int]:
    """A tenth of the episodes, or up to a third of a few. The same for every seed and preset.

    Copies of an episode, and stretches that overlap it in a clip, go with it.
    """
    episodes = copies(shards)
    require(
        len(episodes) >= 3,
        f"{shards[0].path.parent} has {len(episodes)} of the 3 different episodes that it takes to "
        "train on one and hold out two; collect more.",
    )
    count = max(2, math.ceil(len(episodes) / 10), min(6, len(episodes) // 3))
    chosen = np.random.default_rng(0).choice(len(episodes), count, replace=False)
    return sorted(episode for index in chosen for episode in episodes[index])


def _tuple(values: list | None) -> Any:
    return None if values is None else tuple(values)


class Run:
    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        file = self.path / RECORD
        require(
            file.is_file(), f"{self.path} is not a run; name a folder that learner.train wrote."
        )
        try:
            record = json.loads(file.read_bytes())
            require(
                record["format_version"] <= FORMAT_VERSION,
                f"{file} has format version {record['format_version']}, newer than "
                f"{FORMAT_VERSION}; upgrade gatelens.",
            )
            self.settings: dict[str, Any] = asdict(Settings.from_record(record["settings"]))
            self.size: tuple[int, int] = (record["size"][0], record["size"][1])
            self.held_out: list[int] = record["held_out"]
            self.digests: dict[str, str] = record["digests"]
            self._trained = {digest: set(ids) for digest, ids in record["trained_on"].items()}
            self._seen = Seen.from_json(record["seen"]) if "seen" in record else None
            self.crop: tuple[int, int, int, int] | None = _tuple(record.get("crop"))
            """The `--crop` that its video was collected with, if any."""
            self.scale: tuple[float, float] | None = _tuple(record.get("scale"))
            """Its pixels for each of its first clip's, across and down. None but for video."""
            self._folders = [self.path / record["shards_relative"], Path(record["shards"])]
        except UserError:
            raise
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(f"{file} is damaged; copy it again, or train a new run.") from error
        self.seconds = math.nan
        """The time that training took. `learner.load` fills it in."""

    @classmethod
    def create(cls, path: Path, settings: Settings, shards: Sequence[Shard]) -> Run:
        folder, held_out = shards[0].path.parent.resolve(), hold_out(shards)
        trained: dict[str, list[int]] = {shard.digest: [] for shard in shards}
        for shard in shards:
            trained[shard.digest] += sorted(set(shard.episodes).difference(held_out))
        origin = shards[0].origin
        same_drive = folder.drive == path.resolve().drive
        record = {
            "format_version": FORMAT_VERSION,
            "settings": asdict(settings),
            "versions": {name: version(name) for name in ["gatelens", "torch", "numpy"]},
            "shards": str(folder),
            "shards_relative": Path(
                os.path.relpath(folder, path.resolve()) if same_drive else folder
            ).as_posix(),
            "size": shards[0].size,
            "crop": shards[0].attrs.get("crop") if shards[0].attrs["source"] == "video" else None,
            "scale": origin and origin.view.scale,
            "held_out": held_out,
            "digests": {shard.path.name: shard.digest for shard in shards},
            "trained_on": trained,
            "seen": Seen.of(shards, set(held_out)).to_json(),
        }
        with atomic(path / RECORD) as partial:
            partial.write_text(json.dumps(record, indent=1))
        return cls(path)

    @property
    def finished(self) -> bool:
        return (self.path / WEIGHTS).exists()

    def require_same(self, settings: Settings, shards: Sequence[Shard]) -> None:
        """Refuse to continue this run with other settings or other data."""
        for name, value in asdict(settings).items():
            require(
                value == self.settings[name],
                f"{self.path} holds a run with {name} {self.settings[name]}, not {value}; "
                "choose another --out.",
            )
        require(
            {shard.path.name: shard.digest for shard in shards} == self.digests,
            f"the shards in {shards[0].path.parent} are not those that {self.path} began with; "
            "choose another --out.",
        )

    def unseen(self, folder: Path | str | None = None) -> list[tuple[Shard, int]]:
        """The episodes, each with its shard, that may be scored: never one that was trained on.

        Without a folder, those that the run held out. An episode that was trained on in part comes
        with a shard whose `array("episode")` and `array("pairs")` leave those rows out.
        """
        if folder is None:
            held_out = set(self.held_out)
            return [(s, id) for s in self._own_shards() for id in s.episodes if id in held_out]
        shards = open_folder(folder)
        folder = shards[0].path.parent
        require(
            shards[0].size == self.size,
            f"{folder} has frames of {shards[0].size} but {self.path} was trained on {self.size}; "
            "name shards of the same source.",
        )
        seen = self._seen.rows if self._seen else self._seen_by_older_run(shards)
        unseen = []
        for shard in shards:
            if not (rows := seen(shard)).all():
                part = shard.without(rows) if rows.any() else shard
                unseen += [(part, id) for id in part.episodes]
        mend = "collect another clip" if shards[0].origin else "collect with another --seed"
        require(unseen, f"{self.path} was trained on all of {folder}; {mend}.")
        return unseen

    def _seen_by_older_run(self, shards: Sequence[Shard]) -> Callable[[Shard], np.ndarray]:
        """For a record without `seen`: from the run's shards, or else from their digests alone."""
        with suppress(UserError):
            return Seen.of(self._own_shards(), set(self.held_out)).rows
        # Video that fills as many shards may be the same clip, cut into the same stretches.
        same_stretches = shards[0].origin and [s.path.name for s in shards] == [*self.digests]

        def rows(shard: Shard) -> np.ndarray:
            if same_stretches or self._trained.get(shard.digest):
                return ~np.isin(shard.array("episode"), self.held_out)
            return np.zeros(shard.length, bool)

        return rows

    def _own_shards(self) -> list[Shard]:
        folders = [folder for folder in self._folders if folder.is_dir()]
        require(
            folders,
            f"the shards of {self.path} are no longer in {self._folders[1]}; "
            "name their folder after the run.",
        )
        shards = [Shard(folders[0] / name) for name in self.digests]
        for shard in shards:
            require(
                shard.digest == self.digests[shard.path.name],
                f"{shard.path} has changed since {self.path} was trained; name the folder after "
                "the run to score on what it holds now.",
            )
        return shards

    def curves(self) -> dict[str, tuple[NDArray, NDArray]]:
        """The steps and values of everything that was logged."""
        return logs.curves(self.path)
