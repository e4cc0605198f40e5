"""The training loop that every preset goes through."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import torch
from torch import nn

from collect.console import progress, stderr
from collect.errors import require
from learner import devices
from learner.autoencoder import GatedAutoencoder
from learner.modules import NONE, Modules
from learner.networks.catalogue import initialise, stages_of
from learner.pairs import Pairs
from learner.runs import checkpoints
from learner.runs.checkpoints import Checkpoint
from learner.runs.folder import WEIGHTS
from learner.runs.logs import Log
from learner.settings import Settings
from learner.stages import Job, Stage

WARM_UP = 50  # steps
LOG_EVERY = 10  # steps
SAVE_EVERY = 20.0  # seconds
CLIP = 3.0  # of the gradient's norm, or of each of its elements with the paper's RMSprop
# The paper's rate falls by this at each 100th of its 400,000 steps, from the fifth on.
RMSPROP_DECAY = 0.97


def rate_at(step: int, steps: int, settings: Settings) -> float:
    if settings.optimiser == "rmsprop":
        return settings.learning_rate * RMSPROP_DECAY ** max(0, 100 * step // steps - 4)
    return settings.learning_rate * min((step + 1) / WARM_UP, 1, 2 * (1 - step / steps))


def clip_gradients(parameters: list[nn.Parameter], settings: Settings) -> torch.Tensor:
    """Returns their norm before clipping."""
    if settings.optimiser == "adam":
        return nn.utils.clip_grad_norm_(parameters, CLIP, foreach=True)
    norm = nn.utils.get_total_norm([each.grad for each in parameters if each.grad is not None])
    nn.utils.clip_grad_value_(parameters, CLIP)
    return norm


def make_optimiser(
    parameters: list[nn.Parameter], settings: Settings, weight_decay: float = 0.0
) -> torch.optim.Optimizer:
    if settings.optimiser == "rmsprop":
        return torch.optim.RMSprop(parameters, alpha=0.95)
    return torch.optim.AdamW(parameters, betas=(0.9, 0.99), weight_decay=weight_decay, fused=True)


class Trainer:
    """Trains from the latest checkpoint in `folder`, or from the start. Only rank 0 writes."""

    def __init__(
        self,
        folder: Path,
        pairs: Pairs,
        settings: Settings,
        device: torch.device,
        rank: int = 0,
        ranks: int = 1,
        modules: Modules = NONE,
    ) -> None:
        self.began, self.saved = time.monotonic(), -np.inf
        self.folder, self.settings, self.rank = folder, settings, rank
        self.resumed = checkpoints.latest(folder, settings, modules)
        if self.resumed:
            self.model = self.resumed.model
            self.began -= self.resumed.seconds
        else:
            if rank == 0:
                stderr.print("Looking at a sample of the pairs, to start from.")
            torch.manual_seed(settings.seed)
            network = initialise(pairs, settings, modules)
            self.model = GatedAutoencoder(network, settings, modules.gate)
        self.job = Job(self.model, pairs, settings, device, rank, ranks)
        self.log = Log(folder)

    def train(self) -> GatedAutoencoder:
        first = 0  # of the stage, in the run's steps
        for stage in stages_of(self.job):
            reached = self.resumed.step - first if self.resumed else -1
            if reached < 0:
                self._prepare(stage, first)
                self._descend(stage, first, 0, {})
            elif self.resumed and reached < stage.steps:
                self._descend(stage, first, reached, self.resumed.moments or {})
            first += stage.steps
        if self.rank == 0:
            seconds = time.monotonic() - self.began
            Checkpoint(self.model, first, seconds).save(self.folder / WEIGHTS)
            for path in checkpoints.paths(self.folder):
                path.unlink()
        return self.model

    def _prepare(self, stage: Stage, first: int) -> None:
        self.model.cpu()
        if self.rank == 0:
            self._seed(first, 1)
            with torch.no_grad():
                stage.prepare()
        if self.job.ranks > 1:
            self.model.network.load_state_dict(devices.from_rank_0(self.model.network.state_dict()))
        torch.manual_seed(self.settings.seed)
        self.model.reset_gate()

    def _descend(self, stage: Stage, first: int, done: int, moments: dict) -> None:
        self.model.to(self.job.device)
        parameters = stage.parameters()
        if not parameters:
            self._save_if_due(first, dict)
            return
        optimiser = make_optimiser(parameters, self.settings, stage.weight_decay)
        optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
        bar = progress(stage.name, stage.steps, done) if self.rank == 0 else nullcontext(int)
        with stage.descent(done) as loss, bar as advance:
            for step in range(done, stage.steps):
                # Noise depends on the step alone, so a checkpoint needs no generator's state.
                self._seed(first + step, 0)
                terms, values = loss(step)
                total = torch.stack(list(terms.values())).sum()
                optimiser.zero_grad()
                total.backward()
                if self.job.ranks > 1:
                    devices.average_gradients(parameters)
                norm = clip_gradients(parameters, self.settings)
                require(
                    (total + norm).isfinite(),
                    f"the loss is not finite at step {first + step}, so training stopped with the "
                    f"last good checkpoint in {self.folder}; lower --learning-rate in a new run.",
                )
                # Saved before the update: these weights have just given a finite loss.
                self._save_if_due(first + step, lambda: optimiser.state_dict()["state"])
                rate = stage.rate * rate_at(step, stage.steps, self.settings)
                optimiser.param_groups[0]["lr"] = rate
                optimiser.step()

                advance(1)
                if self.rank == 0 and (step % LOG_EVERY == 0 or step == stage.steps - 1):
                    named = {"total": total, **terms}
                    values |= {f"loss/{name}": term.detach() for name, term in named.items()}
                    self.log.add(first + step, {k: float(v) for k, v in values.items()})

    def _seed(self, step: int, purpose: int) -> None:
        entropy = [self.settings.seed, step, self.rank, purpose]
        seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
        # Seeding every kind of device takes as long as a small step.
        on_processor = self.job.device.type == "cpu"
        (torch.default_generator.manual_seed if on_processor else torch.manual_seed)(seed)

    def _save_if_due(self, step: int, moments: Callable[[], dict]) -> None:
        if self.rank == 0 and time.monotonic() - self.saved > SAVE_EVERY:
            self.saved = time.monotonic()
            state = Checkpoint(self.model, step, self.saved - self.began, moments())
            checkpoints.add(self.folder, state)
