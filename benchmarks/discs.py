"""The world that SlowVAE and cl-ica assume: every factor takes a small Laplace step in each pair.

Like KITTI Masks, on which both are published, it shows one white shape with a place and a size.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from collect import cli, shards

SIDE, FRAMES, SHARDS, EPISODES = 64, 20, 10, 100
RANGES = {"x": (12, 52), "y": (12, 52), "radius": (3, 11)}
STEP = 0.05  # the scale of the Laplace distribution, as a share of a factor's range


@dataclass
class Options:
    """Write shards of a disc whose x, y and radius wander."""

    out: Path
    """A new folder."""


def episode(number: int) -> shards.Episode:
    random = np.random.default_rng(number)
    path = 2 * random.random(3) + random.laplace(0, STEP, (FRAMES, 3)).cumsum(axis=0)
    low, high = np.transpose([*RANGES.values()])
    factors = (low + (high - low) * np.abs(path % 2 - 1)).T  # reflected at the ends
    (x, y, radius), (rows, columns) = factors[..., None, None], np.indices((SIDE, SIDE))
    frames = 255 * (radius - np.hypot(columns - x, rows - y) + 0.5).clip(0, 1)
    return shards.Episode(
        number, frames.astype(np.uint8), factors=dict(zip(RANGES, factors, strict=True))
    )


def main(options: Options) -> None:
    options.out.mkdir(parents=True, exist_ok=True)
    for first in range(0, SHARDS * EPISODES, EPISODES):
        episodes = [*map(episode, range(first, first + EPISODES))]
        shards.write(options.out / f"{first:04}.h5", episodes, {"source": "discs"})


if __name__ == "__main__":
    cli.run(Options, main)
