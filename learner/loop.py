"""The training loop that every preset goes through."""

import math
import time
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import torch
from torch.nn.parallel import DistributedDataParallel

from collect.console import progress, stderr
from collect.errors import require
from learner import devices
from learner.autoencoder import GatedAutoencoder
from learner.gate import top_weight
from learner.networks import NETWORKS
from learner.pairs import Pairs
from learner.runs import checkpoints
from learner.runs.checkpoints import Checkpoint
from learner.runs.folder import WEIGHTS
from learner.runs.logs import Log
from learner.settings import Settings

# Below the first, the noise on a hundred still units drowns the one that moved. Below the
# last, heads with nothing to choose between stay soft.
FIRST_GAMMA, LAST_GAMMA = 4.0, 4000.0
WARM_UP = 50  # steps
LOG_EVERY = 10  # steps
SAVE_EVERY = 20.0  # seconds


def gamma_at(step: int, settings: Settings) -> float:
    if settings.gamma_slope is not None:
        return min(1 + settings.gamma_slope * step / 10_000, 100)
    return FIRST_GAMMA * (LAST_GAMMA / FIRST_GAMMA) ** (((step + 1) / settings.steps) ** 3)


def rate_at(step: int, settings: Settings) -> float:
    if settings.optimiser == "rmsprop":
        return settings.learning_rate
    return settings.learning_rate * min((step + 1) / WARM_UP, 1, 2 * (1 - step / settings.steps))


def make_optimiser(model: GatedAutoencoder, settings: Settings) -> torch.optim.Optimizer:
    if settings.optimiser == "rmsprop":
        return torch.optim.RMSprop(model.parameters(), alpha=0.95)
    return torch.optim.Adam(model.parameters(), betas=(0.9, 0.99), fused=True)


def train(
    folder: Path, pairs: Pairs, settings: Settings, device: torch.device, rank: int, ranks: int
) -> GatedAutoencoder:
    """Train from the latest checkpoint in `folder`, or from the start. Only rank 0 writes."""
    began = time.monotonic()
    state = checkpoints.latest(folder, settings)
    if state is None:
        stderr.print("Looking at a sample of the pairs, to start from.")
        torch.manual_seed(settings.seed)
        state = Checkpoint(
            GatedAutoencoder(NETWORKS[settings.network].start(pairs, settings), settings)
        )
    began -= state.seconds
    model = state.model.to(device)
    optimiser = make_optimiser(model, settings)
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state.moments or {}})
    if model.network.dense and device.type == "cuda":
        devices.compile_if_possible(model.network)
    shared = DistributedDataParallel(model, find_unused_parameters=True) if ranks > 1 else model
    low_precision = model.network.dense and devices.has_bfloat16(device)
    batch = math.ceil(settings.batch / model.network.burden)
    if batch < settings.batch and rank == 0:
        stderr.print(f"The scene is busy, so a step takes {batch} pairs; --batch scales that.")

    with ExitStack() as stack:
        stream = pairs.batches(batch, model.network.size, state.step, rank, ranks)
        stack.enter_context(closing(stream))
        batches = stack.enter_context(closing(devices.feed(stream, device)))
        if rank == 0:
            log = Log(folder)
            advance = stack.enter_context(progress("Training", settings.steps, state.step))
        saved = -np.inf
        for step in range(state.step, settings.steps):
            # Noise depends on the step alone, so a checkpoint needs no generator's state.
            torch.manual_seed(
                int(np.random.SeedSequence([settings.seed, step, rank]).generate_state(1)[0])
            )
            frames, gamma = next(batches), gamma_at(step, settings)
            with torch.autocast(device.type, torch.bfloat16, enabled=low_precision):
                terms, weights = shared(frames, gamma)
            loss = torch.stack(list(terms.values())).sum()
            optimiser.zero_grad()
            loss.backward()
            norm = torch.nn.utils.clip_grad_norm_(model.parameters(), 3.0)
            require(
                (loss + norm).isfinite(),
                f"the loss is not finite at step {step}, so training stopped with the last good "
                f"checkpoint in {folder}; lower --learning-rate in a new run.",
            )

            # Saved before the update: these weights have just given a finite loss.
            if rank == 0 and time.monotonic() - saved > SAVE_EVERY:
                saved = time.monotonic()
                moments = optimiser.state_dict()["state"]
                checkpoints.add(folder, Checkpoint(model, step, saved - began, moments))
            optimiser.param_groups[0]["lr"] = rate_at(step, settings)
            optimiser.step()

            if rank == 0:
                advance(1)
            if rank == 0 and (step % LOG_EVERY == 0 or step == settings.steps - 1):
                logged = {f"loss/{k}": term.item() for k, term in {"total": loss, **terms}.items()}
                if weights is not None:
                    logged |= {"gate/gamma": gamma, "gate/top weight": top_weight(weights).item()}
                log.add(step, logged)

    if rank == 0:
        Checkpoint(model, settings.steps, time.monotonic() - began).save(folder / WEIGHTS)
        for path in checkpoints.paths(folder):
            path.unlink()
    return model
