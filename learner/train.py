"""Train the gated autoencoder on a folder of shards."""

from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import tyro

from collect import cli
from collect.console import next_command, stderr
from collect.errors import require
from learner.settings import PRESETS, GateName, NetworkName, Settings

if TYPE_CHECKING:
    from learner.pairs import Pairs


@dataclass
class Options:
    """Train the gated autoencoder on a folder of shards. The same command again resumes.

    Options that are left out come from the preset.
    """

    shards: tyro.conf.Positional[Path]
    """The folder that a collector wrote."""
    out: Path | None = None
    """The run's folder. By default runs/SHARDS-PRESET-seedN."""
    seed: int = 0
    """Decides the start and the order of the pairs."""
    preset: str = "auto"
    """scene (a still camera), faces, conv (anything else) or paper; or a rival: autoencoder,
    beta-vae, ada-gvae, slow-vae. `auto` chooses among the first three."""
    steps: int | None = None
    """Updates of the weights."""
    heads: int | Literal["auto"] | None = None
    """How many units may change in a pair. With `auto`, as many as it needs, at a price."""
    device: str = "auto"
    """cpu, cuda, cuda:1 and so on. `auto` takes a CUDA GPU when there is one."""
    batch: int | None = None
    """Pairs in a step, for each process."""
    learning_rate: float | None = None
    """At its highest; Adam's warms up, and falls over the second half."""
    network: NetworkName | None = None
    """Sprites and scenery, the one for faces, a usual convolutional one, or the paper's."""
    gate: GateName | None = None
    """Heads that see the change, the paper's linear heads, or none: the gate held open."""
    beta: float | None = None
    """The variational rivals' weight on the KL divergence."""

    def check(self) -> None:
        require(
            self.preset in ["auto", *PRESETS],
            f"--preset {self.preset} is unknown; choose among auto, {', '.join(PRESETS)}.",
        )
        require(0 <= self.seed < 2**63, f"--seed {self.seed} is out of range; use 0 or more.")
        for name in ["steps", "heads", "batch", "learning_rate", "beta"]:
            value = getattr(self, name)
            require(
                value in [None, "auto"] or 0 < value < float("inf"),
                f"--{name.replace('_', '-')} is {value}; give a number above 0.",
            )


def resolve(options: Options, pairs: "Pairs") -> Settings:
    """The preset for these pairs, with the options that were given."""
    from learner.networks.scene.init.fit import camera_is_still

    preset = options.preset
    if preset == "auto" and pairs.source == "faces":
        preset = "faces"
    elif preset == "auto":
        preset = "scene" if camera_is_still(pairs) else "conv"
    settings = PRESETS[preset](pairs.source)
    given = {k: v for k, v in asdict(options).items() if hasattr(settings, k) and v is not None}
    settings = replace(replace(settings, **given), preset=preset)
    require(
        settings.objective == "gated"
        or (settings.gate == "open" and settings.network in ["conv", "scene"]),
        f"--preset {preset} has no gate and needs the conv or scene network; "
        "leave out --gate and --network.",
    )
    require(
        options.heads is None or settings.gate != "open",
        "a run whose gate is held open has no heads; leave out --heads.",
    )
    require(
        settings.heads != "auto" or (settings.gate == "change" and settings.leftover),
        "--heads auto needs the default heads and loss; use the scene, conv or faces preset.",
    )
    return settings


def main(options: Options) -> None:
    options.check()
    import joblib

    from collect.files import exclusive
    from collect.shards import open_folder

    shards = open_folder(options.shards, joblib.cpu_count())

    import torch

    from learner import devices, loop
    from learner.pairs import Pairs
    from learner.runs.folder import RECORD, Run, hold_out

    device = devices.find_device(options.device)
    pairs = Pairs(shards, hold_out(shards), options.seed)
    settings = resolve(options, pairs)
    name = f"{options.shards.resolve().name}-{settings.preset}-seed{settings.seed}"
    folder = options.out or Path("runs") / name

    with devices.training_on(device) as (rank, ranks), ExitStack() as stack:
        if rank == 0:
            stack.enter_context(exclusive(folder))
            held = {path.name for path in folder.glob("[!.]*")}
            require(
                not held or RECORD in held,
                f"{folder} holds other files and is not a run; choose another --out.",
            )
            # A run that never got past its start has nothing to lose to other settings.
            if not held or (held == {RECORD} and Run(folder)):
                Run.create(folder, settings, shards)
        if ranks > 1:
            torch.distributed.barrier()
        run = Run(folder)
        run.require_same(settings, shards)
        if run.finished:
            stderr.print(f"{folder} is finished, and stays as it is.")
        else:
            loop.train(folder, pairs, settings, device, rank, ranks)
    if rank == 0:
        print(folder)
        next_command("analysis.probe", folder)


if __name__ == "__main__":
    cli.run(Options, main)
