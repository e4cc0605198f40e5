"""Knowing a frame that a run was trained on, however it was collected again.

Four things give it away:

- its number in a clip of the run's, whatever the stride, crop, size, labels or file name;
- the settings and number of its Atari game, whatever was done about flicker;
- the frames of its episode, if they are those of a trained episode, or begin as they do;
- its own pixels, unless the world is one whose frames recur by themselves, as a game's do.
"""

import base64
import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from collect.shards import Shard
from collect.shards.reading import SHARED

# Episodes that begin alike for fewer frames than this may do so by chance.
SHORTEST_PREFIX = 16
# Frames recur by themselves if more than this share of the held-out ones were also trained on.
# Leaving such frames out would leave out a game's openings, and most of a grid of factors.
RECURRING = 0.01


class Identity(NamedTuple):
    """What an episode is known by."""

    id: int
    rows: np.ndarray
    """Its rows in its shard."""
    checksums: np.ndarray
    prefixes: list[int]
    """Hashes of its first 16, 32, 64... frames; or of all, if it has fewer.

    Two episodes are copies if the last hash of one is among those of the other. They then share
    more than half of the shorter.
    """
    clip: str | None
    span: tuple[int, int]
    """Its first and last frame in the clip."""


def identities(shard: Shard) -> Iterator[Identity]:
    parts = [np.arange(shard.length)]
    if len(shard.episodes) > 1:
        episode = shard.array("episode")
        order = np.argsort(episode, kind="stable")
        parts = np.split(order, np.flatnonzero(np.diff(episode[order])) + 1)
    for id, rows in zip(shard.episodes, parts, strict=True):
        sums, origin = shard.checksums[rows], shard.origin
        lengths = [2**power for power in range(len(rows).bit_length())]
        lengths = [length for length in lengths if length >= SHORTEST_PREFIX] or [len(rows)]
        prefixes = [_hash(sums[:length]) for length in lengths]
        numbers = origin.frame[rows] if origin else rows
        span = int(numbers.min()), int(numbers.max())
        yield Identity(id, rows, sums, prefixes, origin.digest if origin else None, span)


def copies(shards: Sequence[Shard]) -> list[list[int]]:
    """The episodes' ids, in groups that are copies of each other or overlap in a clip."""
    episodes = [episode for shard in shards for episode in identities(shard)]
    groups = {episode.id: [episode.id] for episode in episodes}

    def join(one: int, other: int) -> None:
        small, large = sorted([groups[one], groups[other]], key=len)
        if small is not large:
            large += small
            groups.update(dict.fromkeys(small, large))

    ends_with = {episode.prefixes[-1]: episode.id for episode in episodes}
    for episode in episodes:
        for prefix in episode.prefixes:
            join(episode.id, ends_with.get(prefix, episode.id))
    furthest: dict[str, Identity] = {}
    for episode in sorted(episodes, key=lambda episode: episode.span):
        if episode.clip:
            before = furthest.setdefault(episode.clip, episode)
            if before.span[1] >= episode.span[0]:
                join(before.id, episode.id)
            furthest[episode.clip] = max(before, episode, key=lambda each: each.span[1])
    return sorted(sorted(group) for id, group in groups.items() if id == group[0])


@dataclass
class Seen:
    """What a run keeps of its training data, so that it needs its shards no longer."""

    clips: dict[str, list[tuple[int, int]]]
    """For each clip, the first and last frame of each stretch that was held out."""
    cut: dict[str, Any]
    """The clips' files and the stride, which decide the stretches, and the ids held out."""
    games: dict[str, Any]
    """The settings that decide how Atari games are played, and the ids of the trained ones."""
    prefixes: np.ndarray
    """All the hashes of the trained episodes."""
    last_prefixes: np.ndarray
    checksums: np.ndarray
    """Of the trained frames. Empty if frames recur by themselves."""

    @classmethod
    def of(cls, shards: Sequence[Shard], held_out: Collection[int]) -> Seen:
        clips: dict[str, list[tuple[int, int]]] = defaultdict(list)
        trained: list[Identity] = []
        held: list[Identity] = []
        for episode in (episode for shard in shards for episode in identities(shard)):
            (held if episode.id in held_out else trained).append(episode)
            if episode.clip:
                clips[episode.clip] += [episode.span] * (episode.id in held_out)
        sums = np.unique(np.concatenate([episode.checksums for episode in trained]))
        recurring = np.isin(np.concatenate([episode.checksums for episode in held]), sums).mean()
        atari = shards[0].kind["source"] == "atari"
        return cls(
            dict(clips),
            shards[0].few_attrs("clips", "stride") | {"held_out": sorted(held_out)},
            _play(shards[0]) | {"trained": [episode.id for episode in trained]} if atari else {},
            np.unique(np.array([p for episode in trained for p in episode.prefixes], np.uint64)),
            np.unique(np.array([episode.prefixes[-1] for episode in trained], np.uint64)),
            sums if clips or recurring <= RECURRING else sums[:0],
        )

    def rows(self, shard: Shard) -> np.ndarray:
        """A mask of the shard's frames that may not be scored."""
        if shard.origin and shard.origin.digest in self.clips:
            frame, seen = shard.origin.frame, np.ones(shard.length, bool)
            for first, last in self.clips[shard.origin.digest]:
                seen[(first <= frame) & (frame <= last)] = False
            return seen
        if "clips" in self.cut and not (shard.origin and self.clips):
            # Older shards of video do not say where in their clip they lie.
            cut = shard.few_attrs("clips", "stride")
            if not set(cut.get("clips", [])).isdisjoint(self.cut["clips"]):
                same_stretches = cut.items() <= self.cut.items()
                held_out = self.cut["held_out"] if same_stretches else []
                return ~np.isin(shard.array("episode"), held_out)
        seen = _among(shard.checksums, self.checksums)
        if _play(shard).items() <= self.games.items():
            seen |= np.isin(shard.array("episode"), self.games["trained"])
        for episode in identities(shard):
            prefixes = np.array(episode.prefixes, np.uint64)
            if (
                _among(prefixes[-1:], self.prefixes)[0]
                or _among(prefixes, self.last_prefixes).any()
            ):
                seen[episode.rows] = True
        return seen

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {
            name: base64.b64encode(getattr(self, name).astype(kind)).decode()
            for name, kind in _ARRAYS.items()
        }

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Seen:
        arrays: dict[str, Any] = {
            n: np.frombuffer(base64.b64decode(record[n]), kind) for n, kind in _ARRAYS.items()
        }
        return cls(**record | arrays)


_ARRAYS = {"prefixes": "<u8", "last_prefixes": "<u8", "checksums": "<u4"}


def _play(shard: Shard) -> dict[str, Any]:
    return {name: shard.kind[name] for name in SHARED}


def _hash(checksums: np.ndarray) -> int:
    return int.from_bytes(hashlib.sha256(checksums.astype("<u4").tobytes()).digest()[:8])


def _among(values: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    """`np.isin`, without sorting the second array again for every shard."""
    return ordered.searchsorted(values, "right") > ordered.searchsorted(values, "left")
