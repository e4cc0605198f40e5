"""The episodes that a run never trained on, as one numbered sequence of frames."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from analysis.inputs import labels, sampling
from analysis.measures.variables import TURN
from collect.console import progress
from collect.errors import require
from collect.shards import MAX_FRAMES, Shard
from learner.threads import thread_map

BATCH_BYTES = 25_000_000
PIECE = 2  # chunks that a core reads at a time


class Episodes:
    """Labels in memory, pixels on demand.

    Of `unseen`, a seeded choice of whole episodes is taken, of about `limit` frames in all. Where
    labels are sparse, every episode is. `headings` are further factors, each from two points.
    """

    names: tuple[str, ...]
    factors: np.ndarray

    def __init__(
        self,
        unseen: Sequence[tuple[Shard, int]],
        limit: float = 300_000,
        headings: Mapping[str, tuple[str, str]] | None = None,
    ) -> None:
        if self._load(unseen, limit) < len(unseen) and sampling.is_sparse(self.factors).any():
            self._load(unseen, math.inf)
        self.periods = {n: p for n, p in self.shards[0].periods.items() if n in self.names}
        for name, (tail, head) in (headings or {}).items():
            require(
                name not in self.names, f"there is a factor {name} already; rename the heading."
            )
            heading = labels.heading(self.names, self.factors, tail, head)
            self.names, self.factors = (*self.names, name), np.c_[self.factors, heading]
            self.periods[name] = TURN
        self.sparse = sampling.is_sparse(self.factors)
        self.episode = self._column("episode")
        has_ram = self.shards[0].has_ram
        self.ram = self._column("ram") if has_ram else np.empty((len(self), 0), np.uint8)
        self.pairs = np.concatenate(list(self._pairs()))

        # What is held out and resampled as a whole: an episode, or a stretch of the only one.
        self.group = np.unique(self.episode, return_inverse=True)[1]
        if not self.group.any():
            self.group = sampling.stretches(np.ones(len(self)))
        #: The frames on which units are picked. The others score them.
        self.pick = sampling.alternate(self.group)

    def _load(self, unseen: Sequence[tuple[Shard, int]], limit: float) -> int:
        """Choose episodes and read their factors. Returns how many were chosen."""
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
        self.factors = np.empty((len(self), len(self.names)))
        for column, name in enumerate(self.names):
            self.factors[:, column] = self._column(f"factors/{name}")
        self.factors[np.isinf(self.factors)] = np.nan
        return sum(map(len, chosen.values()))

    def __len__(self) -> int:
        return int(self.starts[-1])

    def frames(self, index: np.ndarray) -> np.ndarray:
        """The RGB frames with these numbers, in this order."""
        frames = np.empty((len(index), *self.size, 3), np.uint8)
        owner = self._owner(index)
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
        return (before != after) & ~(np.isnan(before) & np.isnan(after)) & self.known(pairs)

    def known(self, pairs: np.ndarray) -> np.ndarray:
        """(pairs, factors): false where a sparse label is missing, which does not mean absence."""
        return ~(self.sparse & np.isnan(self.factors[pairs.T]).any(0))

    def in_stored_pixels(self, index: np.ndarray) -> np.ndarray:
        """These frames' factors, with each x and y in the pixels of the stored frames."""
        axes = {column: labels.axis(name) for column, name in enumerate(self.names)}
        axes |= {c: axis for xy in labels.points(self.names).values() for axis, c in enumerate(xy)}
        factors, owner = self.factors[index], self._owner(index)
        for number in np.unique(owner):
            if origin := self.shards[number].origin:
                rows = owner == number
                for column, axis in axes.items():
                    if axis is not None and self.names[column] not in self.periods:
                        points = factors[rows][:, [column, column]]
                        factors[rows, column] = origin.to_stored(points)[:, axis]
        return factors

    def origins(self) -> pd.DataFrame:
        """Each frame's clip, number and time in the original. No columns but for video."""
        parts = [
            pd.DataFrame({"clip": o.clip[rows], "frame": o.frame[rows], "time": o.time[rows]})
            if (o := shard.origin)
            else pd.DataFrame(index=rows)
            for shard, rows in zip(self.shards, self._rows, strict=True)
        ]
        return pd.concat(parts, ignore_index=True)

    def rows_in(self, folder: Sequence[Shard], count: int) -> np.ndarray:
        """Each frame's row in an array of `count` rows that covers a folder, shard after shard."""
        *firsts, total = np.cumsum([0, *(shard.length for shard in folder)])
        require(
            count == total,
            f"the codes have {count:,} rows and {folder[0].path.parent} has {total:,} frames; "
            "give a row for each frame, shard after shard.",
        )
        first = dict(zip(folder, firsts, strict=True))
        return self.row + np.repeat([first[shard] for shard in self.shards], np.diff(self.starts))

    def _owner(self, index: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.starts, index, side="right") - 1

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
