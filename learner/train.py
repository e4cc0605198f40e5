"""Train the gated autoencoder on a folder of shards."""

import os
from dataclasses import dataclass
from pathlib import Path

import tyro

from collect import cli
from collect.console import next_command
from learner.options import Choices


@dataclass
class Options(Choices):
    """Train the gated autoencoder on a folder of shards. The same command again resumes.

    Options that are left out come from the preset.
    """

    shards: tyro.conf.Positional[Path]
    """The folder that a collector wrote."""
    out: Path | None = None
    """The run's folder. By default runs/SHARDS-PRESET-seedN, with any other settings named."""
    device: str = "auto"
    """cpu, cuda, cuda:1 and so on. `auto` takes a CUDA GPU when there is one."""


def main(options: Options) -> None:
    options.check()
    # Read when torch loads. Threads that spin as they wait are slow beside any other busy program.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    from learner.fitting import train

    if folder := train(options.shards, options, options.out, options.device):
        print(folder)
        next_command("analysis.probe", folder)


if __name__ == "__main__":
    cli.run(Options, main)
