"""Pairs of neighbouring frames, streamed from shards. This is all that training sees of them."""

import itertools
import math
from collections.abc import Collection, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
from numpy.typing import NDArray

from collect.errors import require
from collect.shards import Shard, to_rgb
from learner.threads import thread_map

Size = tuple[int, int]

POOL_BYTES = 2**27  # of frames that are shuffled together; two pools are in memory at a time
POOL_PAIRS = 8192
STRETCH = 64  # neighbouring pairs read together: reading frames one by one would crawl
SAMPLED_EPISODES = 64


def resized(frames: NDArray, size: Size) -> NDArray:
    """Frames at another height and width."""
    if frames.shape[1:3] == size:
        return frames
    method = cv2.INTER_AREA if size[0] < frames.shape[1] else cv2.INTER_CUBIC
    result = np.empty((len(frames), *size, *frames.shape[3:]), np.uint8)
    for frame, out in zip(frames, result, strict=True):
        cv2.resize(frame, size[::-1], out, interpolation=method)
    return result


class Pairs:
    """The pairs of the episodes that are not held out."""

    def __init__(self, shards: Sequence[Shard], held_out: Collection[int], seed: int) -> None:
        self.held_out, self.seed = set(held_out), seed
        self._all_shards = shards
        self.shards = [shard for shard in shards if not self.held_out.issuperset(shard.episodes)]
        self.folder, self.size = shards[0].path.parent, shards[0].size
        self.source: str = shards[0].attrs["source"]
        self.game: str | None = shards[0].attrs.get("game")
        self.grey = len(shards[0].frame_shape) == 2 and not shards[0].has_palette

    def held_out_pairs(self) -> Pairs:
        """The pairs of the other episodes."""
        trained = {episode for shard in self.shards for episode in shard.episodes} - self.held_out
        return Pairs(self._all_shards, trained, seed=0)

    def of(self, shard: Shard) -> NDArray:
        """A shard's pairs of rows, less the held-out ones."""
        pairs = shard.array("pairs").astype(np.int64)
        if self.held_out.isdisjoint(shard.episodes):
            return pairs
        return pairs[~np.isin(shard.array("episode")[pairs[:, 0]], list(self.held_out))]

    def size_within(self, side: int) -> Size:
        scale = min(1, side / max(self.size))
        return max(1, round(scale * self.size[0])), max(1, round(scale * self.size[1]))

    def sample(self, count: int, size: Size) -> tuple[NDArray, NDArray]:
        """About `count` pairs spread evenly through some episodes, in the order of time.

        Returns their frames, a pair's two side by side, and each pair's episode.
        """
        episodes = [(s, e) for s in self.shards for e in s.episodes if e not in self.held_out]
        order = np.random.default_rng(self.seed).permutation(len(episodes))
        each = math.ceil(count / min(len(episodes), SAMPLED_EPISODES))
        clips: list[int] = []
        reads = []
        for shard, episode in (episodes[index] for index in order):
            pairs = shard.array("pairs")
            pairs = pairs[shard.array("episode")[pairs[:, 0]] == episode]
            spread = np.linspace(0, len(pairs) - 1, min(each, len(pairs))).round().astype(int)
            for first in range(0, len(spread), STRETCH):
                rows = pairs[spread[first : first + STRETCH]].ravel()
                reads.append((2 * len(clips), shard, rows))
                clips += [episode] * (len(rows) // 2)
            if len(clips) >= count:
                break
        self.require_pairs(clips)
        frames = np.empty((2 * len(clips), *size, 3), np.uint8)

        def read(what: tuple[int, Shard, NDArray]) -> None:
            first, shard, rows = what
            frames[first : first + len(rows)] = resized(shard.rgb(rows), size)

        thread_map(read, reads)
        return frames, np.array(clips)

    def batches(
        self, batch: int, size: Size, first_step: int = 0, rank: int = 0, ranks: int = 1
    ) -> Generator[NDArray]:
        """For ever: `batch` previous frames, then their current frames, as RGB.

        A step's batch depends only on the seed, the step and the rank, so a run can resume.
        """
        shards = self.shards[rank::ranks] or self.shards
        frame_bytes = math.prod(shards[0].frame_shape if size == self.size else (*size, 3))
        steps = max(1, min(POOL_PAIRS, POOL_BYTES // frame_bytes) // batch)  # that a pool lasts

        def fill(number: int) -> list:
            random = np.random.default_rng([self.seed, rank, number])
            return self._pool(shards, steps * batch, size, random)

        first_pool, skip = divmod(first_step, steps)
        with ThreadPoolExecutor(1) as reader:
            coming = reader.submit(fill, first_pool)
            for number in itertools.count(first_pool + 1):
                pool, coming = coming.result(), reader.submit(fill, number)
                for step in range(skip, steps):
                    pairs = pool[step * batch : (step + 1) * batch]
                    frames = np.empty((2, batch, *size, 3), np.uint8)
                    for index, (stored, rows, palette) in enumerate(pairs):
                        to_rgb(stored[rows], palette, out=frames[:, index])
                    yield frames.reshape(-1, *size, 3)
                skip = 0

    def _pool(
        self, shards: Sequence[Shard], count: int, size: Size, random: np.random.Generator
    ) -> list:
        """At least `count` shuffled pairs, read in short stretches from all over the shards."""
        lengths = np.array([shard.length for shard in shards], float)
        pool: list = []
        while len(pool) < count:
            self.require_pairs(lengths.any())
            index = random.choice(len(shards), p=lengths / lengths.sum())
            shard = shards[index]
            pairs = self.of(shard)
            if len(pairs) == 0:
                lengths[index] = 0
                continue
            first = random.integers(1 - STRETCH, len(pairs))  # so that the ends get their share
            rows, within = np.unique(pairs[max(first, 0) : first + STRETCH], return_inverse=True)
            if size == self.size:
                frames, palette = shard.stored(rows), shard.palette
            else:
                frames, palette = resized(shard.rgb(rows), size), None
            pool += [(frames, pair, palette) for pair in within.reshape(-1, 2)]
        return [pool[index] for index in random.permutation(len(pool))]

    def require_pairs(self, found: object) -> None:
        require(
            found, f"{self.folder} has no pairs of frames to train on; collect longer episodes."
        )
