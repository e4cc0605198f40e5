"""The episodes that a run never trained on, as one numbered sequence of frames."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from collect.console import progress
from collect.shards import MAX_FRAMES, Shard
from learner.threads import thread_map

STRETCHES = 10  # A lone episode is cut into this many, so that there is something to hold out.
BATCH_BYTES = 25_000_000
PIECE = 2  # chunks that a core reads at a time


class Episodes:
    """Labels in memory, pixels on demand.

    Of `unseen`, a seeded choice of whole episodes is taken, of about `limit` frames in all.
    """

    def __init__(self, unseen: Sequence[tuple[Shard, int]], limit: float = 300_000) -> None:
        chosen: dict[Shard, list[int]] = defaultdict(list)
        total = 0.0
        for number in np.random.default_rng(0).permutation(len(unseen)):
            shard, episode = unseen[number]
            if total < limit:
                chosen[shard].append(episode)
                total += shard.length / len(shard.episodes)
        self.shards = sorted(chosen, key=lambda shard: min(chosen[shard]))
        self._rows = [np.flatnonzero(np.isin(s.array("episode"), chosen[s])) for s in self.shards]
        self.row = np.concatenate(self._rows)  # of each frame, in its shard
        self.starts = np.cumsum([0, *map(len, self._rows)])

        first = self.shards[0]
        self.attrs, self.size, self.names = first.attrs, first.size, first.factor_names
        self.episode = self._column("episode")
        self.factors = np.empty((len(self), len(self.names)))
        for column, name in enumerate(self.names):
            self.factors[:, column] = self._column(f"factors/{name}")
        self.ram = self._column("ram") if first.has_ram else np.empty((len(self), 0), np.uint8)
        self.pairs = np.concatenate(list(self._pairs()))

        # What is held out and resampled as a whole: an episode, or a stretch of the only one.
        self.group = np.unique(self.episode, return_inverse=True)[1]
        if not self.group.any():
            self.group = np.arange(len(self)) * STRETCHES // len(self)

    def __len__(self) -> int:
        return int(self.starts[-1])

    def frames(self, index: np.ndarray) -> np.ndarray:
        """The RGB frames with these numbers, in this order."""
        frames = np.empty((len(index), *self.size, 3), np.uint8)
        owner = np.searchsorted(self.starts, index, side="right") - 1
        rows = self.row[index]

        def read(places: np.ndarray) -> None:
            frames[places] = self.shards[owner[places[0]]].rgb(rows[places])

        pieces = owner * MAX_FRAMES + rows // (PIECE * self.shards[0].chunk)
        thread_map(read, list(pd.Series(pieces).groupby(pieces).indices.values()))
        return frames

    def batches(self, what: str) -> Iterator[np.ndarray]:
        """All the frames, a few at a time, showing the progress of `what`."""
        with progress(what, len(self)) as advance:
            for part in self._parts(np.arange(len(self))):
                yield self.frames(part)
                advance(len(part))

    def pair_batches(self, pairs: np.ndarray) -> Iterator[np.ndarray]:
        """The previous and the current frames of `pairs`, a few at a time: (2, n, H, W, 3)."""
        return (self.frames(p.T.ravel()).reshape(2, -1, *self.size, 3) for p in self._parts(pairs))

    def changes(self, pairs: np.ndarray) -> np.ndarray:
        """(pairs, factors): whether the factor changed. Appearing and vanishing are changes."""
        before, after = self.factors[pairs.T]
        return (before != after) & ~(np.isnan(before) & np.isnan(after))

    def _parts(self, index: np.ndarray) -> list[np.ndarray]:
        step = max(1, BATCH_BYTES // (3 * self.size[0] * self.size[1]))
        return [index[start : start + step] for start in range(0, len(index), step)]

    def _column(self, name: str) -> np.ndarray:
        parts = zip(self.shards, self._rows, strict=True)
        return np.concatenate([shard.array(name)[rows] for shard, rows in parts])

    def _pairs(self) -> Iterator[np.ndarray]:
        for shard, rows, start in zip(self.shards, self._rows, self.starts, strict=False):
            pairs = shard.array("pairs")
            yield start + np.searchsorted(rows, pairs[np.isin(pairs[:, 0], rows)])
