"""What resuming needs. The last two checkpoints are kept, in case the newer one is damaged."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from collect.console import stderr
from collect.errors import UserError
from learner.autoencoder import GatedAutoencoder
from learner.modules import Modules
from learner.networks.catalogue import NETWORKS, name_of
from learner.runs import tensors
from learner.settings import Settings


@dataclass
class Checkpoint:
    model: GatedAutoencoder
    step: int = 0
    seconds: float = 0.0
    moments: dict[int, dict[str, torch.Tensor]] | None = None
    """The optimiser's state for each parameter."""

    def save(self, path: Path) -> None:
        state = dict(self.model.state_dict())
        for index, moments in (self.moments or {}).items():
            state |= {f"optimiser.{index}.{name}": value for name, value in moments.items()}
        notes = {"shape": self.model.network.shape, "step": self.step, "seconds": self.seconds}
        notes["network"] = name_of(self.model.network)  # a preset may choose between two
        tensors.save(path, state, notes)

    @classmethod
    def load(cls, path: Path, settings: Settings, modules: Modules) -> Checkpoint:
        state, notes = tensors.load(path)
        moments: dict[int, dict[str, Any]] = {}
        for key in [key for key in state if key.startswith("optimiser.")]:
            _, index, name = key.split(".")
            moments.setdefault(int(index), {})[name] = state.pop(key)
        with torch.random.fork_rng([]):  # building a network draws random weights
            kind = NETWORKS[notes.get("network") or settings.network]
            shape = notes["shape"] | ({} if modules.encoder is None else {"modules": modules})
            try:
                network = kind.restore(shape, _within("network", state))
                model = GatedAutoencoder(network, settings, modules.gate)
                if model.gate is not None:
                    model.gate.load_state_dict(_within("gate", state))
            except RuntimeError as error:
                if settings.modules:
                    error.add_note(f"Give modules built like those that trained {path.parent}.")
                raise
        return cls(model, notes["step"], notes["seconds"], moments)


def _within(module: str, state: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    prefix = f"{module}."
    return {k.removeprefix(prefix): value for k, value in state.items() if k.startswith(prefix)}


def paths(folder: Path) -> list[Path]:
    """A run's checkpoints, newest first."""
    return sorted(folder.glob("checkpoint-*.safetensors"), reverse=True)


def add(folder: Path, checkpoint: Checkpoint) -> None:
    path = folder / f"checkpoint-{checkpoint.step:09}.safetensors"
    checkpoint.save(path)
    for old in [each for each in paths(folder) if each < path][1:]:
        old.unlink()


def latest(folder: Path, settings: Settings, modules: Modules) -> Checkpoint | None:
    for path in paths(folder):
        try:
            return Checkpoint.load(path, settings, modules)
        except UserError:
            stderr.print(f"{path} is damaged, so the steps that led to it are done again.")
    return None
