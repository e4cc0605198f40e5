"""From a folder of shards to a finished run, for the command and for Python alike."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import joblib
import torch
from torch import nn

from collect.console import stderr
from collect.errors import require
from collect.files import exclusive
from collect.shards import open_folder
from learner import devices
from learner.defaults import choose_preset
from learner.loop import Trainer
from learner.model import Model, load
from learner.modules import NONE, Modules
from learner.options import Choices, default_name
from learner.pairs import Pairs
from learner.runs.folder import RECORD, Run, hold_out
from learner.settings import GateName
from learner.summary import summarise


def fit(
    shards: Path | str,
    *,
    encoder: nn.Module | None = None,
    frozen: bool | None = None,
    decoder: nn.Module | None = None,
    gate: GateName | Callable[[int, int], nn.Module] | None = None,
    out: Path | str | None = None,
    device: str = "auto",
    **choices: Any,
) -> Model:
    """Train as `python -m learner.train` does, and return the model.

    `choices` are the command's options, such as `steps=2000`.

    With an `encoder`, the gated learner finds the variables among its features. It gets frames as
    (N, 3, height, width) between 0 and 1, and is trained in place unless `frozen`, the default.
    With a `decoder` too, which gives logits of that shape, the encoder's output is the code, and
    both are trained by the paper's loss. `gate` names a gate, or makes one from (units, heads).
    """
    named, make_gate = (gate, None) if isinstance(gate, str) else (None, gate)
    modules = Modules(encoder, decoder, make_gate, decoder is None if frozen is None else frozen)
    require(
        frozen is not False
        or (encoder is not None and any(each.requires_grad for each in encoder.parameters())),
        "frozen=False needs an encoder with parameters that require gradients.",
    )
    if encoder is not None:
        preset, fixed = (
            ("gated", ["network"]) if decoder is None else ("conv", ["network", "units"])
        )
        require(
            choices.setdefault("preset", preset) == preset and not choices.keys() & fixed,
            f"your modules decide the preset and the {' and '.join(fixed)}; leave those out.",
        )
    chosen = Choices(gate=named, **choices)
    chosen.check()
    folder = train(Path(shards), chosen, Path(out) if out else None, device, 1, modules)
    assert folder, "under torchrun, use the command"
    return load(folder, device, encoder=encoder, decoder=decoder, gate=make_gate)


def train(
    source: Path,
    choices: Choices,
    out: Path | None,
    device_name: str,
    workers: int | None = None,
    modules: Modules = NONE,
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
    settings = replace(choices.settings(preset, pairs.source), modules=modules.record())
    require(
        not modules.gate or settings.gate != "open",
        f"--preset {preset} has no gate; leave yours out.",
    )
    folder = out or Path("runs") / (
        default_name(source.resolve().name, settings, pairs.source) + modules.suffix()
    )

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
            module = Trainer(folder, pairs, settings, device, rank, ranks, modules).train()
            if rank == 0:
                stderr.print(summarise(Model(module, run, device), pairs.held_out_pairs()))
    return folder if rank == 0 else None
