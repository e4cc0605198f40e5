"""Draw a world on a grid of factors: `python -m collect.shapes --world room`."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

from collect import cli
from collect.console import next_command
from collect.grids import Changes
from collect.simulation import Simulation


@dataclass(frozen=True, kw_only=True)
class Options(Simulation):
    """Draw 64x64 pictures on the grid of dSprites or Shapes3D, and write them as shards."""

    world: Literal["sprites", "room"] = "sprites"
    """White sprites on dSprites' grid, or a lit room on Shapes3D's."""
    changes: Changes = "one"
    """How many factors change from one frame to the next: one, or from 1 to all but one."""
    episodes: int = 1000
    """Episodes that the folder should hold."""


def main(options: Options) -> None:
    from collect.shapes.worlds import WORLDS, shard

    options.check()
    world, changes = options.world, options.changes
    options.fill(
        {"source": "shapes", "world": world, "changes": changes, "periods": WORLDS[world].PERIODS},
        partial(shard, world, changes, options.frames, options.seed),
    )
    print(f"{options.out}: {options.episodes:,} episodes of {options.frames:,} frames")
    next_command("learner.train", options.out, *["--heads", "auto"] * (changes == "random"))


if __name__ == "__main__":
    cli.run(Options, main)
