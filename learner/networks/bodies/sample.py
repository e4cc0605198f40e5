"""Runs of consecutive frames from the training episodes. Pairs alone cannot show who is who."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from collect.errors import require
from learner.networks.bodies.thresholds import Thresholds
from learner.pairs import Pairs, resized


@dataclass(frozen=True)
class Sample:
    frames: NDArray
    """uint8 (frames, H, W, channels), run after run."""
    run: NDArray
    """The number of each frame's run."""

    @property
    def follows(self) -> NDArray:
        """Whether a frame and the one before it are a pair."""
        return np.diff(self.run, prepend=-1) == 0

    def spread(self, count: int) -> NDArray:
        """At most `count` frames from all over the sample."""
        return self.frames[:: -(-len(self.frames) // count)]

    def later(self, count: int) -> NDArray:
        """The rows of the later frames of at most `count` pairs from all over the sample."""
        rows = np.flatnonzero(self.follows)
        return rows[:: -(-len(rows) // count)]

    def shortened(self, count: int) -> Self:
        """The first frames of each run, about `count` in all."""
        place = np.arange(len(self.run)) - np.searchsorted(self.run, self.run)
        kept = place < max(2, count // (self.run[-1] + 1))
        return self if len(self.run) <= count else type(self)(self.frames[kept], self.run[kept])

    @classmethod
    def of(cls, pairs: Pairs, limits: Thresholds, most: int | None = None) -> Self:
        size, random = pairs.size_within(limits.longest_side), np.random.default_rng(pairs.seed)
        count = min(most or limits.sample_frames, limits.sample_bytes // (3 * size[0] * size[1]))
        episodes = [(s, e) for s in pairs.shards for e in s.episodes if e not in pairs.held_out]
        longest = max(2, -(-count // min(len(episodes), limits.sample_runs)))
        frames = np.empty((count + longest + 1, *size, 3), np.uint8)
        runs: list[int] = []
        for shard, episode in (episodes[index] for index in random.permutation(len(episodes))):
            own = shard.array("pairs")
            own = own[shard.array("episode")[own[:, 0]] == episode]
            chains = np.split(own, np.flatnonzero(own[1:, 0] != own[:-1, 1]) + 1)
            left = longest
            for chain in (chains[index] for index in random.permutation(len(chains))):
                if left < 2 or not len(chain):
                    break
                rows = np.r_[chain[0, 0], chain[:, 1]]
                rows = rows[random.integers(max(len(rows) - left, 0) + 1) :][:left]
                frames[len(runs) : len(runs) + len(rows)] = resized(shard.rgb(rows), size)
                runs += [runs[-1] + 1 if runs else 0] * len(rows)
                left -= len(rows)
            if len(runs) >= count:
                break
        require(
            runs, f"{pairs.folder} has no pairs of frames to train on; collect longer episodes."
        )
        return cls(frames[: len(runs)], np.array(runs))
