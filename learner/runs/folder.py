"""A run's folder: its settings, the episodes that it saw and held out, and its logs."""

import json
import math
import os
from collections import defaultdict
from collections.abc import Sequence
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
from learner.settings import Settings

FORMAT_VERSION = 1
RECORD = "run.json"
WEIGHTS = "weights.safetensors"


def hold_out(shards: Sequence[Shard]) -> list[int]:
    """A tenth of the episodes, or up to a third of a few. The same for every seed and preset.

    Copies of an episode, under other ids, go with it.
    """
    copies = defaultdict(list)
    for shard in shards:
        for index, episode in enumerate(shard.episodes):
            copies[shard.digest, index].append(episode)
    episodes = sorted(copies.values())
    require(
        len(episodes) >= 3,
        f"{shards[0].path.parent} has {len(episodes)} of the 3 different episodes that it takes to "
        "train on one and hold out two; collect more.",
    )
    count = max(2, math.ceil(len(episodes) / 10), min(6, len(episodes) // 3))
    chosen = np.random.default_rng(0).choice(len(episodes), count, replace=False)
    return sorted(episode for index in chosen for episode in episodes[index])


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
            self.settings: dict[str, Any] = asdict(Settings(**record["settings"]))
            self.size: tuple[int, int] = (record["size"][0], record["size"][1])
            self.held_out: list[int] = record["held_out"]
            self.digests: dict[str, str] = record["digests"]
            self._trained = {digest: set(ids) for digest, ids in record["trained_on"].items()}
            self._folders = [self.path / record["shards_relative"], Path(record["shards"])]
        except UserError:
            raise
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(f"{file} is damaged; copy it again, or train a new run.") from error
        self.seconds = math.nan
        """The time that training took. `learner.load` fills it in."""

    @classmethod
    def create(cls, path: Path, settings: Settings, shards: Sequence[Shard]) -> "Run":
        folder, held_out = shards[0].path.parent.resolve(), hold_out(shards)
        trained: dict[str, list[int]] = {shard.digest: [] for shard in shards}
        for shard in shards:
            trained[shard.digest] += sorted(set(shard.episodes).difference(held_out))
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
            "held_out": held_out,
            "digests": {shard.path.name: shard.digest for shard in shards},
            "trained_on": trained,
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

        Without a folder, those that the run held out.
        """
        shards = self._own_shards() if folder is None else open_folder(folder)
        folder = shards[0].path.parent
        require(
            shards[0].size == self.size,
            f"{folder} has frames of {shards[0].size} but {self.path} was trained on {self.size}; "
            "name shards of the same source.",
        )
        unseen = []
        for shard in shards:
            trained = self._trained.get(shard.digest, set())
            if len(trained) < len(shard.episodes):  # else also a copy under new episode ids
                unseen += [(shard, id) for id in shard.episodes if id not in trained]
        require(unseen, f"{self.path} was trained on all of {folder}; collect with another --seed.")
        return unseen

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
