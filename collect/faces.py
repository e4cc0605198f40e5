"""The paper's faces: one person an episode, and one of pose and light changing in each pair."""

import hashlib
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from collect import cli
from collect.console import next_command
from collect.errors import extra, require

if TYPE_CHECKING:
    from collect.portraits.heads import HeadModel
    from collect.shards import Episode

# Radians either side of straight ahead, as in Kulkarni et al. 2015.
RANGES = {"azimuth": 1.5, "elevation": 0.4, "light": np.radians(80)}
MAX_FRAMES = 10_000


@dataclass(frozen=True)
class Options:
    """Render 150x150 grey faces, and write them as shards with azimuth, elevation and light."""

    out: Path = Path("shards")
    """The folder to fill."""
    model: Path | None = None
    """Your Basel Face Model (2009 .mat, 2017 or 2019 .h5), in place of MakeHuman's head."""
    episodes: int = 1500
    """How many people."""
    frames: int = 30
    """Pictures of each person."""
    seed: int = 0
    """A person depends only on this and their number."""
    workers: int | None = None
    """How many processes; by default one for each core."""
    scheduler: str | None = None
    """The address of a Dask scheduler, to collect on its workers."""


def walk(rng: np.random.Generator, frames: int) -> np.ndarray:
    """Views (frames, 3), each the one before with one factor drawn anew from its whole range."""
    views = rng.uniform(-1, 1, (frames, len(RANGES))) * list(RANGES.values())
    for frame in range(1, frames):
        kept = np.arange(len(RANGES)) != rng.integers(len(RANGES))
        views[frame, kept] = views[frame - 1, kept]
    return views


def head_model(path: Path | None) -> "HeadModel":
    from collect.portraits import heads, makehuman

    return heads.basel(path) if path else makehuman.load()


def shard(options: Options, number: int) -> "list[Episode]":
    from collect.portraits.render import Portrait
    from collect.shards import Episode

    rng = np.random.default_rng([options.seed, number])
    portrait = Portrait(head_model(options.model).sample(rng))
    views = walk(rng, options.frames)
    frames = np.stack([portrait.picture(*view) for view in views])
    return [Episode(number, frames, factors=dict(zip(RANGES, views.T, strict=True)))]


def main(options: Options) -> None:
    from collect.folder import fill

    require(options.episodes >= 1, "--episodes must be at least 1.")
    require(2 <= options.frames <= MAX_FRAMES, f"--frames must be from 2 to {MAX_FRAMES:,}.")
    require(0 <= options.seed < 2**63, "--seed must be from 0 to 2**63 - 1.")
    with extra("faces"):
        settings = {"source": "faces", "embreex_version": version("embreex")}
    head_model(options.model)  # a bad file is refused before the folder is made
    if options.model:
        with options.model.open("rb") as file:
            settings["model"] = f"Basel {hashlib.file_digest(file, 'sha256').hexdigest()}"
    else:
        settings["model"] = f"MakeHuman from anny {version('anny')}"
    fill(
        options.out,
        settings | {"frames": options.frames, "seed": options.seed},
        options.episodes,
        partial(shard, options),
        workers=options.workers,
        scheduler=options.scheduler,
    )
    print(f"{options.out}: {options.episodes:,} people in {options.frames:,} views each")
    next_command("learner.train", options.out)


if __name__ == "__main__":
    cli.run(Options, main)
