"""The paper's faces: one person an episode, and one of pose and light changing in each pair."""

from pathlib import Path

import numpy as np

from collect.faces import heads, makehuman
from collect.faces.render import Renderer
from collect.shards import Episode

# Radians either side of straight ahead, as in Kulkarni et al. 2015.
RANGES = {"azimuth": 1.5, "elevation": 0.4, "light": np.radians(80)}


def walk(rng: np.random.Generator, frames: int) -> np.ndarray:
    """Views (frames, 3), each the one before with one factor drawn anew from its whole range."""
    views = rng.uniform(-1, 1, (frames, len(RANGES))) * list(RANGES.values())
    for frame in range(1, frames):
        kept = np.arange(len(RANGES)) != rng.integers(len(RANGES))
        views[frame, kept] = views[frame - 1, kept]
    return views


def head_model(path: Path | None) -> heads.HeadModel:
    return heads.basel(path) if path else makehuman.load()


def shard(model: Path | None, length: int, seed: int, number: int) -> list[Episode]:
    rng = np.random.default_rng([seed, number])
    renderer = Renderer(head_model(model).sample(rng))
    views = walk(rng, length)
    frames = np.stack([renderer.picture(*view) for view in views])
    return [Episode(number, frames, factors=dict(zip(RANGES, views.T, strict=True)))]
