"""A bounded sample of the training pairs, whose frames can be read again in any order."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from learner.pairs import Pairs, Size, resized
from learner.threads import thread_map

BLOCK = 512  # rows that are drawn together: reading frames one by one would crawl
READ_BYTES = 2**24  # of frames that a core reads at a time


class Sample:
    """Up to about `most` frames, numbered in the order of time within each episode."""

    pairs: NDArray
    """(M, 2): the numbers of a previous and a current frame."""
    episode: NDArray
    """(N,): each frame's episode."""

    def __init__(self, source: Pairs, most: int) -> None:
        self.shards, self.channels = source.shards, 1 if source.grey else 3
        blocks = [
            (number, first)
            for number, shard in enumerate(self.shards)
            for first in range(0, shard.length, BLOCK)
        ]
        chosen, count = {}, 0
        for index in np.random.default_rng(source.seed).permutation(len(blocks)):
            number, first = blocks[index]
            pairs = source.of(self.shards[number])
            pairs = pairs[(first <= pairs[:, 0]) & (pairs[:, 0] < first + BLOCK)]
            chosen[number, first] = pairs + (number << 32)
            count += len(np.unique(pairs))
            if count >= most:
                break
        source.require_pairs(count)
        places, within = np.unique(
            np.concatenate([chosen[block] for block in sorted(chosen)]), return_inverse=True
        )
        self.pairs = within.reshape(-1, 2)
        self._shard, self._row = np.divmod(places, 1 << 32)
        self.episode = np.empty(len(places), np.int64)
        for part in _runs(self._shard):
            episodes = self.shards[self._shard[part[0]]].array("episode")
            self.episode[part] = episodes[self._row[part]]

    def __len__(self) -> int:
        return len(self.episode)

    def read(
        self, numbers: NDArray, size: Size, then: Callable[[NDArray], NDArray] = np.asarray
    ) -> NDArray:
        """These frames as uint8 (n, height, width, channels), or what `then` makes of them."""
        order = np.argsort(numbers, kind="stable")
        step = max(1, READ_BYTES // (3 * int(np.prod(self.shards[0].size))))
        parts = [
            order[run[first : first + step]]
            for run in _runs(self._shard[numbers[order]])
            for first in range(0, len(run), step)
        ]

        def work(part: NDArray) -> NDArray:
            shard, rows = self.shards[self._shard[numbers[part[0]]]], self._row[numbers[part]]
            frames = shard.stored(rows) if self.channels == 1 else shard.rgb(rows)
            return then(resized(frames, size).reshape(-1, *size, self.channels))

        one = work(parts[0][:1])
        result = np.empty((len(numbers), *one.shape[1:]), one.dtype)
        thread_map(lambda part: result.__setitem__(part, work(part)), parts)
        return result


def _runs(values: NDArray) -> list[NDArray]:
    """The places of each run of equal values."""
    return np.split(np.arange(len(values)), np.flatnonzero(np.diff(values)) + 1)
