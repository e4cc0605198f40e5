"""An experiment's options: those of learner.train, each with any number of values."""

import math
from dataclasses import dataclass, fields, make_dataclass
from itertools import product
from pathlib import Path
from types import GenericAlias
from typing import Any

from tyro.conf import Positional

from analysis.options import FRAMES
from collect.errors import require
from learner.options import Choices

MOST_COMBINATIONS = 10_000
SWEPT = [field.name for field in fields(Choices)]

# As a subclass, it inherits the help of each option.
Grid: Any = make_dataclass(
    "Grid",
    [(field.name, GenericAlias(tuple, (field.type, ...)), ()) for field in fields(Choices)],
    bases=(Choices,),
    kw_only=True,
)


@dataclass
class Experiment(Grid):
    """Train every combination of some settings and seeds, and put the runs side by side.

    Each option of learner.train takes any number of values. The same command again resumes.
    """

    shards: Positional[Path]
    """The folder that a collector wrote."""
    out: Path = Path("runs")
    """The folder in which each run gets a folder, named as learner.train names it."""
    device: str = "auto"
    """cpu, cuda, cuda:1 and so on. `auto` takes a CUDA GPU when there is one."""
    workers: int | None = None
    """Runs at a time. By default, as many as the cores and the memory allow, or one on a GPU."""
    scheduler: str | None = None
    """The address of a Dask scheduler, to train on its workers. They must share the disk."""
    score_on: Path | None = None
    """Shards to score on, less any episodes trained on. By default, the held-out episodes."""
    factors: tuple[str, ...] = ()
    """Score on these factors only."""
    frames: int = FRAMES
    """How many frames to sample for scoring."""
    published: bool = False
    """Add MCC, MIG and DCI in their published forms. That DCI can take minutes for each run."""
    json: bool = False
    """Print every run's scores as JSON, for scripts."""
    plot: Path | None = None
    """Also draw the scores, into a .png, .pdf or .svg file."""

    def combinations(self) -> list[Choices]:
        """Seed after seed, so that an experiment that is stopped early has tried every setting."""
        grid = {name: dict.fromkeys(values) for name in SWEPT if (values := getattr(self, name))}
        count = math.prod(map(len, grid.values()))
        require(
            count <= MOST_COMBINATIONS,
            f"{count:,} combinations are past the limit of {MOST_COMBINATIONS:,}; "
            "give fewer values.",
        )
        found = [Choices(**dict(zip(grid, each, strict=True))) for each in product(*grid.values())]
        for choices in found:
            choices.check()
        require(self.workers is None or self.workers >= 1, "--workers must be at least 1.")
        return found
