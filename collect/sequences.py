"""Dividing frames that a user already has into episodes and shards."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from collect.errors import require
from collect.video.stretches import FEWEST_STRETCHES, cut

# An episode or a shard is built in memory, so it has at most this many frames and bytes.
EPISODE_FRAMES, EPISODE_BYTES = 10_000, 2**28
SHARD_FRAMES = 2_000  # short episodes share a shard: a folder of many files is slow to open
EPISODE_PAIRS = 100


class Selection(NamedTuple):
    """An episode to be made."""

    frames: np.ndarray
    """The numbers of its frames, counted through the whole source."""
    pairs: np.ndarray | None = None
    """Rows of `frames`; by default each and the next."""


def from_sequences(lengths: Sequence[int], frame_bytes: int) -> list[Selection]:
    """An episode for each sequence, unless they are too long or too few to hold any out."""
    starts, longest = np.cumsum([0, *lengths]), _most_frames(frame_bytes)
    require(max(lengths) > 1, "no sequence has a second frame; give frames that follow each other.")
    if max(lengths) == 2:
        return from_pairs(starts[:-1][np.equal(lengths, 2), None] + [0, 1], frame_bytes)
    selections = []
    for start, length in zip(starts, lengths, strict=False):
        if len(lengths) >= FEWEST_STRETCHES and length <= longest:
            selections.append(Selection(start + np.arange(length)))
            continue
        for _, whole, paired in cut([length], longest):
            rows = np.array(paired) - whole.start
            selections.append(
                Selection(start + np.array(whole), np.stack([rows[:-1], rows[1:]], 1))
            )
    return selections


def from_pairs(pairs: np.ndarray, frame_bytes: int) -> list[Selection]:
    """Pairs of frame numbers (M, 2), gathered in order into ten episodes or more."""
    most = min(EPISODE_PAIRS, _most_frames(frame_bytes) // 2)
    count = min(len(pairs), max(10, math.ceil(len(pairs) / most)))
    unique = (np.unique(part, return_inverse=True) for part in np.array_split(pairs, count))
    return [Selection(frames, rows.reshape(-1, 2)) for frames, rows in unique]


def in_shards(selections: Sequence[Selection], frame_bytes: int) -> list[dict[int, Selection]]:
    """For each shard, its episodes by their ids."""
    most = min(SHARD_FRAMES, _most_frames(frame_bytes))
    shards: list[dict[int, Selection]] = []
    room = 0
    for number, selection in enumerate(selections):
        if len(selection.frames) > room:
            shards.append({})
            room = most
        shards[-1][number] = selection
        room -= len(selection.frames)
    return shards


def _most_frames(frame_bytes: int) -> int:
    return max(4, min(EPISODE_FRAMES, EPISODE_BYTES // frame_bytes))
