"""The shard format, which every source writes and the learner and the analysis read."""

from collect.shards.colours import to_rgb
from collect.shards.folders import open_folder, shard_paths
from collect.shards.layout import FORMAT_VERSION, MAX_BYTES, MAX_FRAMES, MAX_SIDE
from collect.shards.origin import Origin, View
from collect.shards.reading import Shard
from collect.shards.writing import Episode, PackedFrames, write

__all__ = [
    "FORMAT_VERSION",
    "MAX_BYTES",
    "MAX_FRAMES",
    "MAX_SIDE",
    "Episode",
    "Origin",
    "PackedFrames",
    "Shard",
    "View",
    "open_folder",
    "shard_paths",
    "to_rgb",
    "write",
]
