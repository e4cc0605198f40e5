"""Render the paper's faces: `python -m collect.faces`."""

import hashlib
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path

from collect import cli
from collect.console import next_command
from collect.errors import extra
from collect.simulation import Simulation


@dataclass(frozen=True, kw_only=True)
class Options(Simulation):
    """Render 150x150 grey faces, and write them as shards with azimuth, elevation and light."""

    model: Path | None = None
    """Your Basel Face Model (2009 .mat, 2017 or 2019 .h5), in place of MakeHuman's head."""
    episodes: int = 1500
    """How many people."""
    frames: int = 30
    """Pictures of each person."""


def main(options: Options) -> None:
    from collect.faces.episodes import head_model, shard

    options.check()
    with extra("faces"):
        settings = {"source": "faces", "embreex_version": version("embreex")}
    head_model(options.model)  # a bad file is refused before the folder is made
    if options.model:
        with options.model.open("rb") as file:
            settings["model"] = f"Basel {hashlib.file_digest(file, 'sha256').hexdigest()}"
    else:
        settings["model"] = f"MakeHuman from anny {version('anny')}"
    options.fill(settings, partial(shard, options.model, options.frames, options.seed))
    print(f"{options.out}: {options.episodes:,} people in {options.frames:,} views each")
    next_command("learner.train", options.out)


if __name__ == "__main__":
    cli.run(Options, main)
