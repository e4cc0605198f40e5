"""The options that the analysis commands share. Light, so that `--help` answers at once."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from tyro.conf import Positional

from collect.errors import require

if TYPE_CHECKING:
    from analysis.study import Study

FRAMES = 6000


@dataclass
class Subject:
    run: Positional[Path]
    """A folder that learner.train wrote."""
    shards: Positional[Path | None] = None
    """Shards to score on, less any episodes trained on. By default, those the run held out."""

    @property
    def arguments(self) -> list[Path | str]:
        """These options, as another command takes them."""
        return [self.run, self.shards] if self.shards else [self.run]


@dataclass
class Sampled(Subject):
    frames: int = FRAMES
    """How many frames to sample. Pairs and swap trials scale with it."""
    heading: tuple[str, ...] = ()
    """Also score the direction from one labelled point to another: TAIL HEAD [TAIL HEAD ...]."""

    @property
    def arguments(self) -> list[Path | str]:
        return [*super().arguments, *(["--heading", *self.heading] if self.heading else [])]

    def study(self, run: Path | None = None) -> Study:
        """Of the run that was named, or of another on the same terms."""
        require(
            len(self.heading) % 2 == 0,
            "--heading takes two labelled points for each heading; name the tail, then the head.",
        )
        from analysis.study import Study

        pairs = zip(self.heading[::2], self.heading[1::2], strict=True)
        headings = {f"{tail} to {head}": (tail, head) for tail, head in pairs}
        return Study.of(run or self.run, self.shards, self.frames, headings=headings)
