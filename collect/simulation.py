"""The options and the last steps that all simulated sources share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from collect.errors import require

if TYPE_CHECKING:
    from collect.shards import Episode

MAX_FRAMES = 10_000


def check_seed(seed: int) -> None:
    require(0 <= seed < 2**63, "--seed must be from 0 to 2**63 - 1.")


@dataclass(frozen=True, kw_only=True)
class Simulation:
    """A source whose episodes can be made in any order, one to a shard."""

    out: Path = Path("shards")
    """The folder to fill."""
    episodes: int = 500
    """Episodes that the folder should hold."""
    frames: int = 100
    """Frames in an episode."""
    seed: int = 0
    """An episode depends only on this and its number."""
    workers: int | None = None
    """How many processes; by default one for each core."""
    scheduler: str | None = None
    """The address of a Dask scheduler, to collect on its workers."""

    def check(self) -> None:
        require(self.episodes >= 1, "--episodes must be at least 1.")
        require(2 <= self.frames <= MAX_FRAMES, f"--frames must be from 2 to {MAX_FRAMES:,}.")
        check_seed(self.seed)

    def fill(self, settings: Mapping[str, Any], make: "Callable[[int], Sequence[Episode]]") -> None:
        """Fill `out`, as `collect.folder.fill` does."""
        from collect.folder import fill

        settings = {**settings, "frames": self.frames, "seed": self.seed}
        fill(
            self.out, settings, self.episodes, make, workers=self.workers, scheduler=self.scheduler
        )
