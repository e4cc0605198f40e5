"""Bouncing balls, each of its own colour, with their exact positions as factors."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np

from collect import cli
from collect.console import next_command
from collect.simulation import Simulation

if TYPE_CHECKING:
    from collect.shards import Episode

SIZE = 64
RADIUS = 5
COLOURS = np.array([(255, 70, 50), (50, 140, 255), (70, 230, 70), (255, 255, 255)], np.float32)
# Pixels a frame along each axis. A slower ball would change a coordinate too little to be seen.
SPEEDS = (1.0, 3.0)
# Straight on, and then the ways to bounce.
TURNS = np.array([(1, 1), (-1, 1), (1, -1), (-1, -1)])


@dataclass(frozen=True, kw_only=True)
class Options(Simulation):
    """Simulate bouncing balls, and write their frames and positions as shards."""

    balls: Literal[1, 2, 3, 4] = 2
    """How many balls: red, blue, green, white."""
    subset: bool = False
    """Move only a random subset of the balls in each pair, for `learner.train --heads auto`."""


def simulate(rng: np.random.Generator, balls: int, frames: int, subset: bool) -> np.ndarray:
    """Centres (frames, balls, 2) as x and y, in pixels from the middle of the top left pixel."""
    centres = np.empty((0, 2))
    while len(centres) < balls:
        start = rng.uniform(0, SIZE, 2)
        if _is_free(start, centres):
            centres = np.vstack([centres, start])
    velocities = rng.uniform(*SPEEDS, (balls, 2)) * rng.choice([-1, 1], (balls, 2))

    path = np.empty((frames, balls, 2))
    for frame in range(frames):
        path[frame] = centres
        for ball in np.flatnonzero(rng.random(balls) < 0.5) if subset else range(balls):
            others = np.delete(centres, ball, axis=0)
            # Turning before the step, not within it, keeps every step at its full length.
            for velocity in TURNS * velocities[ball]:
                if _is_free(centres[ball] + velocity, others):
                    centres[ball] += velocity
                    velocities[ball] = velocity
                    break
    return path


def _is_free(centre: np.ndarray, others: np.ndarray) -> bool:
    """Whether a ball here is whole in the frame and shares no pixel with another."""
    inside = centre.min() >= RADIUS and centre.max() <= SIZE - 1 - RADIUS
    return inside and bool((np.hypot(*(others - centre).T) >= 2 * RADIUS + 1).all())


def draw(centres: np.ndarray) -> np.ndarray:
    """One RGB frame. Edges are soft, so that a fraction of a pixel shows."""
    x, y = np.arange(SIZE) - centres.T[..., None]
    cover = (RADIUS + 0.5 - np.sqrt(x[:, None] ** 2 + y[..., None] ** 2)).clip(0, 1)
    return np.rint(np.tensordot(cover, COLOURS[: len(centres)], (0, 0))).astype(np.uint8)


def shard(options: Options, number: int) -> list[Episode]:
    from collect.shards import Episode

    rng = np.random.default_rng([options.seed, number])
    path = simulate(rng, options.balls, options.frames, options.subset)
    names = [f"ball{ball + 1}_{axis}" for ball in range(options.balls) for axis in "xy"]
    factors = dict(zip(names, path.reshape(len(path), -1).T, strict=True))
    return [Episode(number, np.stack([draw(centres) for centres in path]), factors=factors)]


def main(options: Options) -> None:
    options.check()
    settings = {"source": "balls", "balls": options.balls, "subset": options.subset}
    options.fill(settings, partial(shard, options))
    print(f"{options.out}: {options.episodes:,} episodes of {options.frames:,} frames")
    next_command("learner.train", options.out, *["--heads", "auto"] * options.subset)


if __name__ == "__main__":
    cli.run(Options, main)
