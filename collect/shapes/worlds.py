"""An episode of either world."""

import numpy as np

from collect.grids import Changes, walk
from collect.shapes import room, sprites
from collect.shards import Episode

# Each has a GRID of factors, the PERIODS of the circular ones, and `draw`.
WORLDS = {"sprites": sprites, "room": room}


def shard(world: str, changes: Changes, frames: int, seed: int, number: int) -> list[Episode]:
    grid, draw = WORLDS[world].GRID, WORLDS[world].draw
    rng = np.random.default_rng([seed, number])
    points = walk(rng, [len(values) for values in grid.values()], frames, changes)
    factors = {name: grid[name][column] for name, column in zip(grid, points.T, strict=True)}
    return [Episode(number, np.stack([draw(*point) for point in points.tolist()]), factors=factors)]
