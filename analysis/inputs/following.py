"""Codes for a tracker whose things look alike, so that only their paths say which is which."""

from collections import defaultdict

import numpy as np

from analysis.inputs.episodes import Episodes
from collect.shards import Shard, open_folder
from learner.model import Model


def needs_whole_clips(model: object, episodes: Episodes) -> bool:
    alike = isinstance(model, Model) and model.module.network.look_alikes
    return alike and episodes.shards[0].origin is not None


def followed(model: Model, episodes: Episodes) -> np.ndarray:
    """A row for each frame of `episodes`. Each clip is followed from its start, through the frames
    that were trained on too, as `analysis.apply` would follow it."""
    clips: dict[str, list[Shard]] = defaultdict(list)
    for shard in open_folder(episodes.shards[0].path.parent):
        clips[shard.origin.digest if shard.origin else ""].append(shard)
    codes: dict[str, np.ndarray] = {}
    for digest in {shard.origin.digest for shard in episodes.shards if shard.origin}:
        shards = clips[digest]
        frames = (shard.rgb(np.arange(shard.length)) for shard in shards)
        ends = np.cumsum([shard.length for shard in shards])
        parts = np.split(np.concatenate(list(model.follow(frames))), ends[:-1])
        codes |= {shard.path.name: part for shard, part in zip(shards, parts, strict=True)}
    rows = np.split(episodes.row, episodes.starts[1:-1])
    pairs = zip(episodes.shards, rows, strict=True)
    return np.concatenate([codes[shard.path.name][own] for shard, own in pairs])
