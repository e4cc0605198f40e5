"""The options that the analysis commands share. Light, so that `--help` answers at once."""

from dataclasses import dataclass
from pathlib import Path

from tyro.conf import Positional

from collect.errors import require

FRAMES = 6000
STILLS = (".png", ".pdf", ".svg")


@dataclass
class Subject:
    run: Positional[Path]
    """A folder that learner.train wrote."""
    shards: Positional[Path | None] = None
    """Shards to score on, less any episodes trained on. By default, those the run held out."""

    @property
    def arguments(self) -> list[Path]:
        """These two, as another command takes them."""
        return [self.run, self.shards] if self.shards else [self.run]


@dataclass
class Sampled(Subject):
    frames: int = FRAMES
    """How many frames to sample. Pairs and swap trials scale with it."""


def check_output(option: str, path: Path | None, *suffixes: str) -> None:
    """Refuse a file's name before the work, and not after it."""
    if path:
        require(path.suffix in suffixes, f"{option} is {path}; end it in {' or '.join(suffixes)}.")
        require(path.parent.is_dir(), f"{option} is {path}, whose folder does not exist; make it.")
