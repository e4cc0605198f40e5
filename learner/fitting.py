"""From a folder of shards to a finished run, for the command and for Python alike."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import joblib
import torch

from collect.console import stderr
from collect.errors import require
from collect.files import exclusive
from collect.shards import open_folder
from learner import devices
from learner.defaults import choose_preset
from learner.loop import Trainer
from learner.model import Model, load
from learner.options import Choices, default_name
from learner.pairs import Pairs
from learner.runs.folder import RECORD, Run, hold_out
from learner.summary import summarise


def fit(
    shards: Path | str, *, out: Path | str | None = None, device: str = "auto", **choices: Any
) -> Model:
    """Train as `python -m learner.train` does, and return the model.

    `choices` are the command's options, such as `steps=2000` or `gate="open"`.
    """
    chosen = Choices(**choices)
    chosen.check()
    folder = train(Path(shards), chosen, Path(out) if out else None, device, workers=1)
    assert folder, "under torchrun, use the command"
    return load(folder, device)


def train(
    source: Path, choices: Choices, out: Path | None, device_name: str, workers: int | None = None
) -> Path | None:
    """Train, or resume. Returns the run's folder, on rank 0.

    `workers` processes open the shards. Each would run a user's script again, so Python uses one.
    """
    shards = open_folder(source, workers or joblib.cpu_count())
    device = devices.find_device(device_name)
    pairs = Pairs(shards, hold_out(shards), choices.seed)
    preset, reason = choices.preset, ""
    if preset == "auto":
        preset, reason = choose_preset(pairs)
    settings = choices.settings(preset, pairs.source)
    folder = out or Path("runs") / default_name(source.resolve().name, settings, pairs.source)

    with devices.training_on(device) as (rank, ranks), ExitStack() as stack:
        if rank == 0:
            if reason:
                stderr.print(f"Using --preset {preset}: {reason}.")
            stack.enter_context(exclusive(folder))
            held = {path.name for path in folder.glob("[!.]*")}
            require(
                not held or RECORD in held,
                f"{folder} holds other files and is not a run; choose another --out.",
            )
            # A run without a checkpoint has nothing to lose to other settings.
            if not held or (held == {RECORD} and Run(folder)):
                Run.create(folder, settings, shards)
        if ranks > 1:
            torch.distributed.barrier()
        run = Run(folder)
        run.require_same(settings, shards)
        if run.finished:
            stderr.print(f"{folder} is finished, and stays as it is.")
        else:
            module = Trainer(folder, pairs, settings, device, rank, ranks).train()
            if rank == 0:
                stderr.print(summarise(Model(module, run, device), pairs.held_out_pairs()))
    return folder if rank == 0 else None
